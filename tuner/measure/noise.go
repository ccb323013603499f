package measure

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/profiles"
)

// Noise says how steadily the machine runs the same work.
type Noise struct {
	// Spread and MedianOverMin are as in [Summary].
	Spread        float64 `json:"spread"`
	MedianOverMin float64 `json:"median_over_min"`
	// Lost is the share of the time in which some thread was kept from running at full speed.
	Lost float64 `json:"lost"`
}

// Busy reports whether something else competes for the cores. A process that wants all of one
// takes about half of it.
func (n Noise) Busy() bool { return n.Lost > 0.35 }

// ProbeNoise runs fixed work on so many threads for about a tenth of a second.
func ProbeNoise(ctx context.Context, threads int) (Noise, error) {
	work := func(int) { chain() }
	alone, err := Time(ctx, Options{Rounds: 20, Sample: ShortSample}, together(1, work))
	if err != nil {
		return Noise{}, err
	}
	opts := Options{Rounds: 400, Budget: 80 * time.Millisecond, Sample: 200 * time.Microsecond}
	all, err := Time(ctx, opts, together(min(max(threads, 1), quota.Threads()), work))
	if err != nil {
		return Noise{}, err
	}
	s := all[0].Summary()
	return Noise{s.Spread, s.MedianOverMin, 1 - min(s.Min, slices.Min(alone[0]))/s.Mean}, nil
}

// ClockRate estimates the cycles a second of one core from a chain of dependent instructions.
func ClockRate(ctx context.Context) (float64, error) {
	times, err := Time(ctx, Options{Rounds: 25, Sample: 200 * time.Microsecond}, &Subject{Run: chain, Cache: profiles.Warm})
	if err != nil {
		return 0, err
	}
	return chainCycles / slices.Min(times[0]), nil
}

const chainCycles = 1 << 17

var chainEnd atomic.Uint64

// chain runs chainCycles one-cycle instructions, each waiting for the last. It leaves the core's
// other units idle, so a sibling hardware thread barely slows it.
func chain() {
	x := chainEnd.Load()
	y := x | 1
	for range chainCycles / 8 {
		x = ((((x + y) ^ y) + y) ^ y)
		x = ((((x + y) ^ y) + y) ^ y)
	}
	chainEnd.Store(x)
}
