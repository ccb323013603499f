package tuner

import (
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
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
	// Model is nil if the run gave a cost model no time.
	Model *ModelOutcome `json:"model,omitempty"`
	// Outcomes has one element for each distinct problem, in the workload's order.
	Outcomes []Outcome `json:"outcomes"`
	// Gain is that of the whole workload, each call counted as often as it is made. Problems that
	// were not searched count at their estimated time, with no gain.
	Gain paired.Gain `json:"gain"`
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

// Searched returns the number of problems that were tuned to the end.
func (r *Result) Searched() (count int) {
	for _, o := range r.Outcomes {
		if o.Verdict.Searched() {
			count++
		}
	}
	return count
}

// Concluded reports whether the run reached a verdict on anything: a cost model or a problem.
func (r *Result) Concluded() bool {
	return r.Model != nil && r.Model.Verdict.Searched() || r.Searched() > 0
}

// ModelOutcome is what came of fitting a cost model. The fields after Seconds are set only if it was judged.
type ModelOutcome struct {
	// Verdict is Tuned if the new model was saved, and Kept or Removed for the stored one.
	Verdict Verdict `json:"verdict"`
	// Cache is the state that it chooses for. With ColdWeights, dense products are warm.
	Cache profiles.CacheState `json:"cache"`
	// Fitted and Judged count the shapes that it was fitted on, and the others that it was judged on.
	Fitted  int     `json:"fitted_shapes"`
	Judged  int     `json:"judged_shapes"`
	Seconds float64 `json:"seconds"`
	// Departures counts the judged shapes to which it gave another plan than the heuristic's, and Losses
	// those of them that were over 5% slower on two visits.
	Departures int `json:"departures"`
	Losses     int `json:"losses"`
	// Margin is the least predicted gain for which it departs, such as 0.02.
	Margin float64 `json:"margin"`
	// Gain is its geometric mean over the heuristic on the judged shapes, and Opposite that on fewer in the
	// opposite cache state. Stored is the stored model's on the judged shapes, if that took part.
	Gain     paired.Gain `json:"gain,omitzero"`
	Opposite paired.Gain `json:"opposite_gain,omitzero"`
	Stored   paired.Gain `json:"stored_gain,omitzero"`
	// Findings are those of the stored model if it was kept, and otherwise of the new one.
	Findings *Findings `json:"findings,omitempty"`
}

// Verdict says how the tuning of a problem, or of a cost model, ended.
type Verdict string

// The verdicts.
const (
	Tuned         Verdict = "tuned"          // a new plan was confirmed
	Kept          Verdict = "kept"           // nothing beat the stored plan
	Removed       Verdict = "removed"        // the stored plan lost, or no longer beats a changed heuristic
	Pinned        Verdict = "pinned"         // the cost model's choice lost, so an entry holds the heuristic's plan
	NoGain        Verdict = "no-gain"        // nothing measurably beat the heuristic and the cost model's choice
	LosesOpposite Verdict = "loses-opposite" // the winner lost in the opposite cache state
	TooSlow       Verdict = "too-slow"       // confirming a plan would take too much of the budget
	NotReached    Verdict = "not-reached"    // the budget or the context ended first
)

// Searched reports whether the problem was tuned to the end, whatever came of it.
func (v Verdict) Searched() bool { return v != TooSlow && v != NotReached }

// Outcome is what came of one problem. The fields after Verdict are complete only if it was searched.
type Outcome struct {
	Problem profiles.Problem    `json:"problem"`
	Cache   profiles.CacheState `json:"cache"`
	Verdict Verdict             `json:"verdict"`
	// Plan is nil if the heuristic stands without an entry. ByModel says that it is the cost model's choice.
	Plan    *profiles.Plan `json:"plan,omitempty"`
	ByModel bool           `json:"by_model,omitempty"`
	// Before and After are the median seconds of a call under the heuristic and under the plan.
	Before float64 `json:"before_seconds,omitempty"`
	After  float64 `json:"after_seconds,omitempty"`
	// Gain is the plan's over the heuristic, and exactly 1 if there is no plan.
	Gain paired.Gain `json:"gain,omitzero"`
	// Detectable is the smallest gain that the runs could have told from noise, such as 1.02.
	Detectable float64       `json:"detectable,omitempty"`
	Floor      measure.Floor `json:"floor,omitzero"`
	// Tried is the number of plans that the search measured.
	Tried int `json:"plans_tried,omitempty"`
	// Reduced is the smaller problem that was searched in this one's place, if any.
	Reduced *profiles.Problem `json:"reduced,omitempty"`
	// Wrong lists plans whose results differed from the heuristic's: a fault in the kernels or the machine.
	Wrong []profiles.Plan `json:"wrong,omitempty"`
}

var noGain = paired.Gain{Ratio: 1, Low: 1, High: 1}

// totalGain returns the workload's time under the heuristic over its time under the plans. Its
// bounds take every problem at the same end of its interval, so they err on the wide side.
func totalGain(jobs []*job) paired.Gain {
	var before, after, slowest, fastest float64
	for _, j := range jobs {
		gain := noGain
		if j.Plan != nil {
			gain = j.Gain
		}
		before += j.weight()
		after += j.weight() / gain.Ratio
		slowest += j.weight() / gain.Low
		fastest += j.weight() / gain.High
	}
	if before == 0 {
		return noGain
	}
	return paired.Gain{Ratio: before / after, Low: before / slowest, High: before / fastest}
}
