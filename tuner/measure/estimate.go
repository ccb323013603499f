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
	evictRate    = 8e9   // and evicted
	checkRate    = 4e7   // terms a second at which results are checked
)

// An Estimate says roughly how many seconds it takes to measure a problem.
type Estimate struct {
	// Call is the time of one call. Whoever has measured that should set it.
	Call float64

	// build includes the check of a result.
	build, evict float64
}

// Estimate works from the machine's limits alone. It neither runs nor plans the problem, so it suits
// a workload of any length.
func (l *Limits) Estimate(ctx context.Context, p profiles.Problem, s Setup, cache profiles.CacheState, threads int) (Estimate, error) {
	floor, err := l.Floor(ctx, p, cache, 1)
	if err == nil && floor.Seconds > sharedCall {
		floor, err = l.Floor(ctx, p, cache, threads)
		floor.Seconds = max(floor.Seconds, sharedCall)
	}
	build := float64(Memory(p, s))/fillRate + float64(checkedElements(p))*float64(p.K)/checkRate
	return Estimate{floor.Seconds/usualShare + callOverhead, build, Bytes(p) / evictRate}, err
}

// SetUp returns the time to build the operands, and to make the first call of so many subjects.
func (e Estimate) SetUp(subjects int) float64 { return e.build + float64(subjects)*e.Call }

// Round returns the time of a round of [Time] with so many subjects. sample is as in [Options].
func (e Estimate) Round(subjects int, cache profiles.CacheState, sample time.Duration) float64 {
	if cache != profiles.Warm {
		return float64(subjects) * (e.Call + e.evict)
	}
	seconds := e.Call + cmp.Or(sample, defaultSample).Seconds()
	if subjects > 1 && e.Call < longCall.Seconds() {
		seconds += max(e.Call, wakeTime.Seconds()) // to take the caches back
	}
	return float64(subjects) * seconds
}

// Comparison returns the time of a [Comparison] of so many plans and shapes, with its Rounds and States.
func (e Estimate) Comparison(plans, shapes, rounds int, states ...profiles.CacheState) float64 {
	warmUp := float64(plans*len(states)) * e.Call
	visit, round := warmUp, 0.0
	for _, cache := range states {
		each := e.Round(plans, cache, ShortSample)
		visit, round = visit+max(2*each, float64(plans)*visitTime.Seconds()), round+each
	}
	if rounds > 0 {
		return e.SetUp(plans) + float64(visitsFor(shapes, rounds))*warmUp + float64(rounds)*round
	}
	return e.SetUp(plans) + min(max(enoughTime.Seconds(), LeastVisits*visit), float64(visitsFor(shapes, 0))*visit)
}
