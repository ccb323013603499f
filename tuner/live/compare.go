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
	// mostProgress bounds the problems that are remembered, in a program whose shapes keep changing.
	mostProgress = 4096
)

// progress says how far the challengers of a problem have got, under one load.
type progress struct {
	tried int
	rest  time.Duration
	until time.Time
}

// A progressKey has the zero problem for the comparison of one thread for each call.
type progressKey struct {
	problem profiles.Problem
	load    load
}

func (p progress) isDue() bool { return !time.Now().Before(p.until) }

// step returns the progress after one more of so many challengers.
func (p progress) step(challengers int) progress {
	if p.tried++; p.tried >= challengers {
		p.tried, p.rest = 0, min(max(2*p.rest, firstRest), longestRest)
		p.until = time.Now().Add(p.rest)
	}
	return p
}

// tryNext runs the comparison with the most at stake, and reports whether any was due.
func (t *Tuner) tryNext(ctx context.Context) bool {
	start, load := time.Now(), t.load
	t.mu.Lock()
	t.samples = append(t.samples[:0], t.usage.recent[:min(t.usage.samples, recentSamples)]...)
	t.mu.Unlock()
	heavy := heavy(t.samples)
	if t.charge(start); len(t.progress) > mostProgress {
		clear(t.progress)
	}

	if key := (progressKey{load: load}); load.pressure == coresFull && len(heavy) > 0 && t.progress[key].isDue() {
		if t.compare(ctx, t.oneThreadEach(heavy)); t.load == load {
			t.progress[key] = t.progress[key].step(1)
		}
		return true
	}

	// The first challengers are the likeliest, so every problem meets those before any meets its last.
	var best progressKey
	var most float64
	for _, s := range heavy {
		key := progressKey{s.problem, load}
		if stake := s.seconds / float64(int(1)<<t.progress[key].tried); t.progress[key].isDue() && stake > most {
			best, most = key, stake
		}
	}
	if most == 0 {
		return false
	}
	challengers := t.challengers(best.problem)
	if tried := t.progress[best].tried; tried < len(challengers) {
		t.compare(ctx, t.oneProblem(best.problem, challengers[tried]))
	}
	if t.load == load {
		t.progress[best] = t.progress[best].step(len(challengers))
	}
	return true
}

// challengers returns the plans to try for a problem, the likeliest first. With the cores full they have one
// thread: only then is a call that ends sooner sure to have cost the program less.
func (t *Tuner) challengers(p profiles.Problem) (challengers []profiles.Plan) {
	defer t.charge(time.Now())
	own, _ := t.engine.Plans(p, t.load.limit)
	limit := t.load.limit
	if t.load.pressure == coresFull {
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
	t.usage.credit -= seconds / max(t.usage.demand, 1)
}

func (t *Tuner) oneProblem(p profiles.Problem, plan profiles.Plan) *comparison {
	c := &comparison{long: plans.Work(p) >= longWork}
	t.enter(c, p, plan)
	return c
}

// oneThreadEach sets one thread against the threads of all the heavy problems at once. The share of
// any one would be lost in the noise of the program's throughput.
func (t *Tuner) oneThreadEach(heavy []share) *comparison {
	c := &comparison{byThroughput: true, cores: t.load.limit}
	for _, s := range heavy {
		if _, now := t.engine.Plans(s.problem, t.load.limit); now.Threads > 1 {
			t.enter(c, s.problem, t.challengers(s.problem)[0])
		}
	}
	return c
}

// enter adds a problem and its challenger to a comparison.
func (t *Tuner) enter(c *comparison, p profiles.Problem, plan profiles.Plan) {
	if c.sides == nil {
		c.sides = make([][]profiles.Plan, heuristic+1)
	}
	_, now := t.engine.Plans(p, t.load.limit)
	c.problems = append(c.problems, p)
	for side, plan := range [...]profiles.Plan{incumbent: now, challenger: plan, heuristic: plans.Heuristic(p, plans.Host(), t.load.limit)} {
		c.sides[side] = append(c.sides[side], plan)
	}
}

// compare runs a comparison, and switches to the challenger if it wins.
func (t *Tuner) compare(ctx context.Context, c *comparison) {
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
