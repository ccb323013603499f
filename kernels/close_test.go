package kernels_test

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// packingCall returns an engine, and a call that needs at least so many bytes of scratch memory on it.
func packingCall(threads int) (e *kernels.Engine, call func(), bytes int64) {
	const m, n, k = 24, 512, 256
	plan := threadedPlan(profiles.Problem{M: m, N: n, K: k}, profiles.SplitM)
	plan.NC, plan.Threads = n, threads
	e = engineFor(plan)
	a, b, c := kernels.Dense(m, k, make([]float32, m*k)), kernels.Dense(k, n, make([]float32, k*n)), kernels.Dense(m, n, make([]float32, m*n))
	return e, func() { kernels.Gemm(e, 1, a, b, 0, c) }, 4 * k * n
}

// withinFiveTries allows for a pause of the whole process, after which everything has been idle.
func withinFiveTries(t *testing.T, fault string, try func() bool) {
	t.Helper()
	for range 5 {
		if try() {
			return
		}
	}
	t.Error(fault)
}

func heapNow() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

func TestCloseLeavesOtherEnginesTheirScratchMemory(t *testing.T) {
	withinFiveTries(t, "closing engines took the scratch memory of another", func() bool {
		_, call, bytes := packingCall(1)
		call()
		before := heapNow().TotalAlloc
		synctest.Test(t, func(*testing.T) {
			for range 30 {
				kernels.NewEngine(kernels.Config{}).Close()
				time.Sleep(10 * time.Millisecond)
				call()
			}
		})
		return int64(heapNow().TotalAlloc-before) < bytes
	})
}

func TestCloseLeavesOtherEnginesTheirWorkers(t *testing.T) {
	withinFiveTries(t, "closing an engine took the workers of another", func() bool {
		e, call, _ := packingCall(2)
		call()
		time.Sleep(5 * time.Millisecond)
		kernels.NewEngine(kernels.Config{}).Close()
		time.Sleep(5 * time.Millisecond)
		return countWorkers() >= min(e.Threads()-1, 1)
	})
}

func TestCloseGivesBackWhatNoEngineUses(t *testing.T) {
	withinFiveTries(t, "workers or scratch memory outlast the last engine", func() bool {
		scratch.Release()
		e, call, bytes := packingCall(2)
		call()
		before := heapNow().HeapAlloc
		e.Close()
		time.Sleep(300 * time.Millisecond)
		freed := int64(before) - int64(heapNow().HeapAlloc)
		runtime.KeepAlive(call)
		return freed >= bytes*9/10 && countWorkers() == 0
	})
}
