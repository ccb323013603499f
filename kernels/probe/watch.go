package probe

import (
	"github.com/autotune/autotune/kernels/internal/plans"
	"github.com/autotune/autotune/kernels/internal/watch"
	"github.com/autotune/autotune/profiles"
)

type (
	// Engine is an engine as its live tuner sees it.
	Engine = watch.Engine
	// A Watcher picks the calls of an engine that are timed, and hears how long they took.
	Watcher = watch.Watcher
	// A Ticket goes with a call that is timed, and may give it another Plan.
	Ticket = watch.Ticket
	// A Lesson puts one plan in place of another.
	Lesson = watch.Lesson
)

// ErrTurnedOff is what an engine answers a watcher if the operator wants the heuristic alone.
var ErrTurnedOff = watch.ErrTurnedOff

// Open takes a *kernels.Engine, where nil means the default one.
func Open(engine any) Engine { return watch.Open(engine) }

// Work returns the work that a watcher is told for a problem's calls, in float32 multiply-adds.
func Work(p profiles.Problem) float64 { return plans.Work(p) }
