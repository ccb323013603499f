package live_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner"
	"github.com/autotune/autotune/tuner/live"
	"github.com/autotune/autotune/tuner/workload"
)

var (
	offlineBudget = flag.Duration("offline", 15*time.Second, "the `budget` of the offline tuning that BenchmarkServer compares with")
	learnFor      = flag.Duration("learn", 30*time.Second, "how `long` a server with a poor profile is tuned live")
	compareFor    = flag.Duration("compare", 8*time.Second, "how `long` two servers take turns; twice that from a good profile")
)

// A step is one call of a request.
type step struct {
	problem profiles.Problem
	run     func(e *kernels.Engine, out []float32)
}

func randomValues(n int) []float32 {
	r, values := rand.New(rand.NewPCG(uint64(n), 0)), make([]float32, n)
	for i := range values {
		values[i] = r.Float32() - 0.5
	}
	return values
}

func denseStep(m, n, k int, transB bool) step {
	a, b := kernels.Dense(m, k, randomValues(m*k)), kernels.Dense(k, n, randomValues(k*n))
	if transB {
		b = kernels.Dense(n, k, randomValues(k*n)).T()
	}
	return step{profiles.Problem{M: m, N: n, K: k, TransB: transB}.Dense(), func(e *kernels.Engine, out []float32) {
		kernels.Gemm(e, 1, a, b, 0, kernels.Dense(m, n, out))
	}}
}

func randomWeights(format kernels.Format, n, k int) *kernels.Weights {
	raw, err := kernels.Encode(format, randomValues(n*k))
	check(err)
	w, err := kernels.NewWeights(format, n, k, raw)
	check(err)
	return w
}

