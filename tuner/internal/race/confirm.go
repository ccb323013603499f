package race

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/internal/ranges"
)

// mostLoss is the largest that cannot be told from none.
const mostLoss = 1.02

// Holds reports whether a gain is no loss that could be told from none.
func Holds(gain float64) bool { return gain >= 1/mostLoss }

// mostParts is how many a range is cut into, to see where a plan loses.
const mostParts = 32

// A Piece is a stretch of a range in which a plan loses nowhere, or else everywhere.
type Piece struct {
	// Range reaches no further than the shapes that were timed.
	Range profiles.Range
	// Pairs are those within it, in the order that they were taken.
	Pairs []Pair
	Loses bool
}

// Pieces takes fresh pairs of the heuristic and a plan from all over a range, and cuts the range where the plan
// starts or stops losing. It looks along each size and stride that varies, in parts of at least leastPairs.
func Pieces(pairs []Pair, leastPairs int) []Piece {
	if len(pairs) == 0 {
		return nil
	}
	whole := Piece{Range: rangeOf(pairs), Pairs: pairs}
	pieces := []Piece{whole}
	extents := ranges.Varying(whole.Range)
	if extents == nil {
		pieces[0].Loses = loses(pairs)
	}
	for _, extent := range extents {
		var finer []Piece
		for _, piece := range pieces {
			finer = append(finer, piece.cut(extent, leastPairs, len(pairs)/mostParts)...)
		}
		pieces = finer
	}
	return pieces
}

// cut divides a piece along one extent, unless the plan is known to lose in it. It looks at parts of usualPairs,
// and more closely beside those that lose.
func (p Piece) cut(extent, leastPairs, usualPairs int) (pieces []Piece) {
	if p.Loses {
		return []Piece{p}
	}
	size := func(pair Pair) int { return pair.Shape.Extents()[extent] }
	coarse := parts(p.Pairs, size, max(leastPairs, usualPairs))
	var ends []int // the greatest size of each piece
	for _, part := range finerBesideLosses(coarse, size, leastPairs) {
		lost := loses(part)
		if pieces == nil || pieces[len(pieces)-1].Loses != lost {
			pieces = append(pieces, Piece{Loses: lost})
			ends = append(ends, 0)
		}
		ends[len(ends)-1] = size(part[len(part)-1])
	}
	for _, pair := range p.Pairs {
		i, _ := slices.BinarySearch(ends, size(pair))
		pieces[i].Pairs = append(pieces[i].Pairs, pair)
	}
	for i := range pieces {
		pieces[i].Range = rangeOf(pieces[i].Pairs)
	}
	return pieces
}

// parts sorts pairs by a size, and cuts them between sizes into parts of at least leastPairs.
func parts(pairs []Pair, size func(Pair) int, leastPairs int) (parts [][]Pair) {
	sorted := slices.SortedStableFunc(slices.Values(pairs), func(a, b Pair) int { return cmp.Compare(size(a), size(b)) })
	start := 0
	for end := leastPairs; end <= len(sorted)-leastPairs; end++ {
		if end-start >= leastPairs && size(sorted[end]) != size(sorted[end-1]) {
			parts = append(parts, sorted[start:end])
			start = end
		}
	}
	return append(parts, sorted[start:])
}

// finerBesideLosses cuts the neighbours of losing parts into parts of leastPairs. A loss seldom begins just where a
// part does, and the neighbour's other sizes would hide it.
func finerBesideLosses(coarse [][]Pair, size func(Pair) int, leastPairs int) (finer [][]Pair) {
	for i, part := range coarse {
		around := coarse[max(i-1, 0):min(i+2, len(coarse))]
		if slices.ContainsFunc(around, loses) && !loses(part) {
			finer = append(finer, parts(part, size, leastPairs)...)
		} else {
			finer = append(finer, part)
		}
	}
	return finer
}

// loses reports whether a plan is more likely than not to lose. It asks for little proof, since to
// leave some sizes to the heuristic costs little.
func loses(part []Pair) bool {
	ratios := ratiosOf(part)
	gain := paired.Compare(ratios, slices.Repeat([]float64{1}, len(ratios)), 0.5)
	return !Holds(gain.Ratio) && (gain.Slower() || math.IsInf(gain.High, 1))
}

func rangeOf(pairs []Pair) profiles.Range {
	shapes := make([]profiles.Shape, len(pairs))
	for i, p := range pairs {
		shapes[i] = p.Shape
	}
	return profiles.RangeOf(shapes[0], shapes[1:]...)
}

func ratiosOf(pairs []Pair) []float64 {
	ratios := make([]float64, len(pairs))
	for i, p := range pairs {
		ratios[i] = p.Baseline / p.Challenger
	}
	return ratios
}

// Gain returns the gain of some pairs, which are in the order that they were taken. Neighbours share whatever
// favoured one side just then, so the interval comes from the spread of a few long stretches. The doubt is as
// for [paired.Lasting].
func Gain(pairs []Pair, doubt float64) paired.Gain {
	const mostStretches = 24
	ratios := ratiosOf(pairs)
	stretches := make([]float64, min(len(ratios), mostStretches))
	for i := range stretches {
		stretches[i] = paired.Centre(ratios[i*len(ratios)/len(stretches) : (i+1)*len(ratios)/len(stretches)])
	}
	return paired.Lasting(stretches, paired.Confidence, doubt)
}

// HeuristicEntry returns the entry that leaves a range to the heuristic.
func HeuristicEntry(r profiles.Range, threadLimit int) profiles.Entry {
	e := profiles.NewEntry(r, threadLimit)
	e.Measured.Baseline = plans.Heuristic(r.Largest().Problem, plans.Host(), threadLimit).String()
	e.Measured.Date = time.Now()
	e.Measured.Release = profiles.ThisRelease()
	return e
}

// Entry returns the entry of a plan that has a gain in the piece, and reports whether a program could load that.
func (p Piece) Entry(plan profiles.Plan, threadLimit int, gain paired.Gain) (profiles.Entry, bool) {
	var before, after []float64
	for _, pair := range p.Pairs {
		before = append(before, pair.Baseline)
		after = append(after, pair.Challenger)
	}
	e := HeuristicEntry(p.Range, threadLimit)
	e.Plan = new(plan)
	if fit, legal := plans.Fit(p.Range.Largest().Problem, plans.Host(), plan); legal && p.Range.Exact() {
		e.Plan = &fit
	}
	m := &e.Measured
	m.Gain, m.Low, m.High = gain.Ratio, gain.Low, gain.High
	m.HeuristicSeconds, m.PlanSeconds = paired.Median(before), paired.Median(after)
	m.Pairs = len(p.Pairs)
	return e, e.Check() == nil && plans.CheckRange(p.Range, plans.Host(), plan) == nil
}
