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

// A study sweeps up to mostSweeps lines, and none with less than leastShare of the workload's time.
const mostSweeps, leastShare = 8, 0.01

// A Study is what came of sweeping a workload.
type Study struct {
	// Sweeps are those of the products that take the most time, the heaviest first.
	Sweeps []Swept `json:"sweeps"`
	// Cliffs lists those that cost the workload any time, the costliest first.
	Cliffs []Costly `json:"cliffs"`
}

// Swept is one sweep of a study.
type Swept struct {
	// Options gives the same sweep to [New].
	Options Options `json:"-"`
	// Share is about how much of the workload's time its products take.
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
// the cliffs. Sizes that are always equal move together, and a product whose sizes never vary is swept around its M. The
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
	for count < min(len(lines), mostSweeps) && lines[count].seconds >= leastShare*seconds {
		count++
	}
	study := &Study{Sweeps: []Swept{}, Cliffs: []Costly{}}
	for i, l := range lines[:count] {
		options := l.options(o)
		options.Budget = time.Until(deadline) / time.Duration(count-i)
		if options.Budget <= 0 {
			break
		}
		if o.Progress != nil {
			options.Progress = func(stage string, done float64) { o.Progress(stage, (float64(i)+done)/float64(count)) }
		}
		sweep, err := New(options)
		if err != nil {
			return study, err
		}
		result, err := run(sweep, ctx)
		if result != nil {
			study.add(Swept{options, l.seconds / seconds, result}, l, sweep)
		}
		if err != nil {
			return study, err
		}
	}
	return study, nil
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
		if lost > 0 {
			costly.Share = swept.Share * lost / measured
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
