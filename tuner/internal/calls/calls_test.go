package calls_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/trials"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search"
	"github.com/autotune/autotune/tuner/internal/calls"
	"github.com/autotune/autotune/tuner/internal/calls/callstest"
)

// A simulation is a program with its search, and the profile that comes of that.
type simulation struct {
	callstest.Program
	search  *calls.Search
	profile profiles.Profile
}

func rows(m int) profiles.Shape {
	return profiles.Shape{Problem: profiles.Problem{M: m, N: 400, K: 400}}
}

// marked reports whether a plan has a prefetch that the heuristic never gives a dense product.
func marked(plan profiles.Plan) bool { return plan.Prefetch == 16 }

// simulate runs a test on a program with six layers, whose inputs have 33 to 128 rows.
func simulate(t *testing.T, seed uint64, test func(*testing.T, *simulation)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{Program: callstest.Program{Board: trials.NewBoard(), ThreadLimit: 1, Noise: 0.04, Rand: rand.New(rand.NewPCG(seed, 0))}}
		length := 33
		s.Next = func() profiles.Shape {
			if s.Calls%6 == 0 {
				length = 33 + s.Rand.IntN(96)
			}
			return rows(length)
		}
		s.search = calls.New(s.Board, calls.Options{
			Strategy: search.Descent, // which is sure to try the marked plan
			Model:    func(int) *plans.Model { return plans.NewModel(nil, plans.Host()) },
			Stored: func(shape profiles.Shape, limit int) (profiles.Plan, bool) {
				if e, _ := s.profile.Lookup(shape, limit); e.Plan != nil {
					return *e.Plan, true
				}
				return profiles.Plan{}, false
			},
		})
		test(t, s)
	})
}

func (s *simulation) keep(findings []calls.Finding) {
	for _, f := range findings {
		s.profile.Replace(f.Range, f.ThreadLimit, f.Entries...)
	}
}

func (s *simulation) run(t *testing.T, length time.Duration) {
	t.Helper()
	for end := time.Now().Add(length); time.Now().Before(end); s.Run(trials.BatchTime) {
		findings, err := s.search.Step()
		if err != nil {
			t.Fatal(err)
		}
		s.keep(findings)
	}
}

func (s *simulation) tune(t *testing.T) {
	t.Helper()
	s.run(t, 20*time.Second)
	s.keep(s.search.StartClosing())
	s.run(t, 10*time.Second)
	s.keep(s.search.Conclude())
}

func (s *simulation) planFor(m int) *profiles.Plan {
	e, _ := s.profile.Lookup(rows(m), s.ThreadLimit)
	return e.Plan
}

func markedGains(_ profiles.Problem, plan profiles.Plan) float64 {
	if marked(plan) {
		return 0.8
	}
	return 1.1
}

func TestAPlantedGainIsFoundForEverySizeAndStatedTruly(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.Slowdown, s.Between = markedGains, 0.5
		s.tune(t)
		for m := 33; m <= 128; m++ {
			if plan := s.planFor(m); plan == nil || !marked(*plan) {
				t.Fatalf("%d rows get %v", m, plan)
			}
		}
		if s.planFor(32) != nil || s.planFor(129) != nil || s.search.Ranges() != 2 {
			t.Errorf("%d ranges were searched, and gave %+v", s.search.Ranges(), s.profile.Entries)
		}

		serving := s.search.Serving(&s.profile)
		if err := s.search.StartWhole(serving, 10*time.Second); err != nil {
			t.Fatal(err)
		}
		s.run(t, 10*time.Second)
		whole, products := s.search.WholeGains()
		if want := 1.5 / 1.3; math.Abs(whole.Ratio-want) > 0.02 || whole.Low > want || whole.High < want || math.Abs(products.Ratio-1.25) > 0.02 {
			t.Errorf("the program gains %v and its products %v, want %.2f and 1.25", whole, products, want)
		}
		if share := s.search.ProductShare(); share < 0.6 || share > 0.7 {
			t.Errorf("products take %.2f of the time, want about 0.65", share)
		}

		// A long end, in which no plan can help, halves the time that the gain applies to.
		s.search.Exited(40 * time.Second)
		if diluted, _ := s.search.WholeGains(); math.Abs(diluted.Ratio-1.07) > 0.015 {
			t.Errorf("with a long end the program gains %v, want 1.07", diluted)
		}
	})
}

