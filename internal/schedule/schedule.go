// Package schedule works out what a plan comes to for one call.
//
// A plan says what the tuner may choose. Much follows from it and from the call: the route through the loops, whether
// C is staged, how the work is cut into tasks, how tall the tiles are, and where each copy lies in scratch memory.
// [Schedule.Derive] decides all of that, once, and nothing else does:
//
//	                                       ┌─▶ package loops follows it
//	problem, plan, strides ──▶ Schedule ───┼─▶ package plans counts its costs
//	                                       └─▶ "autotune explain" prints it
//
// The package depends on its arguments alone, so any machine can work out any other's schedules.
package schedule

import (
	"math"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/profiles"
)

const (
	// LineBytes is the size of a cache line.
	LineBytes = 64
	// PageBytes is the span within which the hardware prefetches.
	PageBytes = 4096
)

// A Route is a way through the loops.
type Route uint8

// The routes.
const (
	// ByColumns is the usual nest of loops, in which each block of B meets every block of rows of A.
	ByColumns Route = iota
	// ByRows turns that round, so that each block of A meets every block of columns of B.
	ByRows
	// ByDots is ByColumns for a thin product, whose tiles are dot products of rows of A and columns of B.
	ByDots
	// Carrying takes a few rows through blocks that are shallower than a chain, so that it reads B a few rows at a
	// time. The sums wait in scratch memory until their chain ends.
	Carrying
	// Shallow is Carrying with no tiles, for rows of A that are few enough to stay in registers.
	Shallow
	// Straight has no tiles either. With a K of only a few, it goes straight along a few rows of C at a time.
	// It takes the blocks as ByColumns or ByRows does, and leaves them to tiles unless alpha is 1 and beta 0.
	Straight
	// Small skips the loops. See [SmallRoute].
	Small
	// Elementwise is ReLU.
	Elementwise
)

// A Schedule is what a plan comes to for one call.
type Schedule struct {
	// Plan is the one that was given, less any copy that would change nothing.
	Plan profiles.Plan
	// Problem is as the loops see it, which with Plan.Swap is Cᵀ = Bᵀ·Aᵀ. All that follows is of that product.
	Problem profiles.Problem
	// Strides are the caller's, in elements. They are not swapped, and none is 0.
	Strides [3]int

	Route Route
	// SmallRoute is the way on from the route [Small].
	SmallRoute SmallRoute
	// Staged says that the rows of the swapped C are not contiguous, so each block of it is computed in scratch memory.
	Staged bool
	// SharesA and SharesB say that several tasks, or products of a batch, use one packed copy.
	SharesA, SharesB bool
	// PrefetchesC says that the micro-kernel asks for each tile of C before it sums it.
	PrefetchesC bool
	// PrefetchesPanels says that tiles which use Winograd's identity fetch the stored weights of the next block.
	PrefetchesPanels bool

	Grid   Grid
	Tiling Tiling
}

// AnyStrides stands for those of any call. They need the most scratch memory.
var AnyStrides = profiles.Strides{2, 2, 2}

// Derive makes s the schedule of a plan that has been fitted to a problem, and whose kernel is k. The first-level
// cache has so many ways.
func (s *Schedule) Derive(p *profiles.Problem, plan *profiles.Plan, k *micro.Kernel, strides profiles.Strides, ways int) {
	*s = Schedule{Plan: *plan, Problem: Swapped(*p, plan.Swap)}
	for operand, stride := range strides {
		_, cols := p.Stored(operand)
		s.Strides[operand] = max(stride, cols)
	}
	s.Route = RouteOf(&s.Problem, plan, k)
	s.Tiling.Kernel = k
	switch s.Route {
	case Small:
		s.SmallRoute = SmallRuleOf(k).Route(new(s.smallArgs()), p.TransA, p.TransB)
	case Elementwise:
	default:
		s.deriveCopies()
		s.deriveTiling(ways)
		s.PrefetchesC = CanPrefetchC(&s.Problem, k, plan.KC) && !plan.NoPrefetchC
		s.PrefetchesPanels = k.Winograd != nil && p.Op == profiles.Weights && plan.NC == k.Cols
	}
	s.deriveGrid()
}

// RouteOf returns the route of a fitted plan, for a problem as the loops see it.
func RouteOf(p *profiles.Problem, plan *profiles.Plan, k *micro.Kernel) Route {
	switch {
	case k.Form == micro.Elementwise:
		return Elementwise
	case k.Form == micro.Small:
		return Small
	case k.Form == micro.Dot:
		return ByDots
	case plan.KC < k.Chain() && goesShallow(p, plan, k):
		return Shallow
	case plan.KC < k.Chain():
		return Carrying
	case goesStraight(p, plan, k):
		return Straight
	case plan.RowsFirst:
		return ByRows
	}
	return ByColumns
}

