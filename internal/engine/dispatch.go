package engine

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/autotune/autotune/internal/loops"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

const (
	cacheBits = 9
	cacheWays = 8
)

// A planCache remembers the choices made under some settings.
type planCache struct {
	Settings
	small [2]*loops.Small           // by type
	sets  *[1 << cacheBits]cacheSet // nil once the engine is closed
}

type cacheSet struct {
	ways [cacheWays]atomic.Pointer[Choice]
	// missed holds the hashes of some recent signatures for which there was no room.
	missed [cacheWays]atomic.Uint32
}

// missedBefore reports whether the set has lately had no room for a hash, and else notes that. The place is drawn at
// random, so that no order of calls can keep pushing a hash out before it comes again.
func (s *cacheSet) missedBefore(hash uint32) bool {
	for i := range s.missed {
		if s.missed[i].Load() == hash {
			return true
		}
	}
	s.missed[rand.IntN(cacheWays)].Store(hash)
	return false
}

// A Choice is how an engine runs the calls of one signature.
type Choice struct {
	signature Signature
	tuned     bool
	// threadable says that the plan could be another with another number of processors.
	threadable bool
	// borrowed says that the choice is in no cache, and serves one call.
	borrowed bool
	// observable says that a tuner may see the call: all but the small products that follow a rule.
	observable bool
	Call       loops.Call
	// work is as [schedule.Work] counts it.
	work  float64
	shape profiles.Shape

	// The rest serves only while a tuner is at work. trial holds a generation of orders in its upper half,
	// and what [Choice.trialPlace] found in those. heuristic is nil until it is needed.
	trial     atomic.Uint64
	heuristic atomic.Pointer[profiles.Plan]
	timing    timing
}

var spareChoices = sync.Pool{New: func() any { return &Choice{borrowed: true} }}

// Done ends a call's use of the choice.
func (c *Choice) Done() {
	if c.borrowed {
		c.giveBack()
	}
}

func (c *Choice) giveBack() {
	if c.Timed() {
		end := time.Now()
		c.report(end, end.Sub(c.timing.start))
	}
	spareChoices.Put(c)
}

// Dispatch counts a call and returns how to run it, until [Choice.Done]. The sizes match, and none is 0.
func (e *Engine) Dispatch(s *Signature) *Choice {
	cache := e.current()
	c := e.lookup(cache, s)
	if c.threadable && c.processors() != cache.processors {
		c.Done()
		cache = e.refresh()
		c = e.lookup(cache, s)
	}
	counts := e.ownCounts()
	if c.tuned {
		counts.tuned.Add(1)
	} else {
		counts.heuristic.Add(1)
	}
	if cache.records() {
		record(c.shape.Problem, s)
	}
	if cache.board != nil && c.observable {
		return e.observe(cache, c)
	}
	return c
}

// processors returns how many threads the process can run at once. Only a long call can afford to ask afresh.
func (c *Choice) processors() int {
	if c.Call.Long {
		return quota.Threads()
	}
	return quota.Recent()
}

// lookup finds or makes a choice. A full set takes in only a signature that it has missed before,
// so a stream of ever new shapes allocates nothing, and does not push out those that recur.
func (e *Engine) lookup(cache *planCache, s *Signature) *Choice {
	cache.checkOpen()
	hash := s.hash()
	set := &cache.sets[hash>>(64-cacheBits)]
	way := 0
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
		if !set.missedBefore(uint32(hash >> (32 - cacheBits))) {
			return e.bind(spareChoices.Get().(*Choice), cache, s)
		}
		way = rand.IntN(cacheWays)
	}
	c := e.bind(new(Choice), cache, s)
	set.ways[way].Store(c)
	return c
}

// bind fills in c and returns it.
func (e *Engine) bind(c *Choice, cache *planCache, s *Signature) *Choice {
	c.signature = *s
	c.shape = e.ShapeOf(s.shape())
	c.work = schedule.Work(c.shape.Problem)
	c.trial.Store(0)
	c.heuristic.Store(nil)

	d := cache.Choose(c.shape, e.limit(cache.processors))
	couldUseThreads := e.config.Threads != 1 && c.work >= plans.ThreadWork
	c.tuned = d.Tuned
	c.observable = d.Tuned || !schedule.SkipsDispatch(c.shape.Problem)
	c.threadable = d.Plan.Threads > 1 || couldUseThreads
	c.Call.Bind(new(plans.Schedule(c.shape, d.Plan)), e.poolOptions(cache.processors))
	return c
}

func (e *Engine) poolOptions(processors int) pool.Options {
	return pool.Options{Processors: processors, Pin: e.config.PinWorkers, NoSpin: e.config.NoSpin}
}
