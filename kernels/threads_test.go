package kernels_test

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// wantedThreads, if not zero, makes every test run with GOMAXPROCS threads however few CPUs there are.
var wantedThreads, _ = strconv.Atoi(os.Getenv("AUTOTUNE_TEST_THREADS"))

func init() {
	if wantedThreads > 0 {
		quota.Oversubscribe()
	}
}

// countWorkers returns how many workers the pool has started and not yet let go.
func countWorkers() int {
	stacks := make([]byte, 4<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "\ncreated by github.com/autotune/autotune/internal/pool.")
}

func TestEveryThreadIsPutToWork(t *testing.T) {
	if wantedThreads == 0 {
		t.Skip("AUTOTUNE_TEST_THREADS is not set")
	}
	e, p := kernels.NewEngine(kernels.Config{}), profiles.Problem{M: 1500, N: 1500, K: 1000}.Dense()
	if plan := e.Explain(p).Plan; e.Threads() != wantedThreads || plan.Threads <= wantedThreads/2 {
		t.Fatalf("the limit is %d and the plan %v, want %d threads", e.Threads(), plan, wantedThreads)
	}
	plan := e.Explain(p).Plan
	plan.Threads = wantedThreads
	e = engineFor(&plan)
	compare(t, resultOf(e, p), resultOf(serialEngine(), p))

	// Idle workers exit after a second, so nothing may come between the call and the count.
	a, b, c := kernels.Dense(p.M, p.K, make([]float32, p.M*p.K)), kernels.Dense(p.K, p.N, make([]float32, p.K*p.N)), kernels.Dense(p.M, p.N, make([]float32, p.M*p.N))
	withinFiveTries(t, "too few workers serve "+plan.String(), func() bool {
		for range 1000 {
			if pool.DismissUnused(0); countWorkers() == 0 {
				kernels.Gemm(e, 1, a, b, 0, c)
				return countWorkers() == wantedThreads-1
			}
			time.Sleep(10 * time.Millisecond)
		}
		return false
	})
}

// Other tests' plans have a few threads. These have all that there are.
func TestEverySplitOnEveryThreadGivesTheBitsOfOne(t *testing.T) {
	threads := kernels.Default().Threads()
	if threads <= 2 || testing.Short() && wantedThreads == 0 {
		t.Skip("other tests cover two threads")
	}
	for _, p := range []profiles.Problem{
		{M: 301, N: 517, K: 300},
		{M: 130, N: 1030, K: 70, Type: profiles.F64, TransA: true, TransB: true},
		{M: 8, N: 8, K: 40_000},
		{M: 3000, N: 1, K: 200},
		{M: 1, N: 2100, K: 256, Op: profiles.Weights, Type: profiles.F16, TransB: true},
		{M: 70, N: 1100, K: 128, Op: profiles.Weights, Type: profiles.Q4_0, TransB: true},
		{M: 1, N: 300_001, K: 1, Op: profiles.ReLU},
	} {
		want := resultOf(serialEngine(), p)
		compare(t, resultOf(nil, p), want, p, "the heuristic")
		for _, split := range []profiles.Split{profiles.SplitN, profiles.SplitM, profiles.SplitMN, profiles.SplitK} {
			plan := threadedPlan(p, split)
			plan.Threads = threads
			compare(t, resultOf(engineFor(plan), p), want, p, plan)
		}
	}
}