func goesShallow(p *profiles.Problem, plan *profiles.Plan, k *micro.Kernel) bool {
	rowsFitRegisters := p.M <= k.Shallow.Tallest
	readsInPlace := !plan.PackA && !plan.PackB && !p.HalfB()
	return plan.KC == micro.ShallowDepth && rowsFitRegisters && readsInPlace && !plan.Lookahead
}

func goesStraight(p *profiles.Problem, plan *profiles.Plan, k *micro.Kernel) bool {
	needsTiles := plan.Down || plan.Share || plan.Lookahead
	return IsDense(p) && k.GoesStraight(p.N, p.K) && !needsTiles
}

// deriveCopies decides what is packed, shared and staged.
func (s *Schedule) deriveCopies() {
	p, plan := &s.Problem, &s.Plan
	strideOfB := s.Strides[1]
	if plan.Swap {
		strideOfB = s.Strides[0]
	}
	// With a stride of one, an operand is contiguous along its rows and along its columns.
	onlyMoves := IsDense(p) && !p.HalfB() && !plan.Share && s.Tiling.Kernel.Winograd == nil
	if strideOfB == 1 && onlyMoves {
		plan.PackB = false
	}
	s.Staged = plan.Swap && s.Tiling.Kernel.Form == micro.Outer && p.N > 1 && s.Strides[2] != 1
	s.SharesA, s.SharesB = SharedOperands(p, plan)
}

// SharedOperands reports which packed operands several tasks, or products of a batch, have in common.
// The problem is as the loops see it.
func SharedOperands(p *profiles.Problem, plan *profiles.Plan) (a, b bool) {
	if !plan.Share {
		return false, false
	}
	a, b = plan.PackA, plan.PackB && IsDense(p)
	switch {
	case plan.Threads == 1 || plan.Split == profiles.SplitBatch:
		return a && p.SharedA, b && p.SharedB
	case plan.Split == profiles.SplitN:
		return a, false
	case plan.Split == profiles.SplitM:
		return false, b
	case plan.Split == profiles.SplitMN:
		return a, b
	}
	return false, false
}

// CanShareVectors reports whether narrow tiles are free to share vectors among their rows; see [micro.Family.SharesVectors].
func (s *Schedule) CanShareVectors() bool {
	plan := &s.Plan
	prefetches := plan.Prefetch > 0 || plan.PrefetchA > 0 || plan.Lookahead
	return s.Tiling.Kernel.Form == micro.Outer && s.Problem.K > 1 && !prefetches && (s.Route == ByColumns || s.Route == ByRows)
}

// CanPrefetchC reports whether C is too large to stay in the first-level cache, and its tiles take long
// enough to hide the fetching.
func CanPrefetchC(p *profiles.Problem, k *micro.Kernel, kc int) bool {
	const (
		l1Elements = 4 << 10
		l2Elements = 256 << 10
		// leastDepth makes a tile long enough. Beyond L2 even a shallower one gains.
		leastDepth = 16
	)
	elements := int64(p.M) * int64(p.N)
	writesC := k.Form != micro.Dot && kc >= k.Chain()
	return writesC && elements > l1Elements && (p.K >= leastDepth || elements > l2Elements)
}

// RowsOfAAlias reports whether the rows of A, read in place, all fall into one set of the first-level cache.
// The problem is as the loops see it.
func RowsOfAAlias(p *profiles.Problem) bool {
	if p.Op == profiles.Weights {
		return profiles.Aliases(p.M, 4*p.K)
	}
	return p.Aliased && !p.TransA
}

func (s *Schedule) deriveTiling(ways int) {
	p, k := &s.Problem, s.Tiling.Kernel
	depth := min(s.Plan.KC, p.K)
	if s.Route == Shallow {
		depth = k.Chain()
	}
	s.Tiling = NewTiling(k, depth)
	s.Tiling.Down = s.Plan.Down
	s.Tiling.SpansRows = s.Tiling.SpansRows && IsDense(p)
	s.Tiling.EdgeRows = math.MaxInt
	if !s.Plan.PackA && RowsOfAAlias(p) {
		s.Tiling.EdgeRows = ways
	}
}

// CeilDiv returns a/b, rounded up. b is positive, and so is a.
func CeilDiv(a, b int) int { return (a-1)/b + 1 }

// RoundUp returns the least multiple of b that is at least a. Both are positive.
func RoundUp(a, b int) int { return CeilDiv(a, b) * b }
