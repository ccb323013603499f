package cliff

import (
	"context"
	"math"

	"github.com/autotune/autotune/search/paired"
)

// A hypothesis is a cause, and the change that should close the gap if it is the true one.
type hypothesis struct {
	cause               Cause
	change, why, advice string
	slow, fast          trial // the two points, changed
	// cures says that the change must make the slow point faster. Other changes may level the two
	// points by slowing both.
	cures bool
}

// diagnose runs the experiments that apply to a cliff and names its cause.
func (r *sweeper) diagnose(ctx context.Context, c *Cliff) error {
	c.Cause = Unknown
	c.Why = "No change that was tried closes half of the gap."
	c.Advice = "Use the neighbour's setting if you can."
	c.Experiments = []Experiment{}
	var tested []hypothesis
	best := 0.0
	hypotheses := r.hypotheses(r.trials[c.Slow], r.trials[c.Fast])
	for i, h := range hypotheses {
		slice, cancel := part(ctx, len(hypotheses)-i)
		e, ok, err := r.test(slice, h, c)
		cancel()
		switch {
		case err != nil:
			return err
		case ok:
			tested = append(tested, h)
			c.Experiments = append(c.Experiments, e)
			if h.cause != CacheLevel { // another cache state can hide any fault, so it outranks no other cause
				best = max(best, e.Recovered)
			}
		default:
			c.Cause = Untested
			c.Why = "Time ran out before every cause was tested."
			c.Advice = "Sweep these two points alone."
		}
	}
	// Changes overlap: the neighbour's plan also brings its threads and its tile. The hypotheses
	// run from specific to general, so take the first that does about as well as any.
	for i, h := range tested {
		if c.Experiments[i].Recovered >= max(0.5, best-0.25) {
			c.Cause, c.Why, c.Advice = h.cause, h.why, h.advice
			break
		}
	}
	return nil
}

// test runs one experiment, and reports whether there was time for it.
func (r *sweeper) test(ctx context.Context, h hypothesis, c *Cliff) (e Experiment, ok bool, err error) {
	const original, slow, fast = 0, 1, 2
	gap := -math.Log(1 - c.Loss)
	compare := func(costs [][]float64) (remaining, speedup paired.Gain) {
		return paired.Compare(costs[slow], costs[fast], 0.95), paired.Compare(costs[original], costs[slow], 0.95)
	}
	width := func(g paired.Gain) float64 { return math.Log(g.High / g.Low) }
	sampler := r.sampler([]trial{r.trials[c.Slow], h.slow, h.fast})
	costs, err := sampler.Rounds(ctx, []int{original, slow, fast}, func(costs [][]float64) bool {
		remaining, speedup := compare(costs)
		return max(width(remaining), width(speedup)) < gap/3
	})
	const fewestPairs = 6 // for an interval
	if err != nil || len(costs[original]) < fewestPairs {
		return e, false, err
	}
	remaining, speedup := compare(costs)
	closed := gap - math.Log(remaining.Ratio)
	if h.cures {
		closed = min(closed, math.Log(speedup.Ratio))
	}
	if math.Log(remaining.High) >= gap { // noise could have done it
		closed = 0
	}
	return Experiment{h.cause, h.change, min(max(closed/gap, 0), 1), speedup.Ratio}, true, nil
}
