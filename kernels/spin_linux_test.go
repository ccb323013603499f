package kernels_test

import (
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/search/paired"
)

// processTime returns the CPU time that the process has used.
func processTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used) // Linux always has this clock
	return time.Duration(used.Nano())
}

// serially stands for the program's own work between two calls.
func serially(d time.Duration) {
	for start := time.Now(); d > 0 && time.Since(start) < d; {
		continue
	}
}

// BenchmarkServerSpinning repeats a call with serial work after each, by turns on one thread and on all.
// It reports the speed on all as a multiple of that on one, and the CPUs that this keeps busy.
func BenchmarkServerSpinning(b *testing.B) {
	const us, turn = time.Microsecond, 50 * time.Millisecond
	decode, _ := linear(kernels.Q4_0, 1, 2048, 2048)
	smallDecode, _ := linear(kernels.F16, 1, 512, 512)
	update := products[float64](1, 64, 64, 64)[0]
	for _, test := range []struct {
		name string
		call func(*kernels.Engine)
		gap  time.Duration
	}{
		{"back-to-back/64", square(64), 0},
		{"back-to-back/128", square(128), 0},
		{"back-to-back/512", square(512), 0},
		{"transformer/small", smallDecode, 3 * us},
		{"transformer/decode", decode, 15 * us},
		{"transformer/prefill", square(384), 100 * us},
		{"solver/gap=30us", update, 30 * us},
		{"solver/gap=100us", update, 100 * us},
		{"solver/gap=250us", update, 250 * us},
	} {
		b.Run(test.name, func(b *testing.B) {
			engines := [2]*kernels.Engine{oneThread(), kernels.Default()}
			var seconds [2][]float64
			var cpu, wall time.Duration
			for b.Loop() {
				for i, e := range engines {
					time.Sleep(5 * time.Millisecond) // the workers stop spinning
					start, used, calls := time.Now(), processTime(), 0
					for ; time.Since(start) < turn; calls += 8 {
						for range 8 {
							test.call(e)
							serially(test.gap)
						}
					}
					took := time.Since(start)
					if seconds[i] = append(seconds[i], took.Seconds()/float64(calls)); i == 1 {
						cpu, wall = cpu+processTime()-used, wall+took
					}
				}
			}
			b.ReportMetric(1e9*percentile(slices.Clone(seconds[1]), 50), "ns/op")
			b.ReportMetric(paired.Compare(seconds[0], seconds[1], 0.95).Ratio, "speed-paired")
			b.ReportMetric(float64(cpu)/float64(wall), "cpu/wall")
		})
	}
}
