package measure

import (
	"cmp"
	"context"
	"time"

	"github.com/autotune/autotune/profiles"
)

// Guesses, good enough to share out a budget.
const (
	usualShare   = 0.7   // of the machine's limit that a call reaches
	callOverhead = 50e-9 // seconds
	sharedCall   = 20e-6 // seconds below which more threads do not shorten a call
	fillRate     = 1e9   // bytes a second at which operands are built
)

// An Estimate says roughly how many seconds it takes to measure a problem.
type Estimate struct {
	// Call is the time of one call. Whoever has measured that should set it.
	Call float64

	build   float64
	threads int
	limits  *Limits
}

// Estimate works from the machine's limits alone. It neither runs nor plans the problem, so it suits
// a workload of any length.
func (l *Limits) Estimate(ctx context.Context, p profiles.Problem, s Setup, cache profiles.CacheState, threads int) (Estimate, error) {
	floor, err := l.Floor(ctx, p, cache, 1)
	if err == nil && floor.Seconds > sharedCall {
		floor, err = l.Floor(ctx, p, cache, threads)
		floor.Seconds = max(floor.Seconds, sharedCall)
	}
	return Estimate{floor.Seconds/usualShare + callOverhead, float64(Memory(p, s)) / fillRate, threads, l}, err
}

// SetUp returns the time to build the operands, and to make the first call of so many subjects.
func (e Estimate) SetUp(subjects int) float64 { return e.build + float64(subjects)*e.Call }

// Round returns the time of a round of [Time] with so many subjects. sample is as in [Options].
func (e Estimate) Round(subjects int, cache profiles.CacheState, sample time.Duration) float64 {
	if cache != profiles.Warm {
		return float64(subjects) * (e.Call + e.limits.usualFlush(e.threads))
	}
	seconds := e.Call + cmp.Or(sample, defaultSample).Seconds()
	if subjects > 1 && e.Call < longCall.Seconds() {
		seconds += max(e.Call, wakeTime.Seconds()) // to take the caches back
	}
	return float64(subjects) * seconds
}

// usualFlush remembers FlushSeconds. A plan of one thread flushes alone, which can take longer.
func (l *Limits) usualFlush(threads int) float64 {
	if l.flush == 0 {
		l.flush = max(l.FlushSeconds(threads), l.FlushSeconds(1))
	}
	return l.flush
}
