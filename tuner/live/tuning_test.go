package live

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/profilestore"
	"github.com/autotune/autotune/profiles"
)

func entryOf(t *testing.T, b *profiles.Bundle, p profiles.Problem) profiles.Entry {
	t.Helper()
	e, ok := b.For(profiles.ThisCPU()).Lookup(p, simulatedLimit)
	if m := e.Measured; !ok || e.Check() != nil || !m.UnderLoad || m.Release == "" || m.Baseline != heuristicPlan(p).String() {
		t.Fatalf("%v has the entry %+v: %v", p, e, e.Check())
	}
	return e
}

func TestPoorPlansGiveWayToTheBest(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		for _, p := range []profiles.Problem{large, medium} {
			s.own[p] = variant(p, 4, 2)
			s.slowdown[s.own[p]] = 2
		}
		best := variant(large, 3, 2)
		s.slowdown[best] = 0.8
		s.start(t, "")
		s.run(30 * time.Second)

		if s.plan(large) != best || s.plan(medium) != heuristicPlan(medium) {
			t.Fatalf("the plans are %v and %v", s.plan(large), s.plan(medium))
		}
		if e := entryOf(t, s.Profile(), large); *e.Plan != best || math.Abs(e.Measured.Gain-1.25) > 0.08 || e.Measured.PlanSeconds >= e.Measured.HeuristicSeconds {
			t.Errorf("a gain of 1.25 over the heuristic has the entry %+v", e)
		}
		if e := entryOf(t, s.Profile(), medium); e.Plan != nil {
			t.Errorf("where the heuristic stands, the entry has the plan %v", e.Plan)
		}
		if logs := s.logs.String(); !strings.Contains(logs, best.String()) || !strings.Contains(logs, "in place of "+s.own[medium].String()) {
			t.Errorf("the log is\n%s", logs)
		}
	})
}

// The heuristic is neither side of this comparison, and is not the plan that the gain is over.
func TestAGainIsStatedOverTheHeuristic(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.own[large] = variant(large, 4, 2)
		s.slowdown[s.own[large]], s.slowdown[variant(large, 1, 2)] = 0.75, 0.5
		s.start(t, "")
		s.run(10 * time.Second)
		if gain := entryOf(t, s.Profile(), large).Measured.Gain; math.Abs(gain-2) > 0.15 {
			t.Errorf("the gain is %v, want 2", gain)
		}
	})
}

func TestNoiseChangesNoPlan(t *testing.T) {
	runs, changed := 40, 0
	if testing.Short() {
		runs = 4
	}
	for seed := range runs {
		simulate(t, uint64(seed), func(t *testing.T, s *simulation) {
			s.noise, s.crowd = 0.15, seed%4 == 3
			s.start(t, "")
			if s.run(10 * time.Second); len(s.overrides) > 0 {
				changed++
			}
			if len(s.tried) < 4 {
				t.Errorf("only %d plans were tried", len(s.tried))
			}
		})
	}
	if changed > runs/20 {
		t.Errorf("%d of %d runs switched to a plan that is no better", changed, runs)
	}
}

func TestAGainThatPassesChangesNoPlan(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		lucky := variant(large, 1, 2)
		s.slowdown[lucky], s.noise = 0.7, 0.01
		s.start(t, "")
		const turnCalls = 1 + timedCalls
		for s.tried[lucky] < (heatRounds+confirmRounds)*turnCalls {
			s.run(time.Millisecond)
		}
		s.slowdown[lucky] = 1
		if s.run(10 * time.Second); len(s.overrides) > 0 || s.tried[lucky] < (heatRounds+2*confirmRounds)*turnCalls {
			t.Errorf("after %d calls of the plan, the overrides are %v", s.tried[lucky], s.overrides)
		}
	})
}

