package probe

import (
	"github.com/autotune/autotune/kernels/internal/plans"
	"github.com/autotune/autotune/profiles"
)

type (
	// A Model is a cost model that is ready to count, predict, rank and choose plans.
	Model = plans.Model
	// A Prediction is a Plan with the Seconds that a model expects of it.
	Prediction = plans.Prediction
	// A Part is a named share of a call's Seconds.
	Part = plans.Part
	// A Term is what a model has a cost for: its Name, the Part that it belongs to, and its Stage.
	Term = plans.Term
)

// NewModel prepares a cost model for use on a CPU. For nil it returns the heuristic.
func NewModel(fitted *profiles.Model, cpu profiles.CPU) *Model { return plans.NewModel(fitted, cpu) }

// Terms lists the terms in the order of a model's costs and counts. A place that is not used has no name.
func Terms() []Term { return plans.Terms() }

// Combine returns the time of a call from that of each stage of its terms, and how much it grows with each.
func Combine(stages [3]float64) (total float64, slopes [3]float64) { return plans.Combine(stages) }

// Digest names the heuristic: it changes with the terms and with their default costs.
func Digest() string { return plans.Digest() }

// SpaceAround is [Space] with another fitted plan in the place of the heuristic's.
func SpaceAround(start profiles.Plan, p profiles.Problem, cpu profiles.CPU, limit int) []Axis {
	return plans.SpaceAround(start, p, cpu, limit)
}
