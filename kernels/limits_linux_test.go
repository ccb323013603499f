package kernels_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/formats"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/probe"
)

// These benchmarks take turns between a call and a probe that does the same amount of bare arithmetic
// or reading. On a shared host, both then meet the same neighbours.

// reportShare reports the speed of call as a percentage of the limit's.
func reportShare(b *testing.B, call, limit func()) {
	seconds := func(f func()) float64 {
		start := time.Now()
		f()
		return time.Since(start).Seconds()
	}
	call()
	var calls, limits []float64
	for b.Loop() {
		limits, calls = append(limits, seconds(limit)), append(calls, seconds(call))
	}
	b.ReportMetric(100*paired.Compare(limits, calls, 0.95).Ratio, "%")
}

// eachThreadCount runs a benchmark with an engine of one thread, and of two.
func eachThreadCount(b *testing.B, name string, run func(*testing.B, *kernels.Engine)) {
	for threads := 1; threads <= min(kernels.Default().Threads(), 2); threads++ {
		b.Run(fmt.Sprintf("%s/threads=%d", name, threads), func(b *testing.B) {
			run(b, kernels.NewEngine(kernels.Config{Threads: threads}))
		})
	}
}

// parts is how many pieces the threads of a probe share between them.
const parts = 32

// inParallel returns a function that does all parts on as many threads as the engine has.
func inParallel(e *kernels.Engine, do func(part int)) func() {
	return func() {
		var next atomic.Int32
		work := func() {
			for part := next.Add(1); part <= parts; part = next.Add(1) {
				do(int(part) - 1)
			}
		}
		var others sync.WaitGroup
		for range e.Threads() - 1 {
			others.Go(work)
		}
		work()
		others.Wait()
	}
}

// linear returns a product of m rows by n×k weights, and the size of those.
func linear(format kernels.Format, m, n, k int) (call func(*kernels.Engine), bytes int) {
	r := seeded(1)
	raw := slices.Repeat(randomWeights(r, format, 64*k), n/64)
	w := must(kernels.NewWeights(format, n, k, raw))
	a, c := kernels.Dense(m, k, uniform[float32](r, m*k)), kernels.Dense(m, n, make([]float32, m*n))
	return func(e *kernels.Engine) { kernels.Linear(e, c, a, w, kernels.Fused{}) }, len(raw)
}

func BenchmarkShareOfPeak(b *testing.B) {
	const flops = 2 << 30
	against := func(name string, t profiles.Type, call func(*kernels.Engine)) {
		eachThreadCount(b, name, func(b *testing.B, e *kernels.Engine) {
			reportShare(b, func() { call(e) }, inParallel(e, func(int) {
				for left := float64(flops / parts); left > 0; {
					left -= probe.Peak(t)
				}
			}))
		})
	}
	against("f32", profiles.F32, square(1024))
	against("f64", profiles.F64, products[float64](1, 1024, 1024, 1024)[0])
	for _, format := range []kernels.Format{kernels.F16, kernels.BF16, kernels.SFP} {
		call, _ := linear(format, 128, 4096, 2048)
		against(format.String(), profiles.F32, call)
	}
}

// BenchmarkShareOfBandwidth multiplies one row by weights that are twice as large as the caches.
func BenchmarkShareOfBandwidth(b *testing.B) {
	const k = 4096
	bytes := max(2*profiles.ThisCPU().L3.Bytes, 128<<20)
	memory := scratch.Allocate(bytes)
	for i := 0; i < bytes; i += 512 {
		memory[i] = 1 // or all pages would be one
	}
	for _, f := range formats.All {
		b.Run(f.Type.String(), func(b *testing.B) {
			values, blockBytes := f.Type.Block()
			call, used := linear(f.Type, 1, bytes/(k/values*blockBytes)&^63, k)
			eachThreadCount(b, "row", func(b *testing.B, e *kernels.Engine) {
				reportShare(b, func() { call(e) }, inParallel(e, func(part int) { probe.Read(memory[used/parts*part:][:used/parts]) }))
			})
		})
	}
}
