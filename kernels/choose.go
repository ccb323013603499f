package kernels

import (
	"errors"
	"math"

	"github.com/autotune/autotune/kernels/internal/micro"
	"github.com/autotune/autotune/kernels/internal/plans"
	"github.com/autotune/autotune/profiles"
)

// A plan serves a shape that it was not tuned for only within these bounds.
const (
	smallDimension = 32   // a dimension up to this must be equal
	nearbyRatio    = 1.25 // a larger one may differ by this factor
	nearbyGain     = 1.05 // the assured gain that must be left after extra waste
)

// isCallable reports whether any call has this problem.
func isCallable(p profiles.Problem) bool {
	switch p.Op {
	case profiles.MatMul:
		return p.Type <= profiles.F64 && !p.BF16Input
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

// family returns what nearby problems have in common: everything but their large dimensions.
func family(p profiles.Problem) profiles.Problem {
	p.M, p.N, p.K = min(p.M, smallDimension+1), min(p.N, smallDimension+1), min(p.K, smallDimension+1)
	return p
}

// verdict says why a call gets its plan.
type verdict uint8

const (
	noProfile verdict = iota
	notTuned
	noGain
	otherLimit
	unlikeShape
	smallGain
	tunedHere // this and the following give a tuned plan
	tunedUnderOtherLimit
	tunedNearby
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
	e, why := b.nearest(p, cpu, limit)
	switch {
	case e == nil || why == otherLimit:
		return heuristic, e, why
	case e.Plan == nil:
		return heuristic, e, noGain
	case e.Problem == p:
		return *e.Plan, e, why
	}
	plan, why := adapt(e, p, cpu, limit, heuristic)
	return plan, e, why
}

// nearest returns the entry closest to p among those whose measurement holds under the limit.
// Failing that it returns a nearby entry that does not hold, with otherLimit.
func (b *planBook) nearest(p profiles.Problem, cpu profiles.CPU, limit int) (best *profiles.Entry, why verdict) {
	why = notTuned
	least := math.Inf(1)
	entries := b.families[family(p)]
	for i := range entries {
		e := &entries[i]
		d := distance(e.Problem, p)
		switch {
		case d > least || math.IsInf(d, 1):
		case e.ThreadLimit == limit:
			best, why, least = e, tunedHere, d
		case d == least:
		case holdsUnder(e, cpu, limit):
			best, why, least = e, tunedUnderOtherLimit, d
		case best == nil:
			best, why = e, otherLimit
		}
	}
	return best, why
}

// distance is the product of the factors by which the dimensions differ, or +Inf if one is too far off.
func distance(p, q profiles.Problem) float64 {
	d := 1.0
	for _, pair := range [...][2]int{{p.M, q.M}, {p.N, q.N}, {p.K, q.K}} {
		lesser, greater := float64(min(pair[0], pair[1])), float64(max(pair[0], pair[1]))
		if greater > nearbyRatio*lesser {
			return math.Inf(1)
		}
		d *= greater / lesser
	}
	return d
}

// holdsUnder reports whether another thread limit leaves both sides of the entry's measurement
// as they were: the plan still gets its threads, and the heuristic is the one that it met.
func holdsUnder(e *profiles.Entry, cpu profiles.CPU, limit int) bool {
	return (e.Plan == nil || e.Plan.Threads <= limit) &&
		plans.Heuristic(e.Problem, cpu, limit) == plans.Heuristic(e.Problem, cpu, e.ThreadLimit)
}

// servesUnder reports whether any plan's measurement holds under a thread limit.
func (b *planBook) servesUnder(limit int) bool {
	for _, entries := range b.families {
		for i := range entries {
			if e := &entries[i]; e.Plan != nil && (e.ThreadLimit == limit || holdsUnder(e, plans.Host(), limit)) {
				return true
			}
		}
	}
	return false
}

// adapt carries an entry's plan over to a nearby problem, or returns the heuristic with the reason.
func adapt(e *profiles.Entry, p profiles.Problem, cpu profiles.CPU, limit int, heuristic profiles.Plan) (profiles.Plan, verdict) {
	// The gain was measured against one strategy and says nothing about another.
	beaten := plans.Heuristic(e.Problem, cpu, limit)
	if strategy(beaten) != strategy(heuristic) {
		return heuristic, unlikeShape
	}
	plan, ok := plans.Fit(p, cpu, stretch(*e.Plan, e.Problem, p))
	if !ok || strategy(plan) != strategy(*e.Plan) || misaligns(plan, e.Problem, p) {
		return heuristic, unlikeShape
	}
	extraWaste := (padding(plan, p) / padding(*e.Plan, e.Problem)) / (padding(heuristic, p) / padding(beaten, e.Problem))
	if e.Measured.Low/max(extraWaste, 1) < nearbyGain {
		return heuristic, smallGain
	}
	return plan, tunedNearby
}

// strategy is a plan without its block sizes and its number of tasks.
func strategy(plan profiles.Plan) profiles.Plan {
	plan.KC, plan.MC, plan.NC, plan.Tasks = 0, 0, 0, 0
	return plan
}

// stretch keeps a block that spanned a whole dimension whole, so that no sliver is left over.
func stretch(plan profiles.Plan, from, to profiles.Problem) profiles.Plan {
	from, to = plans.Swapped(from, plan.Swap), plans.Swapped(to, plan.Swap)
	span := func(block, from, to int) int {
		if block >= from {
			return max(block, to)
		}
		return block
	}
	plan.MC, plan.NC, plan.KC = span(plan.MC, from.M, to.M), span(plan.NC, from.N, to.N), span(plan.KC, from.K, to.K)
	return plan
}

// misaligns reports whether rows that were whole cache lines no longer are, while the plan loads
// vectors from them in place.
func misaligns(plan profiles.Plan, from, to profiles.Problem) bool {
	const line = 64
	_, size := to.Type.Block()
	from, to = plans.Swapped(from, plan.Swap), plans.Swapped(to, plan.Swap)
	return to.Op == profiles.MatMul && !plan.PackB && from.N*size%line == 0 && to.N*size%line != 0
}

// padding is the work that a plan does over the work that the problem needs, if an edge tile costs
// a whole one and threads share whole tiles.
func padding(plan profiles.Plan, p profiles.Problem) float64 {
	kernel := micro.Lookup(plan.Kernel)
	rows, cols := max(kernel.Rows, 1), max(kernel.Cols, 1) // ReLU has no tile
	switch plan.Split {
	case profiles.SplitM:
		rows *= plan.Threads
	case profiles.SplitN:
		cols *= plan.Threads
	}
	p = plans.Swapped(p, plan.Swap)
	over := func(size, step int) float64 {
		return math.Ceil(float64(size)/float64(step)) * float64(step) / float64(size)
	}
	return over(p.M, rows) * over(p.N, cols)
}
