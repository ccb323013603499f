package search_test

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/autotune/autotune/search"
	"github.com/autotune/autotune/search/tpe"
)

var axes = []search.Axis{{Len: 5, Ordered: true}, {Len: 3}, {Len: 7, Ordered: true}, {Len: 2}, {Len: 6, Ordered: true}}

func differences(p, q search.Point) (count int) {
	for i := range p {
		if p[i] != q[i] {
			count++
		}
	}
	return count
}

func distinct(points iter.Seq[search.Point]) int {
	seen := map[string]bool{}
	for p := range points {
		seen[fmt.Sprint(p)] = true
	}
	return len(seen)
}

func TestStrategiesStayInTheSpaceAndEnd(t *testing.T) {
	for _, axes := range [][]search.Axis{axes, nil} {
		for _, strategy := range []search.Strategy{search.Descent, search.Exhaustive, search.Moves, search.Random, tpe.Propose} {
			s := search.Study{Axes: axes, Best: make(search.Point, len(axes))}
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
	s := search.Study{Axes: axes, Best: search.Point{1, 1, 1, 1, 1}}
	if got := distinct(search.Exhaustive(s)); got != 5*3*7*2*6 {
		t.Errorf("Exhaustive gives %d points", got)
	}
	if got := distinct(search.Descent(s)); got != 1+4+2+6+1+5 {
		t.Errorf("Descent gives %d points", got)
	}
	for p := range search.Moves(s) {
		if differences(p, s.Best) > 4 {
			t.Errorf("%v is no move from %v", p, s.Best)
		}
	}
}

func TestTPEFavoursWhatWasCheap(t *testing.T) {
	goal := search.Point{4, 2, 0, 1, 3}
	distance := func(strategy search.Strategy) (sum float64) {
		s, n := search.Study{Axes: axes, Best: goal}, 0.0
		for p := range search.Exhaustive(s) {
			s.Trials = append(s.Trials, search.Trial{Point: p, Cost: float64(differences(p, goal))})
		}
		slices.SortFunc(s.Trials, func(a, b search.Trial) int { return cmp.Compare(a.Cost, b.Cost) })
		for range 20 {
			for p := range strategy(s) {
				sum, n = sum+float64(differences(p, goal)), n+1
			}
		}
		return sum / n
	}
	if learned, random := distance(tpe.Propose), distance(search.Random); learned > random-0.3 {
		t.Errorf("TPE's points differ from the best on %.2f axes, and random ones on %.2f", learned, random)
	}
}
