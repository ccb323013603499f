package live

import (
	"context"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

const simulatedLimit = 2

var (
	large  = profiles.Problem{M: 300, N: 300, K: 300}
	medium = profiles.Problem{M: 300, N: 300, K: 100}
)

func heuristicPlan(p profiles.Problem) profiles.Plan {
	return plans.Heuristic(p, plans.Host(), simulatedLimit)
}

// variant returns the nth of five plans that differ from the heuristic's, from each other, and from
// those of the other problem.
func variant(p profiles.Problem, n, threads int) profiles.Plan {
	if p == medium {
		n += 5
	}
	taken, plan := []int{heuristicPlan(large).MC, heuristicPlan(medium).MC}, heuristicPlan(p)
	for plan.Threads, plan.MC = threads, 1; ; plan.MC++ {
		if fitted, _ := plans.Fit(p, plans.Host(), plan); !slices.Contains(taken, fitted.MC) {
			if taken, n = append(taken, fitted.MC), n-1; n == 0 {
				return fitted
			}
		}
	}
}

// A simulation is a program and its engine on the clock of testing/synctest. Its calls take the time
// that it says, and compute nothing.
type simulation struct {
	*Tuner
	stop func()
	logs strings.Builder

	// next returns the problem of each call in turn.
	next func() profiles.Problem
	// own is the profile, and slowdown says how plans differ from the heuristic's.
	own      map[profiles.Problem]profiles.Plan
	slowdown map[profiles.Plan]float64
	// On free cores a second thread nearly halves a call's time. With the cores full it still makes the call end
	// sooner, but the program loses threadTax by it.
	crowd     bool
	threadTax float64
	noise     float64
	rand      *rand.Rand

	mu        sync.Mutex
	observer  engine.Observer
	overrides []engine.Override

	// These count the calls so far: all, those timed, those of each plan on trial, and the seconds
	// that they took and would have taken without trials, both free of noise.
	calls, timed int
	tried        map[profiles.Plan]int
	spent, ideal float64
}

// simulate runs a test in a bubble. It is for the test to call start.
func simulate(t *testing.T, seed uint64, test func(*testing.T, *simulation)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{
			own: map[profiles.Problem]profiles.Plan{}, slowdown: map[profiles.Plan]float64{}, tried: map[profiles.Plan]int{},
			noise: 0.05, rand: rand.New(rand.NewPCG(seed, 0)),
		}
		s.next = func() profiles.Problem { return []profiles.Problem{large, medium}[s.calls%2] }
		test(t, s)
	})
}

// Ranked has three variants on two threads, and one on one.
func (*simulatedEngine) Ranked(p profiles.Problem, _ int) []plans.Prediction {
	return []plans.Prediction{
		{Plan: heuristicPlan(p), Seconds: 1}, {Plan: variant(p, 1, 2), Seconds: 1.1}, {Plan: variant(p, 2, 2), Seconds: 1.2},
		{Plan: variant(p, 3, 2), Seconds: 1.3}, {Plan: variant(p, 1, 1), Seconds: 2},
	}
}

func (s *simulation) start(t *testing.T, path string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	tuner, err := start(ctx, (*simulatedEngine)(s), Options{Path: path}, slog.New(slog.NewTextHandler(&s.logs, nil)))
	if err != nil {
		t.Fatal(err)
	}
	s.Tuner, s.stop = tuner, cancel
}

// run makes calls for a time.
func (s *simulation) run(length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); s.calls++ {
		p := s.next()
		plan := s.plan(p)
		_, cost := s.seconds(p, plan)
		s.ideal += cost
		sample, picked := s.observer.Pick(&p, plans.Work(p))
		if sample.Plan != nil {
			plan = *sample.Plan
			s.tried[plan]++
		}
		latency, cost := s.seconds(p, plan)
		s.spent += cost
		// The machine drifts, and now and then stalls. Two stalls in one turn would rightly end a plan's trial.
		noise := math.Exp(s.noise * (s.rand.NormFloat64() + 2*math.Sin(s.spent)))
		if s.calls%101 == 0 {
			noise *= 1 + 40*s.noise
		}
		time.Sleep(time.Duration(noise * cost * 1e9))
		if picked {
			s.timed++
			s.observer.Done(&p, sample, time.Duration(noise*latency*1e9))
		}
	}
	synctest.Wait()
}

// seconds returns how long a call takes, and how much it delays the program.
func (s *simulation) seconds(p profiles.Problem, plan profiles.Plan) (latency, cost float64) {
	alone := plans.Work(p) / 25e9
	if factor, ok := s.slowdown[plan]; ok {
		alone *= factor
	}
	switch {
	case !s.crowd && plan.Threads > 1:
		return alone * 0.55, alone * 0.55
	case !s.crowd:
		return alone, alone
	case plan.Threads > 1:
		return alone * 0.8, alone / 2 * (1 + s.threadTax)
	}
	return alone, alone / 2
}

func (s *simulation) plan(p profiles.Problem) profiles.Plan {
	_, now := (*simulatedEngine)(s).Plans(p, simulatedLimit)
	return now
}

type simulatedEngine simulation

func (e *simulatedEngine) Observe(w engine.Observer) ([]engine.Override, error) {
	e.observer = w
	return nil, nil
}

func (e *simulatedEngine) StopObserving() {}
func (e *simulatedEngine) Threads() int   { return simulatedLimit }
func (e *simulatedEngine) Demand() float64 {
	if e.crowd {
		return 1
	}
	return 0.5
}

func (e *simulatedEngine) SetOverrides(overrides []engine.Override) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.overrides = overrides
}

func (e *simulatedEngine) Plans(p profiles.Problem, _ int) (own, now profiles.Plan) {
	e.mu.Lock()
	defer e.mu.Unlock()
	own, ok := e.own[p]
	if !ok {
		own = heuristicPlan(p)
		if p == large || p == medium {
			e.own[p] = own
		}
	}
	for _, l := range slices.Backward(e.overrides) {
		if l.Entry.Problem == p && l.Own == own {
			return own, l.Plan
		}
	}
	return own, own
}