func TestARangeIsSplitWhereItsPlanLoses(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.Slowdown = func(p profiles.Problem, plan profiles.Plan) float64 {
			if p.M >= 90 && p.M <= 95 {
				return 1.15
			}
			return markedGains(p, plan)
		}
		s.tune(t)
		for m, want := range map[int]bool{65: true, 84: true, 90: false, 92: false, 95: false, 101: true, 128: true} {
			if got := s.planFor(m) != nil; got != want {
				t.Errorf("%d rows have a plan: %v, want %v", m, got, want)
			}
		}
	})
}

// Calls of one shape can differ by where they stand, as two projections of a layer do.
func TestNeitherNoiseNorAPlaceInTheProgramMakesAnEntry(t *testing.T) {
	const runs = 8
	entries := 0
	for seed := range uint64(runs) {
		simulate(t, seed, func(t *testing.T, s *simulation) {
			s.Noise = 0.1
			s.Next = func() profiles.Shape { return rows(100 + 20*(s.Calls%2)*(1+s.Calls/2%7)/7) }
			s.Slowdown = func(profiles.Problem, profiles.Plan) float64 { return 1 }
			s.tune(t)
			if s.search.Tried() < 20 {
				t.Errorf("only %d plans were tried", s.search.Tried())
			}
			if s.planFor(100) != nil {
				entries++
			}
		})
	}
	if entries > runs/4 {
		t.Errorf("%d of %d runs saved a plan that is no better", entries, runs)
	}
}

func TestAStoredPlanThatLosesIsTakenBack(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.Slowdown = func(profiles.Problem, profiles.Plan) float64 { return 1.3 }
		s.store(65, 128, 16)
		s.tune(t)
		if e, found := s.profile.Lookup(rows(100), 1); !found || e.Plan != nil || len(s.profile.Entries) != 1 {
			t.Errorf("the profile has %+v", s.profile.Entries)
		}
	})
}

// store gives some rows the heuristic's plan for one thread with a prefetch, and returns that.
func (s *simulation) store(from, to, prefetch int) profiles.Plan {
	e := profiles.NewEntry(profiles.RangeOf(rows(from), rows(to)), s.ThreadLimit)
	e.Plan = new(plans.Heuristic(rows(to).Problem, plans.Host(), 1))
	e.Plan.Prefetch = prefetch
	s.profile.Put(e)
	return *e.Plan
}

func TestEveryStoredPlanOfARangeGetsToRace(t *testing.T) {
	for _, others := range []float64{0.8, 1.3} {
		simulate(t, 1, func(t *testing.T, s *simulation) {
			s.Slowdown = func(_ profiles.Problem, plan profiles.Plan) float64 {
				if plan.Prefetch == 101 {
					return 0.5
				}
				return others
			}
			s.Next = func() profiles.Shape { return rows([]int{65 + s.Calls/2%64, 128}[s.Calls%2]) }
			s.store(65, 72, 101)
			s.store(73, 128, 16)
			s.tune(t)
			if plan := s.planFor(70); plan == nil || plan.Prefetch != 101 {
				t.Errorf("the profile has %+v", s.profile.Entries)
			}
		})
	}
}

func TestABusyMachineTakesNoThreadsBack(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.ThreadLimit, s.search.Busy = 2, true
		s.Slowdown = func(profiles.Problem, profiles.Plan) float64 { return 1.3 }
		onOneThread := s.store(95, 105, 16)
		s.tune(t)
		s.keep(s.search.Withdrawal(s.search.Serving(&s.profile)))
		if kept := s.planFor(100); kept == nil || *kept != onOneThread {
			t.Errorf("the profile has %+v", s.profile.Entries)
		}
	})
}

