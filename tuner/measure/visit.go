package measure

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
)

// mostEngines bounds those that a visit keeps, since a search tries thousands of plans.
const mostEngines = 64

// A Visit times plans of a problem as one process would find them: on operands that lie wherever the
// allocator puts them, with new engines and scratch memory, starting on any core. Each of those can
// favour a plan by several percent, so a gain is known to last only after several [Visits].
type Visit struct {
	*Operands
	threads int
	runners map[profiles.Plan]*runner
}

type runner struct {
	engine  *kernels.Engine
	subject *Subject // in the cache state last asked for
}

// NewVisit starts a visit under a thread limit. It fails as [NewOperands] does.
func NewVisit(p profiles.Problem, s Setup, threads int) (*Visit, error) {
	scratch.Release()
	moveToAnyCore()
	operands, err := newOperands(p, s, allocateAnywhere)
	if err != nil {
		return nil, err
	}
	return &Visit{operands, threads, map[profiles.Plan]*runner{}}, nil
}

// Time is [Time] for legal plans in a cache state. An even number of rounds favours none of them.
func (v *Visit) Time(ctx context.Context, o Options, cache profiles.CacheState, plans ...profiles.Plan) ([]Times, error) {
	if len(v.runners) >= mostEngines {
		clear(v.runners)
	}
	subjects := make([]*Subject, len(plans))
	for i, plan := range plans {
		subjects[i] = v.subjectOf(plan, cache)
	}
	return Time(ctx, o, subjects...)
}

func (v *Visit) subjectOf(plan profiles.Plan, cache profiles.CacheState) *Subject {
	r := v.runners[plan]
	switch {
	case r == nil:
		engine := kernels.NewEngine(kernels.Config{Threads: v.threads, Plan: &plan, PinWorkers: v.pinWorkers, NoSpin: v.noSpin})
		r = &runner{engine, v.Subject(engine, cache)}
		v.runners[plan] = r
	case r.subject.Cache != cache:
		// A second warm-up would cost a long call for nothing.
		s := v.Subject(r.engine, cache)
		s.id, s.warmCall, s.flush = r.subject.id, r.subject.warmCall, r.subject.flush
		r.subject = s
		inCache.Store(0)
	}
	return r.subject
}

// allocateAnywhere returns size bytes where a program's make could have put them: a small slice in any
// slot of its size class, and a large one at the start of any page.
func allocateAnywhere(size int) (buffer []byte) {
	const largestClass, page, choices = 32 << 10, 8 << 10, 32
	if size > largestClass {
		skip := page * rand.IntN(choices) // or the last visit's pages would be used again in the same order
		return make([]byte, skip+size)[skip:]
	}
	for range 1 + rand.IntN(choices) {
		buffer = make([]byte, size)
	}
	return buffer
}

// LeastVisits is the fewest that give an interval at 95%. At 99% it takes eight.
const LeastVisits = 6

// Visits holds what [Visit.Time] returned for the same plans on each of several visits. They should be
// spread over seconds, because the state of a shared host drifts.
type Visits [][]Times

// Gain returns one plan's gain over another, both given by their places among the plans. Each visit
// counts once, with the median ratio of its rounds; see [paired.Lasting].
func (v Visits) Gain(baseline, candidate int, confidence float64) paired.Gain {
	ratios := make([]float64, len(v))
	for i, times := range v {
		ratios[i] = Ratio(times[baseline], times[candidate])
	}
	return paired.Lasting(ratios, confidence)
}

// Ratio returns the median, over rounds, of a baseline's time over a candidate's.
func Ratio(baseline, candidate Times) float64 {
	logs := make(Times, len(baseline))
	for round := range logs {
		logs[round] = math.Log(baseline[round] / candidate[round])
	}
	return math.Exp(logs.Median())
}

// Times returns a plan's times from all visits.
func (v Visits) Times(plan int) (all Times) {
	for _, times := range v {
		all = append(all, times[plan]...)
	}
	return all
}
