package tuner

import (
	"context"
	"math"
	"math/bits"
	"math/rand/v2"
	"time"

	"github.com/autotune/autotune/kernels/probe"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
)

// search finds a job's best plan, and keeps enough of so many seconds to confirm it. The contest is
// nil if the job proves too slow for the time that is left.
func (r *run) search(ctx context.Context, j *job, seconds float64) (*contest, error) {
	if r.leastConfirmation(j) > r.left() {
		return nil, nil
	}
	start, heuristic := time.Now(), probe.Heuristic(j.Problem, probe.Host(), r.Threads)
	confirming := func() float64 { return max(r.leastConfirmation(j), confirmShare*seconds) }
	size, _ := j.sizeToSearch(seconds - confirming())
	b, err := r.bench(j, size, heuristic)
	if err != nil {
		return nil, err
	}
	// The estimate may be far off, so correct it before relying on it to end in time.
	times, err := b.time(ctx, measure.Options{Rounds: 3}, j.Cache, false, b.reference)
	if err != nil {
		return nil, err
	}
	if j.cost.Call = times[0].Median() * volume(j.Problem) / volume(size); r.leastConfirmation(j) > r.left() {
		j.Verdict = TooSlow
		return nil, nil
	}
	// A job that turns out slower than it seemed borrows from the later ones, so as to search at all.
	searching := max(seconds-time.Since(start).Seconds()-confirming(), seconds/4)
	c := &contest{job: j, entry: r.ledger.stored(j.Problem), seconds: confirming()}
	c.winner = r.explore(ctx, j, b, min(searching, r.left()-confirming()))
	if j.Wrong = b.wrong; ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if size != j.Problem {
		j.Reduced = &size
		if b, err = r.bench(j, j.Problem, heuristic); err != nil {
			return nil, err
		}
	}
	b.wrong, c.bench = j.Wrong, b
	if !b.right(c.winner) {
		c.winner = heuristic
	}
	if stored := c.entry.Plan; stored != nil {
		if c.foreign = stored.Threads > r.Threads || probe.Check(j.Problem, probe.Host(), *stored) != nil; !c.foreign && b.right(*stored) {
			c.stored = stored
		}
	}
	j.Wrong = b.wrong
	return c, nil
}

// bench returns a bench for j's problem, or for a reduced one.
func (r *run) bench(j *job, p profiles.Problem, reference profiles.Plan) (*bench, error) {
	setup := j.setup()
	if p != j.Problem {
		setup.StrideA, setup.StrideB, setup.StrideC = 0, 0, 0
		reference, _ = probe.Fit(p, probe.Host(), reference)
	}
	return newBench(p, setup, r.Threads, reference, r.Trial)
}

// spaceOf lays out the legal plans of a problem, with the heuristic's as the start.
func spaceOf(p profiles.Problem, threads int) search.Space[profiles.Plan] {
	cpu := probe.Host()
	base, axes := probe.Heuristic(p, cpu, threads), probe.Space(p, cpu, threads)
	var space search.Space[profiles.Plan]
	for _, a := range axes {
		space.Axes = append(space.Axes, search.Axis{Len: a.Len, Ordered: a.Ordered})
		space.Start = append(space.Start, a.Start)
	}
	space.Candidate = func(point search.Point) (profiles.Plan, bool) {
		plan := base
		for i, a := range axes {
			a.Set(&plan, point[i])
		}
		return probe.Fit(p, cpu, plan)
	}
	return space
}

// explore searches j's plans on a bench, which may hold a reduced problem, and returns the winner.
func (r *run) explore(ctx context.Context, j *job, b *bench, seconds float64) profiles.Plan {
	space, cpu := spaceOf(j.Problem, r.Threads), probe.Host()
	// Plans that differ only at full size are one candidate. The first met stands for them all.
	atFullSize, fullPlan := map[profiles.Plan]profiles.Plan{}, space.Candidate
	space.Candidate = func(point search.Point) (profiles.Plan, bool) {
		full, legal := fullPlan(point)
		if !legal || b.problem == j.Problem {
			return full, legal
		}
		plan, legal := probe.Fit(b.problem, cpu, full)
		if _, met := atFullSize[plan]; legal && !met {
			atFullSize[plan] = full
		}
		return plan, legal
	}
	m := &meter{
		ctx: ctx, bench: b, cache: j.Cache,
		start: time.Now(), budget: duration(seconds), records: map[profiles.Plan]*record{},
	}
	winner := search.Run(r.Strategy, space, m, rand.Uint64())
	j.Tried = len(m.records)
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
	records   map[profiles.Plan]*record
}

// A record is what a meter knows of a plan.
type record struct {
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
	if m.records[plan] == nil {
		m.records[plan] = new(record)
	}
	if !m.bench.right(plan) {
		return math.Inf(1)
	}
	times, err := m.bench.time(m.ctx, measure.Options{}, m.cache, false, plan)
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
	r := m.records[plan]
	if r.samples++; plan == m.bench.reference || r.samples < 4 || bits.OnesCount(r.samples) > 1 {
		return false
	}
	start := time.Now()
	defer func() { m.screening += time.Since(start) }()
	for i := 0; i < leastPairs && m.screening < m.budget/3 && m.Spent() < 1; i++ {
		times, err := m.bench.time(m.ctx, measure.Options{}, opposite(m.cache), false, m.bench.reference, plan)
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
