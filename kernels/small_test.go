package kernels_test

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// An engine's first call takes the long way, so these calls share one.
func TestTheShortWayOnEveryRoute(t *testing.T) {
	for _, k := range micro.Kernels {
		if k.Form != micro.Small || !k.ISA.RunsOn(new(plans.Host())) {
			continue
		}
		t.Run(k.Name, func(t *testing.T) {
			tester, plan := newTester(t), &profiles.Plan{Kernel: k.Name, Threads: 1}
			r, e, check := tester.r, engineFor(plan), checkGemm[float32]
			if k.Type == profiles.F64 {
				check = checkGemm[float64]
			}
			cases := scaled(1500)
			for i := range cases {
				size := func() int { return 1 + r.IntN(pick(r, 2, 4, 9, 34)) }
				sides := []int{size(), size(), size()}
				if i%8 == 0 { // One side is as long as a small product allows.
					sides[0] = 40 << 10 / (sides[1] * sides[2])
				}
				r.Shuffle(len(sides), func(i, j int) { sides[i], sides[j] = sides[j], sides[i] })
				check(tester, e, profiles.Problem{M: sides[0], N: sides[1], K: sides[2], Type: k.Type, TransA: r.IntN(2) == 0, TransB: r.IntN(2) == 0}, plan)
			}
			if s := e.Status(); s.HeuristicCalls != uint64(cases) {
				t.Errorf("%d calls were counted as %+v", cases, s)
			}
		})
	}
}

func TestTheShortWayTreatsScalarsAsTheLongWayDoes(t *testing.T) {
	nan, warm := float32(math.NaN()), serialEngine()
	warm.Status()
	scalars := []float32{0, float32(math.Copysign(0, -1)), 1, -1, nan, float32(math.Inf(1))}
	a := kernels.Dense(2, 2, []float32{0, 0, nan, 2})
	b := kernels.Dense(2, 2, []float32{1, -2, 3, -4})
	for _, alpha := range scalars {
		for _, beta := range scalars {
			run := func(e *kernels.Engine) []float32 {
				c := []float32{nan, 0, 5, 6}
				kernels.Gemm(e, alpha, a, b, beta, kernels.Dense(2, 2, c))
				return c
			}
			long := plainPlan(kernelsFor(profiles.Problem{M: 99, N: 99, K: 99})[0])
			compare(t, run(warm), run(engineFor(&long)), alpha, beta)
		}
	}
}

// Small products of a batch borrow scratch memory on the workers, and there are more callers than buffers.
func TestSmallBatchesOfManyCallersAtOnce(t *testing.T) {
	const count, m, n, k = 40, 12, 20, 24
	r, steps := seeded(1), kernels.Steps{C: m * n, A: m * k, B: n * k}
	a, b, want := uniform[float32](r, count*m*k), uniform[float32](r, count*n*k), make([]float32, count*m*n)
	prepare := func(e *kernels.Engine) *kernels.Prepared[float32] {
		return kernels.Prepare(e, 1, kernels.Dense(m, k, a), kernels.Dense(n, k, b).T(), 0, kernels.Dense(m, n, want))
	}
	prepare(serialEngine()).RunBatch(count, steps, want, a, b)
	plan := kernels.Default().Explain(profiles.Problem{M: m, N: n, K: k, TransB: true}).Plan
	plan.Threads, plan.Split = 4, profiles.SplitBatch
	p := prepare(engineFor(&plan))
	var callers sync.WaitGroup
	for range 2*runtime.GOMAXPROCS(0) + 8 {
		callers.Go(func() {
			for range scaled(20) {
				got := make([]float32, len(want))
				if p.RunBatch(count, steps, got, a, b); !slices.Equal(got, want) {
					t.Error("a batch has other bits than on one thread")
				}
			}
		})
	}
	callers.Wait()
}

// The span of each result meets that of every input, so a check of all pairs would take hours.
func TestALongBatchSideBySideWithItsInput(t *testing.T) {
	count := scaled(1_000_000)
	data := slices.Repeat([]float32{1}, 4*count)
	column, b := kernels.Strided(2, 1, 2*count, data), []float32{3}
	kernels.Prepare(nil, 1, column, kernels.Dense(1, 1, b), 0, column).RunBatch(count, kernels.Steps{C: 2, A: 2}, data[1:], data, b)
	compare(t, data, slices.Repeat([]float32{1, 3}, 2*count))
}
