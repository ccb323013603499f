package live

import (
	"context"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
)

const (
	// The lengths are fixed, since looking until a gain appears would find one.
	heatRounds    = 8
	confirmRounds = 24
	confirmations = 2
	confidence    = 0.95
	// leastGain is the smallest worth a change. Each confirmation's whole interval must lie above it.
	leastGain = 1.02

	// mostRanked is how many of the model's plans are tried, and hopeless how many times slower than its
	// best it may think them. It cannot know how long workers take to wake in this program.
	mostRanked = 6
	hopeless   = 3

	// When all its challengers have had their trial a problem rests, each time for twice as long.
	firstRest   = 2 * time.Minute
	longestRest = time.Hour
)

// progress says how far the challengers of a problem have got, under one load.
type progress struct {
	limit int
	tried int
	rest  time.Duration
	until time.Time
}

func (p progress) isDue(limit int) bool { return p.limit != limit || !time.Now().Before(p.until) }

// under returns p, or a new start if that is for another thread limit.
func (p progress) under(limit int) progress {
	if p.limit != limit {
		return progress{limit: limit}
	}
	return p
}

// step returns the progress after one more of so many challengers.
func (p progress) step(challengers int) progress {
	if p.tried++; p.tried >= challengers {
		p.tried, p.rest = 0, min(max(2*p.rest, firstRest), longestRest)
		p.until = time.Now().Add(p.rest)
	}
	return p
}

// tryNext holds the contest with the most at stake, and reports whether any was due.
func (t *Tuner) tryNext(ctx context.Context) bool {
	t.mu.Lock()
	heavy, load := t.census.heavy(), t.load
	t.mu.Unlock()

	if load.crowding == crowded && len(heavy) > 0 && t.oneThread.isDue(load.limit) {
		if t.hold(ctx, t.oneThreadEach(heavy)); t.load == load {
			t.oneThread = t.oneThread.under(load.limit).step(1)
		}
		return true
	}

	// The first challengers are the likeliest, so every problem meets those before any meets its last.
	var best *tally
	var most float64
	for i := range heavy {
		p := heavy[i].progress[load.crowding].under(load.limit)
		if stake := heavy[i].seconds / float64(int(1)<<p.tried); p.isDue(load.limit) && stake > most {
			best, most = &heavy[i], stake
		}
	}
	if best == nil {
		return false
	}
	p, progress := best.problem, best.progress[load.crowding].under(load.limit)
	challengers := t.challengers(p)
	if progress.tried < len(challengers) {
		t.hold(ctx, t.duel(p, challengers[progress.tried]))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if tally := t.census.find(&p); tally != nil && t.load == load {
		tally.progress[load.crowding] = progress.step(len(challengers))
	}
	return true
}

// challengers returns the plans to try for a problem, the likeliest first. In a crowd they have one
// thread: only then is a call that ends sooner sure to have cost the program less.
func (t *Tuner) challengers(p profiles.Problem) (challengers []profiles.Plan) {
	defer t.charge(time.Now())
	own, _ := t.engine.Plans(p, t.load.limit)
	limit := t.load.limit
	if t.load.crowding == crowded {
		limit = 1
	}
	own.Threads = min(own.Threads, limit)
	list := []profiles.Plan{plans.Heuristic(p, plans.Host(), limit), own}
	ranked := t.engine.Ranked(p, t.load.limit)
	ranked = slices.DeleteFunc(ranked, func(r plans.Prediction) bool { return r.Plan.Threads > limit })
	for i, r := range ranked {
		firstAlone := r.Plan.Threads == 1 && !slices.ContainsFunc(ranked[:i], func(r plans.Prediction) bool { return r.Plan.Threads == 1 })
		if (i < mostRanked || firstAlone) && r.Seconds <= hopeless*ranked[0].Seconds {
			list = append(list, r.Plan)
		}
	}
	for _, plan := range list {
		if plan, ok := plans.Fit(p, plans.Host(), plan); ok && !slices.Contains(challengers, plan) {
			challengers = append(challengers, plan)
		}
	}
	return challengers
}

// charge takes the time since start from the credit.
func (t *Tuner) charge(start time.Time) {
	const most = 5 * time.Millisecond // any longer was spent descheduled
	seconds := min(time.Since(start), most).Seconds()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.census.credit -= seconds / max(t.census.demand, 1)
}

func (t *Tuner) duel(p profiles.Problem, plan profiles.Plan) *contest {
	c := &contest{long: plans.Work(p) >= longWork}
	t.enter(c, p, plan)
	return c
}

// oneThreadEach sets one thread against the threads of all the heavy problems at once. The share of
// any one would be lost in the noise of the program's throughput.
func (t *Tuner) oneThreadEach(heavy []tally) *contest {
	c := &contest{byThroughput: true, cores: t.load.limit}
	for _, tally := range heavy {
		if _, now := t.engine.Plans(tally.problem, t.load.limit); now.Threads > 1 {
			t.enter(c, tally.problem, t.challengers(tally.problem)[0])
		}
	}
	return c
}

// enter adds a problem and its challenger to a contest.
func (t *Tuner) enter(c *contest, p profiles.Problem, plan profiles.Plan) {
	if c.sides == nil {
		c.sides = make([][]profiles.Plan, heuristic+1)
	}
	_, now := t.engine.Plans(p, t.load.limit)
	c.problems = append(c.problems, p)
	for side, plan := range [...]profiles.Plan{incumbent: now, challenger: plan, heuristic: plans.Heuristic(p, plans.Host(), t.load.limit)} {
		c.sides[side] = append(c.sides[side], plan)
	}
}

// hold runs a contest, and switches to the challenger if it wins.
func (t *Tuner) hold(ctx context.Context, c *contest) {
	if len(c.problems) == 0 || slices.Equal(c.sides[incumbent], c.sides[challenger]) {
		return
	}
	pair := *c
	pair.sides = c.sides[:heuristic]
	scores := t.measure(ctx, &pair, heatRounds)
	if scores == nil || t.gain(scores, incumbent).Ratio < leastGain {
		return
	}

	// A profile states each gain over the heuristic, so that is timed too.
	final := c
	baseline := slices.IndexFunc(c.sides, func(plans []profiles.Plan) bool { return slices.Equal(plans, c.sides[heuristic]) })
	if baseline != heuristic {
		final = &pair
	}
	for i := range confirmations {
		if i > 0 && !t.pause(ctx) { // for whatever favoured one side to pass
			return
		}
		if scores = t.measure(ctx, final, confirmRounds); scores == nil || t.gain(scores, incumbent).Low < leastGain {
			return
		}
	}
	t.adopt(c, scores, baseline)
}

// gain returns that of the challenger over a side.
func (t *Tuner) gain(scores [][]float64, side int) paired.Gain {
	defer t.charge(time.Now())
	return paired.Compare(scores[side], scores[challenger], confidence)
}
