package tuner

import (
	"cmp"
	"context"
	"errors"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search"
	"github.com/autotune/autotune/tuner/workload"
)

// neighbours tries the first value of each axis and stops, so that these tests end by themselves
// and not by the clock.
type neighbours struct{}

func (neighbours) Explore(s *search.Study) {
	for axis := range s.Axes {
		p := s.Best()
		p[axis] = 0
		s.Cost(p)
	}
}

var small, large = profiles.Problem{M: 8, N: 24, K: 8}, profiles.Problem{M: 40, N: 40, K: 40}

func warm(problems ...profiles.Problem) (w workload.Workload) {
	for _, p := range problems {
		w.Items = append(w.Items, workload.Item{Problem: p, Count: 1, Cache: profiles.Warm})
	}
	return w
}

// patient fixes the rounds too, so that a stall cannot cut them to too few to outvote it.
// It fits no cost model.
func patient(t *testing.T) Options {
	plantModel(t, profiles.Model{}, 0)
	return Options{Budget: time.Hour, Threads: 1, Rounds: 100, Strategy: neighbours{}, Path: filepath.Join(t.TempDir(), "profile.json")}
}

func TestInterruptSavesAndResumes(t *testing.T) {
	o, w := patient(t), warm(small, large)
	w.Items[1].Count = 1e9 // the heavier, whatever the machine's limits seem to be
	// firstProblem runs until a second problem is measured.
	firstProblem := func() (first profiles.Problem) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		o.Trial = func(trial Trial) {
			if first.M == 0 {
				first = trial.Problem
			} else if trial.Problem != first {
				cancel()
			}
		}
		result, err := Tune(ctx, w, o)
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, want an interrupt", err)
		}
		for _, outcome := range result.Outcomes {
			if outcome.Verdict.Searched() != (outcome.Problem == first) {
				t.Errorf("%v is %s after an interrupt that followed %v", outcome.Problem, outcome.Verdict, first)
			}
		}
		return first
	}
	if first, second := firstProblem(), firstProblem(); first != large || second != small {
		t.Errorf("the runs started with %v and %v", first, second)
	}
	bundle, err := profiles.Load(o.Path)
	if err != nil || len(bundle.For(profiles.ThisCPU()).Entries) != 2 {
		t.Errorf("the file holds %+v, %v", bundle, err)
	}
}

func TestSearchedProblemIsSavedBeforeALongJob(t *testing.T) {
	o := patient(t)
	o.Strategy = startOnly{}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var first profiles.Problem
	o.Trial = func(trial Trial) {
		if first = cmp.Or(first, trial.Problem); trial.Problem == first {
			return
		}
		if bundle, err := profiles.Load(o.Path); err != nil || len(bundle.For(profiles.ThisCPU()).Entries) != 1 {
			t.Errorf("a kill during the second problem would leave %+v, %v", bundle, err)
		}
		cancel()
	}
	if _, err := Tune(ctx, warm(small, large), o); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want an interrupt", err)
	}
}

func TestStoredPlans(t *testing.T) {
	// Blocks one deep make a call many times slower. No release has the other plan's kernel.
	deep := profiles.Problem{M: 8, N: 64, K: 256}
	poor := plans.Heuristic(deep, plans.Host(), 1)
	poor.KC, poor.PackA, poor.PackB = 1, true, true
	foreign := profiles.Plan{Kernel: "f32-future-1x1", KC: 1, MC: 1, NC: 1, Threads: 1}
	o := patient(t)
	o.Strategy = startOnly{}
	measured := profiles.Measurement{Gain: 2, Low: 2, High: 2}
	if _, err := profiles.Update(o.Path, func(b *profiles.Bundle) {
		profile := b.For(profiles.ThisCPU())
		profile.Put(profiles.Entry{Problem: deep, ThreadLimit: 1, Plan: &poor, Measured: measured})
		profile.Put(profiles.Entry{Problem: deep, ThreadLimit: 2, Plan: &poor, Measured: measured})
		profile.Put(profiles.Entry{Problem: small, ThreadLimit: 1, Plan: &foreign, Measured: measured})
	}); err != nil {
		t.Fatal(err)
	}
	result, err := Tune(t.Context(), warm(deep, small), o)
	if err != nil {
		t.Fatal(err)
	}
	if got := result.Outcomes[0].Verdict; got != Removed {
		t.Errorf("the poor plan is %s", got)
	}
	for _, want := range []profiles.Entry{
		{Problem: deep, ThreadLimit: 1}, {Problem: deep, ThreadLimit: 2, Plan: &poor}, {Problem: small, ThreadLimit: 1, Plan: &foreign},
	} {
		if got, ok := result.Bundle.For(profiles.ThisCPU()).Lookup(want.Problem, want.ThreadLimit); !ok || !samePlan(got.Plan, want.Plan) {
			t.Errorf("%s has the plan %v, want %v", want.Label(), got.Plan, want.Plan)
		}
	}
}

