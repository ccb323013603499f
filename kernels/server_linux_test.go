package kernels_test

import (
	"fmt"
	"os/exec"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
)

// These benchmarks show what the package costs the server around it. Run them all with -bench Server.

// settleTime is how long after the last call the workers have exited and scratch memory is dropped.
const settleTime = 2500 * time.Millisecond

// products returns an m×n×k product for each caller. They share their inputs.
func products[T kernels.Float](callers, m, n, k int) (calls []func(*kernels.Engine)) {
	r := seeded(1)
	a, b := kernels.Dense(m, k, uniform[T](r, m*k)), kernels.Dense(k, n, uniform[T](r, k*n))
	for range callers {
		c := kernels.Dense(m, n, make([]T, m*n))
		calls = append(calls, func(e *kernels.Engine) { kernels.Gemm(e, 1, a, b, 0, c) })
	}
	return calls
}

func square(side int) func(*kernels.Engine) { return products[float32](1, side, side, side)[0] }

func oneThread() *kernels.Engine { return kernels.NewEngine(kernels.Config{Threads: 1}) }

// timeCallers returns the seconds that it takes to make each call so many times, on a goroutine of its own.
func timeCallers(e *kernels.Engine, times int, calls ...func(*kernels.Engine)) float64 {
	start := time.Now()
	var callers sync.WaitGroup
	for _, call := range calls {
		callers.Go(func() {
			for range times {
				call(e)
			}
		})
	}
	callers.Wait()
	return time.Since(start).Seconds()
}

