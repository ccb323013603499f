// Package paired compares two things that were timed side by side.
//
// Timings on a real machine drift and have long tails, so neither means nor unpaired samples can be
// trusted. [Sample] takes the times in interleaved rounds. [Compare] takes the log of the ratio within each pair, which cancels drift, and gives
// the Hodges-Lehmann estimate of their centre with the Wilcoxon signed-rank interval. That asks
// only that the log ratios be independent and symmetric, which holds for equally fast subjects
// run in random order, whatever the noise looks like.
package paired

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Confidence is that of the intervals that tuning and benchmarks state.
const Confidence = 0.95

// Gain is a baseline's time over a candidate's, so 1.25 means that the candidate is a quarter
// faster. Low and High bound its confidence interval; they are 0 and +Inf if the pairs were too
// few to give one (under six at 95%).
type Gain struct{ Ratio, Low, High float64 }

// Faster reports whether the whole interval shows a gain.
func (g Gain) Faster() bool { return g.Low > 1 }

// Slower reports whether the whole interval shows a loss.
func (g Gain) Slower() bool { return g.High < 1 }

// String returns the gain and any interval, such as "1.25× [1.21, 1.30]".
func (g Gain) String() string {
	if math.IsInf(g.High, 1) {
		return fmt.Sprintf("%.2f×", g.Ratio)
	}
	return fmt.Sprintf("%.2f× [%.2f, %.2f]", g.Ratio, g.Low, g.High)
}

// MarshalJSON writes ratio, low and high, leaving out an unbounded interval, which JSON cannot hold.
func (g Gain) MarshalJSON() ([]byte, error) {
	if math.IsInf(g.High, 1) {
		g.Low, g.High = 0, 0
	}
	return json.Marshal(struct {
		Ratio float64 `json:"ratio"`
		Low   float64 `json:"low,omitzero"`
		High  float64 `json:"high,omitzero"`
	}(g))
}

// Compare returns the candidate's gain with a two-sided interval at a confidence such as 0.95.
// The slices hold positive times, paired by index. It panics if they are empty or differ in length.
func Compare(baseline, candidate []float64, confidence float64) Gain {
	if len(baseline) != len(candidate) || len(baseline) == 0 {
		panic("paired: need the same number of times on each side, and at least one")
	}
	logs := make([]float64, len(baseline))
	for i := range logs {
		logs[i] = math.Log(baseline[i] / candidate[i])
	}
	logs = condense(logs)
	averages := walshAverages(logs)
	gain := Gain{Ratio: math.Exp(Median(averages)), High: math.Inf(1)}
	if rank := criticalRank(len(logs), (1-confidence)/2); rank >= 0 {
		gain.Low, gain.High = math.Exp(averages[rank]), math.Exp(averages[len(averages)-1-rank])
	}
	return gain
}

// Centre returns the estimate of [Compare] from the ratios within pairs. Of fewer than six it returns the
// median, because one outlier among so few would move that estimate.
func Centre(ratios []float64) float64 {
	logs := make([]float64, len(ratios))
	for i, ratio := range ratios {
		logs[i] = math.Log(ratio)
	}
	if len(logs) >= 6 {
		logs = walshAverages(condense(logs))
	}
	return math.Exp(Median(logs))
}

// walshAverages returns the mean of each value with itself and with every other, sorted.
func walshAverages(values []float64) []float64 {
	averages := make([]float64, 0, len(values)*(len(values)+1)/2)
	for i, x := range values {
		for _, y := range values[i:] {
			averages = append(averages, (x+y)/2)
		}
	}
	slices.Sort(averages)
	return averages
}

// condense averages runs of neighbours, which keeps them symmetric, so that the quadratic work
// of Compare stays small.
func condense(values []float64) []float64 {
	const most = 512
	var means []float64
	for run := range slices.Chunk(values, (len(values)+most-1)/most) {
		means = append(means, stat.Mean(run, nil))
	}
	return means
}

// criticalRank returns the largest w, or -1, for which the signed-rank statistic of n values is at
// most w with a probability of at most tail.
func criticalRank(n int, tail float64) int {
	total := n * (n + 1) / 2
	if n > 60 {
		normal := distuv.Normal{Mu: float64(total) / 2, Sigma: math.Sqrt(float64(total) * float64(2*n+1) / 12)}
		return max(-1, int(math.Floor(normal.Quantile(tail)-0.5)))
	}
	ways := make([]float64, total+1) // subsets of 1..n, by their sum
	ways[0] = 1
	for rank := 1; rank <= n; rank++ {
		for sum := total; sum >= rank; sum-- {
			ways[sum] += ways[sum-rank]
		}
	}
	allowed := math.Ldexp(tail, n)
	for w, count := range ways {
		allowed -= count
		if allowed < 0 {
			return w - 1
		}
	}
	return total
}

// GeoMean returns the geometric mean of gains that were measured independently, with their
// intervals added in quadrature. It panics if there are none.
func GeoMean(gains []Gain) Gain {
	if len(gains) == 0 {
		panic("paired: no gains to average")
	}
	var centre, below, above float64
	for _, g := range gains {
		centre += math.Log(g.Ratio)
		below = math.Hypot(below, math.Log(g.Ratio/g.Low))
		above = math.Hypot(above, math.Log(g.High/g.Ratio))
	}
	n := float64(len(gains))
	return Gain{math.Exp(centre / n), math.Exp((centre - below) / n), math.Exp((centre + above) / n)}
}

// Mean returns the geometric mean of the ratios of different problems, with a Student's t interval from
// their spread. Most may be exactly 1, so no median would do. It panics if there are none.
func Mean(ratios []float64, confidence float64) Gain {
	logs, n := make([]float64, len(ratios)), float64(len(ratios))
	for i, ratio := range ratios {
		logs[i] = math.Log(ratio)
	}
	if len(logs) < 2 {
		return Gain{Ratio: ratios[0], High: math.Inf(1)}
	}
	mean, deviation := stat.MeanStdDev(logs, nil)
	margin := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile((1+confidence)/2) * stat.StdErr(deviation, n)
	return Gain{math.Exp(mean), math.Exp(mean - margin), math.Exp(mean + margin)}
}
