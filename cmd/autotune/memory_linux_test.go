package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestLimitOnAddressSpaceGetsTheUsualRefusal(t *testing.T) {
	// TestMain puts the command on the path.
	limited := func(args string) (string, error) {
		out, err := exec.Command("sh", "-c", "ulimit -v 4000000 && exec autotune "+args).CombinedOutput()
		return string(out), err
	}
	if out, err := limited("--version"); err != nil {
		t.Skipf("the command cannot start in so little, as under the race detector: %v, %s", err, out)
	}
	for _, command := range []string{"bench", "tune -o -", "sweep --vary kc=256,512"} {
		if out, err := limited(command + " --shape 20000x20000x20000"); err == nil || !strings.Contains(out, "GiB") || strings.Contains(out, "goroutine") {
			t.Errorf("%s: %v, %.500s", command, err, out)
		}
	}
	if out, err := limited("bench --shape 8x8x8 --cache warm -i 1 --profile off"); err != nil {
		t.Errorf("a small problem: %v, %s", err, out)
	}
}
