package learn

import (
	"context"
	"errors"
	"slices"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
)

// leastShapes is the fewest whose spread is worth an interval.
const leastShapes = 24

// MostShapes ends a validation, since those on which no model departs take no time. Tests lower it.
var MostShapes = 2000

// A Validation is how a cost model did against the heuristic on shapes that it had not seen.
type Validation struct {
	// Shapes counts them all, and Departures those to which it gave another plan than the heuristic's.
	Shapes, Departures int
	// Gains holds the geometric means in the model's cache state and in the opposite one. It is nil if the
	// shapes were too few.
	Gains []paired.Gain
}

// Validate pays one visit to each of some newly drawn shapes, until ctx's deadline. Another shape tells
// more of a model than another visit would. The models are for one cache state, and like gives the
// comparisons their threads, setup and timer.
func Validate(ctx context.Context, like measure.Comparison, models ...*plans.Model) ([]Validation, error) {
	results, ratios := make([]Validation, len(models)), make([][2][]float64, len(models))
	for range MostShapes {
		c, places := like, make([]int, len(models))
		p := Draw().Problem
		c.Shapes = []profiles.Shape{{Problem: p}}
		state := models[0].StateOf(p)
		c.States = []profiles.CacheState{state, state.Opposite()}
		c.Plans = []profiles.Plan{plans.Heuristic(p, plans.Host(), c.Threads)}
		for i, m := range models {
			plan := m.Choose(p, c.Threads)
			if !slices.Contains(c.Plans, plan) {
				c.Plans = append(c.Plans, plan)
			}
			places[i] = slices.Index(c.Plans, plan)
		}
		err := ctx.Err()
		if len(c.Plans) > 1 {
			err = c.Visit(ctx)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			break
		} else if err != nil {
			return nil, err
		}
		for i, place := range places {
			gains := []paired.Gain{{Ratio: 1}, {Ratio: 1}}
			results[i].Shapes++
			if place > 0 {
				gains = c.Gains(place)
				results[i].Departures++
			}
			for state, gain := range gains {
				ratios[i][state] = append(ratios[i][state], gain.Ratio)
			}
		}
	}
	for i, r := range ratios {
		if len(r[0]) >= leastShapes {
			results[i].Gains = []paired.Gain{paired.Mean(r[0], paired.Confidence), paired.Mean(r[1], paired.Confidence)}
		}
	}
	return results, nil
}
