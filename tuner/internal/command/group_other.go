//go:build !unix

package command

import (
	"os"
	"os/exec"
	"strconv"
	"time"
)

func startGroup(*exec.Cmd) {}

// stopGroup has Windows's taskkill ask a process and its children to end, and then force them to.
func stopGroup(leader *os.Process, exited <-chan struct{}, patience time.Duration) {
	select {
	case <-exited:
		return // its number may be another's by now
	default:
	}
	tree := []string{"/T", "/PID", strconv.Itoa(leader.Pid)}
	_ = exec.Command("taskkill", tree...).Run() // a program without a window refuses
	select {
	case <-exited:
	case <-time.After(patience):
		_ = exec.Command("taskkill", append(tree, "/F")...).Run()
		_ = leader.Kill() // in case there is no taskkill
	}
}
