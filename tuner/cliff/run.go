package cliff

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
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
	var limits measure.Limits
	roof, err := s.measureRoof(ctx, &limits, cores)
	if err != nil {
		return nil, err
	}
	noise, err := measure.ProbeNoise(ctx, cores)
	if err != nil {
		return nil, err
	}
	result, err := s.investigate(budget, b.cost)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	result.Roof, result.Busy = roof, noise.Busy()
	return result, ctx.Err()
}

func (s *Sweep) measureRoof(ctx context.Context, limits *measure.Limits, threads int) (Roof, error) {
	peak, err := limits.Peak(ctx, s.options.Problem.Type, threads)
	if err != nil {
		return Roof{}, err
	}
	bandwidth, err := limits.Bandwidth(ctx, 0, threads)
	return Roof{threads, peak / 1e9, bandwidth / 1e9}, err
}

// An inquiry is one run of a sweep.
type inquiry struct {
	*Sweep
	result Result
	cost   func(trial) (float64, error)
	rand   *rand.Rand
}

// investigate runs the stages on any source of timings.
func (s *Sweep) investigate(ctx context.Context, cost func(trial) (float64, error)) (*Result, error) {
	q := &inquiry{s, s.blank, cost, rand.New(rand.NewPCG(1, 2))}
	r := &q.result
	r.Points, r.Warnings, r.Cliffs = slices.Clone(r.Points), slices.Clone(r.Warnings), []Cliff{}
	rates, err := q.survey(ctx)
	if err != nil {
		return nil, err
	}
	lines := s.lines()
	if err := q.confirm(ctx, rates, lines); err != nil {
		return nil, err
	}
	if err := q.findWorst(ctx, rates, lines[:s.points()/len(r.Axes[0].Values)]); err != nil {
		return nil, err
	}
	for i := range r.Cliffs {
		q.progress("testing causes", 0.8+0.2*float64(i)/float64(len(r.Cliffs)))
		if err := q.diagnose(ctx, &r.Cliffs[i]); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (q *inquiry) progress(stage string, done float64) {
	if q.options.Progress != nil {
		q.options.Progress(stage, done)
	}
}

// meter returns a meter whose points are indices into trials.
func (q *inquiry) meter(trials []trial) curve.Meter {
	return curve.Meter{Rand: q.rand, Sample: func(i int) (float64, error) { return q.cost(trials[i]) }}
}

// part returns a context that ends after one of so many parts of the time that ctx has left.
func part(ctx context.Context, parts int) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Until(deadline)/time.Duration(parts))
}

func (q *inquiry) survey(ctx context.Context) ([]curve.Rate, error) {
	ctx, cancel := part(ctx, 2)
	defer cancel()
	var points []int
	for i, t := range q.trials {
		if t != (trial{}) {
			points = append(points, i)
		}
	}
	meter, start, samples := q.meter(q.trials), time.Now(), 0.0
	meter.Sample = func(i int) (float64, error) {
		samples++
		bySamples := samples / float64(len(points)) / float64(q.options.Rounds)
		q.progress("surveying", min(0.6, 0.6*max(bySamples, 2*time.Since(start).Seconds()/q.options.Budget.Seconds())))
		return q.cost(q.trials[i])
	}
	measured, err := meter.Survey(ctx, points, q.options.Rounds)
	if err != nil {
		return nil, err
	}
	if samples == 0 {
		return nil, errors.New("time ran out before any point was measured")
	}
	rates, fewest := make([]curve.Rate, len(q.trials)), q.options.Rounds
	for i, rate := range measured {
		p := &q.result.Points[points[i]]
		p.GFLOPS, p.Low, p.High, p.Runs = rate.Value, rate.Low, rate.High, rate.Runs
		rates[points[i]], fewest = rate, min(fewest, rate.Runs)
	}
	if fewest < q.options.Rounds {
		q.result.warn("time ran out after %d of %d rounds; a larger budget gives a surer curve", fewest, q.options.Rounds)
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
			if axis.Name == "size" {
				scale[i] *= scale[i] * scale[i]
			}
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

func (q *inquiry) confirm(ctx context.Context, rates []curve.Rate, lines []curve.Line) error {
	ctx, cancel := part(ctx, 2)
	defer cancel()
	q.progress("measuring suspects again", 0.6)
	cliffs, undecided, err := q.meter(q.trials).Find(ctx, rates, lines)
	for _, c := range cliffs {
		kind := Step
		if c.Dip {
			kind = Dip
		}
		q.result.Cliffs = append(q.result.Cliffs, Cliff{
			Kind: kind, Slow: c.Slow, Fast: c.Fast, Vary: q.between(c.Slow, c.Fast),
			Loss: 1 - 1/c.Gap.Ratio, Low: 1 - 1/c.Gap.Low, High: 1 - 1/c.Gap.High,
		})
	}
	if undecided > 0 {
		q.result.warn("suspected cliffs left undecided, for noise or lack of time: %d", undecided)
	}
	return err
}

// between returns the axes of a sweep of two points.
func (q *inquiry) between(a, b int) []string {
	var vary []string
	for i, axis := range q.result.Axes {
		values := []string{q.result.Points[min(a, b)].At[i], q.result.Points[max(a, b)].At[i]}
		vary = append(vary, axis.Name+"="+strings.Join(slices.Compact(values), ","))
	}
	return vary
}

func (q *inquiry) findWorst(ctx context.Context, rates []curve.Rate, lines []curve.Line) error {
	ctx, cancel := part(ctx, min(3, 1+len(q.result.Cliffs)))
	defer cancel()
	q.progress("measuring the worst point again", 0.7)
	low, err := q.meter(q.trials).Worst(ctx, rates, lines, 2*q.options.Rounds)
	if low.Share > 0 {
		q.result.Worst = new(Worst(low))
	}
	return err
}
