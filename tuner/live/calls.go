package live

import (
	"math/rand/v2"
	"time"

	"github.com/autotune/autotune/internal/engine"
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

// An observer is a tuner as its engine sees it. Its methods run within the program's calls, so they
// allocate nothing and leave all reasoning to the tuner's goroutine.
type observer Tuner

// Pick samples calls in proportion to their work, and picks all those of a problem on trial.
func (w *observer) Pick(p *profiles.Problem, work float64) (sample engine.Sample, picked bool) {
	if work >= sampleWork*rand.Float64() {
		sample.Weight = max(sampleWork/work, 1)
	}
	if turn := w.turn.Load(); turn != nil {
		if sample.Plan = turn.admit(p, work); sample.Plan != nil && !turn.byThroughput {
			sample.Turn = turn
		}
	}
	return sample, sample.Weight > 0 || sample.Plan != nil
}

func (w *observer) Done(p *profiles.Problem, sample engine.Sample, took time.Duration) {
	own, _ := sample.Turn.(*turn)
	if own == nil && sample.Weight == 0 {
		return
	}
	t, now := (*Tuner)(w), time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if sample.Weight > 0 {
		t.count(p, sample.Weight*took.Seconds(), now)
	}
	if t.trial == nil || t.trial.over {
		return
	}
	next := t.trial.advance(own, took, now, &t.usage.credit)
	if next != t.turn.Load() {
		t.turn.Store(next)
	}
	if t.trial.over {
		t.signal()
	}
}

// count takes in a call that stands for so many seconds of calls.
func (t *Tuner) count(p *profiles.Problem, seconds float64, now time.Time) {
	c := &t.usage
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
