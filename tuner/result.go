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

// Verdict says how the tuning of a problem ended.
type Verdict string

// The verdicts.
const (
	Tuned         Verdict = "tuned"          // a new plan was confirmed
	Kept          Verdict = "kept"           // nothing beat the stored plan
	Removed       Verdict = "removed"        // the stored plan lost to the heuristic, or no longer beats a changed one
	NoGain        Verdict = "no-gain"        // nothing beat the heuristic measurably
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
	// Plan is nil if the heuristic stands.
	Plan *profiles.Plan `json:"plan,omitempty"`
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