// reportAgainstOneThread times calls on e and on one thread each, in pairs whose order alternates. It
// reports e's throughput as a multiple of the other: in the typical pair, and over all, which counts
// rare long waits too.
func reportAgainstOneThread(b *testing.B, e *kernels.Engine, side, callers int) {
	calls, engines := products[float32](callers, side, side, side), [2]*kernels.Engine{oneThread(), e}
	// A turn must outlast several of the schedulers' time slices.
	times := 1
	for timeCallers(e, times, calls...) < 0.03 {
		times *= 2
	}
	var turns [2][]float64
	var total [2]float64
	for first := 0; b.Loop(); first = 1 - first {
		for _, i := range []int{first, 1 - first} {
			seconds := timeCallers(engines[i], times, calls...)
			turns[i], total[i] = append(turns[i], seconds), total[i]+seconds
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(paired.Compare(turns[0], turns[1], 0.95).Ratio, "speed-paired")
	b.ReportMetric(total[0]/total[1], "speed-overall")
}

func BenchmarkServerEightCallers(b *testing.B) {
	for _, side := range []int{64, 256, 768} {
		b.Run(fmt.Sprint(side), func(b *testing.B) { reportAgainstOneThread(b, kernels.Default(), side, 8) })
	}
}

func BenchmarkServerBusyCore(b *testing.B) {
	allowed, one := unix.NewCPUSet(64<<10), unix.NewCPUSet(64<<10)
	if err := unix.SchedGetaffinityDynamic(0, allowed); err != nil || kernels.Default().Threads() < 2 {
		b.Skip("it takes two processors", err)
	}
	for cpu := 0; one.Count() == 0; cpu++ {
		if allowed.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	busy := exec.CommandContext(b.Context(), "sh", "-c", "while :; do :; done")
	busy.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := busy.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = busy.Wait() }) // it was killed
	if err := unix.SchedSetaffinityDynamic(busy.Process.Pid, one); err != nil {
		b.Fatal(err)
	}
	for _, side := range []int{64, 256, 1024} {
		b.Run(fmt.Sprint(side), func(b *testing.B) {
			e := kernels.NewEngine(kernels.Config{Threads: 2})
			if plan := e.Explain(profiles.Problem{M: side, N: side, K: side}.Dense()).Plan; plan.Threads != 2 {
				b.Skipf("the plan is %v", plan)
			}
			reportAgainstOneThread(b, e, side, 1)
		})
	}
}

// BenchmarkServerIdle reports the CPU time of the process in the second before a threaded call, from then
// until it has settled, and in the second after that.
func BenchmarkServerIdle(b *testing.B) {
	call := square(512)
	cpuDuring := func(d time.Duration) float64 {
		before := processTime()
		time.Sleep(d)
		return float64(processTime()-before) / 1e3
	}
	var baseline, settling, idle float64
	for b.Loop() {
		time.Sleep(settleTime)
		debug.FreeOSMemory() // or the runtime would do it while the clock runs
		baseline = max(baseline, cpuDuring(time.Second))
		call(nil)
		settling, idle = max(settling, cpuDuring(settleTime)), max(idle, cpuDuring(time.Second))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(baseline, "before-cpu-µs/s")
	b.ReportMetric(settling, "settling-cpu-µs")
	b.ReportMetric(idle, "idle-cpu-µs/s")
}

// during runs f while another goroutine repeats load.
func during(load, f func()) {
	var stop atomic.Bool
	var background sync.WaitGroup
	started := make(chan struct{})
	background.Go(func() {
		for close(started); !stop.Load(); {
			load()
		}
	})
	<-started
	f()
	stop.Store(true)
	background.Wait()
}

func percentile(values []float64, percent int) float64 {
	slices.Sort(values)
	return values[(len(values)-1)*percent/100]
}

// BenchmarkServerSmallBesideLarge serves requests of one 64³ product, alone and while 1024³ products use
// every processor. It reports the time in the call, and the time from when the request was due, which
// includes the wait for the timer and for a processor.
func BenchmarkServerSmallBesideLarge(b *testing.B) {
	small, large := square(64), square(1024)
	small(nil)
	type latencies struct{ call, request []float64 }
	serve := func(l *latencies) {
		const gap = 200 * time.Microsecond
		for range 100 {
			due := time.Now().Add(gap)
			time.Sleep(gap)
			start := time.Now()
			small(nil)
			end := time.Now()
			l.call, l.request = append(l.call, 1e6*end.Sub(start).Seconds()), append(l.request, 1e6*end.Sub(due).Seconds())
		}
	}
	var alone, beside latencies
	for b.Loop() {
		serve(&alone)
		during(func() { large(nil) }, func() { serve(&beside) })
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(percentile(alone.call, 99), "call-alone-p99-µs")
	b.ReportMetric(percentile(beside.call, 99), "call-beside-p99-µs")
	b.ReportMetric(percentile(alone.request, 99), "request-alone-p99-µs")
	b.ReportMetric(percentile(beside.request, 99), "request-beside-p99-µs")
}

// stopTheWorld returns, in µs, how long the runtime waited for all goroutines to stop in each of several
// garbage collections. The times are the upper edges of the runtime's buckets, so up to 25% high.
func stopTheWorld() (waits []float64) {
	read := func() *metrics.Float64Histogram {
		sample := []metrics.Sample{{Name: "/sched/pauses/stopping/gc:seconds"}}
		metrics.Read(sample)
		return sample[0].Value.Float64Histogram()
	}
	before := read()
	for range 20 {
		time.Sleep(time.Millisecond)
		runtime.GC()
	}
	after := read()
	for i, count := range after.Counts {
		for range count - before.Counts[i] {
			waits = append(waits, 1e6*after.Buckets[i+1])
		}
	}
	return waits
}

// BenchmarkServerGCStall collects garbage beside calls on one thread, and in turn beside a loop in Go, which
// shows how much of the wait is the machine's.
func BenchmarkServerGCStall(b *testing.B) {
	const n = 4096
	decode, _ := linear(kernels.F16, 1, n, n)
	prefill, _ := linear(kernels.Q4_0, 128, n, n)
	x := uniform[float32](seeded(1), n*n)
	for _, test := range []struct {
		name string
		call func(*kernels.Engine)
	}{
		{"f32", square(1024)},
		{"f64", products[float64](1, 1024, 1024, 1024)[0]},
		{"one-row", products[float32](1, 1, n, n)[0]},
		{"one-column", products[float32](1, n, 1, n)[0]},
		{"f16-decode", decode},
		{"q4_0-prefill", prefill},
		{"relu", func(e *kernels.Engine) { kernels.ReLU(e, x, x) }},
	} {
		b.Run(test.name, func(b *testing.B) {
			e := oneThread()
			test.call(e)
			var ours, plain []float64
			for b.Loop() {
				during(func() { test.call(e) }, func() { ours = append(ours, stopTheWorld()...) })
				during(func() {}, func() { plain = append(plain, stopTheWorld()...) })
			}
			b.ReportMetric(0, "ns/op")
			for _, percent := range []int{50, 90, 99, 100} {
				b.ReportMetric(percentile(ours, percent), fmt.Sprintf("p%d-µs", percent))
				b.ReportMetric(percentile(plain, percent), fmt.Sprintf("go-loop-p%d-µs", percent))
			}
		})
	}
}

// BenchmarkServerScratch reports all that a burst of calls allocates, which bounds its peak, and what the
// heap still holds once the process has settled.
func BenchmarkServerScratch(b *testing.B) {
	for _, test := range []struct{ side, callers int }{{400, 1}, {4000, 1}, {400, 500}} {
		b.Run(fmt.Sprintf("side=%d/callers=%d", test.side, test.callers), func(b *testing.B) {
			calls := products[float32](test.callers, test.side, test.side, test.side)
			timeCallers(nil, 1, calls...) // the runtime keeps the goroutines that this makes
			var peak, idle float64
			for b.Loop() {
				scratch.Release()
				before := heapNow()
				timeCallers(nil, 1, calls...)
				time.Sleep(settleTime)
				after := heapNow()
				peak = max(peak, float64(after.TotalAlloc-before.TotalAlloc))
				idle = max(idle, float64(after.HeapAlloc)-float64(before.HeapAlloc))
			}
			runtime.KeepAlive(calls)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(peak/1024, "peak-KiB")
			b.ReportMetric(idle/1024, "idle-KiB")
		})
	}
}
