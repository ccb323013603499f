package tuner

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/internal/race"
	"github.com/autotune/autotune/tuner/internal/ranges"
	"github.com/autotune/autotune/tuner/learn"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

const (
	// A problem is searched at a reduced size if the budget has room for fewer than leastCalls of it.
	leastCalls = 3000
	// reduceStep is what a size shrinks by, so that it keeps its edges, blocks and aliasing.
	reduceStep = 256
)

// A task is one shape, or one range of shapes, to tune. There may be a million, so it is kept small.
type task struct {
	*Outcome
	// item is the one that takes the most time. It gives the cache state and the fused steps, and stands for
	// all the task's calls in estimates.
	item *workload.Item
	// count is how many calls like item's the workload's come to. It is 0 for a drawn shape, which only teaches the model.
	count float64
	// samples are the shapes to time, from the largest.
	samples []profiles.Shape
	// calls are the workload's own.
	calls []weighedShape

	searched time.Time // when an earlier run last did
	// storedToo says that the profile has a plan, which takes part in confirming. It spares pick a search
	// of the profile for every task on every turn.
	storedToo bool
	cost      measure.Estimate
	*progress
}

// A weighedShape has the multiply-adds that a workload spends on it.
type weighedShape struct {
	shape profiles.Shape
	work  float64
}

// progress is how far the search of a task has got.
type progress struct {
	search *race.Search
	// keptWork is the share of its work to which each sample is reduced.
	keptWork  float64
	spent     time.Duration
	exhausted bool
	// confirmed is the leader that the outcome is about.
	confirmed profiles.Plan
	// recheck says that a stored plan has yet to be confirmed again.
	recheck bool
}

// challenged reports whether the task has a plan to confirm.
func (p *progress) challenged() bool { return p.recheck || p.search.Leader != p.confirmed }

// tasksOf groups a workload into ranges. The tasks write to the outcomes.
func tasksOf(w workload.Workload) ([]*task, []Outcome, error) {
	if err := measure.ValidateAll(w.Items); err != nil {
		return nil, nil, err
	}
	var shapes []profiles.Shape
	var works []float64
	var items []*workload.Item // the most frequent of each shape
	placeOf := make(map[profiles.Shape]int, len(w.Items))
	for i := range w.Items {
		item := &w.Items[i]
		shape := measure.ShapeOf(item.Problem, measure.SetupOf(*item))
		place, seen := placeOf[shape]
		if !seen {
			place = len(shapes)
			placeOf[shape] = place
			shapes = append(shapes, shape)
			works = append(works, 0)
			items = append(items, item)
		}
		works[place] += float64(max(1, item.Count)) * schedule.Work(item.Problem)
		if item.Count > items[place].Count {
			items[place] = item
		}
	}

	groups := ranges.Of(shapes)
	tasks, outcomes := make([]*task, len(groups)), make([]Outcome, len(groups))
	for i, g := range groups {
		heaviest := slices.MaxFunc(g.Members, func(a, b int) int { return cmp.Compare(works[a], works[b]) })
		t := &task{Outcome: &outcomes[i], item: items[heaviest], samples: g.Samples(shapes)}
		for _, member := range g.Members {
			t.calls = append(t.calls, weighedShape{shapes[member], works[member]})
			t.count += works[member] / schedule.Work(t.item.Problem)
		}
		outcomes[i] = Outcome{Range: profiles.RangeOf(t.samples[0], t.samples[1:]...), Cache: t.item.Cache, Verdict: NotReached}
		tasks[i] = t
	}
	return tasks, outcomes, nil
}

// drawTask returns a drawn shape in the model's cache state or, one time in three, in the opposite one.
func (r *tuning) drawTask() *task {
	item := learn.Draw()
	item.Cache, item.CacheKnown = r.model.StateOf(item.Problem), true
	if r.problems%3 == 0 {
		item.Cache = item.Cache.Opposite()
	}
	shape := measure.ShapeOf(item.Problem, measure.Setup{})
	return &task{Outcome: &Outcome{Range: profiles.RangeOf(shape), Cache: item.Cache}, item: &item, samples: []profiles.Shape{shape}}
}

// largest returns the task's problem with the greatest sizes.
func (t *task) largest() profiles.Problem { return t.samples[0].Problem }

