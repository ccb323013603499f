package pool

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyPinnedWorkersAreBoundToACore(t *testing.T) {
	for pin, want := range map[bool]int{false: runtime.NumCPU(), true: 1} {
		pairJob(t, Options{Pin: pin}, nothing, func() {
			mask := unix.NewCPUSet(64 << 10)
			if err := unix.SchedGetaffinityDynamic(0, mask); err != nil || mask.Count() != want {
				t.Errorf("pinning %v: the worker may use %d CPUs, want %d (%v)", pin, mask.Count(), want, err)
			}
		}).Run(nil)
	}
}
