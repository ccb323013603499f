package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

// IsCallable reports whether any call has this problem.
func IsCallable(p profiles.Problem) bool {
	if p.Op == profiles.BatchMatMul {
		return p.Batch > 1 && IsCallable(p.Single())
	}
	if p.Batch != 0 || p.SharedA || p.SharedB {
		return false
	}
	switch p.Op {
	case profiles.MatMul:
		return (p.Type == profiles.F32 || p.Type == profiles.F64 || p.HalfB()) && !p.BF16Input
	case profiles.Weights:
		_, err := WeightFormat(p.Type)
		block, _ := p.Type.Block()
		return err == nil && p.K%block == 0 && p.TransB && !p.TransA && !p.Aliased
	case profiles.ReLU, profiles.ReLUInPlace, profiles.ReLUGradient:
		return p == profiles.Problem{Op: p.Op, M: 1, N: p.N, K: 1}
	}
	return false
}

// ErrNoSuchCall is the reason for a problem that is not callable.
var ErrNoSuchCall = errors.New("no call has this operation with this type, shape and layout")

// A Source says where a plan comes from or, for the heuristic's, why from nowhere else.
type Source uint8

// The sources.
const (
	Forced Source = iota
	Live
	EntryHere
	EntryOfOtherLimit
	EntryWithoutGain
	ModelDeparts
	ModelAgrees
	BeyondModel
	NoEntry
	NoProfile
)

var reasons = [...]string{
	Forced:            "the engine runs the plan that it was given",
	Live:              "tuned live",
	EntryHere:         "tuned for this problem and thread limit",
	EntryOfOtherLimit: "tuned under another thread limit, which changes neither this plan nor the heuristic that it beat",
	EntryWithoutGain:  "tuning found no measurable gain",
	ModelDeparts:      "the cost model predicts a gain above its margin",
	ModelAgrees:       "the cost model predicts no sure gain over the heuristic",
	BeyondModel:       "the heuristic gives it more threads than any cost model was fitted on",
	NoEntry:           "the profile has no usable entry for this problem",
	NoProfile:         "no profile is in use",
}

// A Decision is a call's fitted plan, and how it was reached.
type Decision struct {
	Plan   profiles.Plan
	Source Source
	// Tuned says that tuning, of any kind, put the plan in place of the heuristic's.
	Tuned bool
	// These are nil unless they took part. The entry may be one that does not hold under the thread limit.
	Override *Override
	Entry    *profiles.Entry
	Model    *CostModel
}

// Reason says in words how the plan was reached.
func (d *Decision) Reason() string {
	noEntry := reasons[NoEntry]
	if d.Entry != nil {
		noEntry = "what was measured under another thread limit does not hold under this one"
	}
	switch d.Source {
	case Live:
		return reasons[Live] + ", " + d.Override.Reason
	case NoEntry:
		return noEntry
	case ModelDeparts, ModelAgrees, BeyondModel:
		return noEntry + "; " + reasons[d.Source]
	}
	return reasons[d.Source]
}

// Choose decides a callable problem's plan under a thread limit. The first of these that has one gives it:
// the forced plan, live tuning, the profile's entry, its cost model, the heuristic.
func (s *Settings) Choose(p profiles.Problem, limit int) Decision {
	if s.Forced != nil {
		return Decision{Plan: fitted(p, *s.Forced, limit), Source: Forced}
	}
	d := s.Profile.choose(p, limit)
	for i := range slices.Backward(s.Overrides) {
		if o := &s.Overrides[i]; o.Entry.Problem == p && o.Entry.ThreadLimit == limit && o.Own == d.Plan {
			return Decision{Plan: fitted(p, o.Plan, limit), Source: Live, Tuned: o.Plan != plans.Heuristic(p, plans.Host(), limit), Override: o}
		}
	}
	return d
}

