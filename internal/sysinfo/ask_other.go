//go:build !darwin && !windows

package sysinfo

import "os"

// ask describes this machine. Only Linux has the folder, so other systems say nothing.
func ask() Machine { return sysfs{os.DirFS("/sys/devices")}.machine() }
