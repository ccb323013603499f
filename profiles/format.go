package profiles

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode"
)

// version is the format that this release writes. Any addition to the format must raise it, because
// readers refuse what they do not know.
const version = 3

// The bounds of the format. They keep the time and memory that any file can cost small.
const (
	maxFileBytes  = 16 << 20 // also of a folder's files together
	maxFiles      = 1000     // in a folder
	maxItems      = 50_000   // entries, models, notes and CPUs in a file
	maxProfiles   = 1000
	maxValueBytes = 8 << 10 // of an entry, a CPU, a model or a note
	maxNameBytes  = 128
	maxPlanBytes  = 512 // of a baseline
	maxBlock      = 1 << 30
	maxStride     = math.MaxInt32
	maxThreads    = 1 << 14 // also bounds tasks and prefetch
	maxGain       = 1e6     // also bounds seconds
)

// Check reports the first number or name that is outside the bounds of the format. Whether the plan
// is legal on a CPU is for package kernels to say.
func (e Entry) Check() error {
	err := cmp.Or(e.Range().Check(), within("thread_limit", e.ThreadLimit, 1, maxThreads), e.Measured.check())
	plan := e.Plan
	if err != nil || plan == nil {
		return err
	}
	if plan.Kernel == "" {
		return errors.New("the plan names no kernel")
	}
	return cmp.Or(
		checkName("kernel", plan.Kernel),
		within("kc", plan.KC, 0, maxBlock), within("mc", plan.MC, 0, maxBlock), within("nc", plan.NC, 0, maxBlock),
		within("prefetch", plan.Prefetch, 0, maxThreads),
		within("threads", plan.Threads, 1, e.ThreadLimit), within("tasks", plan.Tasks, 0, maxThreads))
}

// Check reports the first size or stride that is outside the bounds of the format.
func (r Range) Check() error {
	p := r.Problem
	if p.Op != BatchMatMul && r.UpTo.Batch != 0 {
		return fmt.Errorf("up_to.batch is for the operation %v, not %v", BatchMatMul, p.Op)
	}
	if r.UpTo.InStep && (r.varyingSizes() < 2 || !r.inStep(new(r.Largest().Problem))) {
		return errors.New("up_to.in_step needs two or more sizes that rise by the same amount")
	}
	return cmp.Or(
		checkProblem(p),
		checkUpTo("m", r.UpTo.M, p.M), checkUpTo("n", r.UpTo.N, p.N),
		checkUpTo("k", r.UpTo.K, p.K), checkUpTo("batch", r.UpTo.Batch, p.Batch),
		r.Strides.A.check("a"), r.Strides.B.check("b"), r.Strides.C.check("c"))
}

func checkUpTo(name string, most, least int) error {
	if most == 0 || least < most && most <= math.MaxInt32 {
		return nil
	}
	return fmt.Errorf("up_to.%s is %d, want more than the problem's %d, and at most %d", name, most, least, math.MaxInt32)
}

func (s StrideRange) check(operand string) error {
	switch {
	case s.Least == 0 && s.Most == 0:
		return nil
	case s.Dense || s.Least < 1 || s.Least > s.Most || s.Most > maxStride:
		return fmt.Errorf("strides.%s is %d-%d, want dense rows, or rising numbers from 1 to %d", operand, s.Least, s.Most, maxStride)
	}
	return nil
}

func checkProblem(p Problem) error {
	return cmp.Or(checkBatch(p), within("m", p.M, 1, math.MaxInt32), within("n", p.N, 1, math.MaxInt32), within("k", p.K, 1, math.MaxInt32))
}

func checkBatch(p Problem) error {
	switch {
	case p.Op == BatchMatMul:
		return within("batch", p.Batch, 2, math.MaxInt32)
	case p.Batch != 0 || p.SharedA || p.SharedB:
		return fmt.Errorf("batch, shared_a and shared_b are for the operation %v, not %v", BatchMatMul, p.Op)
	}
	return nil
}

func (m Measurement) check() error {
	if _, err := m.Date.MarshalText(); err != nil { // Go reads some dates that it cannot write
		return fmt.Errorf("date is %v, which RFC 3339 does not allow", m.Date)
	}
	return cmp.Or(
		within("gain", m.Gain, 0, maxGain), within("low", m.Low, 0, maxGain), within("high", m.High, 0, maxGain),
		within("opposite_gain", m.OppositeGain, 0, maxGain),
		within("heuristic_seconds", m.HeuristicSeconds, 0, maxGain), within("plan_seconds", m.PlanSeconds, 0, maxGain),
		within("pairs", m.Pairs, 0, math.MaxInt32), checkText("baseline", m.Baseline, maxPlanBytes), checkName("release", m.Release))
}

func checkCPU(c CPU) error {
	if c.Arch == "" {
		return errors.New("arch is missing")
	}
	err := cmp.Or(checkName("arch", c.Arch), checkName("vendor", c.Vendor), checkName("brand", c.Brand),
		within("family", c.Family, 0, math.MaxInt32), within("model", c.Model, 0, math.MaxInt32))
	for _, cache := range []Cache{c.L1, c.L2, c.L3} {
		err = cmp.Or(err, within("a cache's bytes", cache.Bytes, 0, math.MaxInt32), within("shared_by", cache.SharedBy, 0, maxThreads),
			within("ways", cache.Ways, 0, maxWays), within("line_bytes", cache.LineBytes, 0, maxLineBytes))
	}
	for _, count := range []int{c.Topology.Sockets, c.Topology.Cores, c.Topology.FastCores, c.Topology.LogicalCPUs} {
		err = cmp.Or(err, within("a count in topology", count, 0, maxThreads))
	}
	for _, feature := range c.Features {
		err = cmp.Or(err, checkName("a feature", feature))
	}
	return err
}

func within[N int | float64](name string, value, least, most N) error {
	if value >= least && value <= most {
		return nil
	}
	return fmt.Errorf("%s is %v, want %v to %v", name, value, least, most)
}

func checkName(what, name string) error { return checkText(what, name, maxNameBytes) }

// checkText admits only text that is safe to show on a terminal or in a log.
func checkText(what, text string, maxBytes int) error {
	if len(text) > maxBytes || strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Errorf("%s is over %d bytes long or holds control characters", what, maxBytes)
	}
	return nil
}
