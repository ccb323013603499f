package measure

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/autotune/autotune/search/paired"
)

// Times holds the seconds that a call took, once for each round. Its methods panic if it is empty.
type Times []float64

// Summary describes a set of times, in seconds a call.
type Summary struct {
	Runs   int     `json:"runs"`
	Median float64 `json:"median_seconds"`
	Mean   float64 `json:"mean_seconds"`
	Min    float64 `json:"min_seconds"`
	// Spread is the interquartile range over the median.
	Spread float64 `json:"spread"`
	// MedianOverMin is near 1 when most samples ran undisturbed.
	MedianOverMin float64 `json:"median_over_min"`
}

// Median returns the middle time.
func (t Times) Median() float64 { return paired.Median(t) }

// Summary returns the statistics of the times.
func (t Times) Summary() Summary {
	sorted := slices.Sorted(slices.Values(t))
	median := paired.Median(sorted)
	quartile := func(p float64) float64 { return stat.Quantile(p, stat.Empirical, sorted, nil) }
	return Summary{
		Runs:          len(sorted),
		Median:        median,
		Mean:          stat.Mean(sorted, nil),
		Min:           sorted[0],
		Spread:        (quartile(0.75) - quartile(0.25)) / median,
		MedianOverMin: median / sorted[0],
	}
}
