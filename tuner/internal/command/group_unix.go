//go:build unix

package command

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// startGroup makes the command lead a session, and so a process group, in which one signal reaches all its children.
func startGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// groupsOf returns the process groups of a session. A wrapper such as timeout starts one of its own, which only a
// system with /proc shows.
func groupsOf(session int) map[int]bool {
	groups := map[int]bool{session: true}
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		pid, err := strconv.Atoi(process.Name())
		if err != nil {
			continue
		}
		its, _ := unix.Getsid(pid)
		if group, err := unix.Getpgid(pid); err == nil && its == session {
			groups[group] = true
		}
	}
	return groups
}

// stopGroup sends the leader's session SIGTERM, and SIGKILL if any of it outlasts the patience.
func stopGroup(leader *os.Process, _ <-chan struct{}, patience time.Duration) {
	signal := func(s syscall.Signal) (reachedAny bool) {
		for group := range groupsOf(leader.Pid) {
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
