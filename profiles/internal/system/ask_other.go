//go:build !darwin

package system

import "os"

// Ask describes this machine. Only Linux has the folder, so other systems say nothing.
func Ask() Machine { return sysfs{os.DirFS("/sys/devices")}.machine() }
