// Package search proposes points of a discrete space, given those that have been measured. It knows nothing
// of what they stand for, and has no clock: its caller measures, and decides what has won.
package search

import (
	"iter"
	"math/rand/v2"
	"slices"
)

// Axis is one choice, among the values 0 to Len-1.
type Axis struct {
	Len int
	// Ordered says that neighbouring values tend to cost alike, as sizes do and names do not.
	Ordered bool
}

// A Point holds a value for each axis.
type Point = []int

// A Trial is a point that has been measured.
type Trial struct {
	Point Point
	Cost  float64
}

// A Study is what a strategy knows of a search under way.
type Study struct {
	Axes []Axis
	Best Point
	// Trials has the cheapest first.
	Trials []Trial
}

// A Strategy proposes points. It may repeat itself, or propose what has been measured. Its caller takes what
// it needs, and asks again when it knows more.
type Strategy func(Study) iter.Seq[Point]

// mostDraws ends a strategy that draws at random, so that it ends in a space where all has been measured.
const mostDraws = 200

// Exhaustive proposes every point, in order.
func Exhaustive(s Study) iter.Seq[Point] {
	return func(yield func(Point) bool) {
		for p := make(Point, len(s.Axes)); yield(slices.Clone(p)); {
			axis := 0
			for ; axis < len(p) && p[axis] == s.Axes[axis].Len-1; axis++ {
				p[axis] = 0
			}
			if axis == len(p) {
				return
			}
			p[axis]++
		}
	}
}

// Descent is coordinate descent: it gives the best point every value of one axis after another.
func Descent(s Study) iter.Seq[Point] {
	return func(yield func(Point) bool) {
		for _, axis := range rand.Perm(len(s.Axes)) {
			for value := range s.Axes[axis].Len {
				p := slices.Clone(s.Best)
				p[axis] = value
				if !yield(p) {
					return
				}
			}
		}
	}
}

// Random proposes points from anywhere in the space.
func Random(s Study) iter.Seq[Point] { return redraw(s, func() int { return len(s.Axes) }) }

// Moves proposes the best point with one to four of its values drawn again.
func Moves(s Study) iter.Seq[Point] { return redraw(s, func() int { return 1 + rand.IntN(4) }) }

func redraw(s Study, axes func() int) iter.Seq[Point] {
	return func(yield func(Point) bool) {
		for range mostDraws {
			p := slices.Clone(s.Best)
			for _, axis := range rand.Perm(len(p))[:min(axes(), len(p))] {
				p[axis] = rand.IntN(s.Axes[axis].Len)
			}
			if !yield(p) {
				return
			}
		}
	}
}
