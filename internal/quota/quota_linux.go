package quota

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/autotune/autotune/internal/sysinfo"
)

var thisCgroup = cgroup{root: os.DirFS("/")}

func systemLimit() int {
	affinity.Lock()
	defer affinity.Unlock()
	cpus := runtime.NumCPU()
	if err := affinity.read(); err == nil {
		cpus = affinity.allowed.Count()
	}
	return min(cpus, thisCgroup.cpus())
}

// Memory returns the memory limit of the process's cgroup in bytes, or math.MaxInt64 if it has none.
func Memory() int64 { return memoryLimit(thisCgroup.root) }

// Pin binds the calling goroutine to its thread, and the thread to the worker-th CPU that the
// process may use, in the order of [sysinfo.Machine.Order] and wrapping around. Both last until the
// goroutine exits, which ends the thread.
func Pin(worker int) error {
	affinity.Lock()
	defer affinity.Unlock()
	if err := affinity.read(); err != nil {
		return fmt.Errorf("reading the affinity mask: %w", err)
	}
	cpus := inOrder(affinity.allowed, sysinfo.This().Order)
	cpu := cpus[worker%len(cpus)]

	runtime.LockOSThread()
	if err := affinity.bind(cpu); err != nil {
		runtime.UnlockOSThread()
		return fmt.Errorf("pinning a thread to CPU %d: %w", cpu, err)
	}
	return nil
}

// inOrder lists the CPUs of a set: those in order first, and then any that it does not know.
func inOrder(set unix.CPUSetDynamic, order []int) []int {
	cpus := slices.DeleteFunc(slices.Clone(order), func(cpu int) bool { return !set.IsSet(cpu) })
	for cpu, count := 0, set.Count(); len(cpus) < count; cpu++ {
		if set.IsSet(cpu) && !slices.Contains(cpus, cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// mostCPUs is as many as the Go runtime counts, and eight times what Linux can be built for.
// Linux refuses to fill a mask that is too short for the CPUs that the machine could have.
const mostCPUs = 64 << 10

func newMask() unix.CPUSetDynamic { return unix.NewCPUSet(mostCPUs) }

var affinity = processAffinity{allowed: newMask()}

// processAffinity reads the mask of the main thread, which is what taskset calls the process's.
// A worker can happen to run on that thread, and its pin must not pass for a limit on all.
// The lock is for its users to take.
type processAffinity struct {
	sync.Mutex
	allowed        unix.CPUSetDynamic // as last read
	pinned, before unix.CPUSetDynamic // the main thread's mask since and before a worker pinned it
}

func (a *processAffinity) read() error {
	a.allowed.Zero()
	err := unix.SchedGetaffinityDynamic(unix.Getpid(), a.allowed)
	if slices.Equal(a.allowed, a.pinned) {
		copy(a.allowed, a.before)
	}
	return err
}

// bind narrows the calling thread from the allowed CPUs to one.
func (a *processAffinity) bind(cpu int) error {
	set := newMask()
	set.Set(cpu)
	err := unix.SchedSetaffinityDynamic(0, set)
	if err == nil && unix.Gettid() == unix.Getpid() {
		a.pinned, a.before = set, slices.Clone(a.allowed)
	}
	return err
}
