package live_test

import (
	"context"
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/live"
)

func smallServer() server {
	return server{denseStep(48, 256, 400, true), weightsStep(kernels.Q8_0, 4, 128, 128)}
}

// tuneUntil has callers check the bits of every result under live tuning, until enough says so.
func (s server) tuneUntil(t *testing.T, e *kernels.Engine, callers int, enough func(*live.Tuner) bool) *live.Tuner {
	t.Helper()
	want := make([][]float32, len(s))
	for i, step := range s {
		want[i] = s.newResult()
		step.run(kernels.NewEngine(kernels.Config{}), want[i])
	}
	ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
	defer stop()
	tuner, err := live.Start(ctx, e, live.Options{})
	check(err)
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for got := s.newResult(); ctx.Err() == nil; {
				for i, step := range s {
					clear(got)
					if step.run(e, got); !slices.Equal(got, want[i]) {
						t.Errorf("%v gave other bits", step.problem)
						stop()
					}
				}
				if enough(tuner) {
					stop()
				}
			}
		})
	}
	running.Wait()
	if check(tuner.Wait()); errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.Fatalf("tuning under %d callers got nowhere", callers)
	}
	return tuner
}

func TestTrialsKeepTheBits(t *testing.T) {
	for _, callers := range []int{1, 8} {
		s, e := smallServer(), kernels.NewEngine(kernels.Config{})
		check(e.Use(s.poorProfile(e.Threads()), profiles.Exact))
		var onTrial atomic.Int64
		s.tuneUntil(t, e, callers, func(tuner *live.Tuner) bool { return tuner.Trying() && onTrial.Add(1) >= 100 })
	}
}

// The poor plan is far slower than the heuristic's, so this needs no quiet machine.
func TestARealEngineLearns(t *testing.T) {
	s, e := smallServer(), kernels.NewEngine(kernels.Config{Threads: 1})
	check(e.Use(s.poorProfile(1), profiles.Exact))
	p := s[0].problem
	poor := e.Explain(p).Plan
	if strings.Contains(poor.Kernel, "-go-") {
		t.Skip("the portable kernel is about as slow with any plan")
	}
	tuner := s.tuneUntil(t, e, 1, func(tuner *live.Tuner) bool {
		_, ok := tuner.Profile().Profiles[0].Lookup(profiles.Shape{Problem: p}, 1)
		return ok
	})
	learned, changes := e.Explain(p).Plan, strings.Join(e.Status().Live, "\n")
	if learned == poor || !strings.Contains(changes, p.String()) {
		t.Fatalf("the plan is %v, and the changes are %q", learned, changes)
	}

	s.tuneUntil(t, e, 1, func(*live.Tuner) bool { return true })
	if e.Explain(p).Plan != learned {
		t.Error("a second tuner lost what the first had learned")
	}

	next := kernels.NewEngine(kernels.Config{Threads: 1})
	merged, _ := profiles.Merge(s.poorProfile(1), tuner.Profile())
	check(next.Use(merged, profiles.Exact))
	if plan := next.Explain(p).Plan; plan != learned && plan != plans.Heuristic(p, plans.Host(), 1) {
		t.Errorf("merged with the poor profile, what it learned gives %v, want %v", plan, learned)
	}
}

func TestStartNamesWhatPreventsIt(t *testing.T) {
	closed, taken := kernels.NewEngine(kernels.Config{}), kernels.NewEngine(kernels.Config{})
	closed.Close()
	defer tuneLive(t, taken)()
	for cause, e := range map[string]*kernels.Engine{
		"closed": closed, "already": taken, "the plan that it was given": kernels.NewEngine(kernels.Config{Plan: new(profiles.Plan)}),
	} {
		if _, err := live.Start(t.Context(), e, live.Options{}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}

func TestTheOperatorCanTurnItOff(t *testing.T) {
	t.Setenv("AUTOTUNE_PROFILE", "off")
	e := kernels.NewEngine(kernels.Config{})
	e.LoadDefault()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	tuner, err := live.Start(ctx, e, live.Options{})
	check(err)
	if check(tuner.Wait()); ctx.Err() != nil {
		t.Error("the tuner ran until its context ended")
	}
}

func TestItLinksNoGoptunaPlotsOrFlags(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Skip("cannot list the imports:", err)
	}
	if heavy := regexp.MustCompile(`(?m)^.*(goptuna|pflag|/plot|/autotune/tuner$).*`).FindAll(packages, -1); heavy != nil {
		t.Errorf("the package imports %s", heavy)
	}
}
