package pool

import (
	"time"

	"github.com/autotune/autotune/internal/micro"
)

const (
	// leastSpin is about what it costs to wake a parked thread on an idle machine.
	leastSpin = 150 * time.Microsecond
	// mostSpin is about what it costs on a virtual machine whose host has given the core away.
	mostSpin = 2 * time.Millisecond
)

var epoch = time.Now()

func now() time.Duration { return time.Since(epoch) }

// inBubble reports whether the goroutine runs under testing/synctest, whose clock has no monotonic
// reading. A worker started there would spin for ever, and a channel made there is of no use to one.
func inBubble() bool {
	t := time.Now()
	return t == t.Round(0) //nolint:staticcheck // Equal would ignore the monotonic reading.
}

// clock returns the time if the job is long. A short one cannot afford to look.
func (r *run) clock() time.Duration {
	if !r.long {
		return 0
	}
	return now()
}

// patience returns how long a thread that has worked since start may spin. The threads of a
// long job end further apart, and can afford to wait longer.
func (r *run) patience(start time.Duration) time.Duration {
	if r.NoSpin {
		return 0
	}
	return min(max(r.clock()-start, leastSpin), mostSpin)
}

// spinUntil reports whether ready comes true at once or within the patience, and about how long it spun.
func spinUntil(patience time.Duration, ready func() bool) (spun time.Duration, ok bool) {
	const pausesPerLook, pausesPerYield = 64, 256 // a look at the clock costs more than a pause
	var start time.Duration
	for i := 1; !ready(); i++ {
		switch {
		case spun >= patience:
			return spun, false
		case i%pausesPerLook != 0:
			micro.Pause()
		case i == pausesPerLook:
			start = now()
		default:
			if i%pausesPerYield == 0 {
				yieldCore() // the thread that this one waits for may have been put on the same core
			}
			spun = now() - start
		}
	}
	return spun, true
}
