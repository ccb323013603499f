package paired

import (
	"context"
	"math/rand/v2"
	"slices"
)

// Sample times so many sides in rounds, for as long as more wants another, and returns the times of each
// side, paired by index. If ctx ends or take fails, it returns the complete rounds with the error.
//
// Going first can cost more than the sides differ by, so a round in random order is followed by its mirror image.
func Sample(ctx context.Context, sides int, take func(side int) (float64, error), more func(times [][]float64) bool) ([][]float64, error) {
	times, round := make([][]float64, sides), make([]float64, sides)
	var order []int
	for done := 0; done == 0 || more(times); done++ {
		slices.Reverse(order)
		if done%2 == 0 {
			order = rand.Perm(sides)
		}
		for _, side := range order {
			err := ctx.Err()
			if err == nil {
				round[side], err = take(side)
			}
			if err != nil {
				return times, err
			}
		}
		for side, seconds := range round {
			times[side] = append(times[side], seconds)
		}
	}
	return times, nil
}
