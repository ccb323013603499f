package kernels

import (
	"maps"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

// Explanation says which plan a call gets, and why.
type Explanation struct {
	Plan profiles.Plan `json:"plan"`
	// Tuned says that the plan comes from the profile: from Model if that is not nil, and else from Entry.
	// If both are nil it comes from live tuning.
	Tuned  bool   `json:"tuned"`
	Reason string `json:"reason"`
	// Entry is the profile's entry for the problem, under this thread limit or another, or nil. If Tuned is
	// set there is always one, with a plan. For a plan from Model it is made up, and has no measured gain.
	Entry *profiles.Entry `json:"entry"`
	// Model is the cost model that chose the plan, or nil. Unless Tuned is set, it chose the heuristic's.
	Model *profiles.Model `json:"model,omitempty"`
	// Prediction is nil for ReLU and small products, whose plans follow a rule.
	Prediction *Prediction `json:"prediction,omitempty"`
}

// Prediction is what a call should take: by the cost model in use, or by the default costs if there is none.
type Prediction struct {
	// Cache is the state for which the plans are compared.
	Cache   profiles.CacheState `json:"cache"`
	Seconds float64             `json:"seconds"`
	// Parts divides Seconds by what it is spent on. The names may change between releases.
	Parts map[string]float64 `json:"parts"`
	// RunnerUp is the best of the other plans that were weighed, or nil. It can be the faster one,
	// where the cost model does not decide, or is not sure enough of the gain.
	RunnerUp        *profiles.Plan `json:"runner_up"`
	RunnerUpSeconds float64        `json:"runner_up_seconds"`
}

var reasons = [...]string{
	noProfile:            "no profile is in use",
	notTuned:             "the profile has no usable entry for this problem",
	noGain:               "tuning found no measurable gain",
	otherLimit:           "what was measured under another thread limit does not hold under this one",
	tunedHere:            "tuned for this problem and thread limit",
	tunedUnderOtherLimit: "tuned under another thread limit, which changes neither this plan nor the heuristic that it beat",
}

// Explain returns the plan that a call would get now. It runs nothing and counts no call,
// but panics as the call would if [Config.Plan] cannot run the problem. A problem that is empty, or
// that no call has, gets only a reason. [profiles.Problem.Dense] describes a call on dense operands.
func (e *Engine) Explain(p profiles.Problem) Explanation {
	if min(p.M, p.N, p.K) < 1 {
		return Explanation{Reason: "an empty problem needs no plan"}
	}
	if !isCallable(p) {
		return Explanation{Reason: errNoSuchCall.Error()}
	}
	book, limit := e.book(), e.Threads()
	var x Explanation
	x.Plan, x.Tuned = e.planFor(book, p, limit)
	model := book.modelFor(limit)
	x.Prediction = predict(model, p, x.Plan, limit)
	if e.config.Plan != nil {
		x.Reason = "the engine runs the plan that it was given"
		return x
	}
	if l := e.lessonFor(book, p, limit); l != nil {
		x.Reason = "tuned live, " + l.Reason
		return x
	}

	d := book.decide(p, limit)
	switch x.Reason = reasons[d.why]; {
	case model == nil || d.why >= tunedHere || d.why == noGain:
	case d.model == nil:
		x.Reason += "; the heuristic gives it more threads than any cost model was fitted on"
	case d.tuned:
		x.Reason += "; the cost model predicts a gain above its margin"
	case x.Prediction == nil:
		x.Reason += "; it follows a rule, and not the cost model"
	default:
		x.Reason += "; the cost model predicts no sure gain over the heuristic"
	}
	if d.model != nil {
		x.Model = new(*d.model)
		x.Model.Costs = maps.Clone(d.model.Costs)
	}
	if d.model != nil && d.tuned {
		d.entry = &profiles.Entry{Problem: p, ThreadLimit: limit, Plan: &x.Plan, Source: d.model.Source}
		d.entry.Measured.Cache = model.StateOf(p)
	}
	if d.entry != nil {
		x.Entry = new(*d.entry)
		if d.entry.Plan != nil {
			x.Entry.Plan = new(*d.entry.Plan)
		}
	}
	return x
}

// predict uses the default costs if model is nil.
func predict(model *costModel, p profiles.Problem, plan profiles.Plan, limit int) *Prediction {
	m := plans.NewModel(nil, plans.Host())
	if model != nil {
		m = model.Model
	}
	seconds, parts := m.Predict(p, plan, m.StateOf(p))
	if parts == nil {
		return nil
	}
	prediction := &Prediction{Cache: m.StateOf(p), Seconds: seconds, Parts: map[string]float64{}}
	for _, part := range parts {
		prediction.Parts[part.Name] = part.Seconds
	}
	for _, other := range m.Ranked(p, limit) {
		if other.Plan != plan {
			prediction.RunnerUp, prediction.RunnerUpSeconds = &other.Plan, other.Seconds
			break
		}
	}
	return prediction
}
