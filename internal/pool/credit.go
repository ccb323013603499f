package pool

import (
	"sync/atomic"
	"time"
)

const (
	// handOver is what a worker earns for each job beyond its time, so that the shortest calls pay
	// for the gaps that even a tight loop leaves between them.
	handOver = 5 * time.Microsecond
	// restFor is how long a rest lasts. Waking a worker in vain costs leastSpin, a small part of it.
	restFor = 2 * time.Millisecond
)

// A credit is how much longer a worker may spin. It earns that by working, so over many calls it
// spins no longer than it works.
type credit struct {
	left    time.Duration
	settled time.Duration // the time up to which all is counted
}

// lend lets a worker that has just woken wait for its first job.
func (c *credit) lend(now time.Duration) {
	c.left = max(c.left, leastSpin)
	c.settled = now
}

// earn counts the time since the last spin as work.
func (c *credit) earn(now time.Duration) {
	worked := now - c.settled
	c.left = min(c.left+worked+handOver, mostSpin)
	c.settled = now
}

func (c *credit) spend(spun time.Duration) {
	c.left = max(c.left-spun, 0)
	c.settled += spun
}

// A rest is a short time during which something is not done.
type rest struct{ until atomic.Int64 }

func (r *rest) begin() { r.until.Store(int64(now() + restFor)) }

// lasts looks at the clock only if a rest has begun.
func (r *rest) lasts() bool {
	until := r.until.Load()
	if until == 0 {
		return false
	}
	if now() < time.Duration(until) {
		return true
	}
	return !r.until.CompareAndSwap(until, 0) // another may have begun meanwhile
}
