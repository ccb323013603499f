package sysinfo

import "golang.org/x/sys/unix"

// ask describes this machine.
func ask() Machine { return sysctl(unix.SysctlRaw).machine() }