// begin starts a task's search from its stored plan, or else from the heuristic's.
func (r *tuning) begin(ctx context.Context, t *task) (err error) {
	keptWork := r.Budget.Seconds() / leastCalls / t.cost.Call
	p := reduced(t.largest(), keptWork)
	if p != t.largest() {
		t.Reduced = &p
	}
	baseline := plans.FitOrHeuristic(p, r.heuristic(t.largest()), r.Threads)
	t.progress = &progress{search: race.NewSearch(p, t.Exact(), r.Threads, baseline), keptWork: keptWork}
	if stored := r.storedPlan(t); stored != nil {
		t.search.StartFrom(*stored)
		t.recheck = true
	}
	t.Floor, err = r.limits.Floor(ctx, t.item.Problem, t.Cache, r.Threads)
	return err
}

// wholeLeader fits the leader to the largest problem at its own size. A block that the search left alone is the
// heuristic's again, since a reduced size may have cut it.
func (t *task) wholeLeader(heuristic profiles.Plan) (plan profiles.Plan, legal bool) {
	plan, baseline := t.search.Leader, t.search.Baseline
	if plan.KC == baseline.KC {
		plan.KC = heuristic.KC
	}
	if plan.MC == baseline.MC {
		plan.MC = heuristic.MC
	}
	if plan.NC == baseline.NC {
		plan.NC = heuristic.NC
	}
	return plans.Fit(t.largest(), plans.Host(), plan)
}

// storedEntry returns the one that serves a task's heaviest call, or the zero entry.
func (r *tuning) storedEntry(t *task) profiles.Entry {
	return r.store.entry(measure.ShapeOf(t.item.Problem, measure.SetupOf(*t.item)), r.Threads)
}

// storedPlan returns that of a task's entry, or nil if it has none that can run here.
func (r *tuning) storedPlan(t *task) *profiles.Plan {
	if plan := r.storedEntry(t).Plan; plan != nil && plan.Threads <= r.Threads {
		if fitted, legal := plans.Fit(t.largest(), plans.Host(), *plan); legal {
			return &fitted
		}
	}
	return nil
}

// reduced halves a problem's largest size until it has at most a share of its work, or is no longer large, or
// would need another form of kernel. ReLU stays as it is, since its plan is all about its size.
func reduced(whole profiles.Problem, share float64) profiles.Problem {
	const leastOps = 1e8 // a shorter call is measured no sooner for being shorter still
	p := whole
	for p.Flops() > max(share*whole.Flops(), leastOps) {
		next := p
		largest := slices.MaxFunc([]*int{&next.M, &next.K, &next.N, &next.Batch}, func(a, b *int) int { return cmp.Compare(*a, *b) })
		*largest -= *largest / 2 / reduceStep * reduceStep
		if next == p || schedule.SumsByDots(next) != schedule.SumsByDots(whole) {
			break
		}
		p = next
	}
	return p
}

// weight returns the seconds that the workload spends on the task.
func (t *task) weight() float64 { return t.count * t.cost.Call }

// priority is what another second of search should win. That grows with the task's distance from the machine's
// limit and with its weight, though only as the root, so that light problems get their due. What is left to
// find shrinks with the plans tried, and each costs what the others did.
func (t *task) priority() float64 {
	const leastRoom = 0.05 // the limit is only an estimate
	if t.exhausted {
		return 0
	}
	room := max(1-t.Floor.Seconds/t.cost.Call, leastRoom)
	return room * math.Sqrt(t.weight()) / float64(1+t.Tried) / t.spent.Seconds()
}

// confirmSeconds estimates the time that it takes to confirm a task's leader.
func (r *tuning) confirmSeconds(t *task) float64 {
	const overrun = 1.25
	sides := 2
	if t.storedToo {
		sides++
	}
	return overrun * t.cost.Comparison(sides, len(t.samples), r.Rounds, t.item.States()...)
}

// leastSeconds estimates the shortest time in which a task can be searched and confirmed.
func (r *tuning) leastSeconds(t *task) float64 {
	const raceRounds = 6 // of the whole field, which all heats and the warm-up come to
	share := schedule.Work(reduced(t.item.Problem, 0)) / schedule.Work(t.item.Problem)
	return r.confirmSeconds(t) + share*raceRounds*t.cost.Round(1+race.Challengers, t.Cache, measure.ShortSample)
}
