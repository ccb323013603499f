package kernels

import (
	"sync"
	"sync/atomic"

	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/internal/shortcut"
	"github.com/autotune/autotune/internal/watch"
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
}

// An Engine chooses the plan for each call, from its profile and thread limit. Any number of
// goroutines may use it at once. Engines are cheap: they share the process's workers and scratch
// memory. The zero value is an engine of the zero [Config].
type Engine struct {
	gate   shortcut.Gate
	config Config
	cache  atomic.Pointer[planCache]
	closed atomic.Bool
	counts [16]callCounts
	// These are nil unless the engine is, or has been, tuned live.
	watcher atomic.Pointer[watch.Watcher]
	lessons atomic.Pointer[[]watch.Lesson]
}

// NewEngine returns an engine that has no profile. It panics if config.Threads is negative.
func NewEngine(config Config) *Engine {
	if config.Threads < 0 {
		panic("kernels: negative thread limit")
	}
	if config.Plan != nil {
		config.Plan = new(*config.Plan)
	}
	return &Engine{config: config}
}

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
func (e *Engine) Threads() int { return e.limit(quota.Threads()) }

func (e *Engine) limit(processors int) int {
	if e.config.Threads > 0 {
		return min(e.config.Threads, processors)
	}
	return processors
}
