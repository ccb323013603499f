package quota

import (
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// The hard case is a worker on the main thread, which a test can reach only from TestMain.
var onMainThread = make(chan func())

func init() { runtime.LockOSThread() }

func TestMain(m *testing.M) {
	go func() {
		m.Run()
		close(onMainThread)
	}()
	for f := range onMainThread {
		f()
	}
}

func maskOf(t *testing.T, thread int) unix.CPUSetDynamic {
	t.Helper()
	set := newMask()
	if err := unix.SchedGetaffinityDynamic(thread, set); err != nil {
		t.Error(err)
	}
	return set
}

// keepProcessMask restores the process's mask when the test ends, and returns it.
func keepProcessMask(t *testing.T) unix.CPUSetDynamic {
	set := maskOf(t, unix.Getpid())
	t.Cleanup(func() {
		affinity.pinned = nil
		if err := unix.SchedSetaffinityDynamic(unix.Getpid(), set); err != nil {
			t.Error(err)
		}
	})
	return set
}

func pinned(t *testing.T, worker int) unix.CPUSetDynamic {
	if err := Pin(worker); err != nil {
		t.Error(err)
	}
	return maskOf(t, 0)
}

func TestPinGivesEachWorkerItsOwnCPU(t *testing.T) {
	allowed := keepProcessMask(t)
	var taken []int
	for worker := range allowed.Count() + 1 {
		result := make(chan unix.CPUSetDynamic)
		go func() { result <- pinned(t, worker) }()
		mask := <-result
		wraps := worker == allowed.Count()
		if cpus := inOrder(mask, nil); len(cpus) != 1 || !allowed.IsSet(cpus[0]) || slices.Contains(taken, cpus[0]) != wraps {
			t.Errorf("worker %d of %d runs on CPUs %v", worker, allowed.Count(), cpus)
		}
		taken = append(taken, inOrder(mask, nil)...)
	}
}

func TestPinningTheMainThreadLimitsNoOther(t *testing.T) {
	keepProcessMask(t)
	want := systemLimit()
	result := make(chan unix.CPUSetDynamic)
	onMainThread <- func() { result <- pinned(t, 0) }
	if mask := <-result; mask.Count() != 1 || systemLimit() != want {
		t.Errorf("with the main thread on %d CPUs the limit is %d, want %d", mask.Count(), systemLimit(), want)
	}
}

func TestLimitFollowsAffinity(t *testing.T) {
	allowed := keepProcessMask(t)
	one := newMask()
	one.Set(inOrder(allowed, nil)[0])
	if err := unix.SchedSetaffinityDynamic(unix.Getpid(), one); err != nil {
		t.Fatal(err)
	}
	if got := systemLimit(); got != 1 {
		t.Errorf("got a limit of %d on one CPU", got)
	}
}

func TestInOrder(t *testing.T) {
	set := newMask()
	for _, cpu := range []int{1, 4, 6, 70, 1024, 8191} {
		set.Set(cpu)
	}
	if got, want := inOrder(set, []int{4, 5, 8191, 6, 7, 0, 1}), []int{4, 8191, 6, 1, 70, 1024}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheMaskHoldsAsManyCPUsAsLinux(t *testing.T) {
	const most = 8192
	defer affinity.allowed.Zero()
	if affinity.allowed.Fill(); affinity.allowed.Count() < most {
		t.Errorf("the mask holds %d CPUs, want %d", affinity.allowed.Count(), most)
	}
	if got := systemLimit(); got > runtime.NumCPU() {
		t.Errorf("got a limit of %d: the reading keeps bits of the one before", got)
	}
}
