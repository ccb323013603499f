package kernels_test

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/alloctest"
	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/kernels"
)

func TestParallelMakesEachCallOnceWithinTheThreadLimit(t *testing.T) {
	for _, limit := range []int{1, 2, 3} {
		for _, n := range []int{-1, 0, 1, 2, 33, 1000} {
			var running atomic.Int32
			calls := make([]int, max(n, 0))
			kernels.Parallel(kernels.NewEngine(kernels.Config{Threads: limit}), n, func(i int) {
				if now := int(running.Add(1)); now > limit {
					t.Errorf("%d calls run at once under a limit of %d", now, limit)
				}
				calls[i]++
				runtime.Gosched()
				running.Add(-1)
			})
			if !slices.Equal(calls, slices.Repeat([]int{1}, len(calls))) {
				t.Errorf("%d calls on %d threads were made %v times", n, limit, calls)
			}
		}
	}
}

func TestParallelThreadsMayCallTheKernels(t *testing.T) {
	const n, outer, inner = 96, 3, 2
	a := kernels.Dense(n, n, uniform[float32](seeded(1), n*n))
	want, got := make([]float32, n*n), make([]float32, outer*inner*n*n)
	kernels.Gemm(serialEngine(), 1, a, a.T(), 0, kernels.Dense(n, n, want))
	kernels.Parallel(nil, outer, func(i int) {
		kernels.Parallel(nil, inner, func(j int) { kernels.MatMul(kernels.Dense(n, n, got[(i*inner+j)*n*n:]), a, a.T()) })
	})
	compare(t, got, slices.Repeat(want, outer*inner))
}

// onAWorker has a worker run f, and returns the caller's panic. The caller holds its own call until then, and tries
// again if no worker comes.
func onAWorker(f func()) (panicked any) {
	var ran atomic.Bool
	for try := 0; try < 100 && !ran.Load(); try++ {
		panicked = panicOf(func() {
			kernels.Parallel(nil, 2, func(int) {
				if !strings.Contains(string(debug.Stack()), "onAWorker(") {
					ran.Store(true)
					f()
				}
				for start := time.Now(); !ran.Load() && time.Since(start) < 100*time.Millisecond; {
					runtime.Gosched()
				}
			})
		})
	}
	return panicked
}

func TestParallelPassesAThreadsPanicToItsCaller(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("there are no workers")
	}
	defer quota.Oversubscribe()()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	quota.Threads()
	for _, test := range []struct {
		body func()
		want string
	}{{func() { panic("mine") }, "mine"}, {runtime.Goexit, "runtime.Goexit"}, {func() { panic("again") }, "again"}} {
		if got := fmt.Sprint(onAWorker(test.body)); !strings.Contains(got, test.want) {
			t.Errorf("got panic %q, want %q", got, test.want)
		}
	}
	closed := kernels.NewEngine(kernels.Config{})
	closed.Close()
	if got := fmt.Sprint(panicOf(func() { kernels.Parallel(closed, 1, func(int) {}) })); !strings.Contains(got, "closed") {
		t.Errorf("a closed engine gives panic %q", got)
	}
}

func TestParallelAllocatesNothing(t *testing.T) {
	body := func(int) {}
	alloctest.WantNone(t, "Parallel", func() { kernels.Parallel(nil, 64, body) })
}
