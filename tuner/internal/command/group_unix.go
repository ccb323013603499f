//go:build unix

package command

import (
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// startGroup makes the command lead a session, and so a process group, in which one signal reaches all its children.
func startGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// stopGroup sends the group SIGTERM, and SIGKILL if any of it outlasts the patience. A wrapper such as timeout starts
// a group of its own, so it does the same to the group of each of the programs that is still in the session.
func stopGroup(leader *os.Process, programs []int, _ <-chan struct{}, patience time.Duration) {
	groups := map[int]bool{leader.Pid: true}
	for _, pid := range programs {
		session, _ := unix.Getsid(pid)
		if group, err := unix.Getpgid(pid); err == nil && session == leader.Pid {
			groups[group] = true
		}
	}
	signal := func(s syscall.Signal) (reachedAny bool) {
		for group := range groups {
			reachedAny = syscall.Kill(-group, s) == nil || reachedAny
		}
		return reachedAny
	}
	deadline := time.Now().Add(patience)
	for alive := signal(syscall.SIGTERM); alive; alive = signal(0) {
		if time.Now().After(deadline) {
			signal(syscall.SIGKILL)
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
}
