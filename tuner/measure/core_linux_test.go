package measure

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestMovingLeavesTheAffinityAsItWas(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	count := func() int {
		set := unix.NewCPUSet(mostCPUs)
		if err := unix.SchedGetaffinityDynamic(0, set); err != nil {
			t.Skip(err)
		}
		return set.Count()
	}
	before := count()
	if moveToAnyCore(); count() != before {
		t.Errorf("the thread may use %d CPUs, and could use %d", count(), before)
	}
}
