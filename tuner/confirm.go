package tuner

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/internal/race"
	"github.com/autotune/autotune/tuner/measure"
)

// confirm compares each new leader, and any stored plan, with the heuristic on fresh visits.
func (r *tuning) confirm(ctx context.Context) error {
	var tasks []*task
	var comparisons []*measure.Comparison
	for _, t := range r.started {
		switch {
		case t.challenged():
			tasks = append(tasks, t)
			comparisons = append(comparisons, r.comparison(t))
		case t.Verdict == NotReached && (t.search.Races > 0 || t.exhausted):
			r.keepHeuristic(t)
		}
	}
	err := measure.Compare(ctx, comparisons...)
	busy := slices.ContainsFunc(comparisons, changesThreads) && r.noticeLoad(ctx)
	for i, t := range tasks {
		if c := comparisons[i]; c.Visited() >= measure.LeastVisits {
			if busy && changesThreads(c) { // the load may have decided, so the profile stays as it is
				t.confirmed, t.recheck = t.search.Leader, false
				continue
			}
			r.conclude(t, c)
			t.confirmed, t.recheck = t.search.Leader, false
			t.storedToo = t.Plan != nil
		}
	}
	return err
}

// changesThreads reports whether a comparison's plans differ in their number of threads.
func changesThreads(c *measure.Comparison) bool {
	for _, shape := range c.Shapes {
		baseline := plans.FitOrHeuristic(shape.Problem, c.Plans[0], c.Threads)
		for _, plan := range c.Plans[1:] {
			if plans.FitOrHeuristic(shape.Problem, plan, c.Threads).Threads != baseline.Threads {
				return true
			}
		}
	}
	return false
}

func (r *tuning) comparison(t *task) *measure.Comparison {
	c := &measure.Comparison{
		Shapes: t.samples, Setup: r.setup(t), Threads: r.Threads, States: t.item.States(), Timer: r.timer(true),
		Plans: []profiles.Plan{race.Heuristic},
	}
	if r.Rounds > 0 {
		c.Rounds = max(r.Rounds, measure.LeastVisits)
	}
	heuristic := r.heuristic(t.largest())
	enter := func(plan profiles.Plan) {
		isHeuristic := t.Exact() && plan == heuristic
		if !isHeuristic && !slices.Contains(c.Plans, plan) {
			c.Plans = append(c.Plans, plan)
		}
	}
	if leader, legal := t.wholeLeader(heuristic); legal && t.search.Leader != race.Heuristic {
		enter(leader)
	}
	if stored := r.storedPlan(t); stored != nil {
		enter(*stored)
	}
	return c
}

// keepHeuristic ends a task without a gain.
func (r *tuning) keepHeuristic(t *task) {
	t.Verdict, t.Entries = NoGain, nil
	t.Plan, t.Heuristic = nil, nil
	t.Gain, t.Opposite = noGain, paired.Gain{}
	t.Before, t.After = t.cost.Call, t.cost.Call
	t.Detectable = 1

	// Stored plans that have not been timed keep their sizes.
	tuned, stored := t.Range, r.storedEntry(t)
	if !t.Exact() && r.store.hasOtherPlans(t.Range, r.Threads, stored) {
		if stored.Plan == nil || !t.Covers(stored.Range()) {
			return
		}
		tuned = stored.Range()
	}
	e := race.HeuristicEntry(tuned, r.Threads)
	e.Measured.Cache = t.Cache
	r.store.put(tuned, r.Threads, e)
}

// A verdict is what a comparison has shown of one plan.
type verdict struct {
	plan    profiles.Plan
	entries []profiles.Entry
	// lost has the ranges in which the plan loses.
	lost []profiles.Range
	// won has the pairs within the entries, in each of the comparison's states.
	won [2][]race.Pair
	// gains has their gains in those states.
	gains [2]paired.Gain
}

// logGain is what the entries gain on all visits together.
func (v *verdict) logGain() float64 {
	if v.entries == nil {
		return 0
	}
	return float64(len(v.won[0])) * math.Log(v.gains[0].Ratio)
}

