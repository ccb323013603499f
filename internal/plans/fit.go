// Package plans says which plans are legal for a problem, and which to use when no profile applies.
// Apart from Host, its functions depend on their arguments alone, so any machine can check any
// other's profile.
package plans

import (
	"errors"
	"fmt"
	"math/bits"
	"sync"

	"github.com/autotune/autotune/internal/micro"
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

// ErrOtherOrder is the fault of a plan from a release that summed its problem in another order.
var ErrOtherOrder = errors.New("this release sums the problem in another order than the kernel does, so tune it again")

var (
	errUnknownKernel = errors.New("this release has no such kernel")
	errFeatures      = errors.New("the CPU lacks its instruction set")
	errPortable      = errors.New("the portable kernels round differently, so they serve only where no vector kernel does")
	errWrongKernel   = errors.New("the kernel is for another kind of problem")
	errBlocks        = fmt.Errorf("kc, mc and nc must be from 1 to %d", maxBlock)
	errThreads       = fmt.Errorf("threads must be from 1 to %d, and tasks at most %d", maxThreads, maxTasks)
	errSplit         = errors.New("there is no such split or grid")
	errPrefetch      = fmt.Errorf("prefetch and prefetch-a must be from 0 to %d", maxPrefetch)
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

// HostTools returns the routines of this CPU's best instruction set.
var HostTools = sync.OnceValue(func() *micro.Tools { return &BestISA(new(Host())).Tools })

// Check returns why a plan cannot run a problem on a CPU, or nil if it can.
func Check(p profiles.Problem, cpu profiles.CPU, plan profiles.Plan) error {
	if _, err := fit(p, &cpu, plan); err != nil {
		return fmt.Errorf("plan with kernel %q cannot run %v: %w", plan.Kernel, p, err)
	}
	return nil
}

// CheckRange is [Check] for a range, of which the plan must be able to run one end or the other.
func CheckRange(r profiles.Range, cpu profiles.CPU, plan profiles.Plan) error {
	if _, ok := Fit(r.Problem, cpu, plan); ok {
		return nil
	}
	return Check(r.Largest().Problem, cpu, plan)
}

// WithBlocks gives the plan of a small product blocks that cover it, so that another kernel can take the place of its own.
func WithBlocks(p profiles.Problem, plan profiles.Plan) profiles.Plan {
	if plan.KC == 0 && isDense(p) {
		plan.KC, plan.MC, plan.NC = p.K, p.M, p.N
	}
	return plan
}

// Fit returns the plan as it would run the problem, and whether it can. Blocks are rounded to the
// tile and cut to the problem, packing that the kernel needs is switched on, and what has no effect
// is cleared.
func Fit(p profiles.Problem, cpu profiles.CPU, plan profiles.Plan) (profiles.Plan, bool) {
	plan, err := fit(p, &cpu, plan)
	return plan, err == nil
}

// FitUnder is [Fit] on this machine, with the plan's threads cut to a limit.
func FitUnder(p profiles.Problem, plan profiles.Plan, limit int) (profiles.Plan, bool) {
	plan.Threads = min(plan.Threads, limit)
	return Fit(p, Host(), plan)
}

// FitOrHeuristic is [FitUnder], but returns the heuristic's plan in place of one that cannot run the problem,
// such as the zero plan.
func FitOrHeuristic(p profiles.Problem, plan profiles.Plan, limit int) profiles.Plan {
	if fit, ok := FitUnder(p, plan, limit); ok {
		return fit
	}
	return Heuristic(p, Host(), limit)
}

// Carry fits a plan of one problem to another on this machine. A block that covered its dimension still does.
func Carry(plan profiles.Plan, from, to profiles.Problem) (profiles.Plan, bool) {
	old, next := Swapped(from, plan.Swap), Swapped(to, plan.Swap)
	carry := func(block, oldSize, nextSize int) int {
		if block >= oldSize {
			return min(max(block, nextSize), maxBlock)
		}
		return block
	}
	plan.KC = carry(plan.KC, old.K, next.K)
	plan.MC = carry(plan.MC, old.M, next.M)
	plan.NC = carry(plan.NC, old.N, next.N)
	return Fit(to, Host(), plan)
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
	case !serves(k, p) && isDense(p) && k.Type == p.Type && k.Form == micro.Outer:
		return plan, ErrOtherOrder
	case !serves(k, p):
		return plan, errWrongKernel
	case plan.Threads < 1 || plan.Threads > maxThreads || plan.Tasks < 0 || plan.Tasks > maxTasks:
		return plan, errThreads
	case k.Form == micro.Elementwise || k.Form == micro.Small:
		return fitThreads(p, k, profiles.Plan{Kernel: plan.Kernel, Threads: plan.Threads, Tasks: plan.Tasks}), nil
	case min(plan.KC, plan.MC, plan.NC) < 1 || max(plan.KC, plan.MC, plan.NC) > maxBlock:
		return plan, errBlocks
	case plan.Split > profiles.SplitBatch || plan.Across < 0:
		return plan, errSplit
	case min(plan.Prefetch, plan.PrefetchA) < 0 || max(plan.Prefetch, plan.PrefetchA) > maxPrefetch:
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

// serves reports whether a kernel is of the kind that a problem needs.
func serves(k *micro.Kernel, p profiles.Problem) bool {
	switch dot, _ := usesDot(p); {
	case p.Op.Elementwise():
		return k.Form == micro.Elementwise
	case k.Form == micro.Small:
		return isDense(p) && k.Type == p.Type && IsSmall(p.M, p.N, p.K)
	case dot:
		return k.Form == micro.Dot && k.Type == elementType(p)
	case isDense(p):
		return k.Form == micro.Outer && k.Type == elementType(p)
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
	q, outer := Swapped(p, plan.Swap), isDense(p) && k.Form == micro.Outer
	plan.MC, plan.NC = fitBlock(plan.MC, q.M, k.Rows), fitBlock(plan.NC, q.N, k.Cols)
	if outer && q.M <= maxCarryRows && plan.KC < min(q.K, k.Chain()) {
		plan.KC, plan.MC = 1<<(bits.Len(uint(plan.KC))-1), roundUp(q.M, k.Rows)
	} else {
		plan.KC = fitBlock(plan.KC, q.K, k.Chain())
	}
	plan.Down = plan.Down && q.M > k.Rows && min(plan.NC, q.N) >= 2*k.Cols
	plan.RowsFirst = plan.RowsFirst && outer && plan.KC >= k.Chain() && plan.NC < q.N && (plan.MC < q.M || plan.KC < q.K)
	plan.Lookahead = plan.Lookahead && outer && !p.HalfB() && !plan.RowsFirst && (plan.MC < q.M || plan.NC < q.N || plan.KC < q.K)
	plan.NoPrefetchC = plan.NoPrefetchC && k.Form != micro.Dot && PrefetchesC(q, k, plan.KC)

	plan = fitThreads(q, k, plan)
	plan.Share = plan.Share && canShare(q, k, plan)
	sharesA, _ := sharedOperands(q, plan)
	plan.ColumnsA = plan.ColumnsA && outer && plan.PackA && !sharesA
	if columns := plan.ColumnsA || q.TransA && !plan.PackA; !outer || !columns {
		plan.PrefetchA = 0
	}
	return plan
}

// PrefetchesC reports whether C is too large to stay in the first-level cache, and its tiles take long
// enough to hide the fetching.
func PrefetchesC(p profiles.Problem, k *micro.Kernel, kc int) bool {
	elements := int64(p.M) * int64(p.N)
	return elements > 4096 && kc >= k.Chain() && (p.K >= 16 || elements > 256<<10)
}

// fitBlock rounds a block size to a multiple of grain, and cuts it to what covers the dimension.
func fitBlock(block, dimension, grain int) int {
	if block >= dimension {
		return min(roundUp(dimension, grain), maxBlock/grain*grain)
	}
	return max(block/grain, 1) * grain
}

// splitsDepth reports whether threads can share a problem along K.
func splitsDepth(p profiles.Problem, k *micro.Kernel) bool {
	return isDense(p) && p.K > k.Chain() && p.M <= maxSplitKElements/p.N
}

// fitThreads fits the threads of a plan to a problem as the loops see it.
func fitThreads(p profiles.Problem, k *micro.Kernel, plan profiles.Plan) profiles.Plan {
	switch split := plan.Split; {
	case k.Form == micro.Small:
		plan.Split = profiles.SplitBatch
	case split == profiles.SplitBatch && p.Batch > 1, split == profiles.SplitK && splitsDepth(p, k):
	case k.Form == micro.Dot || split == profiles.SplitK || split == profiles.SplitBatch:
		plan.Split = profiles.SplitM
	}
	rows, cols := min(p.M, maxBlock), min(ceilDiv(p.N, k.Unit), maxBlock/4)
	parts := [...]int{
		profiles.SplitN: cols, profiles.SplitM: rows, profiles.SplitMN: rows * cols, profiles.SplitK: ceilDiv(p.K, k.Chain()),
		profiles.SplitBatch: max(p.Batch, 1),
	}[plan.Split]
	plan.Threads = min(plan.Threads, parts)
	plan.Tasks = max(min(plan.Tasks, parts/plan.Threads), 1)
	if plan.Threads == 1 {
		plan.Split, plan.Tasks = 0, 0
	}
	if plan.Split != profiles.SplitMN {
		plan.Across = 0
	}
	tasks := plan.Threads * plan.Tasks
	for plan.Across = min(plan.Across, tasks); plan.Across > 0 && tasks%plan.Across != 0; {
		plan.Across--
	}
	return plan
}

// Across returns how many of a fitted plan's tasks lie side by side in a C of m rows and n columns.
func Across(m, n int, plan *profiles.Plan) (best int) {
	tasks := plan.Threads * plan.Tasks
	switch {
	case plan.Split == profiles.SplitN:
		return max(tasks, 1)
	case plan.Split != profiles.SplitMN || plan.Across > 0:
		return max(plan.Across, 1)
	}
	// Square tasks pack the least for their area.
	for across := 1; across <= tasks; across++ {
		if tasks%across == 0 && (across == 1 || float64(across*best)*float64(m) <= float64(tasks)*float64(n)) {
			best = across
		}
	}
	return best
}

func ceilDiv(a, b int) int { return (a-1)/b + 1 }

func roundUp(a, b int) int { return ceilDiv(a, b) * b }
