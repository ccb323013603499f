package tuner

import (
	"context"
	"time"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
)

// batchLength is how long a sample of short warm calls lasts. Many short samples tell more than a
// few long ones, since fewer of them are disturbed.
const batchLength = 150 * time.Microsecond

// A bench times any plan of one problem, on one visit.
type bench struct {
	problem profiles.Problem
	threads int
	visit   *measure.Visit
	trial   func(Trial) // may be nil

	reference profiles.Plan
	digest    uint64 // of the reference's result
	checked   map[profiles.Plan]bool
	wrong     []profiles.Plan
}

func newBench(p profiles.Problem, setup measure.Setup, threads int, trial func(Trial)) (*bench, error) {
	visit, err := measure.NewVisit(p, setup, threads)
	return &bench{problem: p, threads: threads, visit: visit, trial: trial}, err
}

// setReference checks the result of the plan that all others must match.
func (b *bench) setReference(plan profiles.Plan) error {
	b.reference, b.checked = plan, map[profiles.Plan]bool{plan: true}
	b.digest = b.visit.PlanDigest(plan, b.threads)
	return b.visit.Check(b.visit.Subject(kernels.NewEngine(kernels.Config{Threads: b.threads, Plan: &plan}), profiles.Warm))
}

// right reports whether a legal plan gives the same bits as the reference.
func (b *bench) right(plan profiles.Plan) bool {
	right, known := b.checked[plan]
	if !known {
		right = b.visit.PlanDigest(plan, b.threads) == b.digest
		if b.checked[plan] = right; !right {
			b.wrong = append(b.wrong, plan)
		}
	}
	return right
}

// timePlans is where all of the tuner's times come from. Tests plant gains in it.
var timePlans = (*measure.Visit).Time

// time measures plans that have been found right, interleaved.
func (b *bench) time(ctx context.Context, rounds int, cache profiles.CacheState, confirming bool, plans ...profiles.Plan) ([]measure.Times, error) {
	times, err := timePlans(b.visit, ctx, measure.Options{Rounds: rounds, Sample: batchLength}, cache, plans...)
	for round := 0; b.trial != nil && round < len(times[0]); round++ {
		for i, plan := range plans {
			b.trial(Trial{Problem: b.problem, Plan: plan, Cache: cache, Confirming: confirming, Seconds: times[i][round]})
		}
	}
	return times, err
}

// opposite returns the cache state in which a plan must not lose.
func opposite(cache profiles.CacheState) profiles.CacheState {
	if cache == profiles.Warm {
		return profiles.Cold
	}
	return profiles.Warm
}
