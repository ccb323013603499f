//go:build unix

package command

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

// startGroup makes the command lead a process group, so that one signal reaches all its children.
func startGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// stopGroup sends the group SIGTERM, and SIGKILL if any of it outlasts the patience.
func stopGroup(leader *os.Process, _ <-chan struct{}, patience time.Duration) {
	signal := func(s syscall.Signal) (reachedAny bool) { return syscall.Kill(-leader.Pid, s) == nil }
	deadline := time.Now().Add(patience)
	for alive := signal(syscall.SIGTERM); alive; alive = signal(0) {
		if time.Now().After(deadline) {
			signal(syscall.SIGKILL)
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	_ = leader.Kill() // it may have left its group
}
