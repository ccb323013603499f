// Package engine gives each call of package kernels its plan, and makes that ready to run.
//
//	call ──▶ small product? ── yes ──▶ [Engine.Small], which needs no plan
//	              │ no
//	              ▼
//	      [Engine.Dispatch] ──▶ plan cache ── miss ──▶ [Settings.Choose] ──▶ schedule ──▶ loops.Call
//
// [Settings.Choose] is the only place that says where a plan comes from. An engine's settings never change:
// loading a profile, live tuning and closing each put new ones in place, with an empty plan cache. So calls
// take no lock.
package engine

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/internal/trials"
	"github.com/autotune/autotune/profiles"
)

// Config is kernels.Config.
type Config struct {
	Threads    int
	Plan       *profiles.Plan
	PinWorkers bool
	NoSpin     bool
	FastMath   bool
}

// Engine is kernels.Engine, which converts to it.
type Engine struct {
	config Config
	cache  atomic.Pointer[planCache] // nil until the first use
	_      cpu.CacheLinePad
	counts [1 << countBits]callCounts
}

// Settings is all that decides an engine's plans.
type Settings struct {
	// Forced, if not nil, is the plan of every call.
	Forced  *profiles.Plan
	Profile *Profile
	// Overrides are live tuning's.
	Overrides []Override
	// board is nil unless a tuner is trying plans on the engine's calls.
	board *trials.Board
	// processors is how many threads the process can run at once.
	processors int
	closed     bool
}

// New returns an engine that has no profile.
func New(config Config) *Engine {
	if config.Threads < 0 {
		panic("kernels: negative thread limit")
	}
	if config.Plan != nil {
		config.Plan = new(*config.Plan)
	}
	return &Engine{config: config}
}

// Threads returns the most threads that a call may use now.
func (e *Engine) Threads() int { return e.limit(quota.Threads()) }

func (e *Engine) limit(processors int) int {
	if e.config.Threads > 0 {
		return min(e.config.Threads, processors)
	}
	return processors
}

// ShapeOf returns a shape as this engine calls it.
func (e *Engine) ShapeOf(shape profiles.Shape) profiles.Shape {
	if e.config.FastMath {
		shape.Problem = shape.Problem.WithFastMath()
	}
	return shape
}

// Settings returns those in force.
func (e *Engine) Settings() *Settings { return &e.current().Settings }

func (e *Engine) current() *planCache {
	if cache := e.cache.Load(); cache != nil {
		return cache
	}
	return e.refresh()
}

// refresh starts an empty plan cache, for the number of processors that there are now.
func (e *Engine) refresh() *planCache { return e.update(func(*Settings) {}) }

// update changes a copy of the settings, and puts it in force. If another update comes between, it starts again.
func (e *Engine) update(change func(*Settings)) *planCache {
	for {
		old := e.cache.Load()
		next := &planCache{Settings: e.firstSettings()}
		if old != nil {
			next.Settings = old.Settings
		}
		next.processors = quota.Threads()
		change(&next.Settings)
		if !next.closed {
			next.small = next.smallKernels()
			next.sets = new([1 << cacheBits]cacheSet)
		}
		if e.cache.CompareAndSwap(old, next) {
			return next
		}
	}
}

func (e *Engine) firstSettings() Settings {
	if e.config.Plan != nil {
		return Settings{Forced: e.config.Plan, Profile: noProfile}
	}
	return Settings{Profile: noProfile, board: tunerBoard}
}

// Close makes later calls panic.
func (e *Engine) Close() { e.update(func(s *Settings) { s.closed = true }) }

func (s *Settings) checkOpen() {
	if s.closed {
		panic("kernels: the engine is closed")
	}
}

const countBits = 6

// callCounts is one of several sets of counters, so that goroutines rarely contend for one.
type callCounts struct {
	heuristic, tuned atomic.Uint64
	_                cpu.CacheLinePad
}

func (e *Engine) ownCounts() *callCounts { return &e.counts[scratch.GoroutineHash()>>(32-countBits)] }

// Calls counts those so far by the plan that they got.
func (e *Engine) Calls() (tuned, heuristic uint64) {
	for i := range e.counts {
		tuned += e.counts[i].tuned.Load()
		heuristic += e.counts[i].heuristic.Load()
	}
	return tuned, heuristic
}
