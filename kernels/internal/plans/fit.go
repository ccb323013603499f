// Package plans says which plans are legal for a problem, and which to use when no profile applies.
// Apart from Host, its functions depend on their arguments alone, so any machine can judge any
// other's profile.
package plans

import (
	"errors"
	"fmt"
	"math/bits"
	"sync"

	"github.com/autotune/autotune/kernels/internal/micro"
	"github.com/autotune/autotune/profiles"
)

const (
	maxBlock    = 1 << 16
	maxScratch  = 32 << 20
	maxPrefetch = 256
	maxThreads  = 4096
	maxTasks    = 64
	// maxCarryRows is the most rows for which a block may be shallower than a chain.
	maxCarryRows = 64
	// maxSplitKElements is the largest C that a split along K keeps copies of.
	maxSplitKElements = 256 * 256
)

var (
	errUnknownKernel = errors.New("this release has no such kernel")
	errFeatures      = errors.New("the CPU lacks its instruction set")
	errPortable      = errors.New("the portable kernels round differently, so they serve only where no vector kernel does")
	errWrongKernel   = errors.New("the kernel is for another kind of problem")
	errBlocks        = fmt.Errorf("kc, mc and nc must be from 1 to %d", maxBlock)
	errThreads       = fmt.Errorf("threads must be from 1 to %d, and tasks at most %d", maxThreads, maxTasks)
	errSplit         = errors.New("there is no such split")
	errPrefetch      = fmt.Errorf("prefetch must be from 0 to %d", maxPrefetch)
	errScratch       = fmt.Errorf("its blocks need more than %d MiB of scratch memory", maxScratch>>20)
)

// Host returns this CPU, less the features that this build cannot use.
var Host = sync.OnceValue(func() profiles.CPU {
	cpu := profiles.ThisCPU()
	if !micro.HasAssembly {
		cpu.Features = nil
	}
	return cpu
})

// Check returns why a plan cannot run a problem on a CPU, or nil if it can.
func Check(p profiles.Problem, cpu profiles.CPU, plan profiles.Plan) error {
	if _, err := fit(p, &cpu, plan); err != nil {
		return fmt.Errorf("plan with kernel %q cannot run %v: %w", plan.Kernel, p, err)
	}
	return nil
}

// Fit returns the plan as it would run the problem, and whether it can. Blocks are rounded to the
// tile and cut to the problem, packing that the kernel needs is switched on, and what has no effect
// is cleared.
func Fit(p profiles.Problem, cpu profiles.CPU, plan profiles.Plan) (profiles.Plan, bool) {
	plan, err := fit(p, &cpu, plan)
	return plan, err == nil
}

func fit(p profiles.Problem, cpu *profiles.CPU, plan profiles.Plan) (profiles.Plan, error) {
	k := micro.Lookup(plan.Kernel)
	switch {
	case k == nil:
		return plan, errUnknownKernel
	case !k.ISA.RunsOn(cpu):
		return plan, errFeatures
	case k.ISA == micro.Portable && BestISA(cpu) != micro.Portable:
		return plan, errPortable
	case !serves(k, p):
		return plan, errWrongKernel
	case plan.Threads < 1 || plan.Threads > maxThreads || plan.Tasks < 0 || plan.Tasks > maxTasks:
		return plan, errThreads
	case k.Form == micro.Elementwise:
		return fitThreads(p, k, profiles.Plan{Kernel: plan.Kernel, Threads: plan.Threads, Tasks: plan.Tasks}), nil
	case min(plan.KC, plan.MC, plan.NC) < 1 || max(plan.KC, plan.MC, plan.NC) > maxBlock:
		return plan, errBlocks
	case plan.Split > profiles.SplitK:
		return plan, errSplit
	case plan.Prefetch < 0 || plan.Prefetch > maxPrefetch:
		return plan, errPrefetch
	}
	plan = fitProduct(p, k, plan)
	if ScratchFor(p, k, plan).CallerBytes > maxScratch {
		return plan, errScratch
	}
	return plan, nil
}

// BestISA returns the first instruction set in the table that the CPU has.
func BestISA(cpu *profiles.CPU) *micro.ISA {
	for _, isa := range micro.ISAs {
		if isa.RunsOn(cpu) {
			return isa
		}
	}
	return micro.Portable
}

