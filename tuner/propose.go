package tuner

import (
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search"
)

// A race has so many challengers. Of those, the cost model proposes byModel and TPE byTPE, and the rest are
// random moves from the leader.
const challengers, byModel, byTPE = 8, 4, 1

// nearMisses is how many of the best plans so far can be given another chance.
const nearMisses = 32

// propose returns plans to time, or none if it finds no more.
func (r *run) propose(t *task) (proposed []profiles.Plan) {
	add := func(from iter.Seq[profiles.Plan], until int) {
		for plan := range from {
			if !t.hasTimed(plan) && !slices.Contains(proposed, plan) {
				if proposed = append(proposed, plan); len(proposed) >= until {
					return
				}
			}
		}
	}
	space := plans.NewSpace(t.problem, plans.Host(), r.Threads, t.leader)
	study := t.study(space)
	if r.Strategy != nil {
		add(plansAt(space, r.Strategy(study)), challengers)
		return proposed
	}
	add(slices.Values(r.favourites(t, plansAt(space, search.Moves(study)))), byModel)
	if len(t.timed) > 4*challengers { // it needs something to go by
		add(plansAt(space, search.TPE(study)), len(proposed)+byTPE)
	}
	add(plansAt(space, search.Moves(study)), challengers)
	// One disturbed sample must not lose a good plan for ever.
	if again := t.best[rand.IntN(min(len(t.best), nearMisses))].plan; proposed != nil && again != t.leader {
		proposed = append(proposed, again)
	}
	return proposed
}

// favourites returns, in the order that the cost model ranks them, its own short list, moves from the
// leader, and the leaders of some other problems.
func (r *run) favourites(t *task, moves iter.Seq[profiles.Plan]) []profiles.Plan {
	const borrowed = 16
	pool := slices.Collect(moves)
	for _, p := range r.model.Ranked(t.problem, r.Threads) {
		pool = append(pool, p.Plan)
	}
	for range min(borrowed, len(r.started)) {
		if plan, legal := plans.Fit(t.problem, plans.Host(), r.started[rand.IntN(len(r.started))].leader); legal {
			pool = append(pool, plan)
		}
	}
	ranked := make([]costedPlan, len(pool))
	for i, plan := range pool {
		// The model errs, and without noise its favourites would differ only in what it thinks of no account.
		ranked[i] = costedPlan{plan, r.model.Seconds(t.problem, plan, t.Cache) * (1 + 0.05*rand.Float64())}
	}
	slices.SortFunc(ranked, byCost)
	for i, c := range ranked {
		pool[i] = c.plan
	}
	return pool
}

// study lays out what is known of a task's plans in a space.
func (t *task) study(space *plans.Space) search.Study {
	s := search.Study{Best: space.Point(t.leader)}
	for _, a := range space.Axes {
		s.Axes = append(s.Axes, search.Axis{Len: a.Len, Ordered: a.Ordered})
	}
	for _, c := range t.best {
		s.Trials = append(s.Trials, search.Trial{Point: space.Point(c.plan), Cost: c.cost})
	}
	return s
}

// plansAt returns the legal plans at some points.
func plansAt(space *plans.Space, points iter.Seq[search.Point]) iter.Seq[profiles.Plan] {
	return func(yield func(profiles.Plan) bool) {
		for point := range points {
			if plan, legal := space.Plan(point); legal && !yield(plan) {
				return
			}
		}
	}
}
