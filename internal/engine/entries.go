package engine

import (
	"iter"
	"maps"
	"slices"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// An index finds a profile's entries. Each list is in the order of precedence.
type index struct {
	exact  map[profiles.Problem][]profiles.Entry
	ranges map[profiles.Problem][]profiles.Entry // by their problems without sizes
}

func newIndex(entries []profiles.Entry) index {
	x := index{exact: map[profiles.Problem][]profiles.Entry{}, ranges: map[profiles.Problem][]profiles.Entry{}}
	for _, e := range entries {
		if e.Range().Exact() {
			x.exact[e.Problem] = append(x.exact[e.Problem], e)
		} else {
			x.ranges[e.Problem.Unsized()] = append(x.ranges[e.Problem.Unsized()], e)
		}
	}
	for entries := range x.lists() {
		slices.SortFunc(entries, profiles.ComparePrecedence)
	}
	return x
}

func (x index) lists() iter.Seq[[]profiles.Entry] {
	return slices.Values(slices.AppendSeq(slices.Collect(maps.Values(x.exact)), maps.Values(x.ranges)))
}

// find returns the entry that serves a call under a thread limit. Failing that, it returns with holds unset one that
// would serve under another limit, or else one for the same sizes with other strides, or else nil.
func (x index) find(shape profiles.Shape, limit int) (e *profiles.Entry, holds bool) {
	exact := x.exact[shape.Problem]
	var otherLimit *profiles.Entry
	for _, entries := range [...][]profiles.Entry{exact, x.ranges[shape.Problem.Unsized()]} {
		var holding *profiles.Entry
		for i := range entries {
			e := &entries[i]
			switch {
			case !serves(e, shape):
			case e.ThreadLimit == limit:
				return e, true
			case holding == nil && holdsUnder(e, shape.Problem, limit):
				holding = e
			case otherLimit == nil:
				otherLimit = e
			}
		}
		if holding != nil {
			return holding, true
		}
	}
	if otherLimit == nil && exact != nil {
		return &exact[0], false
	}
	return otherLimit, false
}

// serves reports whether an entry is for a call, whatever the thread limit. A range may span sizes that
// need another form of kernel than its plan has, and small products never look for one.
func serves(e *profiles.Entry, shape profiles.Shape) bool {
	r := e.Range()
	switch {
	case !r.Contains(shape):
		return false
	case r.Exact():
		return true
	case schedule.SkipsDispatch(shape.Problem):
		return false
	}
	if e.Plan == nil {
		return true
	}
	_, fits := plans.Fit(shape.Problem, plans.Host(), *e.Plan)
	return fits
}

// holdsUnder reports whether another thread limit leaves both sides of the entry's measurement
// as they were for a problem: the plan still gets its threads, and the heuristic is the one that it met.
func holdsUnder(e *profiles.Entry, p profiles.Problem, limit int) bool {
	if e.ThreadLimit == limit {
		return true
	}
	getsItsThreads := e.Plan == nil || e.Plan.Threads <= limit
	return getsItsThreads && plans.Heuristic(p, plans.Host(), limit) == plans.Heuristic(p, plans.Host(), e.ThreadLimit)
}

// anyHoldsUnder reports whether the measurement of any plan holds under a thread limit, for its smallest problem.
func (x index) anyHoldsUnder(limit int) bool {
	holds := func(e profiles.Entry) bool { return e.Plan != nil && holdsUnder(&e, e.Problem, limit) }
	for entries := range x.lists() {
		if slices.ContainsFunc(entries, holds) {
			return true
		}
	}
	return false
}
