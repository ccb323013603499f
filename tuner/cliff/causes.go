package cliff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
)

// hypotheses returns those that apply to a cliff, from the most specific to the most general.
// Each holds the plans of the two points fixed, unless the plan is what it changes.
func (s *Sweep) hypotheses(slow, fast trial) []hypothesis {
	var apply []hypothesis
	for _, h := range []hypothesis{
		subnormals(slow, fast), tunedNeighbour(slow, fast), aliasing(slow, fast), edgeWaste(slow, fast), tileEdge(slow, fast),
		threading(slow, fast, s.cpus), planBoundary(slow, fast), avoidedEdge(slow, fast), cacheLevel(slow, fast),
	} {
		var slowErr, fastErr error
		h.slow, slowErr = h.slow.withPlan(h.slow.plan)
		h.fast, fastErr = h.fast.withPlan(h.fast.plan)
		changed := h.slow != slow || !h.cures && h.fast != fast
		if h.cause != "" && changed && cmp.Or(slowErr, fastErr, h.slow.validate(), h.fast.validate()) == nil {
			apply = append(apply, h)
		}
	}
	return apply
}

func subnormals(slow, fast trial) hypothesis {
	slow.subnormal, fast.subnormal = false, false
	return hypothesis{
		cause: Subnormals, slow: slow, fast: fast, cures: true,
		change: "replace subnormal values",
		why:    "This CPU is slow at arithmetic on subnormal values.",
		advice: "Round tiny values to zero, or scale them up, before multiplying.",
	}
}

func tunedNeighbour(slow, fast trial) hypothesis {
	if fast.tuning != tuned || slow.tuning == tuned {
		return hypothesis{}
	}
	h := hypothesis{
		cause: TunedNeighbour, slow: slow, fast: fast,
		change: "take the neighbour's tuned plan away",
		why:    "The profile has a faster plan for the neighbour, and none for this point.",
		advice: "Tune this size too. A program or a record of it is tuned in ranges, which leave no gaps.",
	}
	if slow.tuning == tunedWithoutGain {
		h.why = "The profile has a faster plan for the neighbour, and tuning found none for this point."
		h.advice = "Use the neighbour's size if you can."
	}
	h.fast.plan = plans.WithBlocks(fast.problem, plans.Heuristic(fast.problem, plans.Host(), fast.limit))
	return h
}

func aliasing(slow, fast trial) hypothesis {
	padded := slow.padded()
	_, strides := slow.rowsAndStrides()
	var changes []string
	crowded, padding := 0, 0
	for i, name := range []string{"A", "B", "C"} {
		if padded.strides[i] > strides[i] {
			changes = append(changes, fmt.Sprintf("%s %d→%d", name, strides[i], padded.strides[i]))
			size := slow.problem.Sizes()[i]
			crowded, padding = max(crowded, strides[i]*size), max(padding, cacheLine/size)
		}
	}
	return hypothesis{
		cause: Aliasing, slow: padded, fast: fast.padded(), cures: true,
		change: "pad strides: " + strings.Join(changes, ", "),
		why:    fmt.Sprintf("Rows %d bytes apart fall into a few cache sets and evict one another.", crowded),
		advice: slow.advise(fmt.Sprintf("Pad the rows by %d elements, one cache line.", padding), "to pack the operands"),
	}
}

const cacheLine = 64

// padded lengthens by a cache line every stride that is near a multiple of four lines, and so
// would reach a quarter of the cache's sets at most.
func (t trial) padded() trial {
	rows, strides := t.rowsAndStrides()
	for i, stride := range strides {
		size := t.problem.Sizes()[i]
		lines := (stride*size + cacheLine/2 - 1) / cacheLine
		if t.problem.Op != profiles.Weights && rows[i] > 1 && lines > 0 && lines%4 == 0 {
			t.strides[i] = stride + cacheLine/size
		}
	}
	return t
}

func threading(slow, fast trial, cpus int) hypothesis {
	h := hypothesis{cause: Threading, slow: slow, fast: fast, change: "run both on one thread"}
	if slow.threads() > 1 {
		h.slow.limit = 1
	}
	if fast.threads() > 1 {
		h.fast.limit = 1
	}
	switch here, there := slow.threads(), fast.threads(); {
	case here*max(1, slow.callers) > cpus:
		h.why = fmt.Sprintf("%d threads compete for a quota of %d CPUs.", here*max(1, slow.callers), cpus)
		h.advice = "Lower the thread limit, so that all callers together fit the quota."
	case here > there:
		h.why = fmt.Sprintf("The work is too small for %d threads: handing it out costs more than it saves.", here)
		h.advice = slow.advise(fmt.Sprintf("Limit threads to %d here.", there), "fewer")
	case here < there:
		h.why = fmt.Sprintf("This point lies below a threshold: its neighbour gets %d threads, and it gets %d.", there, here)
		h.advice = slow.advise("Use the neighbour's setting.", "more threads")
	default:
		h.why = fmt.Sprintf("The work is shared badly among up to %d threads: it splits unevenly, or just crossed a threshold.", here)
		h.advice = slow.advise("Try another thread count.", "another split")
	}
	return h
}

