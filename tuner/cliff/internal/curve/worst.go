package curve

import (
	"cmp"
	"context"
	"slices"

	"github.com/autotune/autotune/search/paired"
)

// A Low is a point with its rate as a share of the median of its ten neighbours.
type Low struct {
	Point int
	// Share is from the survey. Again is from fresh runs, or 0 if there was no time for enough of them.
	Share, Again float64
}

// Worst returns the point with the smallest share. Only points with five neighbours on each side
// count; without any, the result is zero.
//
// The lowest of many noisy figures is too low, so that point is surveyed again with its neighbours.
func (take Sampler) Worst(ctx context.Context, rates []Rate, lines []Line, rounds int) (Low, error) {
	const leastRuns = 6
	windows := measuredWindows(rates, lines)
	if len(windows) == 0 {
		return Low{}, nil
	}
	worst := slices.MinFunc(windows, func(a, b window) int { return cmp.Compare(a.share(rates), b.share(rates)) })
	low := Low{Point: worst[side], Share: worst.share(rates)}
	fresh, err := take.Survey(ctx, worst, rounds)
	if err != nil || slices.ContainsFunc(fresh, func(r Rate) bool { return r.Runs < leastRuns }) {
		return low, err
	}
	rates = slices.Clone(rates)
	for i, p := range worst {
		rates[p] = fresh[i]
	}
	low.Again = worst.share(rates)
	return low, nil
}

// side is the number of neighbours on each side of a window's middle.
const side = 5

// A window is a point between its ten neighbours.
type window []int

func (w window) share(rates []Rate) float64 {
	var neighbours []float64
	for _, p := range around(w, side, side) {
		neighbours = append(neighbours, rates[p].Value)
	}
	return rates[w[side]].Value / paired.Median(neighbours)
}

func measuredWindows(rates []Rate, lines []Line) []window {
	var windows []window
	for _, line := range lines {
		for i := side; line.Scale != nil && i+side < len(line.Points); i++ {
			w := line.Points[i-side : i+side+1]
			if !slices.ContainsFunc(w, func(p int) bool { return rates[p].Runs == 0 }) {
				windows = append(windows, w)
			}
		}
	}
	return windows
}
