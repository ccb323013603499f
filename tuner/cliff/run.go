package cliff

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/autotune/autotune/tuner/cliff/internal/curve"
	"github.com/autotune/autotune/tuner/measure"
)

// Run measures the sweep. When the budget runs out, the result's warnings say what is missing.
// If ctx ends, Run returns what it has, with ctx's error.
func (s *Sweep) Run(ctx context.Context) (*Result, error) {
	budget, cancel := context.WithTimeout(ctx, s.options.Budget)
	defer cancel()
	var largest trial
	cores := 1
	for _, t := range s.trials {
		if t != (trial{}) && t.memory(nil) >= largest.memory(nil) {
			largest = t
		}
		cores = max(cores, min(s.cpus, t.threads()*max(1, t.callers)))
	}
	b, err := newBench(s.options.BLAS, largest)
	if err != nil {
		return nil, err
	}
	roof, err := s.measureRoof(ctx, cores)
	if err != nil {
		return nil, err
	}
	noise, err := measure.ProbeNoise(ctx, cores)
	if err != nil {
		return nil, err
	}
	result, err := s.runStages(budget, b.cost)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	result.Roof, result.Busy = roof, noise.Busy()
	return result, ctx.Err()
}

func (s *Sweep) measureRoof(ctx context.Context, threads int) (Roof, error) {
	var limits measure.Limits
	peak, err := limits.Peak(ctx, s.options.Problem.Type, threads)
	if err != nil {
		return Roof{}, err
	}
	bandwidth, err := limits.Bandwidth(ctx, 0, threads)
	return Roof{threads, peak / 1e9, bandwidth / 1e9}, err
}

var errNoPoint = errors.New("time ran out before any point was measured")

// A sweeper is one run of a sweep.
type sweeper struct {
	*Sweep
	result Result
	cost   func(trial) (float64, error)
}

// runStages runs the stages on any source of timings.
func (s *Sweep) runStages(ctx context.Context, cost func(trial) (float64, error)) (*Result, error) {
	r := &sweeper{s, s.blank, cost}
	result := &r.result
	result.Points = slices.Clone(result.Points)
	result.Warnings = slices.Clone(result.Warnings)
	result.Cliffs = []Cliff{}
	rates, err := r.survey(ctx)
	if err != nil {
		return nil, err
	}
	lines := s.lines()
	if err := r.confirm(ctx, rates, lines); err != nil {
		return nil, err
	}
	if err := r.findWorst(ctx, rates, lines[:s.points()/len(result.Axes[0].Values)]); err != nil {
		return nil, err
	}
	for i := range result.Cliffs {
		r.progress("testing causes", 0.8+0.2*float64(i)/float64(len(result.Cliffs)))
		if err := r.diagnose(ctx, &result.Cliffs[i]); err != nil {
			return nil, err
		}
	}
	return result, nil
}

func (r *sweeper) progress(stage string, done float64) {
	if r.options.Progress != nil {
		r.options.Progress(stage, done)
	}
}

// sampler returns a sampler whose points are indices into trials.
func (r *sweeper) sampler(trials []trial) curve.Sampler {
	return func(i int) (float64, error) { return r.cost(trials[i]) }
}

// part returns a context that ends after one of so many parts of the time that ctx has left.
func part(ctx context.Context, parts int) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Until(deadline)/time.Duration(parts))
}

func (r *sweeper) survey(ctx context.Context) ([]curve.Rate, error) {
	ctx, cancel := part(ctx, 2)
	defer cancel()
	var points []int
	for i, t := range r.trials {
		if t != (trial{}) {
			points = append(points, i)
		}
	}
	start, samples := time.Now(), 0.0
	take := func(i int) (float64, error) {
		samples++
		bySamples := samples / float64(len(points)) / float64(r.options.Rounds)
		r.progress("surveying", min(0.6, 0.6*max(bySamples, 2*time.Since(start).Seconds()/r.options.Budget.Seconds())))
		return r.cost(r.trials[i])
	}
	measured, err := curve.Sampler(take).Survey(ctx, points, r.options.Rounds)
	if err != nil {
		return nil, err
	}
	if samples == 0 {
		return nil, errNoPoint
	}
	rates, fewest := make([]curve.Rate, len(r.trials)), r.options.Rounds
	for i, rate := range measured {
		p := &r.result.Points[points[i]]
		p.GFLOPS = rate.Value
		p.Low = rate.Low
		p.High = rate.High
		p.Runs = rate.Runs
		rates[points[i]], fewest = rate, min(fewest, rate.Runs)
	}
	if fewest < r.options.Rounds {
		r.result.warn("time ran out after %d of %d rounds; a larger budget gives a surer curve", fewest, r.options.Rounds)
	}
	return rates, nil
}

// lines returns the rows of neighbours along the first axis, then those along the second.
func (s *Sweep) lines() []curve.Line {
	var lines []curve.Line
	step := 1
	for _, axis := range s.blank.Axes {
		scale := axis.Numbers()
		for i := range scale {
			scale[i] = math.Pow(scale[i], float64(max(len(axis.Sizes()), 1)))
		}
		for first := range s.trials {
			if first/step%len(axis.Values) != 0 {
				continue
			}
			line := curve.Line{Scale: scale}
			for i := range axis.Values {
				line.Points = append(line.Points, first+i*step)
			}
			lines = append(lines, line)
		}
		step *= len(axis.Values)
	}
	return lines
}

func (r *sweeper) confirm(ctx context.Context, rates []curve.Rate, lines []curve.Line) error {
	ctx, cancel := part(ctx, 2)
	defer cancel()
	r.progress("measuring suspects again", 0.6)
	cliffs, undecided, err := r.sampler(r.trials).Find(ctx, rates, lines)
	for _, c := range cliffs {
		kind := Step
		if c.Dip {
			kind = Dip
		}
		r.result.Cliffs = append(r.result.Cliffs, Cliff{
			Kind: kind, Slow: c.Slow, Fast: c.Fast, Vary: r.between(c.Slow, c.Fast),
			Loss: 1 - 1/c.Gap.Ratio, Low: 1 - 1/c.Gap.Low, High: 1 - 1/c.Gap.High,
		})
	}
	if undecided > 0 {
		r.result.warn("suspected cliffs left undecided, for noise or lack of time: %d", undecided)
	}
	return err
}

// between returns the axes of a sweep of two points.
func (r *sweeper) between(a, b int) []string {
	var vary []string
	for i, axis := range r.result.Axes {
		values := []string{r.result.Points[min(a, b)].At[i], r.result.Points[max(a, b)].At[i]}
		vary = append(vary, axis.Name+"="+strings.Join(slices.Compact(values), ","))
	}
	return vary
}

func (r *sweeper) findWorst(ctx context.Context, rates []curve.Rate, lines []curve.Line) error {
	ctx, cancel := part(ctx, min(3, 1+len(r.result.Cliffs)))
	defer cancel()
	r.progress("measuring the worst point again", 0.7)
	low, err := r.sampler(r.trials).Worst(ctx, rates, lines, 2*r.options.Rounds)
	if low.Share > 0 {
		r.result.Worst = new(Worst(low))
	}
	return err
}
