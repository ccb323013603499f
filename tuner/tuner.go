// Package tuner turns a program or a workload, and a time budget, into a profile for this machine.
//
// There is one search, that of package race, with two sources of timings. [TuneProgram] runs a command, and times
// plans on its own calls. [Tune] times them on operands of its own, in the loop of loop.go: it picks the range where
// the most time can be won, races plans against the best so far, and fits a cost model to the timings, which then
// proposes better plans. A search flatters its winners, so each is compared with the heuristic afresh before it is saved.
//
//	for each period of the budget
//	  while there is time: pick a range ──▶ propose plans ──▶ race them ──▶ refit the cost model
//	  confirm the winners ──▶ validate the cost model ──▶ save
package tuner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/workload"
)

// DefaultBudget is the budget if none is given.
const DefaultBudget = time.Minute

// graceTime is how long a cancelled run may go on confirming.
const graceTime = 5 * time.Second

// Options says how to tune. The zero value takes a minute, uses every core and writes no file.
type Options struct {
	// Budget bounds the wall time.
	Budget time.Duration
	// Threads is the thread limit to tune for. It is cut to what the process may use, which 0 also means.
	Threads int
	// Rounds, if not 0, is how many fresh rounds confirm a winner, on all visits together. An interval
	// takes at least six.
	Rounds int
	// Strategy, if not nil, proposes all plans. Otherwise the cost model, random moves and TPE each propose some.
	Strategy search.Strategy
	// Cache, if not nil, is the state of the shapes that stand in for an empty workload.
	Cache *profiles.CacheState
	// Path, if not empty, is a profile file to add to. Problems that it has no entry for go first.
	Path string
	// Trial, if not nil, is called with every measurement, and never during one.
	Trial func(Trial)
	// Progress, if not nil, is called now and then, at times when it disturbs no measurement of the tuner's own.
	Progress func()
}

// Trial is one measurement of a plan.
type Trial struct {
	// Problem is the reduced problem if the search used one.
	Problem profiles.Problem
	Plan    profiles.Plan
	// Cache is the state of the tuner's own operands. It means nothing if the call was InProgram.
	Cache     profiles.CacheState
	InProgram bool
	// Confirming tells the fresh runs that decide on a winner from those of the search.
	Confirming bool
	Seconds    float64
}

// Tune searches for the best plans of a workload's problems, and fits a cost model for all others. Problems whose
// sizes vary are grouped into ranges, and each range is searched once. For an empty
// workload it takes common shapes and drawn ones. Tune should have the machine to itself: other
// work hides good plans, and beside it Tune changes no thread count and saves no threaded cost model.
//
// If ctx ends, or an error stops the search, Tune returns what it has confirmed so far with the error. If ctx
// is cancelled, it first takes up to five seconds to confirm the best plans that it has found.
// The result is nil only if the search never started, as when Path is not writable.
func Tune(ctx context.Context, w workload.Workload, o Options) (*Result, error) {
	start := time.Now()
	if o.Budget < 0 || o.Threads < 0 || o.Rounds < 0 {
		return nil, errors.New("the budget, thread limit and rounds must not be negative")
	}
	o.Budget = cmp.Or(o.Budget, DefaultBudget)
	o.Threads = kernels.NewEngine(kernels.Config{Threads: o.Threads}).Threads()
	r, err := newTuning(w, o)
	if err != nil {
		return nil, err
	}
	r.deadline = start.Add(o.Budget - o.Budget/100) // the rest is for saving
	err = r.loopUntilDeadline(ctx)
	err = errors.Join(err, r.store.save())

	result := r.result
	result.Bundle = r.store.bundle
	result.Backup = r.store.backup
	result.Unsaved = r.store.failed
	result.Gain = totalGain(r.tasks, func(t *task) paired.Gain { return t.Gain })
	if slices.ContainsFunc(r.tasks, func(t *task) bool { return t.Opposite != paired.Gain{} }) {
		result.Opposite = totalGain(r.tasks, func(t *task) paired.Gain { return cmp.Or(t.Opposite, t.Gain) })
	}
	result.Seconds = time.Since(start).Seconds()
	result.Interrupted = ctx.Err() != nil
	return &result, err
}

// loopUntilDeadline takes the end of the budget as success. If ctx is cancelled, it confirms what it can in graceTime.
func (r *tuning) loopUntilDeadline(ctx context.Context) error {
	timed, cancel := context.WithDeadline(ctx, r.deadline)
	defer cancel()
	err := r.loop(timed)
	if ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	if !errors.Is(err, context.Canceled) {
		return err
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(graceTime, time.Until(r.deadline)))
	defer cancel()
	if failure := r.confirm(grace); !errors.Is(failure, context.DeadlineExceeded) {
		return errors.Join(err, failure)
	}
	return err
}
