// Package tuner turns a workload and a time budget into a profile for this machine.
//
// [Tune] first fits a cost model of this CPU on drawn shapes, around the workload's if it has any. The
// model is kept only if it beats the heuristic on other shapes, and then chooses the plan of every
// problem that has no entry.
//
// The rest of the budget is shared among the workload's problems. For each, Tune searches the legal plans,
// starting from the model's best, and checks every plan's result before its time counts. A search
// flatters its winner, and so does one placement of the operands. So the winner then meets the
// heuristic, the model's choice and any plan already stored, on several visits that are spread over the
// rest of the run. It is kept only if the spread between them shows a gain in the problem's cache state,
// and no loss in the opposite one.
package tuner

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// DefaultBudget is the budget if none is given.
const DefaultBudget = time.Minute

// Options says how to tune. The zero value takes a minute, uses every core and writes no file.
type Options struct {
	// Budget bounds the wall time.
	Budget time.Duration
	// Threads is the thread limit to tune for. It is cut to what the process may use, which 0 also means.
	Threads int
	// Rounds, if not 0, is how many fresh rounds confirm a winner in its own cache state, on all visits
	// together; an interval takes at least six. Otherwise there are as many as the budget has room for.
	Rounds int
	// Strategy proposes plans; nil means [search.Default].
	Strategy search.Strategy
	// Cache, if not nil, is the state of the shapes that are drawn for an empty workload. Otherwise dense
	// products are warm and stored weights are cold.
	Cache *profiles.CacheState
	// Path, if not empty, is a profile file to add to. Each plan is saved once it is confirmed, and
	// problems that the file has no entry for go first.
	Path string
	// Trial, if not nil, is called with every measurement, and never during one.
	Trial func(Trial)
}

// Trial is one measurement of a plan.
type Trial struct {
	// Problem is the reduced problem if the search used one.
	Problem profiles.Problem
	Plan    profiles.Plan
	Cache   profiles.CacheState
	// Confirming tells the fresh runs that judge a winner from those of the search.
	Confirming bool
	Seconds    float64
	// Learning says that the runs fit a cost model or, with Confirming, judge one.
	Learning bool
}

// A run is the state of one call of Tune.
type run struct {
	Options
	start, deadline time.Time
	jobs            []*job
	pending         []*confirmation
	limits          measure.Limits
	ledger          *ledger
	result          Result

	model    *plans.Model    // nil if the profile has none for this thread limit
	unlisted *kernels.Engine // chooses as the profile does for a problem that has no entry
}

// Tune fits a cost model, and searches for the best plans of a workload's problems. An empty workload
// gives the model the whole budget, and a few problems in a short budget give it none. Tune should have
// the machine to itself: other work cannot make it keep a bad plan, but hides good ones.
//
// If ctx ends, or an error stops the search, Tune returns what it has done so far with the error.
// The result is nil only if the search never started, as when Path is not writable.
func Tune(ctx context.Context, w workload.Workload, o Options) (*Result, error) {
	r, err := newRun(w, o)
	if err != nil {
		return nil, err
	}
	timed, cancel := context.WithDeadline(ctx, r.deadline)
	defer cancel()
	if err = r.tune(timed); ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	err = errors.Join(err, r.salvage(ctx), r.ledger.save())

	result := r.result
	result.Bundle, result.Backup, result.Unsaved = r.ledger.bundle, r.ledger.backup, r.ledger.failed
	result.Gain, result.Seconds, result.Interrupted = totalGain(r.jobs), time.Since(r.start).Seconds(), ctx.Err() != nil
	return &result, err
}

// tune surveys the machine, learns a cost model, searches the problems where the most time is at stake,
// and confirms and saves their winners.
func (r *run) tune(ctx context.Context) error {
	if err := r.survey(ctx); err != nil {
		return err
	}
	share := r.modelShare()
	if len(r.jobs) > 0 {
		r.result.Needs = needs(r.jobs, time.Since(r.start).Seconds())
		r.result.Needs.All /= 1 - share
	}
	if share > 0 {
		if err := r.learn(ctx, share); err != nil {
			return err
		}
	}
	if err := r.useModel(); err != nil {
		return err
	}
	for j, seconds := range schedule(r.jobs, r.left) {
		// The longer this search, the further the earlier winners get first, so an interrupt loses little.
		if err := r.confirm(ctx, duration(seconds/16)); err != nil {
			return err
		}
		if err := r.search(ctx, j, seconds); err != nil {
			return err
		}
	}
	return r.confirm(ctx, r.Budget)
}

func newRun(w workload.Workload, o Options) (r *run, err error) {
	start := time.Now()
	if o.Budget < 0 || o.Threads < 0 || o.Rounds < 0 {
		return nil, errors.New("the budget, thread limit and rounds must not be negative")
	}
	o.Budget = cmp.Or(o.Budget, DefaultBudget)
	if o.Strategy == nil {
		o.Strategy = search.Default{}
	}
	o.Threads = kernels.NewEngine(kernels.Config{Threads: o.Threads}).Threads()

	// The last fiftieth is for saving.
	r = &run{Options: o, start: start, deadline: start.Add(o.Budget - o.Budget/50), result: Result{ThreadLimit: o.Threads}}
	if r.jobs, r.result.Outcomes, err = jobsOf(w); err != nil {
		return nil, err
	}
	r.ledger, err = openLedger(o.Path, o.Threads, w)
	return r, err
}

// survey measures the machine, and estimates each job from that, since running them all could
// already take more than the budget.
func (r *run) survey(ctx context.Context) error {
	noise, err := measure.ProbeNoise(ctx, r.Threads)
	if err != nil {
		return err
	}
	r.result.Busy = noise.Busy()
	for _, j := range r.jobs {
		if j.cost, err = r.limits.Estimate(ctx, j.Problem, j.setup(), j.Cache, r.Threads); err != nil {
			return err
		}
		_, sample := j.sizeToSearch(0)
		j.least, j.searched = leastSamples*sample+r.itinerary(j, 2, 0).seconds(), r.ledger.stored(j.Problem).Measured.Date
	}
	return nil
}

// left returns the seconds that no step has claimed. The last winner's visits need their gaps too.
func (r *run) left() float64 {
	return (time.Until(r.deadline) - mostVisits*r.gap()).Seconds() - r.owed()
}
