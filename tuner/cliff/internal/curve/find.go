package curve

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/autotune/autotune/search/paired"
)

// The gaps, as a neighbour's rate over a point's, that count.
const (
	cliffGap   = 1 / 0.90 // a cliff loses 10% or more
	suspectGap = 1.05     // the survey is rough, so half of that earns a second look
)

// A Line is a row of neighbouring points.
type Line struct {
	Points []int
	// Scale holds, for each point, how much work there is to spread fixed costs over. A rate that
	// rises no faster than it does is no cliff. It is nil if the points have no order; then every
	// point is compared with the fastest.
	Scale []float64
}

// A Cliff is a point that is slower than its neighbour.
type Cliff struct {
	Slow, Fast int
	// Dip says that the line soon recovers on the other side of Slow. Otherwise this is a step.
	Dip bool
	// Gap is the rate of Fast over that of Slow, measured after the survey, with a 99% interval.
	Gap paired.Gain
}

type suspect struct {
	Cliff
	natural float64 // the part of the gap that Scale explains
	floor   []int   // the points that share the bottom of a dip, or Slow alone
}

// Find returns the cliffs that the surveyed rates suggest and fresh paired runs confirm, deepest
// first. It also counts the points that look as deep as a cliff but stay undecided, for noise or
// because ctx ended.
func (take Sampler) Find(ctx context.Context, rates []Rate, lines []Line) (cliffs []Cliff, undecided int, err error) {
	var suspects []suspect
	for _, line := range lines {
		suspects = append(suspects, line.suspects(rates)...)
	}
	slices.SortStableFunc(suspects, func(a, b suspect) int {
		return cmp.Compare(b.Gap.Ratio/b.natural, a.Gap.Ratio/a.natural)
	})
	// The slow point of a dip is a suspect from both sides.
	explained, doubtful := map[int]bool{}, map[int]bool{}
	for _, s := range suspects {
		if explained[s.Slow] {
			continue
		}
		costs, err := take.Rounds(ctx, []int{s.Slow, s.Fast}, func(costs [][]float64) bool {
			s.Gap = paired.Compare(costs[0], costs[1], 0.99)
			return s.confirmed() || s.refuted(len(costs[0]))
		})
		switch {
		case err != nil:
			return nil, 0, err
		case s.confirmed():
			cliffs = append(cliffs, s.Cliff)
			for _, p := range s.floor {
				explained[p] = true
				delete(doubtful, p)
			}
		case s.Gap.Ratio >= cliffGap*s.natural && !s.refuted(len(costs[0])):
			doubtful[s.Slow] = true
		}
	}
	slices.SortStableFunc(cliffs, func(a, b Cliff) int { return cmp.Compare(b.Gap.Ratio, a.Gap.Ratio) })
	return cliffs, len(doubtful), nil
}

func (s suspect) confirmed() bool {
	return s.Gap.Ratio >= cliffGap*s.natural && s.Gap.Low >= suspectGap*s.natural
}

func (s suspect) refuted(pairs int) bool {
	return s.Gap.High < cliffGap*s.natural || pairs >= 16 && s.Gap.Ratio < suspectGap*s.natural
}

// suspects returns the pairs of neighbours whose surveyed rates differ enough to measure again.
func (l Line) suspects(rates []Rate) []suspect {
	rate := func(i int) float64 { return rates[l.Points[i]].Value }
	var found []suspect
	consider := func(slow, fast int, natural float64) {
		if rate(slow) == 0 || rate(fast) < rate(slow)*natural*suspectGap {
			return
		}
		gap := paired.Gain{Ratio: rate(fast) / rate(slow), High: math.Inf(1)}
		s := suspect{Cliff{l.Points[slow], l.Points[fast], l.Scale == nil, gap}, natural, []int{l.Points[slow]}}
		if l.Scale != nil {
			if floor := l.dipFloor(rate, slow, fast); floor != nil {
				s.Dip, s.floor = true, floor
			}
		}
		found = append(found, s)
	}
	if l.Scale == nil {
		fastest := 0
		for i := range l.Points {
			if rate(i) > rate(fastest) {
				fastest = i
			}
		}
		for i := range l.Points {
			consider(i, fastest, 1)
		}
		return found
	}
	for i := 1; i < len(l.Points); i++ {
		consider(i, i-1, 1)
		consider(i-1, i, l.Scale[i]/l.Scale[i-1])
	}
	return found
}

// dipFloor walks from slow away from fast. If the line wins back half the gap within a few
// points, it returns the points before that; otherwise nil.
func (l Line) dipFloor(rate func(int) float64, slow, fast int) []int {
	const widest = 3
	var floor []int
	for i := slow; 0 <= i && i < len(l.Points) && len(floor) <= widest; i += slow - fast {
		if rate(i) >= (rate(slow)+rate(fast))/2 {
			return floor
		}
		floor = append(floor, l.Points[i])
	}
	return nil
}
