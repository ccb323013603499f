package race

import (
	"testing"

	"github.com/autotune/autotune/profiles"
)

func TestNoLosingSizeHidesAmongItsNeighbours(t *testing.T) {
	const leastPairs = 8
	for first := 40; first < 50; first++ {
		last := first + 9
		var pairs []Pair
		for range leastPairs {
			for m := 1; m <= 128; m++ {
				pair := Pair{Shape: profiles.Shape{Problem: profiles.Problem{M: m, N: 400, K: 400}}, Baseline: 1, Challenger: 0.6}
				if m >= first && m <= last {
					pair.Challenger = 1.1
				}
				pairs = append(pairs, pair)
			}
		}
		pieces := Pieces(pairs, leastPairs)
		if len(pieces) != 3 {
			t.Fatalf("a loss from %d rows gives %d pieces", first, len(pieces))
		}
		lost := pieces[1]
		if !lost.Loses || lost.Range.Smallest().Problem.M > first || lost.Range.Largest().Problem.M < last {
			t.Errorf("a loss from %d to %d rows is found at %v", first, last, lost.Range)
		}
	}
}
