package bench

import (
	"cmp"
	"context"
	"time"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
)

// Machine is a CPU's identity with what was measured on it.
type Machine struct {
	CPU profiles.CPU `json:"cpu"`
	// Threads is the thread limit.
	Threads       int           `json:"threads"`
	Limits        []Limits      `json:"limits"`
	Noise         measure.Noise `json:"noise"`
	TimerOverhead float64       `json:"timer_overhead_seconds"`
}

// Limits are the limits of a machine on one number of threads.
type Limits struct {
	Threads     int     `json:"threads"`
	PeakF32     float64 `json:"f32_flops_per_second"`
	PeakF64     float64 `json:"f64_flops_per_second"`
	PeakInteger float64 `json:"integer_operations_per_second"`
	Bandwidth   float64 `json:"read_bytes_per_second"`
}

// Survey measures this machine's noise, and its limits on 1, 2, 4 and so on up to so many threads.
// For 0 that is all that the process may use.
func Survey(ctx context.Context, threads int) (Machine, error) {
	e := kernels.NewEngine(kernels.Config{Threads: threads})
	defer e.Close()
	m := Machine{CPU: profiles.ThisCPU(), Threads: e.Threads(), TimerOverhead: measure.TimerOverhead().Seconds()}
	limits := measure.Limits{Probe: 100 * time.Millisecond}
	for n := 1; n < 2*m.Threads; n *= 2 {
		l := Limits{Threads: min(n, m.Threads)}
		var errF32, errF64, errInteger, errRead error
		l.PeakF32, errF32 = limits.Peak(ctx, profiles.F32, l.Threads)
		l.PeakF64, errF64 = limits.Peak(ctx, profiles.F64, l.Threads)
		l.PeakInteger, errInteger = limits.Peak(ctx, profiles.Q4_0, l.Threads)
		l.Bandwidth, errRead = limits.Bandwidth(ctx, 0, l.Threads)
		if err := cmp.Or(errF32, errF64, errInteger, errRead); err != nil {
			return Machine{}, err
		}
		m.Limits = append(m.Limits, l)
	}
	var err error
	m.Noise, err = measure.ProbeNoise(ctx, m.Threads)
	return m, err
}
