// Package curve measures a curve on a noisy machine and finds its cliffs. It knows no matrices
// and no clock: points are numbers, and a [Sampler] says what one run of a point cost.
package curve

import (
	"context"
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/autotune/autotune/search/paired"
)

// A Sampler runs a point once and returns its time for a unit of work.
type Sampler func(point int) (cost float64, err error)

// A Rate is a point's work for a unit of time, with its 95% interval.
// With too few runs for that, Low and High are the extremes. With none, all is zero.
type Rate struct {
	Value, Low, High float64
	Runs             int
}

type sample struct {
	index   int // into the points surveyed
	logCost float64
}

// Survey returns the rate of each of points from so many rounds, or from as many samples as
// are taken before ctx ends.
func (take Sampler) Survey(ctx context.Context, points []int, rounds int) ([]Rate, error) {
	var samples []sample // in the order of time, and with those of an unfinished round
	_, err := paired.Sample(ctx, len(points), func(i int) (float64, error) {
		cost, err := take(points[i])
		samples = append(samples, sample{i, math.Log(cost)})
		return cost, err
	}, func(costs [][]float64) bool { return len(costs[0]) < rounds })
	if err != nil && !errors.Is(err, ctx.Err()) {
		return nil, err
	}
	rates := make([]Rate, len(points))
	for i, logCosts := range withoutDrift(samples, len(points)) {
		rates[i] = rateOf(logCosts)
	}
	return rates, nil
}

// withoutDrift returns the log costs of each point as a steady machine would have given them.
//
// The samples taken just before and after one belong to unrelated points, so if they too were
// slower than is usual for them, the machine was. "Usual" depends on the correction in turn, and
// a few passes settle both, as in a median polish.
func withoutDrift(samples []sample, points int) [][]float64 {
	const passes, reach = 4, 3
	drift := make([]float64, len(samples))
	corrected := func() [][]float64 {
		byPoint := make([][]float64, points)
		for t, s := range samples {
			byPoint[s.index] = append(byPoint[s.index], s.logCost-drift[t])
		}
		return byPoint
	}
	if len(samples) < 2 {
		return corrected()
	}
	usual, excess := make([]float64, points), make([]float64, len(samples))
	for range passes {
		for i, logCosts := range corrected() {
			if len(logCosts) > 0 { // the time may have run out in the first round
				usual[i] = paired.Median(logCosts)
			}
		}
		for t, s := range samples {
			excess[t] = s.logCost - usual[s.index]
		}
		for t := range samples {
			drift[t] = paired.Median(around(excess, t, reach))
		}
	}
	return corrected()
}

func rateOf(logCosts []float64) Rate {
	if len(logCosts) == 0 {
		return Rate{}
	}
	rates, ones := make([]float64, len(logCosts)), make([]float64, len(logCosts))
	for i, c := range logCosts {
		rates[i], ones[i] = math.Exp(-c), 1
	}
	g := paired.Compare(rates, ones, 0.95)
	return Rate{g.Ratio, max(g.Low, slices.Min(rates)), min(g.High, slices.Max(rates)), len(rates)}
}

// Rounds runs points side by side until enough is content with the costs of each so far,
// or ctx ends. It asks after 8 rounds and after each doubling, and stops at 64.
func (take Sampler) Rounds(ctx context.Context, points []int, enough func(costs [][]float64) bool) ([][]float64, error) {
	const first, last = 8, 64
	costs, err := paired.Sample(ctx, len(points), func(i int) (float64, error) { return take(points[i]) }, func(costs [][]float64) bool {
		rounds := len(costs[0])
		look := rounds >= first && bits.OnesCount(uint(rounds)) == 1
		return !look || !enough(costs) && rounds < last
	})
	if ctx.Err() != nil {
		err = nil
	}
	return costs, err
}

// around returns a copy of the elements within reach of s[i], without s[i].
func around[T any](s []T, i, reach int) []T {
	return slices.Concat(s[max(0, i-reach):i], s[i+1:min(len(s), i+1+reach)])
}
