package kernels_test

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/autotune/autotune/internal/alloctest"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// A sampleCall is a problem with its operands, and engines that run it with and without threads.
type sampleCall struct {
	problem profiles.Problem
	engines []*kernels.Engine
	run     func(e *kernels.Engine, out []float32)
}

func (s sampleCall) newResult() []float32 {
	return make([]float32, s.problem.M*s.problem.N*max(s.problem.Batch, 1))
}

// sampleCalls returns a call of every kind.
func sampleCalls() (calls []sampleCall) {
	r := seeded(1)
	add := func(p profiles.Problem, run func(*kernels.Engine, []float32)) {
		spinning := kernels.NewEngine(kernels.Config{Plan: threadedPlan(p, profiles.SplitN)})
		engines := []*kernels.Engine{nil, spinning, engineFor(threadedPlan(p, profiles.SplitK))}
		calls = append(calls, sampleCall{p, engines, run})
	}
	for _, p := range []profiles.Problem{{M: 4, N: 5, K: 6}, {M: 9, N: 20, K: 520}, {M: 30, N: 1, K: 100}} {
		a, b := kernels.Dense(p.M, p.K, uniform[float32](r, p.M*p.K)), kernels.Dense(p.K, p.N, uniform[float32](r, p.K*p.N))
		add(p, func(e *kernels.Engine, out []float32) { kernels.Gemm(e, 2, a, b, 0, kernels.Dense(p.M, p.N, out)) })
	}
	for _, p := range []profiles.Problem{{M: 4, N: 5, K: 6}, {M: 9, N: 20, K: 520}} {
		const count = 3
		a, b := uniform[float32](r, count*p.M*p.K), uniform[float32](r, p.K*p.N)
		var prepared sync.Map // by engine
		on := func(e *kernels.Engine, out []float32) *kernels.Prepared[float32] {
			if _, ok := prepared.Load(e); !ok {
				prepared.Store(e, kernels.Prepare(e, 2, kernels.Dense(p.M, p.K, a), kernels.Dense(p.K, p.N, b), 0, kernels.Dense(p.M, p.N, out)))
			}
			call, _ := prepared.Load(e)
			return call.(*kernels.Prepared[float32])
		}
		add(p, func(e *kernels.Engine, out []float32) { on(e, out).Run(out, a, b) })
		batch := p
		batch.Op, batch.Batch, batch.SharedB = profiles.BatchMatMul, count, true
		add(batch, func(e *kernels.Engine, out []float32) {
			on(e, out).RunBatch(count, kernels.Steps{C: p.M * p.N, A: p.M * p.K}, out, a, b)
		})
	}
	for i, format := range weightFormats {
		block, _ := format.Block()
		p := profiles.Problem{M: 3, N: 37, K: max(64, block), Op: profiles.Weights, Type: format, TransB: true, BF16Input: i%2 == 1}
		w := must(kernels.NewWeights(format, p.N, p.K, randomWeights(r, format, p.N*p.K)))
		a, fused := uniform[float32](r, p.M*p.K), kernels.Fused{Scale: 2, Bias: uniform[float32](r, p.N), Activation: kernels.ReLUActivation}
		short := toBFloat16s(a)
		add(p, func(e *kernels.Engine, out []float32) {
			if c := kernels.Dense(p.M, p.N, out); p.BF16Input {
				kernels.Linear(e, c, kernels.Dense(p.M, p.K, short), w, fused)
			} else {
				kernels.Linear(e, c, kernels.Dense(p.M, p.K, a), w, fused)
			}
		})
	}
	x := uniform[float32](r, 1001)
	add(profiles.Problem{M: 1, N: len(x), K: 1, Op: profiles.ReLU}, func(e *kernels.Engine, out []float32) {
		kernels.ReLU(e, out, x)
		kernels.ReLU(e, out, out)
		kernels.ReLUGradient(e, out, out, x)
	})
	return calls
}

func TestWarmCallAllocatesNothing(t *testing.T) {
	for _, call := range sampleCalls() {
		out := call.newResult()
		for i, e := range call.engines {
			alloctest.WantNone(t, fmt.Sprint(call.problem, " on engine ", i), func() { call.run(e, out) })
		}
	}
}