func TestThreadsFollowTheLoad(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		wantThreads := func(when string, threads int) {
			t.Helper()
			if a, b := s.plan(large), s.plan(medium); a.Threads != threads || b.Threads != threads {
				t.Fatalf("%s the plans are %v and %v", when, a, b)
			}
		}
		s.threadTax = 0.15
		s.start(t, "")
		s.run(3 * time.Second)
		wantThreads("on free cores", 2)
		s.crowd = true
		s.run(15 * time.Second)
		wantThreads("with the cores full", 1)
		s.crowd = false
		s.run(2 * time.Second)
		wantThreads("after the crowd", 2)
		if e := entryOf(t, s.Profile(), large); e.Plan.Threads != 1 || math.Abs(e.Measured.Gain-1.15) > 0.05 {
			t.Errorf("a program that is mostly coresFull has the entry %+v", e)
		}
		s.crowd = true
		s.run(2 * time.Second) // too short to learn it again
		wantThreads("in the next crowd", 1)

		s.crowd = false
		s.run(40 * time.Second)
		if entries := s.Profile().Profiles[0].Entries; len(entries) > 0 {
			t.Errorf("a program that is mostly coresFree has the entries %v", entries)
		}
		s.crowd = true
		s.run(time.Second)
		s.stop()
		synctest.Wait()
		wantThreads("after tuning a program that is mostly coresFree", 2)
	})
}

// Two threads end each call sooner here, and cost the program more.
func TestACrowdGetsNoThreadsForTheirLatency(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.own[large], s.crowd, s.threadTax = variant(large, 1, 1), true, 0.15
		s.start(t, "")
		if s.run(20 * time.Second); s.plan(large).Threads != 1 {
			t.Errorf("the plan is %v", s.plan(large))
		}
	})
}

func TestTryingCostsLittleAndThenNothing(t *testing.T) {
	for _, slowdown := range []float64{1.05, 1.2, 1.45, 5} {
		simulate(t, 1, func(t *testing.T, s *simulation) {
			for n := 1; n <= 3; n++ {
				s.slowdown[variant(large, n, 2)], s.slowdown[variant(medium, n, 2)] = slowdown, slowdown
			}
			s.start(t, "")
			s.run(time.Second) // over which a single round can be more than its share
			for range 10 {
				if s.run(time.Second); s.spent > 1.02*s.ideal {
					t.Fatalf("plans %v times as slow have cost %.1f%% after %.0f s", slowdown, 100*(s.spent/s.ideal-1), s.spent)
				}
			}
			if calls := s.tried[variant(large, 2, 2)]; calls == 0 || slowdown == 5 && calls > 1+timedCalls {
				t.Errorf("a plan %v times as slow served %d calls", slowdown, calls)
			}
			clear(s.tried)
			s.calls, s.timed = 0, 0
			if s.run(10 * time.Second); len(s.tried) > 0 || s.timed > s.calls/5 {
				t.Errorf("once settled, %d of %d calls were timed, and these tried: %v", s.timed, s.calls, s.tried)
			}
		})
	}
}

// In a bubble an hour passes at once, unless a goroutine keeps running. One that a timer woke would
// find a problem due, and set up its trial.
func TestAnIdleProgramWakesNothing(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.start(t, "")
		s.run(5 * time.Second)
		time.Sleep(time.Hour)
		synctest.Wait()
		if s.trial != nil {
			t.Error("a trial was set up without any call")
		}
		for timed, start := s.timed, time.Now(); s.timed == timed && time.Since(start) < time.Second; {
			s.run(time.Millisecond)
		}
		if s.trial == nil {
			t.Error("no trial follows the first timed call after the rest")
		}
	})
}

func TestASettledProblemIsTriedAgainLater(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.start(t, "")
		s.run(5 * time.Second)
		s.slowdown[variant(large, 2, 2)] = 0.7
		time.Sleep(firstRest)
		if s.run(5 * time.Second); s.plan(large) != variant(large, 2, 2) {
			t.Errorf("the plan is %v", s.plan(large))
		}
	})
}

