package measure

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/probe"
)

// Limits measures the best that the machine can do. A limit is the fastest sample ever seen, and is
// probed again when asked for after a while, so that it is measured beside the work it is held
// against. The zero value is ready for use by one goroutine.
type Limits struct {
	// Probe is how long each probe runs; 0 means 10 ms.
	Probe time.Duration

	known  map[limitKey]limit
	buffer []byte // that bandwidth probes read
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
		return l.rate(ctx, limitKey{true, int(t), threads}, func() (float64, *Subject) {
			return run(), together(threads, func(int) { run() })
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
	all, err := limit(min(max(threads, 1), quota.Threads()))
	return max(one, all), err
}

func (l *Limits) bandwidth(ctx context.Context, bytes, threads int) (float64, error) {
	// Rounding down bounds the number of probes, and can only raise the limit.
	const smallest = 8 << 10
	perThread := max(smallest, min(1<<bits.Len(uint(bytes/threads))>>1, stretch))
	cold := bytes == 0 || bytes/threads > probe.CacheBytes(threads)
	key := limitKey{false, perThread, threads}
	if cold {
		perThread, key.kind = stretch, 0
	}
	return l.rate(ctx, key, func() (float64, *Subject) {
		if len(l.buffer) < threads*perThread {
			l.buffer = probe.Readable(threads * perThread)
		}
		s := together(threads, func(thread int) {
			for range stretch / perThread {
				probe.Read(l.buffer[thread*perThread:][:perThread])
			}
		})
		if cold {
			s.Cache, s.Prepare = profiles.Cold, func() { probe.Evict(l.buffer) }
		}
		return stretch, s
	})
}

// stretch is how many bytes a thread reads in one sample: enough to dwarf the hand-off, yet so few
// that some samples run undisturbed on a busy machine.
const stretch = 8 << 20

// rate returns the limit under key. build gives the amount that one thread does, and all of them doing it.
func (l *Limits) rate(ctx context.Context, key limitKey, build func() (float64, *Subject)) (float64, error) {
	best := l.known[key]
	if time.Now().Before(best.expires) {
		return best.rate, nil
	}
	amount, subject := build()
	start := time.Now()
	opts := Options{Rounds: math.MaxInt, LeastRounds: 2, Budget: cmp.Or(l.Probe, 10*time.Millisecond), Sample: ShortSample}
	times, err := Time(ctx, opts, subject)
	if err != nil {
		return 0, err
	}
	best.rate = max(best.rate, float64(key.threads)*amount/slices.Min(times[0]))
	best.expires = time.Now().Add(50 * time.Since(start)) // so that a probe takes 2% of the time at most
	if l.known == nil {
		l.known = map[limitKey]limit{}
	}
	l.known[key] = best
	return best.rate, nil
}

// together returns a subject of so many threads that each do the work once.
func together(threads int, work func(thread int)) *Subject {
	o := pool.Options{Processors: quota.Threads()}
	return &Subject{Run: pool.Together(threads, o, work), Cache: profiles.Warm, wake: pool.Together(threads, o, func(int) {})}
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
		threads := min(max(threads, 1), quota.Threads())
		workingSet = int(min(size, 1<<30))
		if workingSet/threads <= probe.CacheBytes(threads) {
			level = ByCache
		}
	}
	bandwidth, err := l.Bandwidth(ctx, workingSet, threads)
	if err != nil {
		return Floor{}, err
	}
	switch arithmetic := p.Flops() / peak; {
	case arithmetic <= bytes/bandwidth:
		return Floor{bytes / bandwidth, level}, nil
	case multipliesIntegers(p.Type):
		return Floor{arithmetic, ByIntegerPeak}, nil
	default:
		return Floor{arithmetic, ByPeak}, nil
	}
}
