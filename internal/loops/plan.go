package loops

import (
	"math"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

const (
	lineBytes = 64
	pageBytes = 4096

	// longWork is the number of multiply-adds from which a call outlasts the waking of a thread.
	longWork = 4 << 20
)

// Plan is a plan made ready for one problem: all that can be worked out before the call.
type Plan struct {
	profiles.Plan
	tiling
	areas plans.Scratch
	tools *micro.Tools
	way   way
	// adder adds the sums of a split along K to C.
	adder tiling

	// format and layout are those of B, if it is stored weights.
	format    profiles.Type
	layout    micro.Layout
	quantised bool
	bf16Input bool
	// widened serves the blocks that a kernel of pairs cannot take. With other kernels it is zero.
	widened tiling

	// halfA and halfB say which operand, after any swap, holds 16-bit values of that format, and halfTransposed
	// that its columns are contiguous.
	halfA, halfB, halfTransposed bool

	// staged says that the rows of the swapped C are not contiguous, so blocks of it are computed in
	// scratch memory.
	staged bool
	// prefetchC is 1 unless C is small enough to stay in the first-level cache.
	prefetchC int

	class scratch.Class
	// Long says that a call outlasts the waking of a thread.
	Long bool
	// skips is how many calls end before a worker that has just woken stops spinning.
	skips int
}

// A way is an order in which to visit a product's blocks. Each has a function of its name.
type way uint8

const (
	byColumns way = iota
	byRows
	carrying
	streaming
)

// compile prepares a plan that has been fitted to the problem. Strides of zero stand for any.
func (c *Plan) compile(p profiles.Problem, plan profiles.Plan, strides Strides) {
	kernel, work := micro.Lookup(plan.Kernel), plans.Work(p)
	*c = Plan{
		Plan: plan, tools: &kernel.ISA.Tools, areas: plans.ScratchFor(p, kernel, plan),
		class: scratch.ClassOf(work), Long: work >= longWork, skips: int(longWork / work),
	}
	if c.kernel, c.size = kernel, plans.ElementBytes(p); kernel.Form == micro.Elementwise || kernel.Form == micro.Small {
		return
	}
	if plans.PrefetchesC(p, kernel, plan.KC) && !plan.NoPrefetchC {
		c.prefetchC = 1
	}
	if plan.Split == profiles.SplitK {
		c.adder = newTiling(kernel.Sibling(micro.Outer), c.size, 0)
	}
	// A column with a stride of one needs no copy to serve as a row.
	c.staged = plan.Swap && p.M > 1 && strides.C != 1 && kernel.Form == micro.Outer
	if p.HalfB() {
		c.format, c.halfA, c.halfB, c.halfTransposed = p.Type, plan.Swap, !plan.Swap, p.TransB != plan.Swap
	} else if p.Op != profiles.Weights && (!plan.Swap && strides.B == 1 || plan.Swap && strides.A == 1) {
		c.PackB = false
	}

	p = plans.Swapped(p, plan.Swap)
	depth := min(plan.KC, p.K)
	switch {
	case plans.Streams(p, kernel, plan):
		c.way, depth = streaming, kernel.Chain()
	case plan.KC < kernel.Chain():
		c.way = carrying
	case plan.RowsFirst:
		c.way = byRows
	}
	c.tiling = newTiling(kernel, c.size, depth)
	c.columnsFirst, c.straight, c.edgeRows = plan.Down, plans.Straight(p, kernel, plan), math.MaxInt
	if !plan.PackA {
		c.edgeRows = plans.MostRows(p)
	}
	if p.Op == profiles.Weights {
		c.describeWeights(p)
	}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
