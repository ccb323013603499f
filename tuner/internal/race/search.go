// Package race is the search for one range's best plan. It has no clock, and does not care where timings come
// from: package tuner takes them on operands of its own, and package calls on the calls of a program.
//
//	Propose ──▶ heat ──▶ heat ──▶ … ──▶ a winner leads ──▶ Propose …
//	             │        │                   │
//	        the slower half drops out         ▼
//	                                    fresh timings against the heuristic ──▶ Pieces ──▶ entries
//
// Every timing is a pair: the leader's time and a challenger's, taken side by side. A search flatters its winners,
// so only fresh pairs decide what is saved.
package race

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

// Heuristic is the zero plan. In a search it stands for the heuristic's, which differs from size to size.
var Heuristic profiles.Plan

// A Search is what is known of the plans of a range.
type Search struct {
	// Problem is the range's largest. Plans are fitted to it, so that they lose no choice that matters at any size.
	Problem     profiles.Problem
	ThreadLimit int
	// Baseline is the heuristic's plan for Problem.
	Baseline profiles.Plan
	// Leader is the best plan so far. It may be [Heuristic].
	Leader profiles.Plan
	// Races counts those that have ended.
	Races int

	// exact says that the range has one size, so that Baseline is no other plan than Heuristic.
	exact bool
	// Costs are times as multiples of the first leader's. best has the cheapest plans so far, in order.
	leaderCost float64
	best       []costedPlan
	timed      map[uint64]bool // by the hash of a plan, since there may be millions
}

type costedPlan struct {
	plan profiles.Plan
	cost float64
}

func byCost(a, b costedPlan) int { return cmp.Compare(a.cost, b.cost) }

// NewSearch starts one with [Heuristic] as its leader. The baseline must be fitted to the problem.
func NewSearch(p profiles.Problem, exact bool, threadLimit int, baseline profiles.Plan) *Search {
	s := &Search{Problem: p, ThreadLimit: threadLimit, Baseline: baseline, exact: exact, leaderCost: 1, timed: map[uint64]bool{}}
	s.note(Heuristic, 1)
	return s
}

// StartFrom makes a stored plan the leader, if it can run the problem. The heuristic then gets to challenge it.
func (s *Search) StartFrom(stored profiles.Plan) {
	plan, legal := plans.FitUnder(s.Problem, stored, s.ThreadLimit)
	if !legal {
		return
	}
	clear(s.timed)
	s.best = nil
	s.Leader = s.canonical(plan)
	s.note(s.Leader, 1)
}

// Untimed returns those of some stored plans that can run the problem and have not been timed, as challengers.
func (s *Search) Untimed(stored []profiles.Plan) (challengers []profiles.Plan) {
	for _, plan := range stored {
		fitted, legal := plans.FitUnder(s.Problem, plan, s.ThreadLimit)
		fitted = s.canonical(fitted)
		if legal && !s.hasTimed(plan) && !s.hasTimed(fitted) && !slices.Contains(challengers, fitted) {
			challengers = append(challengers, fitted)
		}
	}
	return challengers
}

// Grow moves the search to a larger problem, for a range that has taken in more sizes.
func (s *Search) Grow(p profiles.Problem, exact bool) {
	s.exact = exact
	if p == s.Problem {
		return
	}
	leader, legal := plans.Refit(s.Leader, s.Problem, p)
	if !legal {
		leader = Heuristic
	}
	s.Problem = p
	s.Baseline = plans.Heuristic(p, plans.Host(), s.ThreadLimit)
	s.Leader = leader
	s.best = nil
	s.note(leader, s.leaderCost)
}

// Fitted returns one of the search's plans as it runs Problem.
func (s *Search) Fitted(plan profiles.Plan) profiles.Plan { return cmp.Or(plan, s.Baseline) }

// canonical gives the heuristic's plan one spelling.
func (s *Search) canonical(plan profiles.Plan) profiles.Plan {
	if s.exact && plan == s.Baseline {
		return Heuristic
	}
	return plan
}

// Tried returns the number of plans that have been timed.
func (s *Search) Tried() int { return len(s.timed) }

// LeaderCost returns the leader's time as a multiple of the first leader's, as the races saw them.
func (s *Search) LeaderCost() float64 { return s.leaderCost }

var planSeed = maphash.MakeSeed()

func (s *Search) hasTimed(plan profiles.Plan) bool {
	return s.timed[maphash.Comparable(planSeed, plan)]
}

// note records the latest cost of a plan.
func (s *Search) note(plan profiles.Plan, cost float64) {
	const mostKept = 256
	s.timed[maphash.Comparable(planSeed, plan)] = true
	s.best = slices.DeleteFunc(s.best, func(old costedPlan) bool { return old.plan == plan })
	i, _ := slices.BinarySearchFunc(s.best, costedPlan{plan, cost}, byCost)
	s.best = slices.Insert(s.best, i, costedPlan{plan, cost})
	s.best = s.best[:min(len(s.best), mostKept)]
}
