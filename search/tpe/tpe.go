// Package tpe is a search strategy that learns from the trials so far. It is a package of its own, so that
// only its users link goptuna.
package tpe

import (
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/c-bata/goptuna"
	"github.com/c-bata/goptuna/tpe"

	"github.com/autotune/autotune/search"
)

const (
	memory = 32 // trials that a goptuna study is told of; its cost grows with their number
	draws  = 16
)

// Propose proposes what goptuna's tree-structured Parzen estimator suggests.
func Propose(s search.Study) iter.Seq[search.Point] {
	return func(yield func(search.Point) bool) {
		study := must(goptuna.CreateStudy("search",
			goptuna.StudyOptionLogger(nil),
			goptuna.StudyOptionSampler(tpe.NewSampler(
				tpe.SamplerOptionSeed(rand.Int64()),
				// goptuna looks up a trial's weight by its value on a switch, so unequal ones hide that value's results.
				tpe.SamplerOptionWeights(func(trials int) []float64 { return slices.Repeat([]float64{1}, trials) }),
				// With many more draws than an axis has values, goptuna proposes the same point for ever.
				tpe.SamplerOptionNumberOfEICandidates(3)))))
		n := min(len(s.Trials), memory)
		for i := range n {
			trial, params := s.Trials[i+(len(s.Trials)-n)*i*i*i/(n*n*n)], map[string]float64{} // densest among the best
			for axis, value := range trial.Point {
				params[strconv.Itoa(axis)] = float64(value)
			}
			must(study.Storage.CloneTrial(study.ID, goptuna.FrozenTrial{State: goptuna.TrialStateComplete, Value: trial.Cost, InternalParams: params}))
		}
		for range draws {
			p := make(search.Point, len(s.Axes))
			for axis, a := range s.Axes {
				p[axis] = draw(study, axis, a)
			}
			if !yield(p) {
				return
			}
		}
	}
}

// draw returns a value on an axis. It draws again if it gets the one past the end.
func draw(study *goptuna.Study, axis int, a search.Axis) int {
	for {
		value := int(must(study.Sampler.Sample(study, goptuna.FrozenTrial{}, strconv.Itoa(axis), distribution(a))))
		if value < a.Len {
			return value
		}
	}
}

// distribution describes an axis to goptuna.
func distribution(a search.Axis) any {
	if a.Ordered {
		// One past the end, since start-up draws never reach the upper bound.
		return goptuna.IntUniformDistribution{Low: 0, High: a.Len}
	}
	return goptuna.CategoricalDistribution{Choices: make([]string, a.Len)}
}

// must is for goptuna's in-memory storage, which fails only when it is misused.
func must[T any](value T, err error) T {
	if err != nil {
		panic("tpe: " + err.Error())
	}
	return value
}
