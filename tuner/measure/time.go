// Package measure times calls on a machine that is never quiet.
//
// [Time] runs subjects in interleaved rounds, so that drift falls on all alike and the samples of a round
// can be compared in pairs. It batches short warm calls, and takes the timer's own cost off every sample.
//
// [Operands] turns a problem into a subject in a cache state, and checks its result. A [Visit] varies what
// differs between processes, and [Compare] decides from several whether one plan beats another. [Limits]
// measures what the machine can do at best, and [ProbeNoise] how steadily.
package measure

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
)

const (
	defaultSample = time.Millisecond
	// longCall is so much longer than refilling a core's caches that it needs only its first warm-up, in which
	// it touches its scratch memory.
	longCall = 3 * time.Millisecond
	// wakeTime is how long parked workers may take to join in.
	wakeTime = 150 * time.Microsecond
	// tooShort stands for a time that the clock cannot tell from zero.
	tooShort = time.Nanosecond
)

// Subject is something to time. It remembers its warm-up from one call of [Time] to the next.
type Subject struct {
	// Run makes one call.
	Run func()
	// Cache is the state that each sample starts from. Unless it is warm, a sample is one call, and
	// Prepare must bring that state about.
	Cache profiles.CacheState
	// Prepare, if not nil, runs untimed before each sample. It may change Run.
	Prepare func()

	home func()        // if not nil, is the call whose result can be checked
	wake func()        // if not nil, leaves the workers spinning
	id   uint64        // 0 until its first sample
	call time.Duration // the shortest call seen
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
	start := time.Now()
	take := func(i int) (float64, error) { return subjects[i].sample(cmp.Or(opts.Sample, defaultSample)), nil }
	seconds, err := paired.Sample(ctx, len(subjects), take, func(seconds [][]float64) bool {
		done, taken := len(seconds[0]), time.Since(start)
		if opts.Progress != nil {
			opts.Progress(done)
		}
		return done < opts.Rounds && (opts.Budget == 0 || done < opts.LeastRounds || taken+taken/time.Duration(done) <= opts.Budget)
	})
	times := make([]Times, len(seconds))
	for i := range times {
		times[i] = seconds[i]
	}
	return times, err
}

// sample returns the seconds that one call takes.
func (s *Subject) sample(length time.Duration) float64 {
	first, warm, calls := s.id == 0, s.Cache == profiles.Warm, 1
	if first {
		s.id = subjectIDs.Add(1)
	}
	if first || warm && inCache.Load() != s.id {
		s.warmUp()
	}
	if warm {
		calls = int(length/s.call) + 1
	}
	if s.Prepare != nil {
		s.Prepare()
	}
	if !warm {
		s.wakeWorkers() // operands are cold because other calls have just run
	}
	elapsed := s.batch(calls)
	inCache.Store(s.id)
	shortest := elapsed / time.Duration(calls)
	if elapsed == tooShort {
		// A coarse clock did not tick. Taking it at its word would make the next batch last minutes.
		shortest = s.call / 2
	}
	s.call = min(s.call, max(1, shortest))
	return elapsed.Seconds() / float64(calls)
}

func (s *Subject) wakeWorkers() {
	if s.wake != nil {
		s.wake()
	}
}

// warmUp brings in code, scratch memory, operands and workers, and learns roughly how long a call takes.
func (s *Subject) warmUp() {
	s.wakeWorkers()
	switch {
	case s.call >= longCall:
	case s.Cache == profiles.Warm:
		s.call = s.runFor(wakeTime)
	default:
		s.call = s.batch(1)
	}
}

// runFor makes calls, at least one, for about d, and returns the time of one in the last batch.
func (s *Subject) runFor(d time.Duration) time.Duration {
	for calls := 1; ; calls *= 2 {
		elapsed := s.batch(calls)
		d -= elapsed
		if d < elapsed {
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
