package plans

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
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
	errFastMath      = errors.New("the kernel rounds in its own way, so it serves only engines with FastMath")
	errWrongKernel   = errors.New("the kernel is for another kind of problem")
	errBlocks        = fmt.Errorf("kc, mc and nc must be from 1 to %d", maxBlock)
	errThreads       = fmt.Errorf("threads must be from 1 to %d, and tasks at most %d", maxThreads, maxTasks)
	errSplit         = errors.New("there is no such split or grid")
	errPrefetch      = fmt.Errorf("prefetch and prefetch-a must be from 0 to %d", maxPrefetch)
	errScratch       = fmt.Errorf("its blocks need more than %d MiB of scratch memory", maxScratch>>20)
)

// Check returns why a plan cannot run a problem on a CPU, or nil if it can.
func Check(p profiles.Problem, cpu profiles.CPU, plan profiles.Plan) error {
	if _, err := fit(&p, &cpu, plan); err != nil {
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
	if plan.KC == 0 && schedule.IsDense(&p) {
		plan.KC, plan.MC, plan.NC = p.K, p.M, p.N
	}
	return plan
}

// Fit returns the plan as it would run the problem, and whether it can. Blocks are rounded to the
// tile and cut to the problem, packing that the kernel needs is switched on, and what has no effect
// is cleared.
func Fit(p profiles.Problem, cpu profiles.CPU, plan profiles.Plan) (profiles.Plan, bool) {
	plan, err := fit(&p, &cpu, plan)
	return plan, err == nil
}

func fit(p *profiles.Problem, cpu *profiles.CPU, plan profiles.Plan) (profiles.Plan, error) {
	k := micro.Lookup(plan.Kernel)
	if err := checkKernel(p, cpu, k); err != nil {
		return plan, err
	}
	if !within(plan.Threads, 1, maxThreads) || !within(plan.Tasks, 0, maxTasks) {
		return plan, errThreads
	}
	if followsRule(k) {
		plan = profiles.Plan{Kernel: plan.Kernel, Threads: plan.Threads, Tasks: plan.Tasks}
		fitThreads(p, k, &plan)
		return plan, nil
	}
	if err := checkBounds(&plan); err != nil {
		return plan, err
	}
	fitProduct(p, k, &plan)
	if !fitsScratch(p, k, &plan) {
		return plan, errScratch
	}
	return plan, nil
}

// followsRule reports whether a kernel's plans have nothing to choose but their threads.
func followsRule(k *micro.Kernel) bool { return k.Form == micro.Elementwise || k.Form == micro.Small }

func checkKernel(p *profiles.Problem, cpu *profiles.CPU, k *micro.Kernel) error {
	switch {
	case k == nil:
		return errUnknownKernel
	case !k.ISA.RunsOn(cpu):
		return errFeatures
	case k.ISA == micro.Portable && BestISA(cpu) != micro.Portable:
		return errPortable
	case k.NeedsFastMath() && !p.FastMath:
		return errFastMath
	case serves(k, p):
		return nil
	case schedule.IsDense(p) && k.Type == p.Type && k.Form == micro.Outer:
		return ErrOtherOrder
	}
	return errWrongKernel
}

func checkBounds(plan *profiles.Plan) error {
	switch {
	case min(plan.KC, plan.MC, plan.NC) < 1 || max(plan.KC, plan.MC, plan.NC) > maxBlock:
		return errBlocks
	case plan.Split > profiles.SplitBatch || plan.Across < 0:
		return errSplit
	case !within(plan.Prefetch, 0, maxPrefetch) || !within(plan.PrefetchA, 0, maxPrefetch):
		return errPrefetch
	}
	return nil
}

func within(value, least, most int) bool { return least <= value && value <= most }

// fitsScratch reports whether a fitted plan's scratch memory is within bounds, whatever the strides.
func fitsScratch(p *profiles.Problem, k *micro.Kernel, plan *profiles.Plan) bool {
	var s schedule.Schedule
	s.Derive(p, plan, k, schedule.AnyStrides, usualWays) // the ways decide only the heights of tiles
	return s.Scratch().CallerBytes <= maxScratch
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

// elementType returns the type that a problem is computed in.
func elementType(p *profiles.Problem) profiles.Type { return p.Types()[2] }

// serves reports whether a kernel is of the kind that a problem needs.
func serves(k *micro.Kernel, p *profiles.Problem) bool {
	switch dot, _ := schedule.UsesDot(p); {
	case k.NeedsFastMath() && !p.FastMath:
		return false
	case p.Op.Elementwise():
		return k.Form == micro.Elementwise
	case k.Form == micro.Small:
		return schedule.IsDense(p) && k.Type == p.Type && schedule.IsSmall(p.M, p.N, p.K)
	case dot:
		return k.Form == micro.Dot && k.Type == elementType(p)
	case schedule.IsDense(p):
		return k.Form == micro.Outer && k.Type == elementType(p)
	case k.Form == micro.Outer: // on weights that packing has decoded
		return k.Type == profiles.F32 && !micro.Quantised(p.Type) && k.Cols%micro.PanelCols == 0
	}
	return k.Form == micro.Panels && k.Type == p.Type && (p.BF16Input || !k.MultipliesPairs())
}

// fitProduct fits a plan whose numbers are within bounds, and whose kernel serves the problem.
func fitProduct(problem *profiles.Problem, k *micro.Kernel, plan *profiles.Plan) {
	fitPacking(problem, k, plan)
	if k.Winograd != nil {
		fitScaling(problem, plan)
	}
	p := new(schedule.Swapped(*problem, plan.Swap))
	fitBlocks(p, k, plan)
	fitOrder(p, k, plan)
	fitThreads(p, k, plan)

	plan.Share = plan.Share && canShare(p, k, plan)
	sharesA, _ := schedule.SharedOperands(p, plan)
	plan.ColumnsA = plan.ColumnsA && isDenseOuter(p, k) && plan.PackA && !sharesA
	if !isDenseOuter(p, k) || !readsColumnsOfA(p, plan) {
		plan.PrefetchA = 0
	}
	plan.NoPrefetchC = plan.NoPrefetchC && schedule.CanPrefetchC(p, k, plan.KC)
}

// fitScaling sets what Winograd's identity leaves no choice of. Each thread packs and scales a chain at a time.
func fitScaling(p *profiles.Problem, plan *profiles.Plan) {
	plan.KC = micro.WinogradChain
	plan.PackA, plan.PackB = true, true
	plan.ColumnsA = false
	plan.Share = false
	plan.Lookahead = false
	if schedule.IsDense(p) { // the tiles never prefetch, but the decoding of weights does
		plan.Prefetch = 0
	}
}

// isDenseOuter reports whether the Outer form multiplies the caller's own matrices, which leaves the most to choose.
func isDenseOuter(p *profiles.Problem, k *micro.Kernel) bool {
	return schedule.IsDense(p) && k.Form == micro.Outer
}

// readsColumnsOfA reports whether the A that the micro-kernel reads has contiguous columns.
func readsColumnsOfA(p *profiles.Problem, plan *profiles.Plan) bool {
	return plan.ColumnsA || p.TransA && !plan.PackA
}

// fitPacking sets the swap and the copies that the kernel cannot do without, and clears those that it cannot use.
func fitPacking(p *profiles.Problem, k *micro.Kernel, plan *profiles.Plan) {
	switch {
	case k.Form == micro.Dot:
		_, plan.Swap = schedule.UsesDot(p)
		plan.PackA = false
		plan.PackB = !schedule.Swapped(*p, plan.Swap).TransB
		plan.NC = maxBlock
	case p.Op == profiles.Weights:
		converted := p.BF16Input || micro.Quantised(p.Type)
		padded := micro.LayoutOf(p.Type).Padded(p.K) != p.K
		plan.Swap = false
		plan.PackA = plan.PackA || converted || padded
		plan.PackB = k.Form == micro.Outer
	default:
		q := schedule.Swapped(*p, plan.Swap)
		plan.PackB = plan.PackB || q.TransB && q.N > 1
	}
}

// fitBlocks, and the functions below, take the problem as the loops see it. No block may straddle the end of a
// chain, which would change the order of summation. So a shallower one is a power of two.
func fitBlocks(p *profiles.Problem, k *micro.Kernel, plan *profiles.Plan) {
	plan.NC = fitBlock(plan.NC, p.N, k.Cols)
	carries := isDenseOuter(p, k) && p.M <= maxCarryRows && plan.KC < min(p.K, k.Chain())
	if carries {
		plan.KC = 1 << (bits.Len(uint(plan.KC)) - 1)
		plan.MC = schedule.RoundUp(p.M, k.Rows)
		return
	}
	plan.KC = fitBlock(plan.KC, p.K, k.Chain())
	plan.MC = fitBlock(plan.MC, p.M, k.Rows)
}

// fitBlock rounds a block size to a multiple of grain, and cuts it to what covers the dimension.
func fitBlock(block, dimension, grain int) int {
	if block >= dimension {
		return min(schedule.RoundUp(dimension, grain), maxBlock/grain*grain)
	}
	return max(block/grain, 1) * grain
}

// fitOrder clears the choices of order that make no difference with so few tiles or blocks.
func fitOrder(p *profiles.Problem, k *micro.Kernel, plan *profiles.Plan) {
	tilesBothWays := p.M > k.Rows && min(plan.NC, p.N) >= 2*k.Cols
	plan.Down = plan.Down && tilesBothWays

	severalOfA := plan.MC < p.M || plan.KC < p.K
	severalAcross := plan.NC < p.N
	plan.RowsFirst = plan.RowsFirst && k.Form == micro.Outer && plan.KC >= k.Chain() && severalOfA && severalAcross

	canLookAhead := isDenseOuter(p, k) && !p.HalfB() && !plan.RowsFirst
	plan.Lookahead = plan.Lookahead && canLookAhead && (severalOfA || severalAcross)
}

// canShare reports whether there is something to share, and room for it. Only a single product of the
// caller's matrices can go through its depth in rounds.
func canShare(p *profiles.Problem, k *micro.Kernel, plan *profiles.Plan) bool {
	if plan.KC < k.Chain() || k.MultipliesPairs() || p.HalfB() {
		return false
	}
	blocks := schedule.SharedBlocks(p, plan, k)
	return blocks > 0 && p.Op == profiles.MatMul || blocks == schedule.CeilDiv(p.K, plan.KC)
}

// canSplitK reports whether threads can divide a problem along K.
func canSplitK(p *profiles.Problem, k *micro.Kernel) bool {
	return schedule.IsDense(p) && p.K > k.Chain() && p.M <= maxSplitKElements/p.N
}

// fitThreads gives a plan a split that is possible, and no more tasks than that has parts.
func fitThreads(p *profiles.Problem, k *micro.Kernel, plan *profiles.Plan) {
	plan.Split = possibleSplit(p, k, plan.Split)
	parts := mostParts(p, k, plan.Split)
	plan.Threads = min(plan.Threads, parts)
	plan.Tasks = max(min(plan.Tasks, parts/plan.Threads), 1)
	if plan.Threads == 1 {
		plan.Split, plan.Tasks = 0, 0
	}
	if plan.Split != profiles.SplitMN {
		plan.Across = 0
	}
	tasks := plan.Threads * plan.Tasks
	plan.Across = min(plan.Across, tasks)
	for plan.Across > 0 && tasks%plan.Across != 0 {
		plan.Across--
	}
}

func possibleSplit(p *profiles.Problem, k *micro.Kernel, wanted profiles.Split) profiles.Split {
	var possible bool
	switch {
	case k.Form == micro.Small:
		return profiles.SplitBatch
	case wanted == profiles.SplitBatch:
		possible = p.Batch > 1
	case wanted == profiles.SplitK:
		possible = canSplitK(p, k)
	default:
		possible = k.Form != micro.Dot
	}
	if possible {
		return wanted
	}
	return profiles.SplitM
}

func mostParts(p *profiles.Problem, k *micro.Kernel, split profiles.Split) int {
	// The bounds keep the product within 32 bits.
	rows := min(p.M, maxBlock)
	cols := min(schedule.CeilDiv(p.N, k.Unit), maxBlock/4)
	switch split {
	case profiles.SplitN:
		return cols
	case profiles.SplitM:
		return rows
	case profiles.SplitMN:
		return rows * cols
	case profiles.SplitK:
		return schedule.CeilDiv(p.K, k.Chain())
	}
	if k.Form == micro.Small || p.Batch > maxThreads {
		return max(p.Batch, 1)
	}
	return p.Batch * schedule.CeilDiv(rows, k.Rows)
}
