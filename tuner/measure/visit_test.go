package measure

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

func TestOperandsMoveBetweenVisitsAndBetweenColdSamples(t *testing.T) {
	p, setup := profiles.Problem{M: 9, N: 1000, K: 10, Type: profiles.F64}, Setup{Arena: new(Arena)}
	visits, samples := map[uintptr]int{}, map[uintptr]int{}
	inPage := func(o *Operands) uintptr { return uintptr(unsafe.Pointer(&o.b.data[0])) % pageBytes }
	var v *Visit
	for range 100 {
		v, _ = NewVisit(p, setup, 1)
		visits[inPage(v.placed)]++
	}
	s := v.subject(func(o *Operands) func() { return func() { samples[inPage(o)]++ } }, profiles.Cold)
	if _, err := Time(t.Context(), Options{Rounds: 100}, s); err != nil {
		t.Fatal(err)
	}
	for _, places := range []map[uintptr]int{visits, samples} {
		if len(places) < 10 || places[0] < 20 {
			t.Errorf("within a page, B lay at %v", places)
		}
	}

	s = v.Subject(nil, profiles.Cold)
	if _, err := Time(t.Context(), Options{Rounds: 3}, s); cmp.Or(err, v.Check(s)) != nil {
		t.Errorf("after moving: %v, %v", err, v.Check(s))
	}
}

func TestComparisonTakesItsRoundsInEachState(t *testing.T) {
	p := profiles.Problem{M: 40, N: 40, K: 40}
	plan := plans.Heuristic(p, plans.Host(), 1)
	like := Comparison{
		Shapes: []profiles.Shape{{Problem: p}}, Setup: Setup{Arena: new(Arena)}, Threads: 1,
		Plans: []profiles.Plan{plan, plan}, States: []profiles.CacheState{profiles.Warm, profiles.ColdWeights},
	}
	few, many, unset := like, like, like
	few.Rounds, many.Rounds = 7, 37
	if err := Compare(t.Context(), &few, &many, &unset); err != nil || unset.Visited() < LeastVisits {
		t.Fatalf("got %d visits and %v", unset.Visited(), err)
	}
	for _, c := range []Comparison{few, many} {
		if got := len(c.Visits[1].Times(1)); got != c.Rounds || c.Visited() != min(c.Rounds, mostVisits) || len(c.Gains(1)) != 2 {
			t.Errorf("%d rounds on %d visits, want %d", got, c.Visited(), c.Rounds)
		}
	}
}

func TestPlanWithOtherBitsIsNeverTimed(t *testing.T) {
	p := profiles.Problem{M: 40, N: 40, K: 40}
	right := plans.Heuristic(p, plans.Host(), 1)
	wrong := right
	wrong.Prefetch++
	honest := subjectToCheck
	defer func() { subjectToCheck = honest }()
	subjectToCheck = func(o *Operands, threads int, plan profiles.Plan) *Subject {
		return &Subject{Run: func() {
			if honest(o, threads, plan).Run(); plan == wrong {
				o.c.data[4*777] ^= 1
			}
		}}
	}
	c := Comparison{Shapes: []profiles.Shape{{Problem: p}}, Threads: 1, Plans: []profiles.Plan{right, wrong}, States: []profiles.CacheState{profiles.Warm}}
	if err := Compare(t.Context(), &c); err == nil || !strings.Contains(err.Error(), "other bits") || c.Visited() > 0 {
		t.Errorf("got %d visits and %v", c.Visited(), err)
	}
}

func TestGainComesFromTheSpreadBetweenVisits(t *testing.T) {
	visitsOf := func(ratios ...float64) (v Visits) {
		for _, ratio := range ratios {
			// Hundreds of rounds agree, but for a stall.
			v = append(v, []Times{append(slices.Repeat(Times{ratio}, 200), 50), slices.Repeat(Times{1}, 201)})
		}
		return v
	}
	if got := visitsOf(1.09, 1.1, 0.95, 1.09, 0.97, 1.08).Gain(0, 1, 0.95); got.Faster() {
		t.Errorf("a plan that lost two visits of six gains %v", got)
	}
	steady := visitsOf(1.09, 1.1, 1.08, 1.09, 1.11, 1.08)
	if got := steady.Gain(0, 1, 0.95); !got.Faster() || got.High > 1.15 || !steady.Gain(1, 0, 0.95).Slower() {
		t.Errorf("a plan that won every visit by about 9%% gains %v", got)
	}
	if got := steady.Times(0); len(got) != 6*201 || got.Median() != 1.09 {
		t.Errorf("%d times with a median of %v", len(got), got.Median())
	}
}

func TestThreadsAndColdOperandsWidenAnInterval(t *testing.T) {
	steady, p := slices.Repeat(Visits{{{16}, {1}}}, LeastVisits), profiles.Problem{M: 100, N: 100, K: 100}
	alone := plans.Heuristic(p, plans.Host(), 1)
	for threads, lows := range map[int][]float64{1: {8, 4}, 2: {4, 2}} {
		plan := alone
		plan.Threads = threads
		c := Comparison{
			Shapes: []profiles.Shape{{Problem: p}}, Threads: 2,
			Plans: []profiles.Plan{alone, plan}, States: []profiles.CacheState{profiles.Warm, profiles.Cold},
			Visits: []Visits{steady, steady},
		}
		for i, g := range c.Gains(1) {
			if math.Abs(g.Low-lows[i]) > 1e-9 {
				t.Errorf("%d threads, %v: got %+v, want an interval from %g", threads, c.States[i], g, lows[i])
			}
		}
	}
}
