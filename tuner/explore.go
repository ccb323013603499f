package tuner

import (
	"context"
	"math"
	"math/bits"
	"math/rand/v2"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
)

// spaceOf lays out the legal plans of a problem, around the one to start from.
func spaceOf(p profiles.Problem, start profiles.Plan, threads int) search.Space[profiles.Plan] {
	cpu := plans.Host()
	axes := plans.SpaceAround(start, p, cpu, threads)
	var space search.Space[profiles.Plan]
	for _, a := range axes {
		space.Axes = append(space.Axes, search.Axis{Len: a.Len, Ordered: a.Ordered})
		space.Start = append(space.Start, a.Start)
	}
	space.Candidate = func(point search.Point) (profiles.Plan, bool) {
		plan := start
		for i, a := range axes {
			a.Set(&plan, point[i])
		}
		return plans.Fit(p, cpu, plan)
	}
	return space
}

// explore searches j's plans from a start, on a bench, which may hold a reduced problem, and returns the winner.
func (r *run) explore(ctx context.Context, j *job, b *bench, start profiles.Plan, seconds float64) profiles.Plan {
	space, cpu := spaceOf(j.Problem, start, r.Threads), plans.Host()
	// Plans that differ only at full size are one candidate. The first met stands for them all.
	atFullSize, fullPlan := map[profiles.Plan]profiles.Plan{}, space.Candidate
	space.Candidate = func(point search.Point) (profiles.Plan, bool) {
		full, legal := fullPlan(point)
		if !legal || b.problem == j.Problem {
			return full, legal
		}
		plan, legal := plans.Fit(b.problem, cpu, full)
		if _, met := atFullSize[plan]; legal && !met {
			atFullSize[plan] = full
		}
		return plan, legal
	}
	m := &meter{
		ctx: ctx, bench: b, cache: j.Cache,
		start: time.Now(), budget: duration(seconds), histories: map[profiles.Plan]*history{},
	}
	winner := search.Run(r.Strategy, space, m, rand.Uint64())
	j.Tried = len(m.histories)
	if b.problem != j.Problem {
		return atFullSize[winner]
	}
	return winner
}

// A meter times plans for a search.
type meter struct {
	ctx       context.Context
	bench     *bench
	cache     profiles.CacheState
	start     time.Time
	budget    time.Duration
	screening time.Duration // spent in the opposite cache state
	histories map[profiles.Plan]*history
}

// A history is what a meter knows of a plan.
type history struct {
	samples uint
	// baseline and own are the heuristic's times and the plan's in the opposite cache state.
	baseline, own measure.Times
}

func (m *meter) Spent() float64 {
	if m.ctx.Err() != nil || m.budget <= 0 {
		return 1
	}
	return float64(time.Since(m.start)) / float64(m.budget)
}

func (m *meter) Measure(plan profiles.Plan) float64 {
	if m.histories[plan] == nil {
		m.histories[plan] = new(history)
	}
	if !m.bench.right(plan) {
		return math.Inf(1)
	}
	times, err := m.bench.time(m.ctx, 1, m.cache, false, plan)
	if err != nil || m.losesOpposite(plan) {
		return math.Inf(1)
	}
	return times[0][0]
}

// losesOpposite screens the plans that the search keeps coming back to, at their 4th, 8th, 16th...
// sample. Without it the search would climb towards a winner that confirmation then refuses, and
// miss a lesser gain that holds in both states. Flushing is slow, so screening stops at the first
// sign that the plan is fine, and takes at most a third of the budget.
func (m *meter) losesOpposite(plan profiles.Plan) bool {
	r := m.histories[plan]
	if r.samples++; plan == m.bench.reference || r.samples < 4 || bits.OnesCount(r.samples) > 1 {
		return false
	}
	const mostPairs = 6 // the fewest that give an interval
	start := time.Now()
	defer func() { m.screening += time.Since(start) }()
	for i := 0; i < mostPairs && m.screening < m.budget/3 && m.Spent() < 1; i++ {
		times, err := m.bench.time(m.ctx, 1, opposite(m.cache), false, m.bench.reference, plan)
		if err != nil {
			break
		}
		r.baseline, r.own = append(r.baseline, times[0]...), append(r.own, times[1]...)
		if gain := paired.Compare(r.baseline, r.own, confidence); gain.Slower() || gain.Ratio >= 1 {
			return gain.Slower()
		}
	}
	return false
}
