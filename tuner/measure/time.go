// Package measure times calls on a machine that is never quiet.
//
// [Time] is the only timing routine. It runs subjects in interleaved rounds, in a random order and
// then in its reverse, so that drift falls on all alike and the samples of a round can be compared in
// pairs. Before each sample it puts the caches in the subject's state. It batches short warm calls,
// and takes the timer's own cost off every sample.
//
// [Operands] turns a problem into a subject and checks its result. A [Visit] varies what differs
// between processes. [Limits] measures what the machine can do at best, and [ProbeNoise] how steadily.
package measure

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/autotune/autotune/profiles"
)

const (
	defaultSample = time.Millisecond
	// longCall is so much longer than refilling the caches and waking workers that warming cannot matter.
	longCall = 200 * time.Millisecond
	// wakeTime is how long parked workers may take to join in.
	wakeTime = 150 * time.Microsecond
	// tooShort stands for a time that the clock cannot tell from zero.
	tooShort = time.Nanosecond
)

// Subject is something to time. It remembers its warm-up from one call of [Time] to the next.
type Subject struct {
	// Run makes one call.
	Run func()
	// Cache is the state that each sample starts from. Unless it is warm, the caches are flushed and
	// a sample is one call.
	Cache profiles.CacheState
	// Threads is the most threads that Run uses; 0 means 1.
	Threads int
	// Prepare, if not nil, runs untimed before each sample, after any flush.
	Prepare func()

	rouse    func()        // if not nil, leaves the workers spinning
	id       uint64        // 0 until it has been warmed up
	warmCall time.Duration // the shortest call seen
	flush    []byte        // keeps the flush buffer alive
}

// Options says how long to measure.
type Options struct {
	// Rounds is how many samples to take of each subject; 0 means 1.
	Rounds int
	// Budget, if not 0, ends the measurement early, once another round would exceed it.
	Budget time.Duration
	// LeastRounds is how many rounds run whatever the budget; 0 means 1.
	LeastRounds int
	// Sample is how long a batch of warm calls should last; 0 means a millisecond.
	Sample time.Duration
	// Progress, if not nil, is called after each round with the number done.
	Progress func(rounds int)
}

var (
	subjectIDs atomic.Uint64
	// inCache is the ID of the subject that ran last, and whose operands the caches therefore hold.
	inCache atomic.Uint64
)

// Time returns the times of each subject, all of one length and paired by index. If ctx ends it
// returns the complete rounds, if any, and ctx's error. A call under way is never interrupted.
func Time(ctx context.Context, opts Options, subjects ...*Subject) ([]Times, error) {
	if opts.Sample == 0 {
		opts.Sample = defaultSample
	}
	threads := 1
	for _, s := range subjects {
		threads = max(threads, s.Threads)
	}
	times := make([]Times, len(subjects))
	round := make([]float64, len(subjects))
	start := time.Now()
	var order []int
	for done := 1; done <= max(1, opts.Rounds); done++ {
		// Going first can cost more than plans differ by, so each subject does as often as last.
		if slices.Reverse(order); done%2 == 1 {
			order = rand.Perm(len(subjects))
		}
		for _, i := range order {
			if err := ctx.Err(); err != nil {
				return times, err
			}
			round[i] = subjects[i].sample(opts.Sample, threads)
		}
		for i, seconds := range round {
			times[i] = append(times[i], seconds)
		}
		if opts.Progress != nil {
			opts.Progress(done)
		}
		if taken := time.Since(start); opts.Budget != 0 && done >= opts.LeastRounds && taken+taken/time.Duration(done) > opts.Budget {
			break
		}
	}
	return times, nil
}

// sample returns the seconds that one call takes. threads is the most that any subject of the
// round uses, since any of them may have left shared operands in another core's cache.
func (s *Subject) sample(length time.Duration, threads int) float64 {
	if s.id == 0 {
		s.id = subjectIDs.Add(1)
		s.warmUp()
	}
	calls := 1
	if s.Cache == profiles.Warm {
		if inCache.Load() != s.id && s.warmCall < longCall {
			s.rouseWorkers()
			s.runFor(wakeTime)
		}
		calls = int(length/s.warmCall) + 1
	} else {
		s.flush = flushCaches(threads)
	}
	if s.Prepare != nil {
		s.Prepare()
	}
	if s.Cache == profiles.ColdWeights {
		s.rouseWorkers() // weights are cold because other layers have just run
	}
	elapsed := s.batch(calls)
	inCache.Store(s.id)
	shortest := elapsed / time.Duration(calls)
	if elapsed == tooShort {
		// A coarse clock did not tick. Taking it at its word would make the next batch last minutes.
		shortest = s.warmCall / 2
	}
	s.warmCall = min(s.warmCall, max(1, shortest))
	return elapsed.Seconds() / float64(calls)
}

func (s *Subject) rouseWorkers() {
	if s.rouse != nil {
		s.rouse()
	}
}

// warmUp makes the first calls, which fault in code and scratch memory and start workers, and
// learns roughly how long a call takes.
func (s *Subject) warmUp() {
	s.rouseWorkers()
	s.warmCall = s.batch(1)
	if s.warmCall < wakeTime*10 {
		s.warmCall = s.runFor(wakeTime)
	}
	inCache.Store(s.id)
}

// runFor makes calls, at least one, for about d, and returns the time of one in the last batch.
func (s *Subject) runFor(d time.Duration) time.Duration {
	for calls := 1; ; calls *= 2 {
		elapsed := s.batch(calls)
		if d -= elapsed; d < elapsed {
			return max(1, elapsed/time.Duration(calls))
		}
	}
}

// batch returns the time of so many calls, which is never zero.
func (s *Subject) batch(calls int) time.Duration {
	overhead := timerOverhead()
	start := time.Now()
	for range calls {
		s.Run()
	}
	return max(tooShort, time.Since(start)-overhead)
}

// TimerOverhead returns what it costs to read the clock.
func TimerOverhead() time.Duration { return timerOverhead() }

var timerOverhead = sync.OnceValue(func() time.Duration {
	empty := make(Times, 1001)
	for i := range empty {
		start := time.Now()
		empty[i] = float64(time.Since(start))
	}
	return time.Duration(empty.Median())
})
