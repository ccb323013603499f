package pool

import "golang.org/x/sys/unix"

// yieldCore lets another thread that waits for this core have it.
func yieldCore() { _, _ = unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
