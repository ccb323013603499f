package cliff

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/workload"
)

const (
	// A study sweeps up to mostProducts, and none with less than leastShare of the workload's time.
	mostProducts, leastShare = 8, 0.01
	// leastCost is the share of that time below which a cliff is not worth a mention.
	leastCost = 0.0005
)

// A Study is what came of sweeping a workload.
type Study struct {
	// Sweeps are those of the products that take the most time, the heaviest first.
	Sweeps []Swept `json:"sweeps"`
	// Share is about how much of the workload's time is at sizes that were swept.
	Share float64 `json:"share"`
	// Cliffs lists those that cost the workload 0.05% of its time or more, the costliest first.
	Cliffs []Costly `json:"cliffs"`
}

// Swept is one sweep of a study.
type Swept struct {
	// Options gives the same sweep to [New].
	Options Options `json:"-"`
	// Share is about how much of the workload's time is at the points that it measured.
	Share float64 `json:"share"`
	*Result
}

// Costly is a cliff with what it costs a workload.
type Costly struct {
	// Sweep is an index into [Study.Sweeps].
	Sweep int `json:"sweep"`
	Cliff
	// Share is how much of the workload's time is lost from Slow to Last, which all run slower than Fast.
	Share float64 `json:"share"`
	Last  int     `json:"last"`
	// Recovers is the point after Last that is as fast as Fast again, or -1 if the curve ends or falls anew first.
	Recovers int `json:"recovers"`
}

// RunStudy finds the sizes that vary in a workload, sweeps the products that take the most time along them, and ranks
// the cliffs. Sizes that are always equal move together, and a product whose sizes never vary is swept around each of them. The
// workload takes the place of the options' Problem, Strides, Vary and Cache, and the sweeps divide the budget.
// If ctx ends, RunStudy returns what it has, with ctx's error.
func RunStudy(ctx context.Context, w workload.Workload, o Options) (*Study, error) {
	return runStudy(ctx, w, o, (*Sweep).Run)
}

func runStudy(ctx context.Context, w workload.Workload, o Options, run func(*Sweep, context.Context) (*Result, error)) (*Study, error) {
	deadline := time.Now().Add(cmp.Or(o.Budget, time.Minute))
	lines, seconds := linesOf(w)
	if lines == nil {
		return nil, errors.New("the workload has no product to sweep")
	}
	count := 1
	for count < min(len(lines), mostProducts) && lines[count].seconds >= leastShare*seconds {
		count++
	}
	var along []*line
	for _, l := range lines[:count] {
		along = append(along, l.withOtherAxes()...)
	}
	study := &Study{Sweeps: []Swept{}, Cliffs: []Costly{}}
	for i, l := range along {
		options := l.options(o)
		options.Budget = time.Until(deadline) / time.Duration(len(along)-i)
		if options.Budget <= 0 {
			break
		}
		if o.Progress != nil {
			options.Progress = func(stage string, done float64) { o.Progress(stage, (float64(i)+done)/float64(len(along))) }
		}
		sweep, err := New(options)
		if err != nil {
			return study, err
		}
		result, err := run(sweep, ctx)
		if result != nil {
			swept := Swept{options, l.secondsMeasured(result) / seconds, result}
			study.add(swept, l, sweep)
			if slices.Contains(lines, l) { // the others take the same calls along another axis
				study.Share += swept.Share
			}
		}
		if err != nil && !errors.Is(err, errNoPoint) {
			return study, err
		}
	}
	return study, ctx.Err()
}

// secondsMeasured returns the estimated time of the line's calls at the points that a sweep has measured.
func (l *line) secondsMeasured(r *Result) (seconds float64) {
	for i, size := range r.Axes[0].Numbers() {
		if r.Points[i].Runs > 0 {
			seconds += l.secondsAt[int(size)]
		}
	}
	return seconds
}

func (l *line) options(o Options) Options {
	shape := l.heaviest.Shape()
	o.Problem, o.Strides = shape.Problem, shape.Strides
	o.Cache = l.heaviest.Cache
	if !l.heaviest.CacheKnown && o.Cache == profiles.Cold { // waiting for memory would hide the cliffs of a program's own matrices
		o.Cache = profiles.Warm
	}
	o.Vary = []string{l.vary()}
	return o
}

// add takes a sweep, and works out what each of its cliffs costs.
func (s *Study) add(swept Swept, l *line, sweep *Sweep) {
	sizes := swept.Axes[0].Numbers()
	// seconds returns the time that the workload spends at a point, if that ran at a speed.
	seconds := func(point int, gflops float64) float64 {
		return l.calls[int(sizes[point])] * sweep.trials[point].problem.Flops() / gflops
	}
	var measured float64
	for i, p := range swept.Points {
		if p.Runs > 0 {
			measured += seconds(i, p.GFLOPS)
		}
	}
	counted := make([]bool, len(swept.Points)) // a valley between two cliffs counts for the deeper
	for _, c := range swept.Cliffs {
		if counted[c.Slow] {
			continue
		}
		costly := Costly{Sweep: len(s.Sweeps), Cliff: c}
		costly.Last, costly.Recovers = swept.reachOf(c, counted)
		var lost float64
		for i := min(c.Slow, costly.Last); i <= max(c.Slow, costly.Last); i++ {
			lost += seconds(i, swept.Points[i].GFLOPS) - seconds(i, swept.Points[c.Fast].GFLOPS)
			counted[i] = true
		}
		costly.Share = swept.Share * lost / measured
		if costly.Share >= leastCost {
			s.Cliffs = append(s.Cliffs, costly)
		}
	}
	s.Sweeps = append(s.Sweeps, swept)
	slices.SortStableFunc(s.Cliffs, func(a, b Costly) int { return cmp.Compare(b.Share, a.Share) })
}

// reachOf follows a cliff away from its fast side, along the one axis. It returns the last point that is still slow, and
// the next one if that has recovered, or else -1.
func (r *Result) reachOf(c Cliff, counted []bool) (last, recovers int) {
	const recovered = 0.97
	step := c.Slow - c.Fast
	for last = c.Slow; ; last += step {
		next := last + step
		fallsAnew := slices.ContainsFunc(r.Cliffs, func(other Cliff) bool { return other.Slow == next && other.Fast == last })
		switch {
		case next < 0 || next == len(r.Points) || r.Points[next].Runs == 0 || counted[next] || fallsAnew:
			return last, -1
		case r.Points[next].GFLOPS >= recovered*r.Points[c.Fast].GFLOPS:
			return last, next
		}
	}
}
