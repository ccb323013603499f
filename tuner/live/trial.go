package live

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/autotune/autotune/profiles"
)

const (
	// A turn that is scored by its calls' own times passes over those that start within warmUp, which
	// find the workers and caches as the last plan left them, and takes the median of the next timedCalls.
	warmUp     = 300 * time.Microsecond
	timedCalls = 3
	// longWork is the multiply-adds from which one call, of some milliseconds, is a turn by itself.
	longWork = 4 * sampleWork

	// A turn that is scored by throughput spans several of the scheduler's time slices, and many calls.
	window      = 40 * time.Millisecond
	windowCalls = 128

	// callCost is the most seconds that it takes to give a call another plan and time it.
	callCost = 1e-6
	// A challenger is dropped if it has lost each of n rounds by more than farBehind/n.
	farBehind = 0.5
	// stalledTicks is how long a trial waits for the calls of a turn while others go on.
	stalledTicks = 20
)

// The sides of a comparison.
const (
	incumbent = iota
	challenger
	heuristic // only in a confirmation, and if it is neither of the others
)

// A comparison sets plans against each other, for one problem or for several at once.
type comparison struct {
	problems []profiles.Problem
	// sides has a plan for each problem.
	sides [][]profiles.Plan
	// byThroughput scores by the work that all the engine's calls get done, not by the problem's own times.
	byThroughput bool
	// cores is how many the program fills in such a comparison.
	cores int
	// long says that the problem has longWork.
	long bool
}

// A turn is a stretch of calls that one side serves.
type turn struct {
	*comparison
	side int
	// served counts the calls that got the side's plans. calls and work count all of the engine's.
	served, calls, work atomic.Int64

	start   time.Time
	times   [timedCalls]time.Duration
	timed   int
	seconds float64 // that the turn's calls took
}

// admit counts a call, and returns its plan if its problem is on trial.
func (t *turn) admit(p *profiles.Problem, work float64) *profiles.Plan {
	if t.byThroughput {
		t.calls.Add(1)
		t.work.Add(int64(work))
	}
	i := slices.Index(t.problems, *p)
	if i < 0 {
		return nil
	}
	t.served.Add(1)
	return &t.sides[t.side][i]
}

// score takes in a call that has ended, and returns the side's seconds for a call, or for a unit of
// work, once the turn is over. own says that the call was one of this turn's.
func (t *turn) score(own bool, took time.Duration, now time.Time) (score float64, over bool) {
	lasted := now.Sub(t.start)
	switch {
	case t.byThroughput:
		t.seconds = lasted.Seconds() * float64(t.cores)
		return t.seconds / float64(t.work.Load()), lasted >= window && t.calls.Load() >= windowCalls
	case !own:
		return 0, false
	case t.long:
	case t.served.Load() == 1 || lasted-took < warmUp:
		return 0, false
	default:
		t.times[t.timed] = took
		if t.timed++; t.timed < timedCalls {
			return 0, false
		}
		slices.Sort(t.times[:])
		took = t.times[timedCalls/2]
	}
	score = max(took, 1).Seconds() // a coarse clock may not have moved
	t.seconds = score * float64(t.served.Load())
	return score, true
}

// A trial is a number of rounds, in each of which every side has a turn.
type trial struct {
	turns []turn
	// scores has each side's for each round.
	scores [][]float64
	// next is the turn that is under way or, between rounds, waits for credit.
	next          int
	waiting, over bool
	dropped       bool
}

func newTrial(c *comparison, rounds int) *trial {
	sides := len(c.sides)
	t := &trial{turns: make([]turn, rounds*sides), waiting: true}
	for range sides {
		t.scores = append(t.scores, make([]float64, rounds))
	}
	for round := range rounds {
		for i, side := range rand.Perm(sides) {
			t.turns[round*sides+i].comparison, t.turns[round*sides+i].side = c, side
		}
	}
	return t
}

// advance takes in a call that has ended, and returns the turn that the next calls belong to, or nil.
func (t *trial) advance(own *turn, took time.Duration, now time.Time, credit *float64) *turn {
	if !t.waiting {
		turn, sides := &t.turns[t.next], len(t.scores)
		score, over := turn.score(own == turn, took, now)
		if !over {
			return turn
		}
		round := t.next / sides
		t.scores[turn.side][round] = score
		if t.next++; t.next%sides == 0 {
			*credit -= t.cost(round)
			t.dropped = t.isFarBehind(round + 1)
			t.waiting, t.over = true, t.dropped || t.next == len(t.turns)
		}
	}
	if t.over || t.waiting && *credit <= 0 {
		return nil
	}
	t.waiting, t.turns[t.next].start = false, now
	return &t.turns[t.next]
}

// cost returns the seconds that a round lost to the incumbent.
func (t *trial) cost(round int) (seconds float64) {
	sides := len(t.scores)
	for i := range sides {
		turn := &t.turns[round*sides+i]
		lost := max(1-t.scores[incumbent][round]/t.scores[turn.side][round], 0)
		seconds += lost*turn.seconds + callCost*float64(turn.served.Load())
	}
	return seconds
}

func (t *trial) isFarBehind(rounds int) bool {
	for round := range rounds {
		if t.scores[challenger][round] <= (1+farBehind/float64(rounds))*t.scores[incumbent][round] {
			return false
		}
	}
	return true
}

// measure has the program's calls play rounds, and returns the scores. It returns nil if the challenger
// was dropped, the calls stopped coming, the load changed or ctx ended.
func (t *Tuner) measure(ctx context.Context, c *comparison, rounds int) [][]float64 {
	trial := newTrial(c, rounds)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trial = trial
	for next, since, same := 0, t.usage.ticks, true; same && !trial.over && t.usage.ticks-since < stalledTicks; {
		t.mu.Unlock()
		same = t.await(ctx)
		t.mu.Lock()
		if trial.next != next || trial.waiting {
			next, since = trial.next, t.usage.ticks
		}
		trial.dropped = trial.dropped || !same
	}
	t.trial = nil
	t.turn.Store(nil)
	if trial.dropped || !trial.over {
		return nil
	}
	return trial.scores
}

// pause lets the program run until any change of load before it has been noticed, and reports whether
// tuning goes on under the same load.
func (t *Tuner) pause(ctx context.Context) bool {
	reads := func() int {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.usage.reads
	}
	for end := reads() + 2*readings; reads() < end; {
		if !t.await(ctx) {
			return false
		}
	}
	return true
}
