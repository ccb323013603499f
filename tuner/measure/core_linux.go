package measure

import (
	"math/rand/v2"
	"runtime"

	"golang.org/x/sys/unix"
)

// mostCPUs is the most that Linux can be built for.
const mostCPUs = 8192

// moveToAnyCore moves the calling thread to a random one of the CPUs that it may use, and leaves it
// free to move on. Where the system forbids that, the thread stays.
func moveToAnyCore() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	allowed, one := unix.NewCPUSet(mostCPUs), unix.NewCPUSet(mostCPUs)
	if unix.SchedGetaffinityDynamic(0, allowed) != nil {
		return
	}
	for cpu, skip := 0, rand.IntN(allowed.Count()); one.Count() == 0; cpu++ {
		if allowed.IsSet(cpu) {
			if skip--; skip < 0 {
				one.Set(cpu)
			}
		}
	}
	if unix.SchedSetaffinityDynamic(0, one) == nil {
		_ = unix.SchedSetaffinityDynamic(0, allowed) // it has just been allowed
	}
}
