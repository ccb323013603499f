package tuner

import (
	"cmp"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/internal/race"
	"github.com/autotune/autotune/tuner/learn"
	"github.com/autotune/autotune/tuner/measure"
)

// Result is what [Tune] found.
type Result struct {
	// Bundle holds this CPU's profile, ready for [kernels.Engine.Use], and whatever else the file held.
	Bundle *profiles.Bundle `json:"-"`
	// Backup, if not empty, is where a damaged file at Options.Path was moved.
	Backup string `json:"backup,omitempty"`
	// Unsaved says that writing to Options.Path failed, so the file lacks some of what Bundle holds.
	Unsaved bool `json:"unsaved,omitempty"`
	// ThreadLimit is the one that the plans are for.
	ThreadLimit int `json:"thread_limit"`
	// Model is nil if the run timed too few problems for a cost model, or ended before it was validated.
	Model *ModelOutcome `json:"model,omitempty"`
	// Outcomes has one element for each problem or range, in the workload's order.
	Outcomes []Outcome `json:"outcomes"`
	// Gain is that of the whole workload, each call counted as often as it is made. Problems that
	// were not searched count at their estimated time, with no gain.
	Gain paired.Gain `json:"gain"`
	// Opposite is that with every cache state that was a guess turned into its opposite. It is zero if none was.
	Opposite paired.Gain `json:"opposite_gain,omitzero"`
	// Busy says that other work competed for the cores.
	Busy bool `json:"busy"`
	// Seconds is the wall time taken.
	Seconds float64 `json:"seconds"`
	// Interrupted says that the context ended the run, and not the budget.
	Interrupted bool `json:"interrupted,omitempty"`
	// Needs is zero if the run ended before it had measured the machine.
	Needs Needs `json:"needs,omitzero"`
}

// Needs holds rough budgets, in seconds, for searching a workload's quickest problem and all of them.
type Needs struct {
	One float64 `json:"one_problem_seconds"`
	All float64 `json:"all_problems_seconds"`
}

// needsOf returns the budgets for tasks that each take at least so many seconds.
func needsOf(seconds []float64) Needs {
	const survey, slack = 0.5, 1.25 // the next run's estimates will differ
	return Needs{One: survey + slack*slices.Min(seconds), All: survey + slack*floats.Sum(seconds)/firstPassShare}
}

// Count returns the number of problems that ended with a verdict.
func (r *Result) Count(v Verdict) (count int) {
	for _, o := range r.Outcomes {
		if o.Verdict == v {
			count++
		}
	}
	return count
}

// Concluded reports whether the run decided anything: on a cost model or on a problem.
func (r *Result) Concluded() bool { return r.Model != nil || r.Count(NotReached) < len(r.Outcomes) }

// Verdict says how the tuning of a problem, or of a cost model, ended.
type Verdict string

// The verdicts.
const (
	Tuned      Verdict = "tuned"       // it is faster than the heuristic, and was saved
	NoGain     Verdict = "no-gain"     // the heuristic stands
	NotReached Verdict = "not-reached" // the budget or the context ended first
)

// Outcome is what came of one problem or range. The fields after Verdict are complete only if it was reached.
type Outcome struct {
	profiles.Range
	Cache   profiles.CacheState `json:"cache"`
	Verdict Verdict             `json:"verdict"`
	// Plan is nil unless the problem was tuned. Heuristic is the plan that it beat.
	Plan      *profiles.Plan `json:"plan,omitempty"`
	Heuristic *profiles.Plan `json:"heuristic,omitempty"`
	// Entries are those that have the plan. They leave out the sizes of a range at which it lost.
	Entries []profiles.Entry `json:"entries,omitempty"`
	// Before and After are the median seconds of the heaviest call, under the heuristic and under the plan.
	Before float64 `json:"before_seconds,omitempty"`
	After  float64 `json:"after_seconds,omitempty"`
	// Gain is the plan's over the heuristic, and exactly 1 if there is no plan.
	Gain paired.Gain `json:"gain,omitzero"`
	// Opposite is its gain in the opposite cache state, and zero unless Cache was a guess.
	Opposite paired.Gain `json:"opposite_gain,omitzero"`
	// Detectable is the smallest gain that the runs could have told from noise, such as 1.02. It is 1 if
	// the search found no plan to confirm.
	Detectable float64       `json:"detectable,omitempty"`
	Floor      measure.Floor `json:"floor,omitzero"`
	// Tried is the number of plans that the search measured.
	Tried int `json:"plans_tried,omitempty"`
	// Reduced is the smaller problem that was searched in this one's place, if any.
	Reduced *profiles.Problem `json:"reduced,omitempty"`
}

