// Package live tunes a running program on its own calls.
//
// It is the search of "autotune tune -- COMMAND", run within the program and rationed. [Start] times a sample of an
// engine's calls to find the ranges of sizes that take the most time. It has other plans serve a few of their real
// calls, by turns with the best plan so far, and switches to one that has beaten the heuristic on fresh calls. Every
// plan gives the same bits, so the program sees nothing but speed. No call runs twice, and no operand is copied or kept.
package live

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/trials"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/internal/calls"
)

const (
	// ration is the part of the time spent multiplying that trials may lose. With the sampling, that stays under 2%.
	ration = 0.015
	// mostOverrides bounds those that an engine has. Past it the oldest go.
	mostOverrides = 1024
	// switchEvery is the least time between two changes to the engine, after each of which it plans its calls anew.
	switchEvery = 2 * time.Second
)

// Options says how to tune. The zero value writes no file.
type Options struct {
	// Path, if not empty, is a profile file to which each change is added. A save that fails is logged
	// and tried again, at the latest when tuning stops.
	Path string
}

// A Tuner is the live tuning of one engine. Any number of goroutines may use it at once.
type Tuner struct {
	engine  *engine.Engine
	board   *trials.Board
	log     *slog.Logger
	stopped chan struct{}

	// overrides are those that the engine has. Only the tuner's goroutine changes them.
	mu        sync.Mutex
	overrides []engine.Override

	// These belong to the tuner's goroutine, until stopped is closed. The search started from the profile.
	search   *calls.Search
	profile  *engine.Profile
	pending  []calls.Finding
	switched time.Time
	file     file
}

// Start tunes engine e, or [kernels.Default] if e is nil, until ctx ends. The engine then keeps what
// it has learned. Changes are logged through [slog.Default], and listed in [kernels.Engine.Status].
//
// It fails if e is closed, has a fixed plan, or is being tuned already. If AUTOTUNE_PROFILE has turned e's
// profile off, or "autotune tune" is running the program, the tuner logs that and stops at once.
func Start(ctx context.Context, e *kernels.Engine, o Options) (*Tuner, error) {
	if e == nil {
		e = kernels.Default()
	}
	return start(ctx, (*engine.Engine)(e), o, slog.Default())
}

func start(ctx context.Context, e *engine.Engine, o Options, log *slog.Logger) (t *Tuner, err error) {
	t = &Tuner{engine: e, board: trials.NewBoard(), log: log, file: file{path: o.Path}, stopped: make(chan struct{})}
	t.overrides, err = e.Observe(t.board)
	switch {
	case errors.Is(err, engine.ErrTurnedOff), errors.Is(err, engine.ErrOtherTuner):
		t.log.Info("autotune: no live tuning", "reason", err)
		close(t.stopped)
	case err != nil:
		return nil, fmt.Errorf("cannot tune live: %w", err)
	default:
		t.step()
		go t.run(ctx)
	}
	return t, nil
}

// Wait returns when tuning has stopped, with an error if what it learned could not be saved.
// [Tuner.Profile] still has all of it.
func (t *Tuner) Wait() error {
	<-t.stopped
	return t.file.err
}

// run steps the search. Only calls wake it, so an idle program stays idle.
func (t *Tuner) run(ctx context.Context) {
	defer close(t.stopped)
	for {
		select {
		case <-t.board.Wake():
			t.step()
		case <-ctx.Done():
			t.engine.StopObserving()
			t.switchPlans()
			t.save()
			return
		}
	}
}

func (t *Tuner) step() {
	if profile := t.engine.Settings().Profile; profile != t.profile {
		t.profile, t.pending = profile, nil
		t.search = calls.New(t.board, calls.Options{Stored: t.storedPlan, Model: t.model, Ration: ration})
	}
	findings, _ := t.search.Step() // a board in memory does not fail
	t.pending = append(t.pending, findings...)
	switch {
	case t.pending != nil && time.Since(t.switched) >= switchEvery:
		t.switchPlans()
		t.save()
	case t.file.err != nil && time.Since(t.file.tried) >= saveAgainAfter:
		t.save()
	}
}

func (t *Tuner) storedPlan(shape profiles.Shape, threadLimit int) (profiles.Plan, bool) {
	d := t.engine.Settings().Choose(shape, threadLimit)
	// An entry's own plan is the same for all its sizes, and the decision's is fitted to one.
	switch {
	case d.Tuned && d.Override != nil:
		return *d.Override.Entry.Plan, true
	case d.Tuned && d.Entry != nil:
		return *d.Entry.Plan, true
	}
	return d.Plan, d.Tuned
}

func (t *Tuner) model(threadLimit int) *plans.Model {
	if m := t.profile.ModelFor(threadLimit); m != nil && threadLimit <= m.Stored.ThreadLimit {
		return m.Model
	}
	return plans.NewModel(nil, plans.Host())
}

// switchPlans gives the engine what has been confirmed since the last time.
func (t *Tuner) switchPlans() {
	if t.pending == nil {
		return
	}
	overrides := slices.Clone(t.overrides)
	for _, f := range t.pending {
		for _, e := range f.Entries {
			t.logChange(overrides, e)
		}
		overrides = slices.DeleteFunc(overrides, func(old engine.Override) bool { return old.Entry.ReplacedBy(f.Range, f.ThreadLimit) })
		for _, e := range f.Entries {
			overrides = append(overrides, engine.Override{Entry: e, Over: t.profile, Reason: reasonFor(e)})
		}
	}
	overrides = overrides[max(len(overrides)-mostOverrides, 0):]
	t.mu.Lock()
	t.overrides = overrides
	t.mu.Unlock()
	t.engine.SetOverrides(overrides)
	t.file.add(t.pending...)
	t.pending, t.switched = nil, time.Now()
}

// logChange logs an entry, unless it only confirms again a plan that the engine has for those sizes.
func (t *Tuner) logChange(overrides []engine.Override, e profiles.Entry) {
	known := func(old engine.Override) bool {
		return old.Entry.Choice() == e.Choice() && old.Entry.Range().Overlaps(e.Range())
	}
	if !slices.ContainsFunc(overrides, known) {
		t.log.Info("autotune: live tuning changed a plan", "problem", e.Range().String(), "plan", e.Choice(), "reason", reasonFor(e))
	}
}

func reasonFor(e profiles.Entry) string {
	if e.Plan == nil {
		return "as the plan that it had was slower on the program's calls"
	}
	m := e.Measured
	return fmt.Sprintf("for a gain of %v over the heuristic on the program's calls", paired.Gain{Ratio: m.Gain, Low: m.Low, High: m.High})
}
