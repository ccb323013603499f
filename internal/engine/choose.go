package engine

import (
	"errors"
	"fmt"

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
	EntryOfRange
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
	EntryOfRange:      "tuned for a range of sizes that holds this problem, under this thread limit",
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
	// These are nil unless they took part. The entry may be one that does not hold under the thread limit, or
	// one for the same sizes with OtherStrides.
	Override     *Override
	Entry        *profiles.Entry
	Model        *CostModel
	OtherStrides bool
}

// Reason says in words how the plan was reached.
func (d *Decision) Reason() string {
	noEntry := reasons[NoEntry]
	if d.OtherStrides {
		noEntry = "the entry for these sizes was measured on other strides"
	} else if d.Entry != nil {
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

// Choose decides the plan of a callable shape under a thread limit. The first of these that has one gives it:
// the forced plan, live tuning, the profile's entry, its cost model, the heuristic.
func (s *Settings) Choose(shape profiles.Shape, limit int) Decision {
	if s.Forced != nil {
		return Decision{Plan: fitted(shape.Problem, *s.Forced, limit), Source: Forced}
	}
	if d, ok := s.override(shape, limit); ok {
		return d
	}
	return s.Profile.choose(shape, limit)
}

func (pr *Profile) choose(shape profiles.Shape, limit int) Decision {
	p := shape.Problem
	entry, holds := pr.entries.find(shape, limit)
	d := Decision{Entry: entry, OtherStrides: entry != nil && !entry.Range().Contains(shape)}
	if holds && entry.Plan != nil {
		d.Plan = fitted(p, *entry.Plan, limit)
		d.Source = sourceOf(entry, limit)
		d.Tuned = true
		return d
	}
	model := pr.ModelFor(limit)
	if !holds && model != nil && limit <= model.Stored.ThreadLimit {
		return d.byModel(model, p, limit)
	}

	d.Plan = plans.Heuristic(p, plans.Host(), limit)
	switch {
	case holds:
		d.Source = EntryWithoutGain
	case model != nil:
		return d.byModelOfFewerThreads(model, p)
	case pr.Match == profiles.NoMatch:
		d.Source = NoProfile
	default:
		d.Source = NoEntry
	}
	return d
}

func sourceOf(e *profiles.Entry, limit int) Source {
	switch {
	case e.ThreadLimit != limit:
		return EntryOfOtherLimit
	case e.Range().Exact():
		return EntryHere
	}
	return EntryOfRange
}

// byModel returns the decision with a cost model's choice.
func (d Decision) byModel(model *CostModel, p profiles.Problem, limit int) Decision {
	d.Model = model
	d.Plan, d.Tuned = model.Decide(p, limit)
	d.Source = ModelAgrees
	if d.Tuned {
		d.Source = ModelDeparts
	}
	return d
}

// byModelOfFewerThreads takes a decision that has the heuristic's plan. A model knows nothing of more threads than it
// was fitted on, but it can still choose for a problem that has no use for more.
func (d Decision) byModelOfFewerThreads(model *CostModel, p profiles.Problem) Decision {
	if d.Plan.Threads > model.Stored.ThreadLimit {
		d.Source = BeyondModel
		return d
	}
	if within := d.byModel(model, p, model.Stored.ThreadLimit); within.Tuned && within.Plan != d.Plan {
		return within
	}
	d.Model = model
	d.Source = ModelAgrees
	return d
}

func fitted(p profiles.Problem, plan profiles.Plan, limit int) profiles.Plan {
	fit, ok := plans.FitUnder(p, plan, limit)
	if !ok {
		plan.Threads = min(plan.Threads, limit)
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

// RejectedUnder says what was passed over and why: in loading, and because of a thread limit.
func (pr *Profile) RejectedUnder(limit int) (rejected []string) {
	if m := pr.ModelFor(limit); m != nil && m.Stored.ThreadLimit < limit {
		rejected = append(rejected, describe(m.Stored.Source, m.Stored.Label(),
			fmt.Sprintf("under thread limit %d it serves no problem that the heuristic gives more threads than it was fitted on", limit)))
	}
	if pr.Plans > 0 && !pr.entries.anyHoldsUnder(limit) {
		rejected = append(rejected, fmt.Sprintf("every plan: none was tuned under thread limit %d, and none holds under it", limit))
	}
	return append(rejected, pr.rejected...)
}
