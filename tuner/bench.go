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

// mostSubjects bounds the engines that a bench keeps, since a search tries thousands of plans.
const mostSubjects = 64

// A bench runs any plan of one problem on the same operands.
type bench struct {
	problem   profiles.Problem
	threads   int
	operands  *measure.Operands
	reference profiles.Plan
	digest    uint64 // of the reference's result
	checked   map[profiles.Plan]bool
	wrong     []profiles.Plan
	subjects  map[subjectKey]*measure.Subject
	trial     func(Trial) // may be nil
}

type subjectKey struct {
	plan  profiles.Plan
	cache profiles.CacheState
}

// newBench builds a problem's operands, and checks the result of the plan that all others must match.
func newBench(p profiles.Problem, setup measure.Setup, threads int, reference profiles.Plan, trial func(Trial)) (*bench, error) {
	operands, err := measure.NewOperands(p, setup)
	if err != nil {
		return nil, err
	}
	b := &bench{
		problem: p, threads: threads, operands: operands, reference: reference, trial: trial,
		checked: map[profiles.Plan]bool{reference: true}, subjects: map[subjectKey]*measure.Subject{},
	}
	if err := operands.Check(b.subject(reference, profiles.Warm)); err != nil {
		return nil, err
	}
	b.digest = operands.PlanDigest(reference, threads)
	return b, nil
}

func (b *bench) subject(plan profiles.Plan, cache profiles.CacheState) *measure.Subject {
	key := subjectKey{plan, cache}
	if b.subjects[key] == nil {
		if len(b.subjects) == mostSubjects {
			clear(b.subjects)
		}
		// The engine is never closed, which would dismiss the workers that all engines share.
		b.subjects[key] = b.operands.Subject(kernels.NewEngine(kernels.Config{Threads: b.threads, Plan: &plan}), cache)
	}
	return b.subjects[key]
}

// right reports whether a legal plan gives the same bits as the reference.
func (b *bench) right(plan profiles.Plan) bool {
	right, known := b.checked[plan]
	if !known {
		right = b.operands.PlanDigest(plan, b.threads) == b.digest
		if b.checked[plan] = right; !right {
			b.wrong = append(b.wrong, plan)
		}
	}
	return right
}

// time measures plans that have been found right, interleaved.
func (b *bench) time(ctx context.Context, o measure.Options, cache profiles.CacheState, confirming bool, plans ...profiles.Plan) ([]measure.Times, error) {
	subjects := make([]*measure.Subject, len(plans))
	for i, plan := range plans {
		subjects[i] = b.subject(plan, cache)
	}
	o.Sample = batchLength
	times, err := measure.Time(ctx, o, subjects...)
	for round := 0; b.trial != nil && round < len(times[0]); round++ {
		for i, plan := range plans {
			b.trial(Trial{b.problem, plan, cache, confirming, times[i][round]})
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
