// Package live tunes a running program on its own calls.
//
// [Start] times a sample of an engine's calls to find the problems that take the most time. It then
// serves a few real calls of one with another plan, by turns with the present plan, and switches if
// that wins a short heat and two confirmations of a fixed length. Every plan gives the same bits, so
// the program sees nothing but speed. No call runs twice, and no operand is copied or kept.
//
// While the program's goroutines fill the cores, a call's own time says too little: one that takes a
// second core ends sooner, and others wait for it. Threads are then compared by the work that the whole
// program gets done, and what is learned serves only while that lasts.
package live

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// Options says how to tune. The zero value writes no file.
type Options struct {
	// Path, if not empty, is a profile file to which each change is added. A save that fails is logged
	// and tried again, at the latest when tuning stops.
	Path string
}

// A target is an engine with the program around it. Tests simulate one.
type target interface {
	Observe(engine.Observer) ([]engine.Override, error)
	StopObserving()
	SetOverrides([]engine.Override)
	Plans(p profiles.Problem, limit int) (own, now profiles.Plan)
	Ranked(p profiles.Problem, limit int) []plans.Prediction
	Threads() int
	Demand() float64
}

type program struct {
	*engine.Engine
	goroutines [2]metrics.Sample
}

// Demand returns the program's goroutines that run or wait to, for each processor. It takes the
// scheduler's lock, and only one goroutine may call it at a time.
func (p *program) Demand() float64 {
	p.goroutines[0].Name, p.goroutines[1].Name = "/sched/goroutines/running:goroutines", "/sched/goroutines/runnable:goroutines"
	metrics.Read(p.goroutines[:])
	callers := int(p.goroutines[0].Value.Uint64()+p.goroutines[1].Value.Uint64()) - pool.Awake()
	return float64(callers) / float64(quota.Recent())
}

// A Tuner is the live tuning of one engine. Any number of goroutines may use it at once.
type Tuner struct {
	engine target
	log    *slog.Logger

	// turn is nil unless calls are being served with plans on trial.
	turn atomic.Pointer[turn]
	// wake is all that moves the tuner's goroutine, and only calls send on it. So an idle program stays idle.
	wake chan struct{}

	mu    sync.Mutex
	usage usage
	trial *trial
	found found

	// These belong to the tuner's goroutine, until stopped is closed.
	load     load // that the engine's plans are for
	file     file
	progress map[progressKey]progress
	samples  []share // a copy of the recent ones
	stopped  chan struct{}
}

// Start tunes engine e, or [kernels.Default] if e is nil, until ctx ends. The engine then keeps what
// it has learned. Changes are logged through [slog.Default], and listed in [kernels.Engine.Status].
//
// It fails if e is closed, has a fixed plan, or is being tuned already. If AUTOTUNE_PROFILE has turned
// e's profile off, the operator has the last word: the tuner logs that and stops at once.
func Start(ctx context.Context, e *kernels.Engine, o Options) (*Tuner, error) {
	if e == nil {
		e = kernels.Default()
	}
	return start(ctx, &program{Engine: (*engine.Engine)(e)}, o, slog.Default())
}

func start(ctx context.Context, e target, o Options, log *slog.Logger) (*Tuner, error) {
	t := &Tuner{
		engine: e, log: log, wake: make(chan struct{}, 1),
		load: load{limit: e.Threads()}, file: file{path: o.Path}, stopped: make(chan struct{}), progress: map[progressKey]progress{},
	}
	t.usage = usage{load: t.load, lastTick: time.Now()}

	t.mu.Lock()
	overrides, err := t.engine.Observe((*observer)(t))
	t.found[coresFree] = overrides
	t.mu.Unlock()
	switch {
	case errors.Is(err, engine.ErrTurnedOff):
		t.log.Info("autotune: no live tuning", "reason", err)
		close(t.stopped)
	case err != nil:
		return nil, fmt.Errorf("cannot tune live: %w", err)
	default:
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

func (t *Tuner) run(ctx context.Context) {
	defer close(t.stopped)
	for ctx.Err() == nil {
		if !t.tryNext(ctx) {
			t.await(ctx)
		}
	}
	t.mu.Lock()
	overrides := t.found.under(t.usage.usual())
	t.mu.Unlock()
	t.engine.SetOverrides(overrides) // nothing will follow the load from now on
	t.engine.StopObserving()
	t.save()
}

// await waits for news from the calls. It reports whether tuning goes on under the same load.
func (t *Tuner) await(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-t.wake:
	}
	if t.file.err != nil && time.Since(t.file.tried) >= saveAgainAfter {
		t.save()
	}
	t.mu.Lock()
	now, before := t.usage.load, t.load
	t.mu.Unlock()
	if t.load = now; now.pressure != before.pressure && len(t.found[coresFull]) > 0 {
		t.engine.SetOverrides(t.found.under(now.pressure))
		t.log.Info("autotune: live tuning follows the load", "now", now.pressure.String(), "plans", len(t.found[coresFull]))
	}
	return now == before
}

// signal wakes the tuner's goroutine.
func (t *Tuner) signal() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}
