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
	rounds   int // unless the budget is short
	// seconds is an estimate of its time, and setUp the part of that which fewer rounds do not shorten.
	seconds, setUp float64
	// least is an estimate of its time with a single round.
	least float64
}

// leastPairs is the fewest rounds that give a gain an interval.
const leastPairs = measure.LeastVisits

// jobs finds every reason to refuse a benchmark before any of it runs, and estimates its time.
func (b *benchmark) jobs(ctx context.Context, items []workload.Item) ([]job, error) {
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
	for i := range jobs {
		if err := b.estimate(ctx, &jobs[i]); err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

// estimate sets a job's rounds and seconds, and counts it in the run's total. Unless Iterations is set,
// the rounds take about a second for each subject.
func (b *benchmark) estimate(ctx context.Context, j *job) error {
	cache := j.item.Cache
	cost, err := b.limits.Estimate(ctx, j.item.Problem, measure.SetupOf(j.item), cache, b.engine.Threads())
	if err != nil {
		return err
	}
	round := cost.Round(1, cache, 0)
	usual := int(min(1/round, 21))
	j.least = cost.SetUp(2) + round
	if j.baseline == nil {
		j.rounds = cmp.Or(b.Iterations, max(usual, 3))
		j.setUp = cost.SetUp(2) // it is checked, and warmed up
		j.seconds = j.setUp + float64(j.rounds)*round
	} else {
		j.rounds = cmp.Or(b.Iterations, max(usual, leastPairs+1))
		j.seconds = cost.Comparison(2, 1, j.rounds, cache) + measure.ComparisonPauses.Seconds()
	}
	b.total += j.seconds
	return nil
}

// secondsFor returns the seconds that the rounds of the next job may take. A job gets the part of the time
// left that it has of the work left.
func (b *benchmark) secondsFor(j job, deadline time.Time) float64 {
	const used = 0.8 // the rest is for probes, and for later set-ups that outlast their share
	return used*time.Until(deadline).Seconds()*j.seconds/(b.total-b.done) - j.setUp
}

// baseline returns the first plan of Against that is legal for p, or why the last is not.
func (b *benchmark) baseline(p profiles.Problem) (_ *profiles.Plan, err error) {
	cpu := plans.Host()
	for _, text := range b.Against {
		plan := plans.Heuristic(p, cpu, b.engine.Threads())
		if text == Heuristic {
			return &plan, nil
		}
		plan = plans.WithBlocks(p, plan)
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