func TestALastPhaseIsNotTakenForTheWholeProgram(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.Slowdown = markedGains
		s.store(500, 500, 16)
		s.Next = func() profiles.Shape { return rows(500) }
		s.run(t, time.Second)
		s.Next = func() profiles.Shape { return rows(100) }
		s.tune(t)
		s.Next = func() profiles.Shape { return rows(500) }
		if err := s.search.StartWhole(s.search.Serving(&s.profile), 10*time.Second); err != nil {
			t.Fatal(err)
		}
		s.run(t, 10*time.Second)
		if whole, _ := s.search.WholeGains(); whole.Ratio != 0 {
			t.Errorf("the program is said to gain %v", whole)
		}
	})
}

func TestAStoredPlanGoesEvenIfWhatBeatItIsNoBetterThanTheHeuristic(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.store(100, 100, 101)
		s.Next = func() profiles.Shape { return rows(100) }
		s.Slowdown = func(_ profiles.Problem, plan profiles.Plan) float64 {
			if plan.Prefetch == 101 {
				return 3
			}
			return 0.998
		}
		s.tune(t)
		if plan := s.planFor(100); plan != nil && plan.Prefetch == 101 {
			t.Errorf("the plan is %v", plan)
		}
	})
}

func TestAWiderStoredRangeKeepsOnlyWhatWasNotFoundToLose(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.Slowdown = func(p profiles.Problem, plan profiles.Plan) float64 {
			if p.M > 110 {
				return 1.15
			}
			return markedGains(p, plan)
		}
		s.store(20, 500, 16)
		s.tune(t)
		if s.planFor(100) == nil || s.planFor(120) != nil || s.planFor(300) == nil {
			t.Errorf("the profile has %+v", s.profile.Entries)
		}
		time.Sleep(time.Second)
		s.keep(s.search.Withdrawal(s.search.Serving(&s.profile)))
		if s.planFor(40) != nil || s.planFor(100) != nil || s.planFor(300) == nil {
			t.Errorf("after a withdrawal the profile has %+v", s.profile.Entries)
		}
	})
}

func TestAnExactEntryGivesWayOnceItsSizeTurnsOutToVary(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.Slowdown = markedGains
		varying := s.Next
		s.Next = func() profiles.Shape { return rows(100) }
		s.run(t, 10*time.Second)
		first, _ := s.profile.Lookup(rows(100), 1)
		s.Next = varying
		s.tune(t)
		if last, _ := s.profile.Lookup(rows(100), 1); first.Plan == nil || !first.Range().Exact() || last.Range().Exact() {
			t.Errorf("the entry was for %v, and is for %v", first.Range(), last.Range())
		}
	})
}

// Here a second thread would end each call sooner, at the cost of other callers.
func TestThreadsStayAsTheyAreWhileCallersFillTheCores(t *testing.T) {
	for demand, wantThreads := range map[float32]int{0.5: 2, 4: 1} {
		simulate(t, 1, func(t *testing.T, s *simulation) {
			s.ThreadLimit, s.Demand = 2, demand
			s.Next = func() profiles.Shape { return rows(100) }
			s.Slowdown = func(_ profiles.Problem, plan profiles.Plan) float64 { return 0.8 / float64(plan.Threads) }
			stored := profiles.NewEntry(profiles.RangeOf(rows(100)), 2)
			stored.Plan = new(plans.Heuristic(rows(100).Problem, plans.Host(), 1))
			s.profile.Put(stored)
			s.tune(t)
			if plan := s.planFor(100); plan == nil || plan.Threads != wantThreads {
				t.Errorf("at a demand of %v the plan is %v", demand, plan)
			}
		})
	}
}

func TestAProblemIsFoundInAFloodOfShapes(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.Slowdown = markedGains
		s.Next = func() profiles.Shape {
			if s.Calls%4 == 0 {
				return rows(100)
			}
			return profiles.Shape{Problem: profiles.Problem{M: 50 + s.Calls%150, N: 50 + s.Calls/150, K: 50, TransA: true}}
		}
		s.run(t, 8*time.Second)
		if plan := s.planFor(100); s.Calls < 20_000 || plan == nil || !marked(*plan) {
			t.Errorf("after %d calls the plan is %v", s.Calls, plan)
		}
	})
}
