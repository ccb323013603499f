package calls

import (
	"cmp"
	"maps"
	"slices"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/trials"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/internal/ranges"
)

// mostShapes bounds those that are remembered, in a program whose shapes keep changing.
const mostShapes = 1 << 14

// A call is a shape under a thread limit.
type call struct {
	shape       profiles.Shape
	threadLimit int
}

func callOf(s *trials.Sample) call { return call{s.Shape, int(s.ThreadLimit)} }

// A groupKey names a range under a thread limit, however many shapes it has taken in.
type groupKey struct {
	key         ranges.Key
	threadLimit int
}

// A use is what is known of one call of the program.
type use struct {
	seconds float64
	// stored is the plan that the profile had for it when it first came, or zero.
	stored profiles.Plan
	// group is that of the last grouping. It is zero for a call that has come since.
	group groupKey
}

// usage says where the program's time in products goes.
type usage struct {
	stored  func(shape profiles.Shape, threadLimit int) (profiles.Plan, bool)
	uses    map[call]*use
	seconds float64
	// ungrouped counts the calls that have come since the last grouping.
	ungrouped int
}

// add counts a sample, and returns the seconds of calls that it stands for.
func (u *usage) add(s *trials.Sample) (*use, float64) {
	c := callOf(s)
	if u.uses[c] == nil {
		if c.threadLimit < 1 || profiles.RangeOf(c.shape).Check() != nil || !engine.IsCallable(c.shape.Problem) {
			return nil, 0 // no entry could name it
		}
		if len(u.uses) >= mostShapes {
			u.forgetLighterHalf()
		}
		u.uses[c] = new(use)
		if plan, found := u.stored(c.shape, c.threadLimit); found {
			u.uses[c].stored = plan
		}
		u.ungrouped++
	}
	seconds := float64(s.Weight) * s.Took.Seconds() / max(float64(s.Demand), 1) // the rest was spent waiting for a processor
	u.uses[c].seconds += seconds
	u.seconds += seconds
	return u.uses[c], seconds
}

func (u *usage) forgetLighterHalf() {
	calls := slices.SortedFunc(maps.Keys(u.uses), func(a, b call) int { return cmp.Compare(u.uses[a].seconds, u.uses[b].seconds) })
	for _, c := range calls[:len(calls)/2] {
		u.seconds -= u.uses[c].seconds
		delete(u.uses, c)
	}
}

// fade halves the weight of all calls so far.
func (u *usage) fade() {
	u.seconds /= 2
	for _, use := range u.uses {
		use.seconds /= 2
	}
}

// A group is the calls that one search serves.
type group struct {
	key     groupKey
	extent  profiles.Range
	shapes  int
	seconds float64
	// heaviest is the shape that takes the most time.
	heaviest profiles.Shape
	// storedPlans has those of its uses, each once. An earlier run may have cut the sizes into other ranges.
	storedPlans []profiles.Plan
}

// groups sorts the calls into ranges, and returns those from the one that takes the most time.
func (u *usage) groups() (groups []group) {
	byLimit := map[int][]profiles.Shape{}
	for c := range u.uses {
		byLimit[c.threadLimit] = append(byLimit[c.threadLimit], c.shape)
	}
	for limit, shapes := range byLimit {
		for _, members := range ranges.Of(shapes) {
			g := group{key: groupKey{members.Key, limit}, extent: members.Range, shapes: len(members.Members)}
			most := -1.0
			for _, i := range members.Members {
				use := u.uses[call{shapes[i], limit}]
				use.group = g.key
				g.seconds += use.seconds
				if use.stored != (profiles.Plan{}) && !slices.Contains(g.storedPlans, use.stored) {
					g.storedPlans = append(g.storedPlans, use.stored)
				}
				if use.seconds > most {
					g.heaviest, most = shapes[i], use.seconds
				}
			}
			groups = append(groups, g)
		}
	}
	u.ungrouped = 0
	slices.SortFunc(groups, func(a, b group) int { return cmp.Compare(b.seconds, a.seconds) })
	return groups
}

// remove forgets the calls that an entry is for, and returns their shapes and their time.
func (u *usage) remove(e profiles.Entry) (shapes []profiles.Shape, seconds float64) {
	r := e.Range()
	for c, use := range u.uses {
		if c.threadLimit == e.ThreadLimit && r.Contains(c.shape) {
			shapes = append(shapes, c.shape)
			seconds += use.seconds
			delete(u.uses, c)
		}
	}
	return shapes, seconds
}
