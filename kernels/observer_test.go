package kernels_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/alloctest"
	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// An eagerObserver picks every call, and gives it a plan.
type eagerObserver struct {
	plan         *profiles.Plan
	picked, done int
	last         profiles.Problem
	took         time.Duration
}

func (w *eagerObserver) Pick(*profiles.Problem, float64) (engine.Sample, bool) {
	w.picked++
	return engine.Sample{Plan: w.plan}, true
}

func (w *eagerObserver) Done(p *profiles.Problem, _ engine.Sample, took time.Duration) {
	w.done, w.last, w.took = w.done+1, *p, w.took+took
}

func observedEngine(w engine.Observer) *kernels.Engine {
	e := kernels.NewEngine(kernels.Config{})
	must((*engine.Engine)(e).Observe(w))
	return e
}

func TestObservedCallsKeepTheirBitsAndAllocateNothing(t *testing.T) {
	for _, call := range sampleCalls() {
		p := call.problem
		w := &eagerObserver{plan: threadedPlan(p, profiles.SplitN)}
		e, got, want := observedEngine(w), call.newResult(), call.newResult()
		call.run(nil, want)
		call.run(e, got)
		small := p.Op == profiles.MatMul && p.M*p.N*p.K < 10_000
		if !slices.Equal(got, want) || w.done != w.picked || (w.picked == 0) != small || !small && w.last.N != p.N {
			t.Errorf("%v: same bits: %v; the observer is %+v", p, slices.Equal(got, want), w)
		}
		t.Run(fmt.Sprint(p), func(t *testing.T) { alloctest.WantNone(t, p, func() { call.run(e, got) }) })

		(*engine.Engine)(e).StopObserving()
		before := w.picked
		if call.run(e, got); w.picked != before || w.done != before {
			t.Errorf("%v is still observed", p)
		}
	}
}

// No result tells one plan from another, but one that cannot run the problem does.
func TestAnObserversPlanRunsOnlyItsCall(t *testing.T) {
	w := &eagerObserver{plan: &profiles.Plan{Kernel: "no-such-kernel", Threads: 1}}
	e, x := observedEngine(w), []float32{-1}
	if got := fmt.Sprint(panicOf(func() { kernels.ReLU(e, x, x) })); !strings.Contains(got, "kernel") {
		t.Errorf("the call ended with %q", got)
	}
	w.plan = nil
	kernels.ReLU(e, x, x)
	compare(t, x, []float32{0})
}

func TestLayersShareTheTimeOfTheirCall(t *testing.T) {
	const m, n, k = 8, 256, 256
	r, w := seeded(1), new(eagerObserver)
	weights := must(kernels.NewWeights(kernels.Q8_0, n, k, randomWeights(r, kernels.Q8_0, n*k)))
	layers := make([]kernels.Layer, 8)
	for i := range layers {
		layers[i] = kernels.Layer{C: kernels.Dense(m, n, make([]float32, m*n)), W: weights}
	}
	e, a := observedEngine(w), kernels.Dense(m, k, uniform[float32](r, m*k))
	start := time.Now()
	kernels.LinearAll(e, a, layers...)
	if whole := time.Since(start); w.done != len(layers) || w.took > whole {
		t.Errorf("%d layers took %v of %v", w.done, w.took, whole)
	}
}

func TestAnOverrideHoldsUntilTheProfileHasAnotherPlan(t *testing.T) {
	p := profiles.Problem{M: 100, N: 100, K: 100}
	withRows := func(rows int) profiles.Plan {
		plan := plans.Heuristic(p, plans.Host(), 1)
		plan.MC, plan.NC = rows, 1
		plan, _ = plans.Fit(p, plans.Host(), plan)
		return plan
	}
	e := kernels.NewEngine(kernels.Config{Threads: 1})
	call := func() {
		x := kernels.Dense(p.M, p.K, make([]float32, p.M*p.K))
		kernels.Gemm(e, 1, x, x, 0, kernels.Dense(p.M, p.N, make([]float32, p.M*p.N)))
	}
	call()
	own, entry := e.Explain(p).Plan, profiles.Entry{Problem: p, ThreadLimit: 1}
	(*engine.Engine)(e).SetOverrides([]engine.Override{
		{Entry: entry, Own: own, Plan: withRows(50), Reason: "the earlier"},
		{Entry: entry, Own: own, Plan: withRows(1), Reason: "the later"},
		{Entry: profiles.Entry{Problem: p, ThreadLimit: 2}, Own: own, Plan: withRows(50), Reason: "another limit"},
	})
	call()
	x, status := e.Explain(p), e.Status()
	if x.Plan != withRows(1) || !x.Tuned || !strings.Contains(x.Reason, "the later") ||
		status.TunedCalls != 1 || len(status.Live) != 1 || !strings.Contains(status.Live[0], "the later") {
		t.Errorf("with an override, got %+v and %+v", x, status)
	}

	bundle := new(profiles.Bundle)
	entry.Plan = new(withRows(30))
	bundle.For(profiles.ThisCPU()).Put(entry)
	if err := e.Use(bundle, profiles.Exact); err != nil {
		t.Fatal(err)
	}
	if x, status := e.Explain(p), e.Status(); x.Plan != *entry.Plan || len(status.Live) > 0 {
		t.Errorf("with a new profile, got %+v and %+v", x, status)
	}
}
