package measure

import (
	"cmp"
	"context"
	"math"

	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
)

// A Visit times plans of a problem as one process would find them: on operands that may lie anywhere,
// with new engines and scratch memory. Each of those can favour a plan by several percent, so a gain
// is known to last only after several [Visits].
type Visit struct {
	*Operands
	placed   *Operands
	threads  int
	subjects map[planInState]*Subject
}

type planInState struct {
	plan  profiles.Plan
	cache profiles.CacheState
}

// NewVisit starts a visit under a thread limit. It fails as [NewOperands] does.
func NewVisit(p profiles.Problem, s Setup, threads int) (*Visit, error) {
	scratch.Release()
	s.Arena = cmp.Or(s.Arena, new(Arena))
	operands, err := NewOperands(p, s)
	if err != nil {
		return nil, err
	}
	return &Visit{Operands: operands, placed: operands.moved(operands.placements()), threads: threads, subjects: map[planInState]*Subject{}}, nil
}

// Time is [Time] for legal plans in a cache state. An even number of rounds favours none of them.
func (v *Visit) Time(ctx context.Context, o Options, cache profiles.CacheState, plans ...profiles.Plan) ([]Times, error) {
	subjects := make([]*Subject, len(plans))
	for i, plan := range plans {
		subjects[i] = v.subjectOf(plan, cache)
	}
	return Time(ctx, o, subjects...)
}

func (v *Visit) subjectOf(plan profiles.Plan, cache profiles.CacheState) *Subject {
	key := planInState{plan, cache}
	if v.subjects[key] == nil {
		engine := kernels.NewEngine(kernels.Config{Threads: v.threads, Plan: &plan, PinWorkers: v.pinWorkers, NoSpin: v.noSpin, FastMath: v.problem.FastMath})
		v.subjects[key] = v.placed.planSubject(engine, plan, cache)
	}
	return v.subjects[key]
}

// LeastVisits is the fewest that give an interval at 95%. At 99% it takes eight.
const LeastVisits = 6

// Visits holds what [Visit.Time] returned for the same plans on each of several visits. They should be
// spread over seconds, because the state of a shared host drifts.
type Visits [][]Times

// Gain returns one plan's gain over another, both given by their places among the plans. Each visit
// counts once, with the median ratio of its rounds; see [paired.Lasting].
func (v Visits) Gain(baseline, candidate int, confidence float64) paired.Gain {
	return paired.Lasting(v.ratios(baseline, candidate), confidence, usualDoubt)
}

// usualDoubt is the share of a gain by which other processes have been seen to differ from all visits.
const usualDoubt = 0.25

func (v Visits) ratios(baseline, candidate int) []float64 {
	ratios := make([]float64, len(v))
	for i, times := range v {
		ratios[i] = Ratio(times[baseline], times[candidate])
	}
	return ratios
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
