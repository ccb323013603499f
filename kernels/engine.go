package kernels

import (
	"log/slog"
	"sync"
	"time"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

// Config describes an engine. The zero value is that of the default one.
type Config struct {
	// Threads is the most threads that a call may use. Zero means as many as GOMAXPROCS, the CPU
	// affinity and the cgroup's quota allow, which no engine exceeds.
	Threads int
	// Plan, if not nil, runs every call, with its blocks rounded to the tile and cut to the problem.
	// A call that it cannot run panics.
	Plan *profiles.Plan
	// PinWorkers binds each worker thread to a core, on Linux. The calling goroutine is not bound.
	PinWorkers bool
	// NoSpin makes threads sleep as soon as they have to wait. Otherwise they spin for as long as
	// the call took, from 150 µs to 2 ms, which saves the next call the time it takes to wake them.
	NoSpin bool
	// FastMath lets products use faster arithmetic, whose results keep a bound in place of fixed bits. With u the unit
	// roundoff, an element of a·b is within c·u·‖its row of a‖₂·‖its column of b‖₂, for c = 3·min(K, 384) + K/128 + 16.
	// So a small element may have a large relative error, and a·I need not be a. K-quants round activations with
	// one scale for 256 values. The same plan gives the same bits, but a profile or thread limit may change them.
	FastMath bool
}

// An Engine chooses the plan for each call, from its profile and thread limit. Any number of
// goroutines may use it at once. Engines are cheap: they share the process's workers and scratch
// memory. The zero value is an engine of the zero [Config].
type Engine engine.Engine

// NewEngine returns an engine that has no profile. It panics if config.Threads is negative.
func NewEngine(config Config) *Engine { return (*Engine)(engine.New(engine.Config(config))) }

var (
	defaultEngine     Engine
	defaultEngineOnce sync.Once
)

// Default returns the engine of [MatMul], [Weights.MatMul] and of calls that name none. On first use
// it loads the profile that AUTOTUNE_PROFILE names, or else the one in the user's store.
func Default() *Engine {
	defaultEngineOnce.Do(defaultEngine.LoadDefault)
	return &defaultEngine
}

// Threads returns the most threads that a call may use now.
func (e *Engine) Threads() int { return (*engine.Engine)(e).Threads() }

// Use switches the engine to the profile in b that fits this CPU. It is safe while calls are
// running, and keeps no reference to b.
//
// It fails if the match is worse than least, which is [profiles.Similar] or [profiles.Exact], or if
// the profile has plans or cost models and none can serve here. The engine then keeps the profile that
// it had. Single ones that cannot serve are passed over and listed in [Engine.Status].
//
// On the default engine, and after [Engine.LoadDefault], the operator has the last word: if
// AUTOTUNE_PROFILE is set, b is passed over, and it is that variable's profile that must meet least,
// unless the variable says "off".
func (e *Engine) Use(b *profiles.Bundle, least profiles.Match) error {
	return (*engine.Engine)(e).Use(b, least)
}

// Load is [Engine.Use] for a profile file or folder.
func (e *Engine) Load(path string, least profiles.Match) error {
	return (*engine.Engine)(e).Load(path, least)
}

// LoadDefault gives an engine from [NewEngine] the profile that [Default] starts with: the file or
// folder named by AUTOTUNE_PROFILE, none if that says "off", and the user's store if it is unset.
// Whatever goes wrong is listed in [Engine.Status] and logged in one warning through [slog.Default].
func (e *Engine) LoadDefault() {
	(*engine.Engine)(e).LoadDefault()
	if status := e.Status(); len(status.Rejected) > 0 {
		slog.Warn("autotune: a profile was passed over, in whole or in part", "profile", status)
	}
}

// Close ends the use of an engine: calls under way finish, and later ones panic. Workers and scratch
// memory go a tenth of a second later, unless another engine uses them meanwhile. Without Close they
// go after a second or two without calls. The default engine stays usable.
func (e *Engine) Close() {
	const grace = 100 * time.Millisecond
	if e != &defaultEngine {
		(*engine.Engine)(e).Close()
	}
	pool.DismissUnused(grace)
	scratch.ReleaseUnused(grace)
}

// orDefault returns the engine that serves a call.
func (e *Engine) orDefault() *engine.Engine {
	if e == nil {
		e = Default()
	}
	return (*engine.Engine)(e)
}
