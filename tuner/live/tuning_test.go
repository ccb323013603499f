package live

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/profiles/profilestore"
	"github.com/autotune/autotune/tuner/internal/calls"
	"github.com/autotune/autotune/tuner/internal/calls/callstest"
)

var (
	large  = profiles.Shape{Problem: profiles.Problem{M: 300, N: 300, K: 300}}
	medium = profiles.Shape{Problem: profiles.Problem{M: 300, N: 300, K: 100}}
)

// A simulation is a program whose plans come from a real engine, though its calls never reach that.
type simulation struct {
	callstest.Program
	*Tuner
	engine *engine.Engine
	stop   func()
	logs   strings.Builder
}

// simulate runs a test in a bubble, on a program in which every plan but the heuristic's has a slowdown. It is for
// the test to call start.
func simulate(t *testing.T, seed uint64, slowdown float64, test func(*testing.T, *simulation)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{engine: engine.New(engine.Config{Threads: 1})}
		s.Program = callstest.Program{ThreadLimit: 1, Noise: 0.03, Rand: rand.New(rand.NewPCG(seed, 0))}
		s.Next = func() profiles.Shape { return []profiles.Shape{large, medium}[s.Calls%2] }
		s.Slowdown = func(profiles.Problem, profiles.Plan) float64 { return slowdown }
		var settings *engine.Settings
		var known map[profiles.Shape]profiles.Plan
		s.Own = func(shape profiles.Shape) profiles.Plan {
			if now := s.engine.Settings(); now != settings {
				settings, known = now, map[profiles.Shape]profiles.Plan{}
			}
			if _, found := known[shape]; !found {
				known[shape] = settings.Choose(shape, 1).Plan
			}
			return known[shape]
		}
		test(t, s)
	})
}

func (s *simulation) start(t *testing.T, path string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	tuner, err := start(ctx, s.engine, Options{Path: path}, slog.New(slog.NewTextHandler(&s.logs, nil)))
	if err != nil {
		t.Fatal(err)
	}
	s.Tuner, s.Board, s.stop = tuner, tuner.board, cancel
}

func (s *simulation) run(length time.Duration) {
	s.Run(length)
	synctest.Wait()
}

func (s *simulation) entryOf(t *testing.T, b *profiles.Bundle, shape profiles.Shape) profiles.Entry {
	t.Helper()
	e, ok := b.For(profiles.ThisCPU()).Lookup(shape, 1)
	if m := e.Measured; !ok || e.Check() != nil || !m.UnderLoad || m.Release == "" || m.Baseline != s.Heuristic(shape.Problem).String() {
		t.Fatalf("%v has the entry %+v: %v", shape, e, e.Check())
	}
	return e
}

// load gives the engine a profile with a marked plan for a shape.
func (s *simulation) load(t *testing.T, shape profiles.Shape) {
	t.Helper()
	bundle, plan := new(profiles.Bundle), s.Heuristic(shape.Problem)
	plan.Prefetch = 101
	bundle.For(profiles.ThisCPU()).Put(profiles.Entry{Problem: shape.Problem, ThreadLimit: 1, Plan: &plan})
	if err := s.engine.Use(bundle, profiles.Exact); err != nil {
		t.Fatal(err)
	}
}

func TestAGainIsAdoptedAndStatedOverTheHeuristic(t *testing.T) {
	simulate(t, 1, 0, func(t *testing.T, s *simulation) {
		s.Slowdown = func(_ profiles.Problem, plan profiles.Plan) float64 {
			if plan.Prefetch == 101 {
				return 0.75
			}
			return 0.5
		}
		s.load(t, large)
		s.start(t, "")
		s.run(30 * time.Second)
		e := s.entryOf(t, s.Profile(), large)
		if *e.Plan != s.Own(large) || math.Abs(e.Measured.Gain-2) > 0.1 || e.Measured.PlanSeconds >= e.Measured.HeuristicSeconds {
			t.Errorf("a gain of 2 over the heuristic has the entry %+v", e)
		}
		if logs := s.logs.String(); !strings.Contains(logs, e.Plan.String()) {
			t.Errorf("the log is\n%s", logs)
		}
	})
}

func TestAPoorPlanGivesWayToTheHeuristic(t *testing.T) {
	simulate(t, 1, 2, func(t *testing.T, s *simulation) {
		s.load(t, medium)
		s.start(t, "")
		s.run(30 * time.Second)
		if e := s.entryOf(t, s.Profile(), medium); e.Plan != nil || s.Own(medium) != s.Heuristic(medium.Problem) {
			t.Errorf("the plan is %v, and the entry %+v", s.Own(medium), e)
		}
	})
}

func TestSizesThatWereNeverOnTrialGetTheirRangesPlan(t *testing.T) {
	simulate(t, 1, 0.7, func(t *testing.T, s *simulation) {
		withRows := func(m int) profiles.Shape { return profiles.Shape{Problem: profiles.Problem{M: m, N: 300, K: 300}} }
		s.Next = func() profiles.Shape { return withRows(130 + 10*(s.Calls/4%13)) }
		s.start(t, "")
		s.run(30 * time.Second)
		if d := s.engine.Settings().Choose(withRows(195), 1); !d.Tuned || d.Source != engine.Live {
			t.Errorf("got %v: %s", d.Plan, d.Reason())
		}
	})
}