// usesDot reports whether a problem is summed in the Dot form, and if so whether swapped. The form
// decides the bits, so this rule must never depend on the plan or the CPU.
func usesDot(p profiles.Problem) (dot, swap bool) {
	if p.Op != profiles.MatMul || p.K < 16 {
		return false, false
	}
	// The deeper the product, the less it costs to fold the lanes of each sum.
	narrow, deep := 4, p.K >= 128
	if p.K < 32 {
		narrow = 1
	} else if deep && p.Type == profiles.F32 {
		narrow = 7
	}
	small := deep && max(p.M, p.N) <= 16 && !p.TransA && p.TransB
	fewCols, fewRows := p.N <= narrow && !p.TransA, p.M <= narrow && p.TransB
	return fewCols || fewRows || small, fewRows && (!fewCols || p.M < p.N)
}

// serves reports whether a kernel is of the kind that a problem needs.
func serves(k *micro.Kernel, p profiles.Problem) bool {
	switch dot, _ := usesDot(p); {
	case p.Op.Elementwise():
		return k.Form == micro.Elementwise
	case dot:
		return k.Form == micro.Dot && k.Type == p.Type
	case p.Op == profiles.MatMul:
		return k.Form == micro.Outer && k.Type == p.Type
	case k.Form == micro.Outer: // on weights that packing has decoded
		return k.Type == profiles.F32 && !micro.Quantised(p.Type) && k.Cols%micro.PanelCols == 0
	}
	return k.Form == micro.Panels && k.Type == p.Type && (p.BF16Input || !k.MultipliesPairs())
}

func fitProduct(p profiles.Problem, k *micro.Kernel, plan profiles.Plan) profiles.Plan {
	switch {
	case k.Form == micro.Dot:
		_, plan.Swap = usesDot(p)
		plan.PackA, plan.PackB, plan.NC = false, !Swapped(p, plan.Swap).TransB, maxBlock
	case p.Op == profiles.Weights:
		plan.Swap, plan.PackB = false, k.Form == micro.Outer
		plan.PackA = plan.PackA || p.BF16Input || micro.Quantised(p.Type) || micro.LayoutOf(p.Type).Padded(p.K) != p.K
	default:
		q := Swapped(p, plan.Swap)
		plan.PackB = plan.PackB || q.TransB && q.N > 1
	}
	plan.Lookahead = plan.Lookahead && p.Op == profiles.MatMul && k.Form == micro.Outer
	p = Swapped(p, plan.Swap)

	plan.MC, plan.NC = fitBlock(plan.MC, p.M, k.Rows), fitBlock(plan.NC, p.N, k.Cols)
	if p.Op == profiles.MatMul && k.Form == micro.Outer && p.M <= maxCarryRows && plan.KC < min(p.K, k.Chain()) {
		plan.KC, plan.MC = 1<<(bits.Len(uint(plan.KC))-1), roundUp(p.M, k.Rows)
	} else {
		plan.KC = fitBlock(plan.KC, p.K, k.Chain())
	}
	plan.Lookahead = plan.Lookahead && (plan.MC < p.M || plan.NC < p.N || plan.KC < p.K)
	plan.Down = plan.Down && p.M > k.Rows && min(plan.NC, p.N) >= 2*k.Cols
	return fitThreads(p, k, plan)
}

// fitBlock rounds a block size to a multiple of grain, and cuts it to what covers the dimension.
func fitBlock(block, dimension, grain int) int {
	if block >= dimension {
		return min(roundUp(dimension, grain), maxBlock/grain*grain)
	}
	return max(block/grain, 1) * grain
}

// splitsDepth reports whether threads can share a problem along K.
func splitsDepth(p profiles.Problem, k *micro.Kernel, swap bool) bool {
	return p.Op == profiles.MatMul && k.Form == micro.Outer && !swap && p.K > k.Chain() && p.M <= maxSplitKElements/p.N
}

func fitThreads(p profiles.Problem, k *micro.Kernel, plan profiles.Plan) profiles.Plan {
	if k.Form == micro.Dot || plan.Split == profiles.SplitK && !splitsDepth(p, k, plan.Swap) {
		plan.Split = profiles.SplitM
	}
	rows, cols := min(p.M, maxBlock), min(ceilDiv(p.N, k.Unit), maxBlock/4)
	parts := [...]int{
		profiles.SplitN: cols, profiles.SplitM: rows, profiles.SplitMN: rows * cols, profiles.SplitK: ceilDiv(p.K, k.Chain()),
	}[plan.Split]
	plan.Threads = min(plan.Threads, parts)
	plan.Tasks = max(min(plan.Tasks, parts/plan.Threads), 1)
	if plan.Threads == 1 {
		plan.Split, plan.Tasks = 0, 0
	}
	return plan
}

func ceilDiv(a, b int) int { return (a-1)/b + 1 }

func roundUp(a, b int) int { return ceilDiv(a, b) * b }