func edgeWaste(slow, fast trial) hypothesis {
	p, h := slow.problem, hypothesis{cause: EdgeWaste, cures: true}
	rows, cols := slow.grain()
	h.why = fmt.Sprintf("A result of %d×%d leaves the last vector of %d values partly empty.", p.M, p.N, max(rows, cols))
	if slow.plan.Kernel == "" {
		h.why = fmt.Sprintf("A result of %d×%d leaves a remainder after whole vectors, and that runs slowly.", p.M, p.N)
	}
	// If the two points differ in only one of M and N, the other is not to blame.
	m, n := p.M != fast.problem.M || p.N == fast.problem.N, p.N != fast.problem.N || p.M == fast.problem.M
	h.slow, h.fast = slow.rounded(m, n), fast.rounded(m, n)
	full := h.slow.problem
	h.change = fmt.Sprintf("round %d×%d up to %d×%d", p.M, p.N, full.M, full.N)
	var multiples []string
	if full.M != p.M {
		multiples = append(multiples, fmt.Sprint("M a multiple of ", rows))
	}
	if full.N != p.N {
		multiples = append(multiples, fmt.Sprint("N a multiple of ", cols))
	}
	h.advice = slow.advise("Make "+strings.Join(multiples, " and ")+".", "another tile")
	return h
}

// avoidedEdge is for a point whose plan is swapped the other way from its neighbour's. It has then paid for a ragged
// edge in copies, which only the neighbour's plan on a round size can save.
func avoidedEdge(slow, fast trial) hypothesis {
	if slow.plan.Swap == fast.plan.Swap {
		return hypothesis{}
	}
	slow.plan = fast.plan
	h := edgeWaste(slow, fast)
	if h.slow.problem == slow.problem {
		return hypothesis{}
	}
	h.change += ", with the neighbour's plan"
	return h
}

// tileEdge tests the side of the result that has no vectors. Its tiles come in every height and waste no lane, but one
// more of them reads all of the other operand again.
func tileEdge(slow, fast trial) hypothesis {
	name, height := "m", slow.kernel().Rows
	if slow.plan.Swap {
		name = "n"
	}
	size, other := *sizeNamed(&slow.problem, name), *sizeNamed(&fast.problem, name)
	if slow.plan.Kernel == "" || slow.small() || size == other {
		return hypothesis{}
	}
	h := hypothesis{cause: EdgeWaste, slow: slow, fast: fast, cures: true}
	whole := schedule.RoundUp(size, height)
	*sizeNamed(&h.slow.problem, name) = whole
	name = strings.ToUpper(name)
	h.change = fmt.Sprintf("round %s up from %d to %d", name, size, whole)
	h.why = fmt.Sprintf("An %s of %d takes %d tiles that could hold %d, and each reads all of the other operand.", name, size, whole/height, whole)
	h.advice = slow.advise(fmt.Sprintf("Make %s a multiple of %d.", name, height), "another tile")
	return h
}

// advise adds to advice what tuning could find, unless t has been tuned or runs on a BLAS implementation or a small kernel.
func (t trial) advise(advice, find string) string {
	if t.plan.Kernel == "" || t.small() || t.tuning != untuned {
		return advice
	}
	return advice + " Or tune this shape, which can choose " + find + "."
}

// grain returns the rows and columns of the result that cost as much as one. For the kernels that
// is a vector. For a BLAS implementation it is a
// guess that the usual vector lengths and unrollings divide.
func (t trial) grain() (rows, cols int) {
	switch k := t.kernel(); {
	case k.Name == "":
		return 4, 16
	case t.plan.Swap:
		return k.Unit, 1
	default:
		return 1, k.Unit
	}
}

// rounded returns t with M, N or both grown to its grain, without making its strides alias.
func (t trial) rounded(m, n bool) trial {
	rows, cols := t.grain()
	grown := t
	if m {
		grown.problem.M = (t.problem.M + rows - 1) / rows * rows
	}
	if n {
		grown.problem.N = (t.problem.N + cols - 1) / cols * cols
	}
	if grown.problem == t.problem {
		return t
	}
	if t.strides != [3]int{} {
		_, grown.strides = grown.rowsAndStrides()
	}
	if grown.settled().problem.Aliased && !t.problem.Aliased {
		return grown.padded()
	}
	return grown
}

func planBoundary(slow, fast trial) hypothesis {
	h := hypothesis{
		cause: PlanBoundary, slow: slow, fast: fast, cures: true,
		change: "take the neighbour's plan",
		why:    fmt.Sprintf("This point runs %v, which is slower than its neighbour's %v.", slow.plan, fast.plan),
		advice: slow.advise("Run the neighbour's plan.", "a better one"),
	}
	h.slow.plan = fast.plan
	return h
}

func cacheLevel(slow, fast trial) hypothesis {
	h := hypothesis{cause: CacheLevel, slow: slow, fast: fast}
	if slow.cache != profiles.Warm {
		h.slow.cache, h.fast.cache = profiles.Warm, profiles.Warm
		h.change = "warm the operands"
		h.why = "The gap opens only when the operands come from beyond the caches."
		h.advice = slow.advise("Reuse the operands while they are in cache.", "to prefetch")
		return h
	}
	// Cooling hides any fault of a small product behind memory traffic, so it proves something only
	// where the operands grow past a level. Other data shares that, and it keeps some of what outgrows it.
	const slack = 2
	cpu := profiles.ThisCPU()
	sizes := []int{cpu.L1.Bytes, cpu.L2.Bytes, cpu.L3.Bytes}
	before, bytes := measure.Bytes(fast.problem), measure.Bytes(slow.problem)
	level := slices.IndexFunc(sizes, func(size int) bool { return before < slack*float64(size) && float64(size) < slack*bytes })
	if bytes <= before || level < 0 {
		return hypothesis{}
	}
	h.slow.cache, h.fast.cache = profiles.Cold, profiles.Cold
	h.change = "cool the operands"
	h.why = fmt.Sprintf("Operands of %.0f KiB no longer stay in L%d, which has %d KiB.", bytes/1024, level+1, sizes[level]>>10)
	h.advice = "Work in smaller pieces, or store the operands in a narrower type."
	return h
}
