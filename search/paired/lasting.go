package paired

import (
	"math"
	"slices"
)

// leastDoubt is for what changes only from one process or one hour to the next, which no visit sees.
const leastDoubt = 0.01

// Lasting returns a gain from the ratios that separate visits measured, one for each. Its interval
// comes from their spread, and bounds what as many visits would measure another time. However well
// they agree, the gain is in doubt by doubtfulShare of itself. It panics if there are none.
//
// Pairs that were timed in one sitting share whatever favours one side just then, so [Compare] on
// them narrows towards a gain that the next sitting will not find.
func Lasting(ratios []float64, confidence, doubtfulShare float64) Gain {
	g := Compare(ratios, slices.Repeat([]float64{1}, len(ratios)), confidence)
	floor := max(leastDoubt, doubtfulShare*math.Abs(math.Log(g.Ratio)))
	// The next measurement errs as much as this one, which doubles the variance of their difference.
	// Both ends get the same margin: where visits fall into two camps, one end of Compare's is too near.
	return around(g.Ratio, math.Hypot(math.Sqrt2*g.logMargin(), floor))
}

// Widened adds two doubts to the interval, in quadrature: a fixed one, such as 0.02, and a share of the gain.
func (g Gain) Widened(fixed, share float64) Gain {
	return around(g.Ratio, math.Hypot(g.logMargin(), math.Hypot(fixed, share*math.Log(g.Ratio))))
}

func (g Gain) logMargin() float64 { return math.Log(g.High/g.Low) / 2 }

func around(ratio, logMargin float64) Gain {
	margin := math.Exp(logMargin)
	return Gain{ratio, ratio / margin, ratio * margin}
}