func TestManySmallShapesAllocateNothing(t *testing.T) {
	if testing.Short() || !vectorised {
		t.Skip("the portable kernels have no small form, and under emulation a timer spoils every pass")
	}
	const shapes, side = 86_000, 28
	r := seeded(1)
	x, y, out := uniform[float64](r, side*side), uniform[float64](r, side*side), make([]float64, side*side)
	call := func(e *kernels.Engine, i int) {
		m, n, k := 1+i/4%side, 1+i/4/side%side, 1+i/4/side/side
		a, b := kernels.Dense(m, k, x), kernels.Dense(k, n, y)
		if i&1 != 0 {
			a = kernels.Dense(k, m, x).T()
		}
		if i&2 != 0 {
			b = kernels.Dense(n, k, y).T()
		}
		kernels.Gemm(e, 1, a, b, 0, kernels.Dense(m, n, out))
	}
	alloctest.WantNone(t, "one small shape", func() { call(nil, shapes) })

	// Each pass has an engine that has seen none of the shapes. A timer may spoil a pass, but not all.
	var allocations []float64
	for range 5 {
		engines := []*kernels.Engine{kernels.NewEngine(kernels.Config{}), kernels.NewEngine(kernels.Config{})}
		call(engines[1], shapes)
		allocations = append(allocations, testing.AllocsPerRun(1, func() { // which warms up with a run of its own
			for i := range shapes {
				call(engines[0], i)
			}
			engines = engines[1:]
		}))
		if slices.Contains(allocations, 0) {
			return
		}
	}
	t.Errorf("passes over %d shapes made %v allocations", shapes, allocations)
}

func TestEverNewShapesAllocateNothingOnceTheCacheIsFull(t *testing.T) {
	const least, sides, fill = 36, 16, 16_000
	e, r, most := kernels.NewEngine(kernels.Config{}), seeded(1), least+sides
	x, y, out := uniform[float32](r, most*most), uniform[float32](r, most*most), make([]float32, 4*most*most)
	i := 0
	next := func() {
		m, n, k, padding := least+i%sides, least+i/sides%sides, least+i/sides/sides%sides, i/sides/sides/sides
		kernels.Gemm(e, 1, kernels.Dense(m, k, x), kernels.Dense(k, n, y), 0, kernels.Strided(m, n, n+padding, out))
		i++
	}
	alloctest.WantNone(t, "a stream of new shapes", func() {
		for next(); i < fill; {
			next()
		}
	})
}

// TestManyCallersAtOnce shares operands, weights and engines among more goroutines than there are
// workers or scratch buffers, while other engines are closed and GOMAXPROCS changes.
func TestManyCallersAtOnce(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	calls := sampleCalls()
	want := make([][]float32, len(calls))
	for i, call := range calls {
		want[i] = call.newResult()
		call.run(nil, want[i])
	}
	var callers sync.WaitGroup
	for id := range scaled(64) {
		callers.Go(func() {
			r := seeded(uint64(id))
			for range scaled(200) {
				i := r.IntN(len(calls))
				got := calls[i].newResult()
				if calls[i].run(pick(r, calls[i].engines...), got); !slices.Equal(got, want[i]) {
					t.Errorf("%v gave another result", calls[i].problem)
					return
				}
				switch r.IntN(100) {
				case 0:
					kernels.NewEngine(kernels.Config{}).Close()
				case 1:
					runtime.GOMAXPROCS(1 + r.IntN(4))
				}
			}
		})
	}
	callers.Wait()
}

func TestCloseLetsCallsUnderWayFinish(t *testing.T) {
	for _, call := range sampleCalls() {
		e, want := call.engines[1], call.newResult()
		call.run(e, want)
		started, ended := make(chan bool, 1), make(chan any)
		go func() {
			value := panicOf(func() {
				for got := call.newResult(); ; runtime.Gosched() {
					if call.run(e, got); !slices.Equal(got, want) {
						panic("another result")
					}
					select {
					case started <- true:
					default:
					}
				}
			})
			close(started)
			ended <- value
		}()
		<-started
		e.Close()
		e.Close()
		if got := fmt.Sprint(<-ended); got != "kernels: the engine is closed" {
			t.Errorf("%v: the caller ended with %q", call.problem, got)
		}
	}
}

func TestDefaultEngineOutlivesClose(t *testing.T) {
	kernels.Default().Close()
	c := []float32{0}
	kernels.MatMul(kernels.Dense(1, 1, c), kernels.Dense(1, 1, []float32{6}), kernels.Dense(1, 1, []float32{7}))
	compare(t, c, []float32{42})
}

func TestThreadLimitBindsEveryPlan(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	p := profiles.Problem{M: 2000, N: 2000, K: 2000}
	greedy := plainPlan(kernelsFor(p)[0])
	greedy.Threads = 64
	for _, plan := range []*profiles.Plan{nil, &greedy} {
		for _, limits := range []struct{ engine, process int }{{1, 4}, {4, 1}, {0, 1}} {
			e := kernels.NewEngine(kernels.Config{Threads: limits.engine, Plan: plan})
			runtime.GOMAXPROCS(limits.process)
			if got := e.Explain(p).Plan; e.Threads() != 1 || got.Threads != 1 {
				t.Errorf("%+v: the limit is %d and the plan %v", limits, e.Threads(), got)
			}
		}
	}
}