func weightsStep(format kernels.Format, m, n, k int) step {
	a, w := kernels.Dense(m, k, randomValues(m*k)), randomWeights(format, n, k)
	return step{profiles.Problem{M: m, N: n, K: k, Op: profiles.Weights, Type: format, TransB: true}, func(e *kernels.Engine, out []float32) {
		kernels.Linear(e, kernels.Dense(m, n, out), a, w, kernels.Fused{})
	}}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A server answers each request with all of its steps.
type server []step

func (s server) newResult() []float32 {
	most := 0
	for _, step := range s {
		most = max(most, step.problem.M*step.problem.N*max(step.problem.Batch, 1))
	}
	return make([]float32, most)
}

// poorProfile gives each step blocks that are far too small.
func (s server) poorProfile(limit int) *profiles.Bundle {
	bundle := new(profiles.Bundle)
	for _, step := range s {
		plan := plans.Heuristic(step.problem, plans.Host(), limit)
		plan.MC, plan.NC, plan.PackA, plan.PackB, plan.RowsFirst, plan.Share = 1, 1, true, true, true, false
		if plan, ok := plans.Fit(step.problem, plans.Host(), plan); ok {
			bundle.For(profiles.ThisCPU()).Put(profiles.Entry{Problem: step.problem, ThreadLimit: limit, Plan: &plan})
		}
	}
	return bundle
}

func engineWith(b *profiles.Bundle) *kernels.Engine {
	e := kernels.NewEngine(kernels.Config{})
	check(e.Use(b, profiles.Exact))
	return e
}

// serve has a caller for each result make requests for a time. It returns the seconds that the server
// took for one, and how long each took.
func (s server) serve(e *kernels.Engine, results [][]float32, length time.Duration) (seconds float64, latencies []time.Duration) {
	start, each := time.Now(), make([][]time.Duration, len(results))
	var callers sync.WaitGroup
	for i, out := range results {
		callers.Go(func() {
			for arrived := time.Now(); ; {
				for _, step := range s {
					step.run(e, out)
				}
				now := time.Now()
				if each[i], arrived = append(each[i], now.Sub(arrived)), now; now.Sub(start) >= length {
					return
				}
			}
		})
	}
	callers.Wait()
	latencies = slices.Concat(each...)
	return time.Since(start).Seconds() / float64(len(latencies)), latencies
}

// byTurns has two engines serve, and returns the second's throughput and p99 over the first's.
func (s server) byTurns(engines [2]*kernels.Engine, results [][]float32, length time.Duration) (paired.Gain, float64) {
	const turn = 100 * time.Millisecond
	var seconds [2][]float64
	var latencies [2][]time.Duration
	for range max(length/turn/2, 1) {
		for _, side := range rand.Perm(2) {
			each, all := s.serve(engines[side], results, turn)
			seconds[side], latencies[side] = append(seconds[side], each), append(latencies[side], all...)
		}
	}
	p99 := func(side int) float64 {
		slices.Sort(latencies[side])
		return latencies[side][len(latencies[side])*99/100].Seconds()
	}
	return paired.Compare(seconds[0], seconds[1], 0.95), p99(1) / p99(0)
}

func (s server) compare(b *testing.B, engines [2]*kernels.Engine, results [][]float32, length time.Duration) {
	gain, p99 := s.byTurns(engines, results, length)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(gain.Ratio, "throughput")
	b.ReportMetric(gain.Low, "low")
	b.ReportMetric(gain.High, "high")
	b.ReportMetric(p99, "p99")
}

// tuneLive starts a tuner, and returns what stops it.
func tuneLive(tb testing.TB, e *kernels.Engine) (stop func()) {
	ctx, cancel := context.WithCancel(tb.Context())
	t, err := live.Start(ctx, e, live.Options{})
	check(err)
	return func() { cancel(); check(t.Wait()) }
}

// BenchmarkServer gives the throughput and p99 of a server that is tuned live, each over that of one
// with an offline-tuned profile. Each case takes as long as the flags say: run it with -benchtime 1x.
func BenchmarkServer(b *testing.B) {
	defer slog.SetLogLoggerLevel(slog.SetLogLoggerLevel(slog.LevelWarn))
	s := server{
		denseStep(192, 320, 200, false), denseStep(96, 96, 64, true), denseStep(24, 700, 400, true), denseStep(500, 40, 300, false),
		weightsStep(kernels.Q8_0, 16, 768, 512), weightsStep(kernels.BF16, 2, 1000, 640),
	}
	var w workload.Workload
	for _, step := range s {
		w.Items = append(w.Items, workload.Item{Problem: step.problem, Count: 1, Cache: profiles.Warm})
	}
	offline, err := tuner.Tune(b.Context(), w, tuner.Options{Budget: *offlineBudget})
	check(err)
	good, poor := offline.Bundle, s.poorProfile(offline.ThreadLimit)

	for _, callers := range []int{1, 8} {
		results := make([][]float32, callers)
		for i := range results {
			results[i] = s.newResult()
		}
		run := func(name string, measure func(b *testing.B, e *kernels.Engine), from *profiles.Bundle) {
			b.Run(fmt.Sprintf("callers=%d/%s", callers, name), func(b *testing.B) {
				for b.Loop() {
					runtime.GC()
					e := engineWith(from)
					measure(b, e)
					changes := e.Status().Live
					b.ReportMetric(float64(len(changes)), "changes")
					for _, change := range changes {
						b.Log(change)
					}
				}
			})
		}
		run("poor-untuned", func(b *testing.B, e *kernels.Engine) {
			s.compare(b, [2]*kernels.Engine{engineWith(good), e}, results, *compareFor/4)
		}, poor)
		run("poor", func(b *testing.B, e *kernels.Engine) {
			stop := tuneLive(b, e)
			defer stop()
			s.serve(e, results, *learnFor)
			s.compare(b, [2]*kernels.Engine{engineWith(good), e}, results, *compareFor)
		}, poor)
		run("good-untuned", func(b *testing.B, e *kernels.Engine) { // shows the noise
			s.compare(b, [2]*kernels.Engine{engineWith(good), e}, results, 2**compareFor)
		}, good)
		// This compares from the first call on, when the trials are at their thickest. If they changed a
		// plan, the engine serves again without them, to show whether that was a gain.
		run("good", func(b *testing.B, e *kernels.Engine) {
			stop := tuneLive(b, e)
			s.compare(b, [2]*kernels.Engine{engineWith(good), e}, results, 2**compareFor)
			if stop(); len(e.Status().Live) > 0 {
				gain, _ := s.byTurns([2]*kernels.Engine{engineWith(good), e}, results, *compareFor/2)
				b.ReportMetric(gain.Ratio, "gain-of-changes")
				b.Log("the changes gain", gain)
			}
		}, good)
	}
}