func TestAProblemIsFoundInAFloodOfShapes(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.slowdown[variant(large, 1, 2)] = 0.7
		s.next = func() profiles.Problem {
			if s.calls > 1000 && s.calls%8 == 0 {
				return large
			}
			return profiles.Problem{M: 400 + s.calls%200, N: 400 + s.calls/200, K: 200}
		}
		s.start(t, "")
		s.run(15 * time.Second)
		if s.plan(large) != variant(large, 1, 2) || len(s.overrides) != 1 {
			t.Errorf("the overrides are %v", s.overrides)
		}
	})
}

func TestAProblemThatStopsHoldsUpNoOther(t *testing.T) {
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.slowdown[variant(medium, 1, 2)] = 0.7
		s.start(t, "")
		for s.tried[variant(large, 1, 2)] == 0 {
			s.run(time.Millisecond)
		}
		s.next = func() profiles.Problem { return medium }
		if s.run(30 * time.Second); s.plan(medium) != variant(medium, 1, 2) {
			t.Errorf("the plan is %v", s.plan(medium))
		}
	})
}

func TestOverridesAreBounded(t *testing.T) {
	var l found
	for m := range 3 * mostOverrides {
		override := engine.Override{Entry: profiles.Entry{Problem: profiles.Problem{M: m}}}
		l.put(coresFree, override)
		l.put(coresFree, override)
	}
	if kept := l.under(coresFull); len(kept) != mostOverrides || kept[0].Entry.Problem.M != 2*mostOverrides {
		t.Errorf("%d overrides are kept, from %v on", len(kept), kept[0].Entry.Problem)
	}
}

func TestAFailedSaveLosesNothing(t *testing.T) {
	for _, recovers := range []string{"while tuning", "at the end", "never"} {
		obstacle := filepath.Join(t.TempDir(), "folder")
		path := filepath.Join(obstacle, "live.json")
		if err := os.WriteFile(obstacle, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		simulate(t, 1, func(t *testing.T, s *simulation) {
			s.slowdown[variant(large, 1, 2)], s.slowdown[variant(medium, 1, 2)] = 0.7, 0.7
			s.start(t, path)
			s.run(10 * time.Second)
			if warnings := strings.Count(s.logs.String(), "cannot save"); warnings != 1 {
				t.Errorf("%d warnings in\n%s", warnings, &s.logs)
			}
			if recovers != "never" {
				if err := os.Remove(obstacle); err != nil {
					t.Fatal(err)
				}
			}
			var err error
			if recovers == "while tuning" {
				time.Sleep(saveAgainAfter)
				s.run(time.Second)
			} else {
				s.stop()
				err = s.Wait()
			}
			saved, loadErr := profiles.Load(path)
			if recovers == "never" {
				saved, loadErr = s.Profile(), nil
			}
			if loadErr != nil || (err != nil) != (recovers == "never") {
				t.Fatalf("%s: Wait gave %v, and Load %v", recovers, err, loadErr)
			}
			if a, b := entryOf(t, saved, large), entryOf(t, saved, medium); *a.Plan != variant(large, 1, 2) || *b.Plan != variant(medium, 1, 2) {
				t.Errorf("%s: the entries are %+v and %+v", recovers, a, b)
			}
		})
	}
}

func TestSavingKeepsTheFilesOtherEntries(t *testing.T) {
	path := filepath.Join(t.TempDir(), "live.json")
	other := profiles.Entry{Problem: profiles.Problem{M: 1, N: 2, K: 3}, ThreadLimit: 1}
	simulate(t, 1, func(t *testing.T, s *simulation) {
		s.slowdown[variant(large, 1, 2)] = 0.7
		s.start(t, path)
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("before anything is learned, the file gives %v", err)
		}
		if _, err := profilestore.Update(path, func(b *profiles.Bundle) { b.For(profiles.ThisCPU()).Put(other) }); err != nil {
			t.Fatal(err)
		}
		s.run(5 * time.Second)
	})
	saved, err := profiles.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	entryOf(t, saved, large)
	if _, ok := saved.For(profiles.ThisCPU()).Lookup(other.Problem, 1); !ok {
		t.Error("the other entry is gone")
	}
}
