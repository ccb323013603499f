package bench

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// A job is an item of a benchmark that is known to be runnable.
type job struct {
	item     workload.Item
	baseline *profiles.Plan
	effort
}

// An effort is how many rounds to run, and an estimate of what they cost.
type effort struct {
	rounds, fewest int // a budget can cut the first to the second
	seconds        float64
	setUp          float64 // the part of seconds that comes before the samples
}

// schedule finds every reason to refuse a benchmark before any of it runs, and estimates its time.
func (b *run) schedule(ctx context.Context, items []workload.Item, copyBytes int) ([]job, error) {
	if err := measure.ValidateAll(items); err != nil {
		return nil, err
	}
	jobs, compared := make([]job, len(items)), false
	var illegal error
	for i, item := range items {
		jobs[i].item = item
		jobs[i].baseline, illegal = b.baseline(item.Problem)
		compared = compared || jobs[i].baseline != nil
	}
	if illegal != nil && !compared {
		return nil, fmt.Errorf("the plan to compare against runs none of the problems: %w", illegal)
	}
	for i, item := range items {
		var err error
		if jobs[i].effort, err = b.effortOf(ctx, item, jobs[i].baseline != nil); err != nil {
			return nil, err
		}
	}
	if copyBytes > 0 {
		// A copy moves what ReLU does.
		like := workload.Item{Problem: profiles.Problem{Op: profiles.ReLU, M: 1, N: copyBytes / 4, K: 1}, Cache: profiles.Warm}
		var err error
		if b.copying, err = b.effortOf(ctx, like, false); err != nil {
			return nil, err
		}
	}
	if b.Estimate != nil {
		b.Estimate(time.Duration(min(b.total, cmp.Or(b.Budget.Seconds(), 1e9)) * float64(time.Second)))
	}
	return jobs, nil
}

// share returns how long the samples of an effort that has been set up may take, with so many seconds left.
func (b *run) share(e effort, left float64) time.Duration {
	const used = 0.9 // the rest is for the probes of the machine's limits
	own, later := e.seconds-e.setUp, b.total-b.done-e.seconds-b.setUps
	return max(1, time.Duration(used*(left-b.setUps)*own/(own+later)*float64(time.Second)))
}

// baseline returns the first plan of Against that is legal for p, or why the last is not.
func (b *run) baseline(p profiles.Problem) (_ *profiles.Plan, err error) {
	cpu := plans.Host()
	for _, text := range b.Against {
		plan := plans.Heuristic(p, cpu, b.engine.Threads())
		if text == Heuristic {
			return &plan, nil
		}
		if plan.KC == 0 && !p.Op.Elementwise() { // a kernel that is named in place of a small one needs blocks
			plan.KC, plan.MC, plan.NC = p.K, p.M, p.N
		}
		if err := plan.Set(text); err != nil {
			return nil, err
		}
		plan.Threads = min(plan.Threads, b.engine.Threads())
		if fitted, ok := plans.Fit(p, cpu, plan); ok {
			plan = fitted
		}
		if err = plans.Check(p, cpu, plan); err == nil {
			return &plan, nil
		}
	}
	return nil, err
}

// effortOf plans the rounds of an item, and counts them in the run's total. Unless Iterations is set,
// they take about a second for each subject.
func (b *run) effortOf(ctx context.Context, item workload.Item, compared bool) (effort, error) {
	cost, err := b.limits.Estimate(ctx, item.Problem, measure.SetupOf(item), item.Cache, b.engine.Threads())
	if err != nil {
		return effort{}, err
	}
	subjects, e := 1, effort{rounds: 3}
	if compared {
		subjects, e = 2, effort{rounds: 7, fewest: 6} // an interval needs six pairs
	}
	round := cost.Round(subjects, item.Cache, 0)
	e.rounds = cmp.Or(b.Iterations, max(e.rounds, int(min(float64(subjects)/round, 21))))
	e.setUp = cost.SetUp(2 * subjects) // each is checked, and warmed up
	e.seconds = e.setUp + float64(e.rounds)*round
	b.total, b.setUps = b.total+e.seconds, b.setUps+e.setUp
	return e, nil
}
