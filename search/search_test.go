package search

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"testing"
)

var axes = []Axis{{5, true}, {3, false}, {7, true}, {2, false}, {6, true}}

func differences(p, q Point) (count int) {
	for i := range p {
		if p[i] != q[i] {
			count++
		}
	}
	return count
}

func distinct(points iter.Seq[Point]) int {
	seen := map[string]bool{}
	for p := range points {
		seen[fmt.Sprint(p)] = true
	}
	return len(seen)
}

func TestStrategiesStayInTheSpaceAndEnd(t *testing.T) {
	for _, axes := range [][]Axis{axes, nil} {
		for _, strategy := range []Strategy{Descent, Exhaustive, Moves, Random, TPE} {
			s := Study{Axes: axes, Best: make(Point, len(axes))}
			for p := range strategy(s) {
				for i, a := range axes {
					if p[i] < 0 || p[i] >= a.Len {
						t.Fatalf("%v is outside %v", p, axes)
					}
				}
			}
			if slices.Max(append(s.Best, 0)) != 0 {
				t.Errorf("the best point became %v", s.Best)
			}
		}
	}
}

func TestWhatEachStrategyCovers(t *testing.T) {
	s := Study{Axes: axes, Best: Point{1, 1, 1, 1, 1}}
	if got := distinct(Exhaustive(s)); got != 5*3*7*2*6 {
		t.Errorf("Exhaustive gives %d points", got)
	}
	if got := distinct(Descent(s)); got != 1+4+2+6+1+5 {
		t.Errorf("Descent gives %d points", got)
	}
	for p := range Moves(s) {
		if differences(p, s.Best) > 4 {
			t.Errorf("%v is no move from %v", p, s.Best)
		}
	}
}

func TestTPEFavoursWhatWasCheap(t *testing.T) {
	goal := Point{4, 2, 0, 1, 3}
	distance := func(strategy Strategy) (sum float64) {
		s, n := Study{Axes: axes, Best: goal}, 0.0
		for p := range Exhaustive(s) {
			s.Trials = append(s.Trials, Trial{p, float64(differences(p, goal))})
		}
		slices.SortFunc(s.Trials, func(a, b Trial) int { return cmp.Compare(a.Cost, b.Cost) })
		for range 20 {
			for p := range strategy(s) {
				sum, n = sum+float64(differences(p, goal)), n+1
			}
		}
		return sum / n
	}
	if tpe, random := distance(TPE), distance(Random); tpe > random-0.3 {
		t.Errorf("TPE's points differ from the best on %.2f axes, and random ones on %.2f", tpe, random)
	}
}
