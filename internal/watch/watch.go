// Package watch is what an engine and its live tuner know of each other.
package watch

import (
	"errors"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

// A Watcher is shown an engine's calls, on the goroutines that make them. It sees no operand, and
// must not keep p.
type Watcher interface {
	// Pick says whether to time a call, whose work is in float32 multiply-adds.
	Pick(p *profiles.Problem, work float64) (Ticket, bool)
	// Done follows each call that was picked, unless that panics.
	Done(p *profiles.Problem, t Ticket, took time.Duration)
}

// A Ticket goes with a call that is timed.
type Ticket struct {
	// Plan, if not nil, runs the call. It must be legal for the problem.
	Plan *profiles.Plan
	// Weight and Turn are the watcher's own.
	Weight float64
	Turn   any
}

// A Lesson puts one plan in place of another.
type Lesson struct {
	// Entry names the problem and thread limit, and is what a profile says of the lesson.
	Entry profiles.Entry
	// Own is the plan that the engine had from its profile. Once it has another, the lesson is void.
	Own, Plan profiles.Plan
	Reason    string
}

// ErrTurnedOff says that the operator wants no other plan than the heuristic's.
var ErrTurnedOff = errors.New("AUTOTUNE_PROFILE is off")

// Engine is an engine as its live tuner sees it.
type Engine interface {
	// Watch shows the calls to w until Unwatch, and returns what earlier watchers have taught.
	Watch(w Watcher) ([]Lesson, error)
	Unwatch()
	// Teach replaces all lessons, and keeps the slice. Of two for one call, the later counts.
	Teach([]Lesson)
	// Plans returns the plan that a problem would have without any lesson, and the one that it has.
	Plans(p profiles.Problem, limit int) (own, now profiles.Plan)
	// Ranked returns the short list of the engine's cost model, or else of the heuristic, cheapest first.
	Ranked(p profiles.Problem, limit int) []plans.Prediction
	// Threads returns the thread limit.
	Threads() int
	// Demand returns the program's goroutines that run or wait to, for each processor. It takes the
	// scheduler's lock, and only one goroutine may call it at a time.
	Demand() float64
}

// Open is set by package kernels, and takes one of its engines.
var Open func(engine any) Engine
