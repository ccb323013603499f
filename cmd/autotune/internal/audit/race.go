package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
)

const (
	confidence  = 0.99
	leastVisits = 8 // gives an interval at that confidence
	// These bound the rounds of one visit.
	leastRounds, mostRounds = 2, 16
)

// planDigest is a variable because no legal plan gives other bits, which a test needs.
var planDigest = (*measure.Visit).PlanDigest

// A race times a plan against the heuristic's, over one visit or more.
type race struct {
	label           string
	problem         profiles.Problem
	cache           profiles.CacheState
	limit           int
	heuristic, plan profiles.Plan

	cost   measure.Estimate
	rounds int
	visits measure.Visits
}

// seconds estimates a visit of so many rounds.
func (r *race) seconds(rounds int) float64 {
	return r.cost.SetUp(2) + float64(rounds)*r.cost.Round(2, r.cache, 0)
}

// fit gives the race as many rounds as a visit of so many seconds has room for.
func (r *race) fit(seconds float64) {
	for r.rounds = leastRounds; r.rounds < mostRounds && r.seconds(r.rounds+2) <= seconds; {
		r.rounds += 2
	}
}

// A track runs races within a budget.
type track struct {
	deadline time.Time
	budget   time.Duration
	progress func(done float64, label string)
	limits   measure.Limits
}

func (t *track) estimate(ctx context.Context, r *race) (err error) {
	r.cost, err = t.limits.Estimate(ctx, r.problem, measure.Setup{}, r.cache, r.limit)
	return err
}

// visit times the race on new operands, and returns how long that took. The first also compares the results.
func (t *track) visit(ctx context.Context, r *race) (seconds float64, err error) {
	start := time.Now()
	t.progress(min(1, 1-t.deadline.Sub(start).Seconds()/t.budget.Seconds()), r.label)
	v, err := measure.NewVisit(r.problem, measure.Setup{}, r.limit)
	if err == nil && r.visits == nil && planDigest(v, r.heuristic, r.limit) != planDigest(v, r.plan, r.limit) {
		err = errors.New("the plan's result differs from the heuristic's")
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", r.label, err)
	}
	times, err := v.Time(ctx, measure.Options{Rounds: r.rounds}, r.cache, r.heuristic, r.plan)
	r.visits = append(r.visits, times)
	return time.Since(start).Seconds(), err
}
