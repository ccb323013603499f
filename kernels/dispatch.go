package kernels

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/autotune/autotune/internal/loops"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/internal/scratch"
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
	sets       [1 << cacheBits]cacheSet
}

type cacheSet struct {
	ways [cacheWays]atomic.Pointer[choice]
	// missed is the hash of the last signature for which there was no room.
	missed atomic.Uint64
}

// A choice is how an engine runs the calls of one signature.
type choice struct {
	signature signature
	tuned     bool
	// threadable says that the plan could be another with another number of processors.
	threadable bool
	// borrowed says that the choice is in no cache, and serves one call.
	borrowed bool
	// watchable says that live tuning may see the call: all but the small products that follow a rule.
	watchable bool
	call      loops.Call
	problem   profiles.Problem
	work      float64
	timing    timing
}

var spareChoices = sync.Pool{New: func() any { return &choice{borrowed: true} }}

// done ends a call's use of the choice.
func (c *choice) done() {
	if c.borrowed {
		c.giveBack(1)
	}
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
	e.openGate()
	return e.cache.Load()
}

func (e *Engine) book() *planBook { return e.current().book }

func (e *Engine) setBook(book *planBook) {
	e.cache.Store(&planCache{book: book, processors: quota.Threads()})
	e.openGate()
}

func (e *Engine) calls() (tuned, heuristic uint64) {
	for i := range e.counts {
		tuned += e.counts[i].tuned.Load()
		heuristic += e.counts[i].heuristic.Load()
	}
	return tuned, heuristic + e.gate.Calls()
}

// dispatch counts a call and returns how to run it, until [choice.done]. The sizes match, and none is 0.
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
			c.done()
			e.cache.CompareAndSwap(cache, fresh)
			cache, c = fresh, e.lookup(fresh, s)
		}
	}
	if counts := &e.counts[scratch.GoroutineHash()>>28]; c.tuned {
		counts.tuned.Add(1)
	} else {
		counts.heuristic.Add(1)
	}
	// An engine with a fixed plan is an experiment, such as the tuner's, and not the program's work.
	if recording && e.config.Plan == nil {
		s.record()
	}
	if w := e.watcher.Load(); w != nil && c.watchable {
		return e.show(*w, cache, c)
	}
	return c
}

// lookup finds or makes a choice. A full set takes in only a signature that it misses twice in a row,
// so a stream of ever new shapes allocates nothing, and does not push out those that recur.
func (e *Engine) lookup(cache *planCache, s *signature) *choice {
	hash := s.hash()
	set, way := &cache.sets[hash>>(64-cacheBits)], 0
	for ; way < cacheWays; way++ {
		c := set.ways[way].Load()
		if c == nil {
			break
		}
		if c.signature.equal(s) {
			return c
		}
	}
	if way == cacheWays {
		if set.missed.Swap(hash) != hash {
			return e.choose(spareChoices.Get().(*choice), cache, s)
		}
		way = rand.IntN(cacheWays)
	}
	c := e.choose(new(choice), cache, s)
	set.ways[way].Store(c)
	return c
}

// choose fills in c and returns it.
func (e *Engine) choose(c *choice, cache *planCache, s *signature) *choice {
	p, strides := s.problem()
	plan, tuned := e.planFor(cache.book, p, e.limit(cache.processors))
	c.signature, c.tuned, c.problem, c.work = *s, tuned, p, plans.Work(p)
	c.watchable = tuned || p.Op != profiles.MatMul || !plans.IsSmall(p.M, p.N, p.K)
	c.threadable = plan.Threads > 1 || e.config.Threads != 1 && c.work >= plans.ThreadWork
	c.call.Bind(p, plan, strides, e.poolOptions(cache))
	return c
}

func (e *Engine) poolOptions(cache *planCache) pool.Options {
	return pool.Options{Processors: cache.processors, Pin: e.config.PinWorkers, NoSpin: e.config.NoSpin}
}

// planFor returns the fitted plan for a problem, and whether it comes from the profile or live tuning.
func (e *Engine) planFor(book *planBook, p profiles.Problem, limit int) (plan profiles.Plan, tuned bool) {
	plan, tuned = e.ownPlan(book, p, limit)
	if l := e.lesson(p, limit, plan); l != nil {
		return fitted(p, l.Plan, limit), l.Plan != plans.Heuristic(p, plans.Host(), limit)
	}
	return plan, tuned
}

// ownPlan is planFor without live tuning.
func (e *Engine) ownPlan(book *planBook, p profiles.Problem, limit int) (plan profiles.Plan, tuned bool) {
	if e.config.Plan != nil {
		plan = *e.config.Plan
	} else {
		plan, tuned = book.choose(p, limit)
	}
	return fitted(p, plan, limit), tuned
}

func fitted(p profiles.Problem, plan profiles.Plan, limit int) profiles.Plan {
	plan.Threads = min(plan.Threads, limit)
	fit, ok := plans.Fit(p, plans.Host(), plan)
	if !ok {
		panic("kernels: " + plans.Check(p, plans.Host(), plan).Error())
	}
	return fit
}