// conclude fills in a task's outcome from its confirmation, and stores its entries.
func (r *tuning) conclude(t *task, c *measure.Comparison) {
	var best verdict
	for plan := 1; plan < len(c.Plans); plan++ {
		if v := judge(c, plan); v.logGain() > best.logGain() {
			best = v
		}
	}
	tuned, stored := t.Range, r.storedEntry(t)
	if best.entries == nil {
		best = stillStands(c, stored, r.storedPlan(t))
		tuned = stored.Range()
	}
	if best.entries == nil {
		r.keepHeuristic(t)
		if len(c.Plans) > 1 {
			gain := c.Gains(1)[0]
			t.Detectable = gain.Ratio / gain.Low
		}
		return
	}

	t.Verdict, t.Entries = Tuned, best.entries
	t.Plan, t.Heuristic = &best.plan, new(r.heuristic(t.largest()))
	t.Gain = measure.InProgram(best.gains[0], t.Cache)
	t.Detectable = best.gains[0].Ratio / best.gains[0].Low
	if len(c.States) > 1 {
		t.Opposite = measure.InProgram(best.gains[1], c.States[1])
	}
	if m := best.entries[0].Measured; t.Exact() {
		t.Before, t.After = m.HeuristicSeconds, m.PlanSeconds
	} else { // the search has timed its leader last
		t.Before, t.After = t.cost.Call*t.Gain.Ratio, t.cost.Call
	}
	entries := slices.Clone(best.entries)
	if stored.Plan != nil { // which is no better, and could otherwise go on serving there
		for _, lost := range best.lost {
			entries = append(entries, race.HeuristicEntry(lost, r.Threads))
		}
	}
	r.store.put(tuned, r.Threads, entries...)
}

// judge cuts out the sizes at which a plan loses, and gives an entry to each piece of the rest in which it has a
// sure gain, and no loss in the opposite cache state.
func judge(c *measure.Comparison, plan int) verdict {
	v := verdict{plan: c.Plans[plan]}
	for _, piece := range race.Pieces(pairsOf(c, plan, 0), measure.VisitsOfShape) {
		if piece.Loses {
			v.lost = append(v.lost, piece.Range)
			continue
		}
		gain := race.Gain(piece.Pairs, c.Doubt(plan, 0))
		e, legal := piece.Entry(v.plan, c.Threads, measure.InProgram(gain, c.States[0]))
		e.Measured.Cache = c.States[0]
		e.Measured.Pairs = len(c.Visits[0].Times(0)) * len(piece.Pairs) / c.Visited()
		var opposite []race.Pair
		if len(c.States) > 1 {
			opposite = slices.DeleteFunc(pairsOf(c, plan, 1), func(p race.Pair) bool { return !piece.Range.Contains(p.Shape) })
			e.Measured.OppositeGain = race.Gain(opposite, 0).Ratio
		}
		if legal && gain.Faster() && (opposite == nil || race.Holds(e.Measured.OppositeGain)) {
			v.entries = append(v.entries, e)
			v.won[0] = append(v.won[0], piece.Pairs...)
			v.won[1] = append(v.won[1], opposite...)
		}
	}
	for state := 0; v.entries != nil && state < len(c.States); state++ {
		v.gains[state] = race.Gain(v.won[state], c.Doubt(plan, state))
	}
	return v
}

// pairsOf returns one for each visit to a plan in a state, both given by their places.
func pairsOf(c *measure.Comparison, plan, state int) (pairs []race.Pair) {
	for visit, times := range c.Visits[state] {
		heuristic := times[0].Median()
		pairs = append(pairs, race.Pair{Shape: c.ShapeOf(visit), Baseline: heuristic, Challenger: heuristic / measure.Ratio(times[0], times[plan])})
	}
	return pairs
}

// stillStands keeps a stored entry that has not won again. It has won before, so noise alone does not remove it:
// the comparison must rule out half of that gain.
func stillStands(c *measure.Comparison, stored profiles.Entry, fitted *profiles.Plan) verdict {
	m := &stored.Measured
	if fitted == nil || !slices.Contains(c.Plans, *fitted) {
		return verdict{}
	}
	gains := c.Gains(slices.Index(c.Plans, *fitted))
	sameHeuristic := m.Baseline == plans.Heuristic(stored.Range().Largest().Problem, plans.Host(), c.Threads).String()
	if !sameHeuristic || gains[0].High < math.Sqrt(m.Gain) || !race.Holds(gains[len(gains)-1].High) {
		return verdict{}
	}
	m.Date = time.Now()
	earlier := paired.Gain{Ratio: m.Gain, Low: m.Low, High: m.High}
	return verdict{plan: *fitted, entries: []profiles.Entry{stored}, gains: [2]paired.Gain{earlier, gains[len(gains)-1]}}
}
