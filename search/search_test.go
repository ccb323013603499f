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

func TestTPELearnsEachValueOfASwitch(t *testing.T) {
	for cheap := range 2 {
		s := search.Study{Axes: []search.Axis{{Len: 2}}, Best: search.Point{cheap}}
		for i := range 32 {
			value := cheap
			if i >= 8 {
				value = 1 - cheap
			}
			s.Trials = append(s.Trials, search.Trial{Point: search.Point{value}, Cost: float64(i)})
		}
		var counts [2]int
		for range 10 {
			for p := range tpe.Propose(s) {
				counts[p[0]]++
			}
		}
		if counts[cheap] < 2*counts[1-cheap] {
			t.Errorf("the values were proposed %v times, and %d is the cheap one", counts, cheap)
		}
	}
}

func TestEachStrategyFindsAPlantedOptimum(t *testing.T) {
	goal := search.Point{4, 0, 2, 1, 0}
	for name, strategy := range map[string]search.Strategy{
		"descent": search.Descent, "exhaustive": search.Exhaustive, "moves": search.Moves, "random": search.Random, "tpe": tpe.Propose,
	} {
		s := search.Study{Axes: axes, Best: search.Point{0, 2, 6, 0, 5}}
		seen := map[string]bool{}
		for turn := 0; turn < 1000 && !slices.Equal(s.Best, goal); turn++ {
			var trials []search.Trial
			for p := range strategy(s) {
				if !seen[fmt.Sprint(p)] {
					seen[fmt.Sprint(p)] = true
					trials = append(trials, search.Trial{Point: slices.Clone(p), Cost: float64(differences(p, goal))})
				}
			}
			s.Trials = append(s.Trials, trials...)
			slices.SortStableFunc(s.Trials, func(a, b search.Trial) int { return cmp.Compare(a.Cost, b.Cost) })
			s.Best = s.Trials[0].Point
		}
		if !slices.Equal(s.Best, goal) {
			t.Errorf("%s ended at %v", name, s.Best)
		}
	}
}
