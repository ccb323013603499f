package live

import (
	"math/rand/v2"
	"time"

	"github.com/autotune/autotune/internal/watch"
	"github.com/autotune/autotune/profiles"
)

const (
	// sampleWork is the number of multiply-adds for which one call is timed: a millisecond or two.
	sampleWork = 128 << 20
	// readEvery is the least time between two looks at the scheduler, which take its lock.
	readEvery = 2 * time.Millisecond
	// tickEvery is how often calls wake the tuner if they have no other news.
	tickEvery = 250 * time.Millisecond
)

// A watcher is a tuner as its engine sees it. Its methods run within the program's calls, so they
// allocate nothing and leave all reasoning to the tuner's goroutine.
type watcher Tuner

// Pick samples calls in proportion to their work, and picks all those of a problem on trial.
func (w *watcher) Pick(p *profiles.Problem, work float64) (ticket watch.Ticket, picked bool) {
	if work >= sampleWork*rand.Float64() {
		ticket.Weight = max(sampleWork/work, 1)
	}
	if turn := w.turn.Load(); turn != nil {
		if ticket.Plan = turn.admit(p, work); ticket.Plan != nil && !turn.byThroughput {
			ticket.Turn = turn
		}
	}
	return ticket, ticket.Weight > 0 || ticket.Plan != nil
}

func (w *watcher) Done(p *profiles.Problem, ticket watch.Ticket, took time.Duration) {
	own, _ := ticket.Turn.(*turn)
	if own == nil && ticket.Weight == 0 {
		return
	}
	t, now := (*Tuner)(w), time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if ticket.Weight > 0 {
		t.sample(p, ticket.Weight*took.Seconds(), now)
	}
	if t.trial == nil || t.trial.over {
		return
	}
	next := t.trial.advance(own, took, now, &t.census.credit)
	if next != t.turn.Load() {
		t.turn.Store(next)
	}
	if t.trial.over {
		t.signal()
	}
}

// sample counts a call that stands for so many seconds of calls.
func (t *Tuner) sample(p *profiles.Problem, seconds float64, now time.Time) {
	c := &t.census
	before := c.load
	if now.Sub(c.lastRead) >= readEvery {
		c.lastRead = now
		c.read(t.engine.Demand(), t.engine.Threads())
	}
	c.add(p, seconds)
	if c.load != before || now.Sub(c.lastTick) >= tickEvery {
		c.lastTick = now
		c.ticks++
		t.signal()
	}
}
