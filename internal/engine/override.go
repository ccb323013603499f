package engine

import (
	"slices"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

// An Override is an entry that live tuning has put before the profile.
type Override struct {
	Entry profiles.Entry
	// Over is the profile that the engine had then. Where a later one has another plan, that plan wins.
	Over   *Profile
	Reason string
}

// SetOverrides replaces them all, and keeps the slice. Of two for one call, the later counts.
func (e *Engine) SetOverrides(overrides []Override) {
	e.update(func(s *Settings) { s.Overrides = overrides })
}

// override returns the decision of the latest override that serves a call, if there is one.
func (s *Settings) override(shape profiles.Shape, limit int) (Decision, bool) {
	for i := range slices.Backward(s.Overrides) {
		o := &s.Overrides[i]
		if o.Entry.ThreadLimit != limit || !serves(&o.Entry, shape) || s.supersedes(o, shape) {
			continue
		}
		if o.Entry.Plan == nil {
			return Decision{Plan: plans.Heuristic(shape.Problem, plans.Host(), limit), Source: Live, Override: o}, true
		}
		return Decision{Plan: fitted(shape.Problem, *o.Entry.Plan, limit), Source: Live, Tuned: true, Override: o}, true
	}
	return Decision{}, false
}

// supersedes reports whether a profile that came after an override has changed a call's plan.
func (s *Settings) supersedes(o *Override, shape profiles.Shape) bool {
	limit := o.Entry.ThreadLimit
	return s.Profile != o.Over && s.Profile.choose(shape, limit).Plan != o.Over.choose(shape, limit).Plan
}

// OverridesInForce returns those for a thread limit that no later profile has superseded at their largest sizes.
func (s *Settings) OverridesInForce(limit int) []Override {
	return slices.DeleteFunc(slices.Clone(s.Overrides), func(o Override) bool {
		return o.Entry.ThreadLimit != limit || s.supersedes(&o, o.Entry.Range().Largest())
	})
}
