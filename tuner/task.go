package tuner

import (
	"cmp"
	"context"
	"hash/maphash"
	"math"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/learn"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

const (
	// A problem is searched at a reduced size if the budget has room for fewer than leastCalls of it.
	leastCalls = 3000
	// reduceStep is what a size shrinks by, so that it keeps its edges, blocks and aliasing.
	reduceStep = 256
)

// A task is one distinct problem to tune. There may be a million, so it is kept small.
type task struct {
	*Outcome
	item *workload.Item // the most frequent, which gives the cache state, strides and fused steps
	// count is how often the workload makes the call, and 0 for a drawn shape, which only teaches the model.
	count    float64
	searched time.Time // when an earlier run last did
	// storedToo says that the profile has a plan, which takes part in confirming. It spares pick a search
	// of the profile for every task on every turn.
	storedToo bool
	cost      measure.Estimate
	*progress
}

// progress is how far the search of a task has got.
type progress struct {
	// problem is the one that is timed, which may be reduced. The plans are fitted to it.
	problem          profiles.Problem
	baseline, leader profiles.Plan
	// Costs are times as multiples of the first leader's. best has the cheapest plans so far, in order.
	leaderCost float64
	best       []costedPlan
	timed      map[uint64]bool // by the hash of a plan, since there may be millions
	races      int
	spent      time.Duration
	exhausted  bool
	// confirmed is the leader that the outcome is about. It starts as the baseline unless a plan is stored.
	confirmed profiles.Plan
}

// challenged reports whether the leader has yet to be confirmed.
func (p *progress) challenged() bool { return p.leader != p.confirmed }

type costedPlan struct {
	plan profiles.Plan
	cost float64
}

func byCost(a, b costedPlan) int { return cmp.Compare(a.cost, b.cost) }

var planSeed = maphash.MakeSeed()

func (p *progress) hasTimed(plan profiles.Plan) bool {
	return p.timed[maphash.Comparable(planSeed, plan)]
}

// note records the latest cost of a plan.
func (p *progress) note(plan profiles.Plan, cost float64) {
	const mostKept = 256
	p.timed[maphash.Comparable(planSeed, plan)] = true
	p.best = slices.DeleteFunc(p.best, func(old costedPlan) bool { return old.plan == plan })
	i, _ := slices.BinarySearchFunc(p.best, costedPlan{plan, cost}, byCost)
	p.best = slices.Insert(p.best, i, costedPlan{plan, cost})
	p.best = p.best[:min(len(p.best), mostKept)]
}

// tasksOf groups a workload by problem, since a profile holds one plan for each. The tasks write to
// the outcomes.
func tasksOf(w workload.Workload) ([]*task, []Outcome, error) {
	if err := measure.ValidateAll(w.Items); err != nil {
		return nil, nil, err
	}
	var tasks []*task
	outcomes, byProblem := make([]Outcome, len(w.Items)), make(map[profiles.Problem]*task, len(w.Items))
	for i, item := range w.Items {
		t := byProblem[item.Problem]
		if t == nil {
			t = &task{Outcome: &outcomes[len(tasks)]}
			t.Problem, t.Verdict = item.Problem, NotReached
			tasks, byProblem[item.Problem] = append(tasks, t), t
		}
		t.count += float64(max(1, item.Count))
		if t.item == nil || item.Count > t.item.Count {
			t.item, t.Cache = &w.Items[i], item.Cache
		}
	}
	return tasks, outcomes[:len(tasks)], nil
}

// drawTask returns a drawn shape in the model's cache state or, one time in three, in the opposite one.
func (r *run) drawTask() *task {
	item := learn.Draw()
	if item.Cache, item.CacheKnown = r.model.StateOf(item.Problem), true; r.problems%3 == 0 {
		item.Cache = item.Cache.Opposite()
	}
	return &task{Outcome: &Outcome{Problem: item.Problem, Cache: item.Cache}, item: &item}
}

// begin starts a task's search from its stored plan, or else from the heuristic's.
func (r *run) begin(ctx context.Context, t *task) (err error) {
	p := reduced(t.Problem, r.Budget.Seconds()/leastCalls/t.cost.Call)
	if p != t.Problem {
		t.Reduced = &p
	}
	t.progress = &progress{problem: p, leaderCost: 1, timed: map[uint64]bool{}}
	t.baseline, _ = plans.Fit(p, plans.Host(), r.heuristic(t.Problem))
	if stored := r.storedPlan(t); stored != nil {
		t.leader, _ = plans.Fit(p, plans.Host(), *stored)
	} else {
		t.leader, t.confirmed = t.baseline, t.baseline
	}
	t.note(t.leader, 1)
	t.Floor, err = r.limits.Floor(ctx, t.Problem, t.Cache, r.Threads)
	return err
}

// wholeLeader fits the leader to the problem at its own size. A block that the search left alone is the
// heuristic's again, since a reduced size may have cut it.
func (t *task) wholeLeader(heuristic profiles.Plan) (plan profiles.Plan, legal bool) {
	plan = t.leader
	if plan.KC == t.baseline.KC {
		plan.KC = heuristic.KC
	}
	if plan.MC == t.baseline.MC {
		plan.MC = heuristic.MC
	}
	if plan.NC == t.baseline.NC {
		plan.NC = heuristic.NC
	}
	return plans.Fit(t.Problem, plans.Host(), plan)
}

// storedPlan returns that of a task's entry, or nil if it has none that can run here.
func (r *run) storedPlan(t *task) *profiles.Plan {
	if plan := r.store.entry(t.Problem).Plan; plan != nil && plan.Threads <= r.Threads {
		if fitted, legal := plans.Fit(t.Problem, plans.Host(), *plan); legal {
			return &fitted
		}
	}
	return nil
}

// reduced halves a problem's largest size until it has at most a share of its work, or is no longer large.
// ReLU stays as it is, since its plan is all about its size.
func reduced(whole profiles.Problem, share float64) profiles.Problem {
	const leastOps = 1e8 // a shorter call is measured no sooner for being shorter still
	p := whole
	for p.Flops() > max(share*whole.Flops(), leastOps) {
		largest := slices.MaxFunc([]*int{&p.M, &p.K, &p.N, &p.Batch}, func(a, b *int) int { return cmp.Compare(*a, *b) })
		if *largest < 2*reduceStep {
			break
		}
		*largest -= *largest / 2 / reduceStep * reduceStep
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
func (r *run) confirmSeconds(t *task) float64 {
	const overrun = 1.25
	sides := 2
	if t.storedToo {
		sides++
	}
	return overrun * t.cost.Comparison(sides, r.Rounds, t.item.States()...)
}

// leastSeconds estimates the shortest time in which a task can be searched and confirmed.
func (r *run) leastSeconds(t *task) float64 {
	const raceRounds = 6 // of the whole field, which all heats and the warm-up come to
	share := plans.Work(reduced(t.Problem, 0)) / plans.Work(t.Problem)
	return r.confirmSeconds(t) + share*raceRounds*t.cost.Round(1+challengers, t.Cache, measure.ShortSample)
}
