package kernels

import (
	"maps"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// Explanation says which plan a call gets, and why.
type Explanation struct {
	Plan profiles.Plan `json:"plan"`
	// Tuned says that the plan comes from the profile: from Model if that is not nil, and else from Entry.
	// If both are nil it comes from live tuning.
	Tuned  bool   `json:"tuned"`
	Reason string `json:"reason"`
	// Entry is the profile's entry for the problem or for a range that holds it, or nil. It may be for another
	// thread limit or other strides. For a plan from Model it is made up, and has no measured gain.
	Entry *profiles.Entry `json:"entry"`
	// Model is the cost model that chose the plan, or nil. Unless Tuned is set, it chose the heuristic's.
	Model *profiles.Model `json:"model,omitempty"`
	// Schedule is what the plan comes to for this call. It is nil if there is no plan.
	Schedule *Schedule `json:"schedule,omitempty"`
	// Prediction is nil for ReLU and small products, whose plans follow a rule.
	Prediction *Prediction `json:"prediction,omitempty"`
}

// Schedule says in words what a plan comes to for one call: its route through the loops, its copies, its tasks and
// its scratch memory.
type Schedule = schedule.Summary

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

// Explain returns the plan that a call would get now. It runs nothing and counts no call,
// but panics as the call would if [Config.Plan] cannot run the problem. A problem that is empty, or
// that no call has, gets only a reason. [profiles.Problem.Dense] describes a call on dense operands.
// A problem that has FastMath set is explained as for such an engine with this one's profile.
func (e *Engine) Explain(p profiles.Problem) Explanation {
	return e.ExplainShape(profiles.Shape{Problem: p})
}

// ExplainShape is [Engine.Explain] for a call with any strides.
func (e *Engine) ExplainShape(shape profiles.Shape) Explanation {
	shape = (*engine.Engine)(e).ShapeOf(shape)
	p := shape.Problem
	if min(p.M, p.N, p.K) < 1 {
		return Explanation{Reason: "an empty problem needs no plan"}
	}
	if !engine.IsCallable(p) {
		return Explanation{Reason: engine.ErrNoSuchCall.Error()}
	}
	settings, limit := (*engine.Engine)(e).Settings(), e.Threads()
	d := settings.Choose(shape, limit)
	s := plans.Schedule(shape, d.Plan)
	x := Explanation{
		Plan:       d.Plan,
		Tuned:      d.Tuned,
		Reason:     d.Reason(),
		Schedule:   new(s.Summary()),
		Prediction: predict(settings.Profile.ModelFor(limit), p, d.Plan, limit),
	}
	if d.Model != nil {
		x.Model = new(d.Model.Stored)
		x.Model.Costs = maps.Clone(x.Model.Costs)
	}
	if d.Source == engine.ModelDeparts {
		d.Entry = &profiles.Entry{Problem: p, ThreadLimit: limit, Plan: &d.Plan, Source: x.Model.Source}
		d.Entry.Measured.Cache = d.Model.StateOf(p)
	}
	if d.Entry != nil {
		x.Entry = new(*d.Entry)
		if d.Entry.Plan != nil {
			x.Entry.Plan = new(*d.Entry.Plan)
		}
	}
	return x
}

// predict uses the default costs if model is nil.
func predict(model *engine.CostModel, p profiles.Problem, plan profiles.Plan, limit int) *Prediction {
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
