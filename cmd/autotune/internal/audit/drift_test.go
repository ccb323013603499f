package audit

import (
	"testing"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/learn"
	"github.com/autotune/autotune/tuner/measure"
)

func TestFailures(t *testing.T) {
	faster := Trial{Gain: paired.Gain{Ratio: 1.5, Low: 1.45, High: 1.55}}
	unclear := Trial{Gain: paired.Gain{Ratio: 1.01, Low: 0.98, High: 1.04}}
	slower := Trial{Gain: paired.Gain{Ratio: 0.9, Low: 0.88, High: 0.92}}
	inProgram := slower
	inProgram.Entry.Measured.UnderLoad = true
	model := func(t Trial) []ModelTrial { return []ModelTrial{{Gain: t.Gain}} }
	for name, c := range map[string]struct {
		drift    Drift
		failures int
	}{
		"a gain, with one plan in the noise": {Drift{Trials: []Trial{faster, unclear}, Unreached: 3}, 0},
		"a gain, with one plan that loses":   {Drift{Trials: []Trial{faster, slower}}, 1},
		"no gain":                            {Drift{Trials: []Trial{unclear}}, 1},
		"a plan that won in a program":       {Drift{Trials: []Trial{inProgram}}, 0},
		"no time":                            {Drift{Unreached: 1}, 1},
		"no plan in use":                     {Drift{Unused: 1}, 1},
		"a model in the noise":               {Drift{Models: model(unclear), Unused: 1}, 0},
		"a model that loses":                 {Drift{Models: model(slower), Trials: []Trial{faster}}, 1},
		"a model that was not timed":         {Drift{Models: []ModelTrial{{Unreached: true}}}, 0},
		"no plan at all":                     {Drift{}, 0},
	} {
		if c.drift.listFailures(); len(c.drift.Failures) != c.failures {
			t.Errorf("%s: failures %q, want %d", name, c.drift.Failures, c.failures)
		}
	}
}

func ignoreProgress(float64, string) {}

func TestEachPlanGetsSeveralVisits(t *testing.T) {
	p, b := profiles.Problem{M: 40, N: 40, K: 40}, new(profiles.Bundle)
	plan := plans.Heuristic(p, plans.Host(), 1)
	plan.Prefetch++
	b.For(profiles.ThisCPU()).Put(profiles.Entry{Problem: p, ThreadLimit: 1, Plan: &plan, Measured: profiles.Measurement{Cache: profiles.Warm}})
	visits := 0
	d, err := Measure(t.Context(), b, ThisMachine(1), time.Minute, func(float64, string) { visits++ })
	if err != nil || len(d.Trials) != 1 || visits < measure.LeastVisits || d.Trials[0].Gain.Low == 0 {
		t.Errorf("%d visits gave %+v, %v", visits, d, err)
	}
}

func TestModelIsTimedWhereItDeparts(t *testing.T) {
	b := new(profiles.Bundle)
	for _, limit := range []int{2, 4} {
		b.For(profiles.ThisCPU()).PutModel(profiles.Model{ThreadLimit: limit, Costs: map[string]float64{"broadcast": 1e3, "block": 1e6}})
	}
	defer func(most int) { learn.MostShapes = most }(learn.MostShapes)
	learn.MostShapes = 100
	for budget, timed := range map[time.Duration]bool{time.Nanosecond: false, time.Hour: true} {
		d, err := Measure(t.Context(), b, ThisMachine(1), budget, ignoreProgress)
		if err != nil || len(d.Models) != 1 {
			t.Fatalf("got %+v, %v", d, err)
		}
		m := d.Models[0]
		if m.ThreadLimit != 2 || timed && (m.Departures == 0 || m.Departures >= m.Drawn) || (m.Gain.Ratio > 0) != timed || m.Unreached == timed {
			t.Errorf("a budget of %v gives %+v", budget, m)
		}
	}
}

func TestAPinnedHeuristicNeedNotGain(t *testing.T) {
	p, b := profiles.Problem{M: 40, N: 40, K: 40}, new(profiles.Bundle)
	pin := profiles.Measurement{Cache: profiles.Warm, Gain: 1, Low: 1, High: 1}
	b.For(profiles.ThisCPU()).Put(profiles.Entry{Problem: p, ThreadLimit: 1, Plan: new(plans.Heuristic(p, plans.Host(), 1)), Measured: pin})
	if d, err := Measure(t.Context(), b, ThisMachine(1), time.Minute, ignoreProgress); err != nil || d.Trials != nil || d.Failures != nil {
		t.Errorf("a profile of one pin gives %+v, %v", d, err)
	}
}