func (pr *Profile) choose(p profiles.Problem, limit int) (d Decision) {
	entry, holds := pr.entry(p, limit)
	model := pr.ModelFor(limit)
	switch d.Entry = entry; {
	case holds && d.Entry.Plan != nil:
		if d.Source = EntryHere; d.Entry.ThreadLimit != limit {
			d.Source = EntryOfOtherLimit
		}
		d.Plan, d.Tuned = fitted(p, *d.Entry.Plan, limit), true
		return d
	case holds:
		d.Source = EntryWithoutGain
	case model != nil && limit <= model.Stored.ThreadLimit:
		return d.by(model, p, limit)
	case model != nil:
		d.Source = BeyondModel
	case pr.Match == profiles.NoMatch:
		d.Source = NoProfile
	default:
		d.Source = NoEntry
	}
	d.Plan = plans.Heuristic(p, plans.Host(), limit)
	// A model knows nothing of more threads than it was fitted on, but some problems have no use for more.
	if d.Source == BeyondModel && d.Plan.Threads <= model.Stored.ThreadLimit {
		if within := d.by(model, p, model.Stored.ThreadLimit); within.Tuned && within.Plan != d.Plan {
			return within
		}
		d.Source, d.Model = ModelAgrees, model
	}
	return d
}

// by returns the decision with a cost model's choice.
func (d Decision) by(model *CostModel, p profiles.Problem, limit int) Decision {
	d.Model, d.Source = model, ModelAgrees
	if d.Plan, d.Tuned = model.Decide(p, limit); d.Tuned {
		d.Source = ModelDeparts
	}
	return d
}

func fitted(p profiles.Problem, plan profiles.Plan, limit int) profiles.Plan {
	plan.Threads = min(plan.Threads, limit)
	fit, ok := plans.Fit(p, plans.Host(), plan)
	if !ok {
		panic("kernels: " + plans.Check(p, plans.Host(), plan).Error())
	}
	return fit
}

// ModelFor returns the cost model for a thread limit, or else the one fitted on the most threads.
// It returns nil if there is none.
func (pr *Profile) ModelFor(limit int) *CostModel {
	for i := range pr.models {
		if pr.models[i].Stored.ThreadLimit >= limit || i == len(pr.models)-1 {
			return &pr.models[i]
		}
	}
	return nil
}

// entry returns the entry for p whose measurement holds under the limit, or failing that any other.
func (pr *Profile) entry(p profiles.Problem, limit int) (e *profiles.Entry, holds bool) {
	entries := pr.entries[p]
	i := slices.IndexFunc(entries, func(e profiles.Entry) bool { return e.ThreadLimit == limit })
	if i < 0 {
		i = slices.IndexFunc(entries, func(e profiles.Entry) bool { return holdsUnder(&e, limit) })
	}
	if entries == nil {
		return nil, false
	}
	return &entries[max(i, 0)], i >= 0
}

// holdsUnder reports whether another thread limit leaves both sides of the entry's measurement
// as they were: the plan still gets its threads, and the heuristic is the one that it met.
func holdsUnder(e *profiles.Entry, limit int) bool {
	return e.ThreadLimit == limit || (e.Plan == nil || e.Plan.Threads <= limit) &&
		plans.Heuristic(e.Problem, plans.Host(), limit) == plans.Heuristic(e.Problem, plans.Host(), e.ThreadLimit)
}

// servesUnder reports whether any plan's measurement holds under a thread limit.
func (pr *Profile) servesUnder(limit int) bool {
	for _, entries := range pr.entries {
		if slices.ContainsFunc(entries, func(e profiles.Entry) bool { return e.Plan != nil && holdsUnder(&e, limit) }) {
			return true
		}
	}
	return false
}

// RejectedUnder says what was passed over and why: in loading, and because of a thread limit.
func (pr *Profile) RejectedUnder(limit int) (rejected []string) {
	if m := pr.ModelFor(limit); m != nil && m.Stored.ThreadLimit < limit {
		rejected = append(rejected, describe(m.Stored.Source, m.Stored.Label(),
			fmt.Sprintf("under thread limit %d it serves no problem that the heuristic gives more threads than it was fitted on", limit)))
	}
	if pr.Plans > 0 && !pr.servesUnder(limit) {
		rejected = append(rejected, fmt.Sprintf("every plan: none was tuned under thread limit %d, and none holds under it", limit))
	}
	return append(rejected, pr.rejected...)
}
