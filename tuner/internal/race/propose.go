package race

import (
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search"
)

const (
	// Challengers is how many new plans enter a race. Up to byNeighbours lead similar ranges, byModel are the cost
	// model's favourites, byLearner are the learner's, and the rest are random moves from the leader.
	Challengers                      = 8
	byNeighbours, byModel, byLearner = 2, 4, 1
	// The learner joins once so many plans have been timed, since it needs something to go by.
	learnerStart = 4 * Challengers
	// One of the nearMisses best plans so far gets another chance in each race, so that one disturbed
	// sample does not lose a good plan for ever.
	nearMisses = 32
	// The cost model also ranks the leaders of so many other searches, drawn at random.
	borrowed = 16
)

// A Proposer says where challengers come from.
type Proposer struct {
	// Model ranks plans for a Cache state.
	Model *plans.Model
	Cache profiles.CacheState
	// Others are the searches of other ranges, whose leaders may suit this one too.
	Others []*Search
	// Learner, if not nil, proposes from the costs so far.
	Learner search.Strategy
	// Only, if not nil, proposes all the plans.
	Only search.Strategy
	// KeepThreads leaves the leader's threads and their split as they are.
	KeepThreads bool
}

// Propose returns plans to race against the leader, or none if it finds no more.
func (s *Search) Propose(by Proposer) []profiles.Plan {
	field := field{search: s, keepThreads: by.KeepThreads}
	field.add(slices.Values([]profiles.Plan{Heuristic}), 1)
	space := plans.NewSpace(s.Problem, plans.Host(), s.ThreadLimit, s.Fitted(s.Leader))
	study := search.Study{Best: space.Point(s.Fitted(s.Leader))}
	for _, a := range space.Axes {
		study.Axes = append(study.Axes, search.Axis{Len: a.Len, Ordered: a.Ordered})
	}
	if by.Only != nil {
		field.add(plansAt(space, by.Only(s.withTrials(study, space))), Challengers)
		return field.plans
	}

	field.add(s.neighbours(by.Others), byNeighbours)
	field.add(slices.Values(s.favourites(by, plansAt(space, search.Moves(study)))), byModel)
	if by.Learner != nil && s.Tried() > learnerStart {
		field.add(plansAt(space, by.Learner(s.withTrials(study, space))), byLearner)
	}
	field.add(plansAt(space, search.Moves(study)), Challengers)
	again := s.best[rand.IntN(min(len(s.best), nearMisses))].plan
	if field.plans != nil && again != s.Leader && field.adjust(again) == again {
		return append(field.plans, again)
	}
	return field.plans
}

// A field gathers the challengers of a race.
type field struct {
	search      *Search
	keepThreads bool
	plans       []profiles.Plan
}

// add takes up to so many plans that have not been timed, while there is room.
func (f *field) add(from iter.Seq[profiles.Plan], most int) {
	full := min(len(f.plans)+most, Challengers)
	for plan := range from {
		if len(f.plans) == full {
			return
		}
		plan = f.adjust(plan)
		if plan != f.search.Leader && !f.search.hasTimed(plan) && !slices.Contains(f.plans, plan) {
			f.plans = append(f.plans, plan)
		}
	}
}

// adjust returns a plan as it would enter the race.
func (f *field) adjust(plan profiles.Plan) profiles.Plan {
	s := f.search
	leader := s.Fitted(s.Leader)
	switch {
	case !f.keepThreads:
		return s.canonical(plan)
	case plan == Heuristic && s.Baseline.Threads == leader.Threads:
		return Heuristic
	}
	plan.Threads = leader.Threads
	plan.Split = leader.Split
	plan.Tasks = leader.Tasks
	plan.Across = leader.Across
	plan.Share = leader.Share
	plan, legal := plans.Fit(s.Problem, plans.Host(), plan)
	if !legal || plan.Threads != leader.Threads {
		return s.Leader
	}
	return s.canonical(plan)
}

// neighbours returns the leaders of ranges of the same kind, in random order. Plans carry over well between those.
func (s *Search) neighbours(others []*Search) iter.Seq[profiles.Plan] {
	return func(yield func(profiles.Plan) bool) {
		if s.exact {
			return
		}
		for _, i := range rand.Perm(len(others)) {
			other := others[i]
			if other.ThreadLimit != s.ThreadLimit || other.Problem.Unsized() != s.Problem.Unsized() {
				continue
			}
			plan, legal := plans.Refit(other.Leader, other.Problem, s.Problem)
			if legal && !yield(plan) {
				return
			}
		}
	}
}

// favourites returns, in the order that the cost model ranks them, its own short list, moves from the
// leader, and the leaders of some other searches.
func (s *Search) favourites(by Proposer, moves iter.Seq[profiles.Plan]) []profiles.Plan {
	pool := slices.Collect(moves)
	for _, p := range by.Model.Ranked(s.Problem, s.ThreadLimit) {
		pool = append(pool, p.Plan)
	}
	for range min(borrowed, len(by.Others)) {
		other := by.Others[rand.IntN(len(by.Others))]
		if plan, legal := plans.FitUnder(s.Problem, other.Fitted(other.Leader), s.ThreadLimit); legal {
			pool = append(pool, plan)
		}
	}
	ranked := make([]costedPlan, len(pool))
	for i, plan := range pool {
		// The model errs, and without noise its favourites would differ only in what it thinks of no account.
		ranked[i] = costedPlan{plan, by.Model.Seconds(s.Problem, plan, by.Cache) * (1 + 0.05*rand.Float64())}
	}
	slices.SortFunc(ranked, byCost)
	for i, c := range ranked {
		pool[i] = c.plan
	}
	return pool
}

// withTrials adds the costs of the best plans so far to a study.
func (s *Search) withTrials(study search.Study, space *plans.Space) search.Study {
	for _, c := range s.best {
		study.Trials = append(study.Trials, search.Trial{Point: space.Point(s.Fitted(c.plan)), Cost: c.cost})
	}
	return study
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
