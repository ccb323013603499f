package kernels

import (
	"math/rand/v2"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/autotune/autotune/kernels/internal/loops"
	"github.com/autotune/autotune/kernels/internal/plans"
	"github.com/autotune/autotune/kernels/internal/pool"
	"github.com/autotune/autotune/kernels/internal/quota"
	"github.com/autotune/autotune/kernels/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

const (
	cacheBits = 9
	cacheWays = 8
)

// A planCache remembers the choices made from one profile for one number of processors. When either
// changes, the engine starts a new one.
type planCache struct {
	book       *planBook
	processors int
	sets       [1 << cacheBits][cacheWays]atomic.Pointer[choice]
}

// A choice is how an engine runs the calls of one signature.
type choice struct {
	signature signature
	// These are the bytes from the first element of each operand of a [Gemm] to its last.
	aBytes, bBytes, cBytes uintptr
	tuned                  bool
	// threadable says that the plan could be another with another number of processors.
	threadable bool
	call       loops.Call
	// problem and strides are for the record.
	problem profiles.Problem
	strides loops.Strides
}

// callCounts is one of several sets of counters, so that goroutines rarely contend for one.
type callCounts struct {
	tuned, heuristic atomic.Uint64
	_                cpu.CacheLinePad
}

// current returns the engine's cache, which it makes on first use.
func (e *Engine) current() *planCache {
	if cache := e.cache.Load(); cache != nil {
		return cache
	}
	return e.firstCache()
}

func (e *Engine) firstCache() *planCache {
	e.cache.CompareAndSwap(nil, &planCache{processors: quota.Threads()})
	return e.cache.Load()
}

func (e *Engine) book() *planBook { return e.current().book }

func (e *Engine) setBook(book *planBook) {
	e.cache.Store(&planCache{book: book, processors: quota.Threads()})
}

func (e *Engine) calls() (tuned, heuristic uint64) {
	for i := range e.counts {
		tuned += e.counts[i].tuned.Load()
		heuristic += e.counts[i].heuristic.Load()
	}
	return tuned, heuristic
}

// dispatch counts a call and returns how to run it. No operand is empty. It panics if their sizes do not match.
func (e *Engine) dispatch(s *signature) *choice {
	if e == nil {
		e = Default()
	}
	if e.closed.Load() {
		panic("kernels: the engine is closed")
	}
	cache := e.current()
	c := e.lookup(cache, s)
	if c.threadable {
		processors := quota.Recent()
		if c.call.Long {
			processors = quota.Threads()
		}
		if processors != cache.processors {
			fresh := &planCache{book: cache.book, processors: processors}
			e.cache.CompareAndSwap(cache, fresh)
			c = e.lookup(fresh, s)
		}
	}
	if counts := &e.counts[scratch.GoroutineHash()>>28]; c.tuned {
		counts.tuned.Add(1)
	} else {
		counts.heuristic.Add(1)
	}
	// An engine with a fixed plan is an experiment, such as the tuner's, and not the program's work.
	if recording && e.config.Plan == nil {
		record(c.problem, c.strides.A, c.strides.B, c.strides.C)
	}
	return c
}

func (e *Engine) lookup(cache *planCache, s *signature) *choice {
	set := &cache.sets[s.hash()>>(64-cacheBits)]
	way := 0
	for ; way < cacheWays; way++ {
		c := set[way].Load()
		if c == nil {
			break
		}
		if c.signature.equal(s) {
			return c
		}
	}
	if way == cacheWays {
		way = rand.IntN(cacheWays)
	}
	c := e.newChoice(cache, s)
	set[way].Store(c)
	return c
}

func (e *Engine) newChoice(cache *planCache, s *signature) *choice {
	s.checkSizes()
	p, strides := s.problem()
	_, size := p.Type.Block()
	options := pool.Options{Processors: cache.processors, Pin: e.config.PinWorkers, NoSpin: e.config.NoSpin}
	plan, tuned := e.planFor(cache.book, p, e.limit(cache.processors))
	return &choice{
		signature: *s, problem: p, strides: strides, tuned: tuned,
		aBytes: uintptr(s.a.Length() * size), bBytes: uintptr(s.b.Length() * size), cBytes: uintptr(s.c.Length() * size),
		threadable: plan.Threads > 1 || e.config.Threads != 1 && plans.Work(p) >= plans.ThreadWork,
		call:       loops.Bind(p, plan, strides, options),
	}
}

// planFor returns the fitted plan for a problem, and whether it comes from the profile.
func (e *Engine) planFor(book *planBook, p profiles.Problem, limit int) (plan profiles.Plan, tuned bool) {
	if e.config.Plan != nil {
		plan = *e.config.Plan
	} else {
		plan, tuned = book.choose(p, limit)
	}
	plan.Threads = min(plan.Threads, limit)
	fitted, ok := plans.Fit(p, plans.Host(), plan)
	if !ok {
		panic("kernels: " + plans.Check(p, plans.Host(), plan).Error())
	}
	return fitted, tuned
}