func TestNoiseChangesNoPlan(t *testing.T) {
	runs, changed := 20, 0
	if testing.Short() {
		runs = 4
	}
	for seed := range runs {
		simulate(t, uint64(seed), 1, func(t *testing.T, s *simulation) {
			s.Noise = 0.15
			s.start(t, "")
			s.run(20 * time.Second)
			if len(s.Profile().Profiles[0].Entries) > 0 {
				changed++
			}
			if len(s.OnTrial) < 8 {
				t.Errorf("only %d plans were tried", len(s.OnTrial))
			}
		})
	}
	if changed > 1+runs/10 {
		t.Errorf("%d of %d runs switched to a plan that is no better", changed, runs)
	}
}

func TestTryingCostsLittleAndThenNothing(t *testing.T) {
	for _, slowdown := range []float64{1.05, 1.2, 1.45} {
		simulate(t, 1, slowdown, func(t *testing.T, s *simulation) {
			s.start(t, "")
			s.run(3 * time.Second) // over which a single heat can be more than its share
			resting := false
			for seconds := 0; !resting; seconds += 3 {
				clear(s.OnTrial)
				s.run(3 * time.Second)
				if s.Spent > 1.02*s.Ideal || seconds > 120 {
					t.Fatalf("plans %v times as slow have cost %.1f%% after %.0f s", slowdown, 100*(s.Spent/s.Ideal-1), s.Spent)
				}
				resting = len(s.OnTrial) == 0
			}

			s.Slowdown = func(profiles.Problem, profiles.Plan) float64 { return 0.7 }
			time.Sleep(time.Hour)
			s.run(20 * time.Second)
			if s.Own(large) == s.Heuristic(large.Problem) {
				t.Error("a range that has rested is not tried again")
			}
		})
	}
}

// In a bubble an hour passes at once, unless a goroutine keeps running.
func TestAnIdleProgramWakesNothing(t *testing.T) {
	simulate(t, 1, 1.1, func(t *testing.T, s *simulation) {
		s.start(t, "")
		s.run(2 * time.Second)
		before := s.Board.Orders()
		time.Sleep(time.Hour)
		synctest.Wait()
		if s.Board.Orders() != before {
			t.Error("orders were posted without any call")
		}
	})
}

func TestALaterProfileIsWhereTheSearchStartsAgain(t *testing.T) {
	simulate(t, 1, 0, func(t *testing.T, s *simulation) {
		s.Slowdown = func(_ profiles.Problem, plan profiles.Plan) float64 {
			if plan.Prefetch == 101 {
				return 0.5
			}
			return 0.8
		}
		s.start(t, "")
		s.run(10 * time.Second)
		s.load(t, large)
		s.run(20 * time.Second)
		if s.Own(large).Prefetch != 101 {
			t.Errorf("the plan is %v", s.Own(large))
		}
	})
}

func TestOverridesAreBounded(t *testing.T) {
	simulate(t, 1, 1, func(t *testing.T, s *simulation) {
		s.start(t, "")
		s.stop()
		synctest.Wait()
		for m := range 2 * mostOverrides {
			e := profiles.Entry{Problem: profiles.Problem{M: 1 + m, N: 1, K: 1}, ThreadLimit: 1}
			finding := calls.Finding{Range: e.Range(), ThreadLimit: 1, Entries: []profiles.Entry{e}}
			s.pending = append(s.pending, finding, finding)
		}
		s.switchPlans()
		if kept := s.engine.Settings().Overrides; len(kept) != mostOverrides || kept[0].Entry.Problem.M != 1+mostOverrides {
			t.Errorf("%d overrides are kept, from %v on", len(kept), kept[0].Entry.Problem)
		}
	})
}

func TestAFailedSaveLosesNothing(t *testing.T) {
	for _, recovers := range []string{"while tuning", "at the end", "never"} {
		obstacle := filepath.Join(t.TempDir(), "folder")
		path := filepath.Join(obstacle, "live.json")
		if err := os.WriteFile(obstacle, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		simulate(t, 1, 0.7, func(t *testing.T, s *simulation) {
			s.start(t, path)
			s.run(20 * time.Second)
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
			if a, b := s.entryOf(t, saved, large), s.entryOf(t, saved, medium); *a.Plan != s.Own(large) || *b.Plan != s.Own(medium) {
				t.Errorf("%s: the entries are %+v and %+v", recovers, a, b)
			}
		})
	}
}

func TestSavingKeepsTheFilesOtherEntries(t *testing.T) {
	path := filepath.Join(t.TempDir(), "live.json")
	other := profiles.Entry{Problem: profiles.Problem{M: 1, N: 2, K: 3}, ThreadLimit: 1}
	simulate(t, 1, 0.7, func(t *testing.T, s *simulation) {
		s.start(t, path)
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("before anything is learned, the file gives %v", err)
		}
		if _, err := profilestore.Update(path, func(b *profiles.Bundle) { b.For(profiles.ThisCPU()).Put(other) }); err != nil {
			t.Fatal(err)
		}
		s.run(20 * time.Second)
		saved, err := profiles.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		s.entryOf(t, saved, large)
		if _, ok := saved.For(profiles.ThisCPU()).Find(other.Range(), 1); !ok {
			t.Error("the other entry is gone")
		}
	})
}
