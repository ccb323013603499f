// Package quota says how many threads the process may keep busy, on which CPUs, and how much
// memory its cgroup allows.
//
// Three things bound the count, and each can change while a program runs: GOMAXPROCS, the affinity
// mask and the cgroup's CPU quota. The Go runtime follows the last two only in part: it rounds a
// quota up, never goes below two, ignores the quotas of parent cgroups, and stops following them
// once GOMAXPROCS is set by hand.
package quota

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const rereadEvery = time.Second

var system = newCachedLimit(systemLimit)

// Oversubscribe leaves GOMAXPROCS as the only bound until restore is called. It lets tests run more
// threads than the machine has CPUs.
func Oversubscribe() (restore func()) {
	read := system.replace(func() int { return math.MaxInt32 })
	return func() { system.replace(read) }
}

// Threads returns the least of GOMAXPROCS, the CPUs in the affinity mask, and the whole CPUs in the
// cgroup quota, but at least 1. The last two are read at most once a second. Only the first call
// allocates.
func Threads() int {
	threads := int64(min(runtime.GOMAXPROCS(0), system.get()))
	if latest.Load() != threads {
		latest.Store(threads)
	}
	return int(threads)
}

var latest atomic.Int64

// Recent is like [Threads], but may miss a change of GOMAXPROCS for up to a second. Asking the
// runtime takes a lock, which a short call cannot afford.
func Recent() int {
	if threads := latest.Load(); threads != 0 && system.value.Load() != 0 {
		return int(threads)
	}
	return Threads()
}

// cachedLimit remembers a limit that is slow to read. A timer forgets it, because even a look at
// the clock would triple the cost of a call. The timer fires once, so an idle program stays idle.
type cachedLimit struct {
	read   func() int // called with mu held
	mu     sync.Mutex
	value  atomic.Int64 // 0 once forgotten
	forget *time.Timer
}

func newCachedLimit(read func() int) *cachedLimit {
	c := &cachedLimit{read: read}
	c.forget = time.AfterFunc(rereadEvery, func() { c.value.Store(0) })
	c.forget.Stop()
	return c
}

func (c *cachedLimit) get() int {
	if value := c.value.Load(); value != 0 {
		return int(value)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	value := c.value.Load()
	if value == 0 {
		value = int64(c.read())
		c.value.Store(value)
		c.forget.Reset(rereadEvery)
	}
	return int(value)
}

// replace changes how the limit is read, at once, and returns the old way.
func (c *cachedLimit) replace(read func() int) (old func() int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, c.read = c.read, read
	c.value.Store(0)
	return old
}
