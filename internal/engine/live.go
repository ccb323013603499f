package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

// An Observer is live tuning as its engine sees it. It is shown calls on the goroutines that make them. It
// sees no operand, and must not keep p.
type Observer interface {
	// Pick says whether to time a call, whose work is in float32 multiply-adds.
	Pick(p *profiles.Problem, work float64) (Sample, bool)
	// Done follows each call that was picked, unless that panics.
	Done(p *profiles.Problem, s Sample, took time.Duration)
}

// A Sample goes with a call that is timed.
type Sample struct {
	// Plan, if not nil, runs the call. It must be legal for the problem.
	Plan *profiles.Plan
	// Weight and Turn are the observer's own.
	Weight float64
	Turn   any
}

// An Override puts a plan that live tuning found in place of the profile's.
type Override struct {
	// Entry names the problem and thread limit, and is what a profile says of the override.
	Entry profiles.Entry
	// Own is the plan that the engine had from its profile. Once it has another, the override is void.
	Own, Plan profiles.Plan
	Reason    string
}

// ErrTurnedOff says that the operator wants no other plan than the heuristic's.
var ErrTurnedOff = errors.New(profileVariable + " is off")

// Observe shows the calls to o until [Engine.StopObserving], and returns the overrides of earlier observers.
func (e *Engine) Observe(o Observer) (overrides []Override, err error) {
	s := e.update(func(s *Settings) {
		switch {
		case s.closed:
			err = errors.New("the engine is closed")
		case s.Forced != nil:
			err = errors.New(reasons[Forced])
		case s.Profile.Origin == TurnedOff:
			err = ErrTurnedOff
		case s.observer != nil:
			err = errors.New("the engine is being tuned already")
		default:
			s.observer, err = o, nil
		}
	})
	if err != nil {
		return nil, err
	}
	return slices.Clone(s.Overrides), nil
}

// StopObserving ends [Engine.Observe].
func (e *Engine) StopObserving() { e.update(func(s *Settings) { s.observer = nil }) }

// SetOverrides replaces them all, and keeps the slice. Of two for one call, the later counts.
func (e *Engine) SetOverrides(overrides []Override) {
	e.update(func(s *Settings) { s.Overrides = overrides })
}

// Plans returns the plan that a problem would have without any override, and the one that it has.
func (e *Engine) Plans(p profiles.Problem, limit int) (own, now profiles.Plan) {
	d := e.Settings().Choose(p, limit)
	if d.Override != nil {
		return d.Override.Own, d.Plan
	}
	return d.Plan, d.Plan
}

// Ranked returns the short list of the engine's cost model, or else of the heuristic, cheapest first.
func (e *Engine) Ranked(p profiles.Problem, limit int) []plans.Prediction {
	if m := e.Settings().Profile.ModelFor(limit); m != nil && limit <= m.Stored.ThreadLimit {
		return m.Ranked(p, limit)
	}
	return plans.NewModel(nil, plans.Host()).Ranked(p, limit)
}

// A timing is the part of a choice that serves a call which the observer has picked.
type timing struct {
	observer Observer
	sample   Sample
	start    time.Time
}

// observe returns c, or if the observer picks the call, a choice in its place whose clock is running.
func (e *Engine) observe(cache *planCache, c *Choice) *Choice {
	sample, picked := cache.observer.Pick(&c.problem, c.Work)
	if !picked {
		return c
	}
	timed := spareChoices.Get().(*Choice)
	*timed = *c
	timed.borrowed = true
	c.Done(1)
	if sample.Plan != nil {
		p, strides := timed.signature.problem()
		timed.Call.Bind(p, fitted(p, *sample.Plan, e.limit(cache.processors)), strides, e.poolOptions(cache.processors))
	}
	timed.timing = timing{cache.observer, sample, time.Now()}
	return timed
}
