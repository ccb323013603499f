package kernels_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/alloctest"
	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/internal/trials"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// observedEngine returns an engine whose every call is timed, and that tries some plans for a problem.
func observedEngine(p profiles.Problem, challengers ...profiles.Plan) (*kernels.Engine, *trials.Board) {
	e, board := kernels.NewEngine(kernels.Config{}), trials.NewBoard()
	trial := trials.Trial{ID: board.NewTrial(), Range: profiles.Range{Problem: p}, ThreadLimit: e.Threads(), Challengers: challengers}
	if err := board.Post(trials.Orders{Trials: []trials.Trial{trial}}); err != nil {
		panic(err)
	}
	must((*engine.Engine)(e).Observe(board))
	return e, board
}

func collect(board *trials.Board) (samples []trials.Sample) {
	board.Collect(func(s *trials.Sample) { samples = append(samples, *s) })
	return samples
}

func TestObservedCallsKeepTheirBitsAndAllocateNothing(t *testing.T) {
	for _, call := range sampleCalls() {
		p := call.problem
		huge := *threadedPlan(p, profiles.SplitN)
		huge.KC, huge.Threads, huge.Tasks = math.MaxInt32, math.MaxInt32, -1
		challengers := []profiles.Plan{*threadedPlan(p, profiles.SplitN), {Kernel: "no-such-kernel", Threads: 1}, huge}
		e, board := observedEngine(p, challengers...)
		want := call.newResult()
		call.run(nil, want)
		calls := len(challengers) * trials.RoundCalls
		for turn := range calls {
			got := call.newResult()
			call.run(e, got)
			if !slices.Equal(got, want) {
				t.Errorf("%v: turn %d gives other bits", p, turn)
			}
		}
		samples := slices.DeleteFunc(collect(board), func(s trials.Sample) bool { return s.Shape.Problem != p || s.Trial == 0 })
		if small := schedule.SkipsDispatch(p); small && len(samples) > 0 || !small && len(samples) < calls {
			t.Errorf("%v: %d calls gave %d samples", p, calls, len(samples))
		}
		got := call.newResult()
		t.Run(fmt.Sprint(p), func(t *testing.T) { alloctest.WantNone(t, p, func() { call.run(e, got) }) })

		(*engine.Engine)(e).StopObserving()
		collect(board)
		call.run(e, got)
		if collect(board) != nil {
			t.Errorf("%v is still observed", p)
		}
	}
}

func TestLayersAreTimedOneByOne(t *testing.T) {
	const m, k = 8, 256
	r := seeded(1)
	var layers []kernels.Layer
	for _, n := range []int{16, 256, 48} {
		weights := must(kernels.NewWeights(kernels.Q8_0, n, k, randomWeights(r, kernels.Q8_0, n*k)))
		layers = append(layers, kernels.Layer{C: kernels.Dense(m, n, make([]float32, m*n)), W: weights})
	}
	e, board := observedEngine(profiles.Problem{})
	a := kernels.Dense(m, k, uniform[float32](r, m*k))
	start := time.Now()
	kernels.LinearAll(e, a, layers...)
	whole, samples := time.Since(start), collect(board)
	if len(samples) != 3 || samples[1].Shape.Problem.N != 256 || samples[0].Took+samples[1].Took+samples[2].Took > whole {
		t.Errorf("a call of %v gave %+v", whole, samples)
	}
}

func TestAnOverrideHoldsUntilTheProfileHasAnotherPlan(t *testing.T) {
	p := profiles.Problem{M: 100, N: 100, K: 100}
	withRows := func(rows, limit int) profiles.Entry {
		plan := plans.Heuristic(p, plans.Host(), 1)
		plan.MC, plan.NC = rows, 1
		plan, _ = plans.Fit(p, plans.Host(), plan)
		return profiles.Entry{Problem: p, UpTo: profiles.Sizes{M: 128}, ThreadLimit: limit, Plan: &plan}
	}
	e := kernels.NewEngine(kernels.Config{Threads: 1})
	call := func() {
		x := kernels.Dense(p.M, p.K, make([]float32, p.M*p.K))
		kernels.Gemm(e, 1, x, x, 0, kernels.Dense(p.M, p.N, make([]float32, p.M*p.N)))
	}
	call()
	over := (*engine.Engine)(e).Settings().Profile
	(*engine.Engine)(e).SetOverrides([]engine.Override{
		{Entry: withRows(50, 1), Over: over, Reason: "the earlier"},
		{Entry: withRows(1, 1), Over: over, Reason: "the later"},
		{Entry: withRows(50, 2), Over: over, Reason: "another limit"},
	})
	call()
	x, status := e.Explain(p), e.Status()
	if x.Plan != *withRows(1, 1).Plan || !x.Tuned || !strings.Contains(x.Reason, "the later") ||
		status.TunedCalls != 1 || len(status.Live) != 2 || !strings.HasPrefix(status.Live[1], "f32 100-128x100x100 NN: ") {
		t.Errorf("with an override, got %+v and %+v", x, status)
	}

	if err := e.Use(bundleFor(profiles.ThisCPU(), profiles.Entry{Problem: p, ThreadLimit: 1}), profiles.Exact); err != nil || !e.Explain(p).Tuned {
		t.Errorf("a profile that changes no plan gives %v and %+v", err, e.Explain(p))
	}
	entry := withRows(30, 1)
	if err := e.Use(bundleFor(profiles.ThisCPU(), entry), profiles.Exact); err != nil {
		t.Fatal(err)
	}
	if x, status := e.Explain(p), e.Status(); x.Plan != *entry.Plan || len(status.Live) > 0 {
		t.Errorf("with a new profile, got %+v and %+v", x, status)
	}
}