type startOnly struct{}

func (startOnly) Explore(*search.Study) {}

func TestUnwritablePathStopsBeforeTheSearch(t *testing.T) {
	o := patient(t)
	o.Path = filepath.Dir(o.Path)
	o.Trial = func(Trial) { t.Fatal("the search started") }
	if result, err := Tune(t.Context(), warm(small), o); result != nil || err == nil {
		t.Errorf("got %v, %v", result, err)
	}
}

func TestNegativeOptionsAreErrors(t *testing.T) {
	for _, o := range []Options{{Budget: -1}, {Threads: -1}, {Rounds: -1}} {
		if result, err := Tune(t.Context(), warm(small), o); result != nil || err == nil {
			t.Errorf("%+v: got %v, %v", o, result, err)
		}
	}
}

func TestRunWithNoTimeGivesAUsableBundle(t *testing.T) {
	result, err := Tune(t.Context(), warm(small), Options{Budget: time.Nanosecond})
	if err != nil || result.Searched() > 0 || result.Interrupted {
		t.Fatalf("got %+v, %v", result, err)
	}
	if err := kernels.NewEngine(kernels.Config{}).Use(result.Bundle, profiles.Exact); err != nil {
		t.Error(err)
	}
}

func testBench(t *testing.T, p profiles.Problem, threads int) *bench {
	r, j := &run{Options: Options{Threads: threads}}, &job{Outcome: &Outcome{Problem: p}, item: new(workload.Item)}
	b, err := r.bench(j, p, plans.Heuristic(p, plans.Host(), threads))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func testMeter(t *testing.T, b *bench) *meter {
	return &meter{ctx: t.Context(), bench: b, cache: profiles.Warm, start: time.Now(), budget: time.Hour, histories: map[profiles.Plan]*history{}}
}

func TestWrongPlanIsNeverTimed(t *testing.T) {
	b := testBench(t, small, 1)
	plan := b.reference
	plan.Down = !plan.Down
	b.digest++ // no real plan is wrong, so the reference has to be
	b.trial = func(trial Trial) { t.Errorf("timed %v", trial.Plan) }
	if cost := testMeter(t, b).Measure(plan); !math.IsInf(cost, 1) || len(b.wrong) != 1 {
		t.Errorf("a plan with other bits costs %v, and the wrong plans are %v", cost, b.wrong)
	}
}

func TestSearchDropsLoserInOppositeState(t *testing.T) {
	b := testBench(t, small, 1)
	b.checked[newPlan] = true
	plant(t, func(plan profiles.Plan, cache profiles.CacheState) float64 {
		if plan == newPlan && cache == profiles.Cold {
			return 2
		}
		return 1
	})
	m := testMeter(t, b)
	for sample := 1; sample <= 4; sample++ {
		if out := math.IsInf(m.Measure(newPlan), 1); out != (sample == 4) {
			t.Errorf("sample %d: ruled out is %v", sample, out)
		}
	}
}

func TestSpaceStartsAtTheHeuristic(t *testing.T) {
	for _, name := range workload.Suites() {
		w, err := workload.Load(name, workload.Options{})
		if err != nil {
			t.Fatal(err)
		}
		for _, item := range w.Items {
			for _, threads := range []int{1, 2, 6} {
				space := spaceOf(item.Problem, startOf(nil, item.Problem, threads), threads)
				if got, _ := space.Candidate(space.Start); got != plans.Heuristic(item.Problem, plans.Host(), threads) {
					t.Errorf("%v on %d threads starts at %v", item.Problem, threads, got)
				}
			}
		}
	}
}

func TestReducedSearchReturnsFullSizePlan(t *testing.T) {
	full := profiles.Problem{M: 24, N: 2000, K: 600}
	r := &run{Options: Options{Threads: 1, Strategy: startOnly{}}}
	j := &job{Outcome: &Outcome{Problem: full, Cache: profiles.Warm}, item: new(workload.Item)}
	heuristic := plans.Heuristic(full, plans.Host(), 1)
	b, err := r.bench(j, profiles.Problem{M: 24, N: 24, K: 24}, heuristic)
	if err != nil {
		t.Fatal(err)
	}
	if got := r.explore(t.Context(), j, b, heuristic, 3600); got != heuristic || got == b.reference {
		t.Errorf("got %v, want %v", got, heuristic)
	}
}
