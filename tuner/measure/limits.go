package measure

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/autotune/autotune/internal/probe"
	"github.com/autotune/autotune/profiles"
)

// Limits measures the best that the machine can do. A limit is the fastest sample ever seen, and is
// probed again when asked for after a while, so that it is measured beside the work it is held
// against. The zero value is ready for use by one goroutine.
type Limits struct {
	// Probe is how long each probe runs; 0 means 10 ms.
	Probe time.Duration

	known  map[limitKey]limit
	flush  float64 // seconds; 0 until an [Estimate] needs it
	buffer []byte  // keeps the buffer of probes and flushes alive between them
}

type limitKey struct {
	flops   bool
	kind    int // the type of the flops, or the size of the working set
	threads int
}

type limit struct {
	rate    float64
	expires time.Time
}

// Peak returns the multiplications and additions a second that bound a type's products on so many
// threads: those of dot products of bytes for a quantised format, of float64 FMAs for F64, and of
// float32 FMAs for any other.
func (l *Limits) Peak(ctx context.Context, t profiles.Type, threads int) (float64, error) {
	run := func() float64 { return probe.Peak(t) }
	if multipliesIntegers(t) {
		t, run = profiles.Q4_0, probe.IntegerPeak
	} else if t != profiles.F64 {
		t = profiles.F32
	}
	return atLeastOneThread(threads, func(threads int) (float64, error) {
		return l.rate(ctx, limitKey{true, int(t), threads}, func() (float64, func(int)) {
			return run(), func(int) { run() }
		})
	})
}

// Bandwidth returns the bytes a second that so many threads read from a working set of the given
// size between them. A size of 0, or one far beyond the caches, gives the bandwidth of memory.
func (l *Limits) Bandwidth(ctx context.Context, bytes, threads int) (float64, error) {
	return atLeastOneThread(threads, func(threads int) (float64, error) { return l.bandwidth(ctx, bytes, threads) })
}

// atLeastOneThread returns the better of a limit on so many threads and on one. On a busy machine
// threads that wait for each other can do less than one alone.
func atLeastOneThread(threads int, limit func(threads int) (float64, error)) (float64, error) {
	one, err := limit(1)
	if err != nil {
		return 0, err
	}
	all, err := limit(crewSize(threads))
	return max(one, all), err
}

func (l *Limits) bandwidth(ctx context.Context, bytes, threads int) (float64, error) {
	share := 4 * cacheShare(profiles.ThisCPU(), threads)
	if bytes > 0 && bytes/threads < share {
		// Rounding down bounds the number of probes, and can only raise the limit.
		const smallest = 8 << 10
		for share = smallest; 2*share <= bytes/threads; {
			share *= 2
		}
	}
	return l.rate(ctx, limitKey{false, share, threads}, func() (float64, func(int)) {
		buffer := readable(threads * share)
		l.buffer = buffer
		if share <= stretch {
			passes := stretch / share
			return float64(passes * share), func(member int) {
				for range passes {
					probe.Read(buffer[member*share:][:share])
				}
			}
		}
		// Go round and round each share, a stretch at a time, after one full lap.
		probe.Read(buffer)
		next := make([]int, threads)
		return stretch, func(member int) {
			probe.Read(buffer[member*share+next[member]*stretch:][:stretch])
			next[member] = (next[member] + 1) % (share / stretch)
		}
	})
}

// FlushSeconds returns the time that [Time] spends flushing the caches before a sample that is not
// warm, of a subject with so many threads.
func (l *Limits) FlushSeconds(threads int) float64 {
	// A whole run is planned from this figure, so one stall must not decide it.
	flush := &Subject{Run: func() { l.buffer = flushCaches(threads) }, Cache: profiles.Warm}
	times, _ := Time(context.Background(), Options{Rounds: 3}, flush) // only its context can fail it
	return times[0].Median()
}

// stretch is how many bytes a thread reads in one sample: enough to dwarf the hand-off, yet so few
// that some samples run undisturbed on a busy machine.
const stretch = 8 << 20

// rate returns the limit under key. build gives the work of one thread, and the amount it does.
func (l *Limits) rate(ctx context.Context, key limitKey, build func() (float64, func(member int))) (float64, error) {
	best := l.known[key]
	if time.Now().Before(best.expires) {
		return best.rate, nil
	}
	amount, work := build()
	start := time.Now()
	opts := Options{Rounds: math.MaxInt, LeastRounds: 2, Budget: cmp.Or(l.Probe, 10*time.Millisecond), Sample: 100 * time.Microsecond}
	times, err := timeCrew(ctx, opts, key.threads, work)
	if err != nil {
		return 0, err
	}
	best.rate = max(best.rate, float64(key.threads)*amount/times.Summary().Min)
	best.expires = time.Now().Add(50 * time.Since(start)) // so that a probe takes 2% of the time at most
	if l.known == nil {
		l.known = map[limitKey]limit{}
	}
	l.known[key] = best
	return best.rate, nil
}

// timeCrew times so many threads that each do the work once.
func timeCrew(ctx context.Context, opts Options, threads int, work func(member int)) (Times, error) {
	members := startCrew(threads, work)
	defer members.stop()
	members.run()
	times, err := Time(ctx, opts, &Subject{Run: members.run, Cache: profiles.Warm, Threads: threads})
	return times[0], err
}

// Floor is the least time in which the machine could run a problem. Over a measured time, it gives
// the share of the machine's limit.
type Floor struct {
	Seconds float64 `json:"seconds"`
	// By names the limit that binds.
	By string `json:"by"`
}

// The limits that can bind.
const (
	ByPeak        = "FMA peak"
	ByIntegerPeak = "integer peak"
	ByCache       = "cache"
	ByMemory      = "memory"
)

// Floor returns the longer of the times that a problem's arithmetic and its operands need.
func (l *Limits) Floor(ctx context.Context, p profiles.Problem, cache profiles.CacheState, threads int) (Floor, error) {
	peak, err := l.Peak(ctx, p.Type, threads)
	if err != nil {
		return Floor{}, err
	}
	a, b, c := operandBytes(p)
	bytes, workingSet, level := Bytes(p), 0, ByMemory
	switch size := a + b + c; {
	case cache == profiles.ColdWeights && !p.Op.Elementwise():
		bytes = b
	case cache == profiles.Warm:
		threads := crewSize(threads)
		workingSet = int(min(size, 1<<30))
		if workingSet/threads <= cacheShare(profiles.ThisCPU(), threads) {
			level = ByCache
		}
	}
	bandwidth, err := l.Bandwidth(ctx, workingSet, threads)
	if err != nil {
		return Floor{}, err
	}
	switch arithmetic := Flops(p) / peak; {
	case arithmetic <= bytes/bandwidth:
		return Floor{bytes / bandwidth, level}, nil
	case multipliesIntegers(p.Type):
		return Floor{arithmetic, ByIntegerPeak}, nil
	default:
		return Floor{arithmetic, ByPeak}, nil
	}
}
