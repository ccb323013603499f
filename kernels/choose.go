package kernels

import (
	"errors"
	"slices"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

// isCallable reports whether any call has this problem.
func isCallable(p profiles.Problem) bool {
	if p.Op == profiles.BatchMatMul {
		return p.Batch > 1 && isCallable(p.Single())
	}
	if p.Batch != 0 || p.SharedA || p.SharedB {
		return false
	}
	switch p.Op {
	case profiles.MatMul:
		return (p.Type == profiles.F32 || p.Type == profiles.F64) && !p.BF16Input
	case profiles.Weights:
		_, err := engine.WeightFormat(p.Type)
		block, _ := p.Type.Block()
		return err == nil && p.K%block == 0 && p.TransB && !p.TransA && !p.Aliased
	case profiles.ReLU, profiles.ReLUInPlace, profiles.ReLUGradient:
		return p == profiles.Problem{Op: p.Op, M: 1, N: p.N, K: 1}
	}
	return false
}

// errNoSuchCall is the reason for a problem that is not callable.
var errNoSuchCall = errors.New("no call has this operation with this type, shape and layout")

// verdict says what a profile's entries do for a call.
type verdict uint8

const (
	noProfile verdict = iota
	notTuned
	noGain
	otherLimit
	tunedHere // this and the following give a tuned plan
	tunedUnderOtherLimit
)

// A decision is a call's plan, and how it was reached.
type decision struct {
	plan profiles.Plan
	// tuned says that the plan is an entry's, or a cost model's in place of the heuristic's.
	tuned bool
	why   verdict
	entry *profiles.Entry // that was considered, if any
	model *profiles.Model // that chose, if any
}

// choose returns the plan for a call, and whether it comes from the profile. b may be nil.
func (b *planBook) choose(p profiles.Problem, limit int) (plan profiles.Plan, tuned bool) {
	d := b.decide(p, limit)
	return d.plan, d.tuned
}

func (b *planBook) decide(p profiles.Problem, limit int) (d decision) {
	cpu := plans.Host()
	if b == nil || b.match == profiles.NoMatch {
		return decision{plan: plans.Heuristic(p, cpu, limit)}
	}
	if d.entry, d.why = b.entry(p, cpu, limit); d.why >= tunedHere {
		if d.tuned = d.entry.Plan != nil; d.tuned {
			d.plan = *d.entry.Plan
		} else {
			d.plan, d.why = plans.Heuristic(p, cpu, limit), noGain
		}
		return d
	}
	m := b.modelFor(limit)
	if m != nil && limit <= m.stored.ThreadLimit {
		d.plan, d.tuned = m.Decide(p, limit)
		d.model = &m.stored
		return d
	}
	// A model knows nothing of more threads than it was fitted on.
	if d.plan = plans.Heuristic(p, cpu, limit); m != nil && d.plan.Threads <= m.stored.ThreadLimit {
		d.model = &m.stored
		if plan, departs := m.Decide(p, m.stored.ThreadLimit); departs {
			d.plan, d.tuned = plan, plan != d.plan
		}
	}
	return d
}

// modelFor returns the cost model for a thread limit, or else the one fitted on the most threads.
// It returns nil if there is none.
func (b *planBook) modelFor(limit int) *costModel {
	if b == nil || b.models == nil {
		return nil
	}
	i := slices.IndexFunc(b.models, func(m costModel) bool { return m.stored.ThreadLimit >= limit })
	if i < 0 {
		i = len(b.models) - 1
	}
	return &b.models[i]
}

// entry returns the entry for p whose measurement holds under the limit. Failing that it returns one
// that does not hold, with otherLimit.
func (b *planBook) entry(p profiles.Problem, cpu profiles.CPU, limit int) (best *profiles.Entry, why verdict) {
	why = notTuned
	for i := range b.entries[p] {
		switch e := &b.entries[p][i]; {
		case e.ThreadLimit == limit:
			return e, tunedHere
		case why == tunedUnderOtherLimit:
		case holdsUnder(e, cpu, limit):
			best, why = e, tunedUnderOtherLimit
		case best == nil:
			best, why = e, otherLimit
		}
	}
	return best, why
}

// holdsUnder reports whether another thread limit leaves both sides of the entry's measurement
// as they were: the plan still gets its threads, and the heuristic is the one that it met.
func holdsUnder(e *profiles.Entry, cpu profiles.CPU, limit int) bool {
	return (e.Plan == nil || e.Plan.Threads <= limit) &&
		plans.Heuristic(e.Problem, cpu, limit) == plans.Heuristic(e.Problem, cpu, e.ThreadLimit)
}

// servesUnder reports whether any plan's measurement holds under a thread limit.
func (b *planBook) servesUnder(limit int) bool {
	for _, entries := range b.entries {
		for i := range entries {
			if e := &entries[i]; e.Plan != nil && (e.ThreadLimit == limit || holdsUnder(e, plans.Host(), limit)) {
				return true
			}
		}
	}
	return false
}
