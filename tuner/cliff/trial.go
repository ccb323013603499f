package cliff

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/probe"
)

// A trial is everything that decides how fast a point runs.
type trial struct {
	problem   profiles.Problem
	strides   [3]int // of A, B and C, in elements; 0 for dense rows
	subnormal bool
	cache     profiles.CacheState
	limit     int           // on threads
	callers   int           // 0 unless callers are swept
	plan      profiles.Plan // zero for a BLAS implementation
	tuning    tuning
}

// tuning says what the profile has made of a point.
type tuning uint8

const (
	untuned tuning = iota
	tunedWithoutGain
	tuned
)

// set gives the trial a value on an axis, and reports whether the axis is a part of the plan instead.
func (t *trial) set(axis, value string) (ofPlan bool) {
	x, _ := strconv.Atoi(value) // names leave it 0
	for _, size := range (Axis{Name: axis}).Sizes() {
		*sizeNamed(&t.problem, size) = x
	}
	switch axis {
	case "stride":
		t.strides = [3]int{x, x, x}
	case "threads":
		t.limit = x
	case "callers":
		t.callers = x
	case "values":
		t.subnormal = value == "subnormal"
	case "kc", "mc", "nc", "kernel":
		return true
	}
	return false
}

// sizeNamed returns a problem's "m", "n" or "k".
func sizeNamed(p *profiles.Problem, name string) *int {
	switch name {
	case "m":
		return &p.M
	case "n":
		return &p.N
	}
	return &p.K
}

// rowsAndStrides returns the stored rows of A, B and C, and the elements from one to the next.
func (t trial) rowsAndStrides() (rows, strides [3]int) {
	p := t.problem
	rows, strides = [3]int{p.M, p.K, p.M}, [3]int{p.K, p.N, p.N}
	for i, transposed := range [3]bool{p.TransA, p.TransB} {
		if transposed {
			rows[i], strides[i] = strides[i], rows[i]
		}
		strides[i] = max(strides[i], t.strides[i])
	}
	return rows, strides
}

// settled returns t with its problem's Aliased as its strides make it.
func (t trial) settled() trial {
	t.problem = t.problem.WithStrides(t.strides)
	return t
}

// withPlan returns t running the nearest legal form of plan.
func (t trial) withPlan(plan profiles.Plan) (trial, error) {
	t = t.settled()
	if plan == (profiles.Plan{}) {
		return t, nil
	}
	plan.Threads = min(plan.Threads, t.limit)
	t.plan, _ = plans.Fit(t.problem, plans.Host(), plan)
	return t, plans.Check(t.problem, plans.Host(), plan)
}

func (t trial) setup(arena *measure.Arena) measure.Setup {
	return measure.Setup{StrideA: t.strides[0], StrideB: t.strides[1], StrideC: t.strides[2], Subnormal: t.subnormal, Arena: arena}
}

// memory returns the bytes of all callers' operands, but for those that the first finds in an arena.
func (t trial) memory(arena *measure.Arena) float64 {
	return float64(measure.Memory(t.problem, t.setup(arena))) + float64(max(0, t.callers-1))*float64(measure.Memory(t.problem, t.setup(nil)))
}

func (t trial) validate() error {
	if err := measure.Validate(t.problem, t.setup(nil)); err != nil {
		return err
	}
	if t.callers > 1 && t.memory(nil) > float64(measure.MemoryLimit()) {
		return fmt.Errorf("%v: %d callers need %.1f GiB, which is more than the limit here", t.problem, t.callers, t.memory(nil)/(1<<30))
	}
	return nil
}

// kernel returns the plan's micro-kernel, which is zero for a BLAS implementation. For a small kernel it
// returns the first other one of the same type and instruction set.
func (t trial) kernel() probe.Kernel {
	kernels := probe.Kernels(plans.Host())
	if i := slices.IndexFunc(kernels, func(k probe.Kernel) bool {
		return k.Name == t.plan.Kernel || t.plan.Kernel == fmt.Sprintf("%v-%s-small", k.Type, k.ISA)
	}); i >= 0 {
		return kernels[i]
	}
	return probe.Kernel{}
}

// small reports whether the plan's kernel is one for small products, which has no blocks and packs nothing.
func (t trial) small() bool { return strings.HasSuffix(t.plan.Kernel, "-small") }

// threads returns the most threads that one call uses.
func (t trial) threads() int { return cmp.Or(t.plan.Threads, t.limit) }
