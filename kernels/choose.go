package kernels

import (
	"errors"

	"github.com/autotune/autotune/kernels/internal/plans"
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
		_, err := weightFormat(p.Type)
		block, _ := p.Type.Block()
		return err == nil && p.K%block == 0 && p.TransB && !p.TransA && !p.Aliased
	case profiles.ReLU, profiles.ReLUInPlace, profiles.ReLUGradient:
		return p == profiles.Problem{Op: p.Op, M: 1, N: p.N, K: 1}
	}
	return false
}

// errNoSuchCall is the reason for a problem that is not callable.
var errNoSuchCall = errors.New("no call has this operation with this type, shape and layout")

// verdict says why a call gets its plan.
type verdict uint8

const (
	noProfile verdict = iota
	notTuned
	noGain
	otherLimit
	tunedHere // this and the following give a tuned plan
	tunedUnderOtherLimit
)

// choose returns the plan for a call, and whether it comes from the profile. b may be nil.
func (b *planBook) choose(p profiles.Problem, limit int) (plan profiles.Plan, tuned bool) {
	plan, _, why := b.decide(p, limit)
	return plan, why >= tunedHere
}

// decide also returns the entry that it considered, if any, and its reason.
func (b *planBook) decide(p profiles.Problem, limit int) (profiles.Plan, *profiles.Entry, verdict) {
	cpu := plans.Host()
	heuristic := plans.Heuristic(p, cpu, limit)
	if b == nil || b.match == profiles.NoMatch {
		return heuristic, nil, noProfile
	}
	switch e, why := b.entry(p, cpu, limit); {
	case e == nil || why == otherLimit:
		return heuristic, e, why
	case e.Plan == nil:
		return heuristic, e, noGain
	default:
		return *e.Plan, e, why
	}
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
