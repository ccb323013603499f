package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/probe"
)

// MicroOptions says which micro-kernels to time, and how.
type MicroOptions struct {
	Kernels []probe.Kernel
	// KC, MC and NC are the depth, rows and columns of the packed block that a call covers.
	KC, MC, NC int
	// Iterations is the samples for each kernel.
	Iterations int
	// Counters asks for hardware counters.
	Counters bool
}

// MicroResult holds the timings of bare micro-kernels.
type MicroResult struct {
	CPU profiles.CPU `json:"cpu"`
	KC  int          `json:"kc"`
	MC  int          `json:"mc"`
	NC  int          `json:"nc"`
	// ClockRate is the estimated cycles a second, from which cycles are worked out if not counted.
	ClockRate float64    `json:"estimated_cycles_per_second"`
	Rows      []MicroRow `json:"kernels"`
	// Notes say why counters that were asked for are missing.
	Notes []string `json:"notes,omitempty"`
}

// MicroRow is one timed micro-kernel. Its figures are for one call, over the whole block.
type MicroRow struct {
	Kernel string `json:"kernel"`
	// KC, MC and NC are the block that ran, in whole tiles and whole steps of a weight format.
	KC int `json:"kc"`
	MC int `json:"mc"`
	NC int `json:"nc"`
	// Integer says that the kernel multiplies integers, and so is held against the integer peak.
	Integer bool `json:"integer,omitempty"`
	measure.Summary
	Flops       float64 `json:"flops"`
	ShareOfPeak float64 `json:"share_of_peak"`
	Cycles      float64 `json:"cycles"`
	// CyclesEstimated says that Cycles is the median time at the estimated clock rate.
	CyclesEstimated bool `json:"cycles_estimated"`
	// Operands are A, B and C.
	Operands [3]Footprint `json:"operands"`
	// Counters holds the events that could be counted, under names such as "instructions".
	Counters map[string]float64 `json:"counters,omitempty"`
}

// Footprint is the size of an operand, and the nearest level that holds it: "L1", "L2", "L3" or "memory".
type Footprint struct {
	Bytes int    `json:"bytes"`
	Fits  string `json:"fits"`
}

func footprint(cpu profiles.CPU, bytes int) Footprint {
	for i, level := range []profiles.Cache{cpu.L1, cpu.L2, cpu.L3} {
		if bytes <= level.Bytes {
			return Footprint{bytes, fmt.Sprint("L", i+1)}
		}
	}
	return Footprint{bytes, "memory"}
}

// MicroKernels times micro-kernels on one thread, interleaved, on warm packed operands. Counters
// that are missing or forbidden are a note, not an error.
func MicroKernels(ctx context.Context, options MicroOptions) (MicroResult, error) {
	result := MicroResult{CPU: profiles.ThisCPU(), KC: options.KC, MC: options.MC, NC: options.NC}
	var subjects []*measure.Subject
	for _, kernel := range options.Kernels {
		bare, err := probe.NewBare(kernel.Name, options.KC, options.MC, options.NC)
		if err != nil {
			return result, err
		}
		block, _ := kernel.Type.Block()
		row := MicroRow{Kernel: kernel.Name, KC: bare.KC, MC: bare.MC, NC: bare.NC, Integer: block > 1, Flops: bare.Flops}
		for i, bytes := range []int{bare.BytesA, bare.BytesB, bare.BytesC} {
			row.Operands[i] = footprint(result.CPU, bytes)
		}
		result.Rows = append(result.Rows, row)
		subjects = append(subjects, &measure.Subject{Run: bare.Run, Cache: profiles.Warm})
	}
	times, err := measure.Time(ctx, measure.Options{Rounds: options.Iterations, Sample: 250 * time.Microsecond}, subjects...)
	if err != nil {
		return result, err
	}
	result.ClockRate, err = measure.ClockRate(ctx)
	if err != nil {
		return result, err
	}
	var limits measure.Limits
	for i, kernel := range options.Kernels {
		peak, err := limits.Peak(ctx, kernel.Type, 1)
		if err != nil {
			return result, err
		}
		row := &result.Rows[i]
		row.Summary = times[i].Summary()
		row.ShareOfPeak = row.Flops / row.Median / peak
		if options.Counters {
			row.Counters, result.Notes = measure.Counters(subjects[i])
		}
		row.Cycles = row.Counters["cycles"]
		if row.Cycles == 0 {
			row.Cycles, row.CyclesEstimated = row.Median*result.ClockRate, true
		}
	}
	return result, nil
}

// ChooseKernels returns the micro-kernels of these names, or without any, all that this CPU can run.
func ChooseKernels(names []string) ([]probe.Kernel, error) {
	all := probe.Kernels(plans.Host())
	if len(names) == 0 {
		return all, nil
	}
	var known []string
	for _, kernel := range all {
		known = append(known, kernel.Name)
	}
	var chosen []probe.Kernel
	for _, name := range names {
		i := slices.Index(known, strings.ToLower(strings.TrimSpace(name)))
		if i < 0 {
			return nil, fmt.Errorf("no micro-kernel %q on this CPU (want %s)", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}
