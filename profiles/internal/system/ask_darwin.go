package system

import "golang.org/x/sys/unix"

// Ask describes this machine.
func Ask() Machine { return sysctl(unix.SysctlRaw).machine() }
