package cliff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/autotune/autotune/profiles"
)

// Result is what a sweep found.
type Result struct {
	CPU   profiles.CPU        `json:"cpu"`
	Cache profiles.CacheState `json:"cache"`
	Axes  []Axis              `json:"axes"`
	// Points has one element for each combination of values. The first axis varies fastest.
	Points []Point `json:"points"`
	// Cliffs lists the confirmed cliffs, deepest first.
	Cliffs []Cliff `json:"cliffs"`
	// Worst is nil unless the first axis has at least eleven numbers.
	Worst *Worst `json:"worst,omitempty"`
	Roof  Roof   `json:"roof"`
	// Busy says that other work competed for the cores.
	Busy bool `json:"busy"`
	// Warnings says what was asked for and not done.
	Warnings []string `json:"warnings,omitempty"`
}

// Label names a point by its values, such as "m=8 n=1024".
func (r *Result) Label(point int) string {
	words := make([]string, len(r.Axes))
	for i, axis := range r.Axes {
		words[i] = axis.Name + "=" + r.Points[point].At[i]
	}
	return strings.Join(words, " ")
}

func (r *Result) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// warnOnce adds a warning that starts with topic, unless there is one.
func (r *Result) warnOnce(topic, format string, args ...any) {
	if !slices.ContainsFunc(r.Warnings, func(w string) bool { return strings.HasPrefix(w, topic) }) {
		r.warn(topic+format, args...)
	}
}

// A Point is one measured combination of values.
type Point struct {
	// At holds the point's value on each axis.
	At      []string `json:"at"`
	Problem string   `json:"problem"`
	// Plan is zero for a BLAS implementation.
	Plan profiles.Plan `json:"plan,omitzero"`
	// Tuned says that the plan comes from the profile.
	Tuned bool `json:"tuned,omitempty"`
	// GFLOPS is the speed of all callers together, and Low and High bound it with 95% confidence.
	// With fewer than six runs they are the extremes, and with none all three are zero.
	GFLOPS float64 `json:"gflops"`
	Low    float64 `json:"low"`
	High   float64 `json:"high"`
	Runs   int     `json:"runs"`
	// Intensity is the number of operations for each byte of the operands.
	Intensity float64 `json:"flops_per_byte"`
}

// Kind is the shape of a cliff.
type Kind string

// The kinds of cliff.
const (
	Dip  Kind = "dip"  // the curve is faster on both sides
	Step Kind = "step" // it is faster on one side
)

// Cause is why a point is slower than its neighbour.
type Cause string

// The causes.
const (
	Subnormals     Cause = "subnormal values"
	TunedNeighbour Cause = "tuned neighbour"
	Aliasing       Cause = "cache-set aliasing"
	Threading      Cause = "threading"
	EdgeWaste      Cause = "edge waste"
	PlanBoundary   Cause = "plan boundary"
	CacheLevel     Cause = "cache level outgrown"
	Unknown        Cause = "unknown"
	Untested       Cause = "not tested" // the budget ran out first
)

// A Cliff is a point that is at least 10% slower than its neighbour.
type Cliff struct {
	Kind Kind `json:"kind"`
	// Slow and Fast are the point and its neighbour, as indices into [Result.Points].
	Slow int `json:"slow"`
	Fast int `json:"fast"`
	// Loss is the share of the neighbour's speed that is lost, on runs made after the cliff was
	// spotted. Low and High bound it with 99% confidence.
	Loss float64 `json:"loss"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`

	Cause Cause `json:"cause"`
	// Why explains the cause, and Advice says what to do about it.
	Why    string `json:"why"`
	Advice string `json:"advice"`
	// Experiments lists every change that was tried.
	Experiments []Experiment `json:"experiments"`
	// Vary, as [Options.Vary], sweeps only the two points.
	Vary []string `json:"vary"`
}

// An Experiment changes one thing, to test for one cause.
type Experiment struct {
	Cause  Cause  `json:"cause"`
	Change string `json:"change"`
	// Recovered is the share of the gap to the neighbour that the change closed, from 0 to 1.
	Recovered float64 `json:"recovered"`
	// Speedup is the slow point's GFLOPS with the change over those without.
	Speedup float64 `json:"speedup"`
}

// Worst is the point that is slowest relative to the median of its ten neighbours, five on each
// side along the first axis.
type Worst struct {
	// Point is an index into [Result.Points].
	Point int `json:"point"`
	// Share is the point's speed over that median, as [Result.Points] have them.
	Share float64 `json:"share"`
	// Again is the same on fresh runs, which are free of the bias that choosing the lowest has.
	// It is 0 if there was no time for them.
	Again float64 `json:"share_again,omitempty"`
}

// Roof holds the machine's measured limits for the most threads that a point uses.
type Roof struct {
	Threads int `json:"threads"`
	// GFLOPS is the FMA or integer peak, and GBPerSecond the read bandwidth of memory.
	GFLOPS      float64 `json:"gflops"`
	GBPerSecond float64 `json:"gb_per_second"`
}
