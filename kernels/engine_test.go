package kernels_test

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/kernels/internal/alloctest"
	"github.com/autotune/autotune/profiles"
)

// A sampleCall is a problem with its operands, and engines that run it with and without threads.
type sampleCall struct {
	problem profiles.Problem
	engines []*kernels.Engine
	run     func(e *kernels.Engine, out []float32)
}

func (s sampleCall) newResult() []float32 { return make([]float32, s.problem.M*s.problem.N) }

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
	for i, format := range weightFormats {
		block, _ := format.Block()
		p := profiles.Problem{M: 3, N: 37, K: max(64, block), Op: profiles.Weights, Type: format, TransB: true, BF16Input: i%2 == 1}
		w := must(kernels.NewWeights(format, p.N, p.K, randomWeights(r, format, p.N*p.K)))
		a, fused := uniform[float32](r, p.M*p.K), kernels.Fused{Scale: 2, Bias: uniform[float32](r, p.N), ReLU: true}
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