var noGain = paired.Gain{Ratio: 1, Low: 1, High: 1}

// ModelOutcome is what came of fitting a cost model. It describes the stored one if that did better.
type ModelOutcome struct {
	Verdict Verdict `json:"verdict"`
	// Cache is the state that it chooses for. With ColdWeights, dense products are warm.
	Cache profiles.CacheState `json:"cache"`
	// Fitted counts the shapes that it was fitted on, and Unseen the others that it was validated on.
	// To Departures of those it gave another plan than the heuristic's.
	Fitted     int `json:"fitted_shapes"`
	Unseen     int `json:"judged_shapes"`
	Departures int `json:"departures"`
	// Margin is the least predicted gain for which it departs, such as 0.02.
	Margin float64 `json:"margin"`
	// Gain is its geometric mean over the heuristic on the unseen shapes, and Opposite that in the opposite cache state.
	Gain     paired.Gain `json:"gain"`
	Opposite paired.Gain `json:"opposite_gain"`
}

// concludeModel saves the best of the fitted cost model and any stored one after it, or none, and fills in the outcome.
func (r *tuning) concludeModel(models []profiles.Model, results []learn.Validation) {
	best, won := bestModel(results)
	m, v := models[best], results[best]
	earlier := r.result.Model
	r.result.Model = &ModelOutcome{
		Verdict: Tuned, Cache: m.Measured.Cache, Margin: m.Margin,
		Fitted: r.problems, Unseen: v.Shapes, Departures: v.Departures,
		Gain: v.Gains[0], Opposite: v.Gains[1],
	}
	if won {
		m.ThreadLimit = r.Threads
		m.Measured = profiles.Measurement{
			Cache: m.Measured.Cache, Gain: v.Gains[0].Ratio, Low: v.Gains[0].Low, High: v.Gains[0].High, Pairs: v.Shapes,
			Date: time.Now(), Baseline: plans.Digest(), Release: profiles.ThisRelease(),
		}
		r.store.putModel(m)
		return
	}

	r.result.Model.Verdict = NoGain
	// A stored one has won before, perhaps on far more shapes, so it stays unless it loses or that win is out of date.
	dropsStored := len(models) > 1 && (models[1].Measured.Baseline != plans.Digest() || results[1].Gains[0].Slower())
	if dropsStored {
		r.store.putModel(profiles.Model{ThreadLimit: r.Threads})
	} else if earlier != nil && earlier.Verdict == Tuned {
		r.result.Model = earlier
	}
}

// bestModel returns the place of the best of those that beat the heuristic, or 0 and false if none does.
func bestModel(results []learn.Validation) (best int, won bool) {
	for i, v := range results {
		wins := v.Gains[0].Faster() && race.Holds(v.Gains[1].Ratio)
		if wins && (!won || v.Gains[0].Ratio > results[best].Gains[0].Ratio) {
			best, won = i, true
		}
	}
	return best, won
}

// totalGain returns the workload's time under the heuristic over its time under the plans, given the gain of each
// task's. Its bounds take every problem at the same end of its interval, so they err on the wide side.
func totalGain(tasks []*task, gainOf func(*task) paired.Gain) paired.Gain {
	var before, after, slowest, fastest float64
	for _, t := range tasks {
		gain := cmp.Or(gainOf(t), noGain)
		weight := t.count * cmp.Or(t.Before, t.cost.Call)
		served := weight * t.servedShare()
		before += weight
		after += weight - served + served/gain.Ratio
		slowest += weight - served + served/gain.Low
		fastest += weight - served + served/gain.High
	}
	if before == 0 {
		return noGain
	}
	return paired.Gain{Ratio: before / after, Low: before / slowest, High: before / fastest}
}

// servedShare returns the share of a task's work that its entries serve.
func (t *task) servedShare() float64 {
	var served, all float64
	for _, call := range t.calls {
		all += call.work
		if slices.ContainsFunc(t.Entries, func(e profiles.Entry) bool { return e.Range().Contains(call.shape) }) {
			served += call.work
		}
	}
	return served / all
}
