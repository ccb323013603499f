package plans

import (
	"math"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

const (
	// rowPrefetch is far enough ahead, in lines, to hide the latency of memory when several rows are read at once.
	rowPrefetch = 4
	// panelPrefetch is the same for the one to four panels of a tile of weights.
	panelPrefetch = 32
)

// A blocking weighs the ways to block a problem for one kernel, on one thread.
type blocking struct {
	*shortlist
	// best is the best so far. p is the problem as the loops see it, and depth that of one chain of it.
	best  *candidate
	p     profiles.Problem
	k     *micro.Kernel
	depth int
}

// block gives a candidate the best of the blockings that could suit its kernel.
func (s *shortlist) block(c *candidate) {
	b := blocking{shortlist: s, best: c, p: schedule.Swapped(s.problem, c.plan.Swap), k: c.kernel}
	b.depth = min(b.p.K, b.k.Chain())
	start := c.plan
	start.Threads = 1
	start.KC = b.k.Chain()
	c.time = math.Inf(1)
	switch {
	case b.k.Form == micro.Dot:
		b.tryLongRows(start)
	case b.k.Form == micro.Panels:
		b.tryPanelsPastRows(start)
	case b.k.Winograd != nil:
		start.Prefetch = panelPrefetch
		b.try(c, b.blockOfBInL2(start))
		b.tryBlockOfAInL2()
		b.tryNarrowBlocksOfB(start)
	default:
		inPlace := b.blockOfBInL2(start)
		b.tryBInPlace(inPlace)
		b.tryPackedB(inPlace)
		b.tryBlockOfAInL2()
		b.tryFewRowsOfB(inPlace)
	}
}

// tryLongRows reads each row of A from end to end. That suits the Dot form, which uses a row only once.
func (b *blocking) tryLongRows(plan profiles.Plan) {
	const chains, leastRows = 4, 24
	p := &b.p
	plan.KC = chains * b.k.Chain()
	plan.MC = evenBlock(p.M, max(b.l2/2/min(p.K, plan.KC), leastRows), b.k.Rows)
	plan.NC = p.N
	// With two columns or fewer, loads are the limit, and prefetches would double them. Loads that straddle lines need them.
	if p.N > 2 || p.K*b.size%lineBytes != 0 {
		plan.Prefetch = rowPrefetch
	}
	b.try(b.best, plan)
	plan.Down = true
	b.try(b.best, plan)
}

// tryPanelsPastRows takes each panel of weights past a block of activations that stays in L2. That wins wherever
// weights are used in place, since they are then read once and in order.
func (b *blocking) tryPanelsPastRows(plan profiles.Plan) {
	const (
		blockTiles = 24
		// With one row of tiles, the panels of a tile lie at most this far apart. Some greater distances cost a fifth of the bandwidth.
		spanBytes   = 1 << 20
		weightsInL2 = 0.75
	)
	p, k := &b.p, b.k
	plan.Down = true
	plan.Prefetch = panelPrefetch
	plan.MC = evenBlock(p.M, blockTiles*k.Rows, k.Rows)
	valuesInL2 := b.cacheBytes[1] / 2 / activationBytes(k)
	if p.M > k.Rows {
		reused := plan.MC + k.Cols/2 // the rows, and the weights of a tile
		// To take a little more than half of L2 often spares a pass over C.
		plan.KC = evenBlock(p.K, valuesInL2*5/4/reused, k.Chain())
		plan.NC = evenBlock(p.N, maxBlock, k.Cols)
		// Weights that all stay in L2 can as well go past each row of tiles, and C is then written in order.
		panels := float64(p.N) / micro.PanelCols
		plan.Down = panels*float64(micro.LayoutOf(p.Type).PanelBytes(min(p.K, maxBlock))) > weightsInL2*float64(b.cacheBytes[1])
	} else {
		plan.KC = evenBlock(p.K, valuesInL2/p.M, k.Chain())
		panels := spanBytes / micro.LayoutOf(p.Type).PanelBytes(min(p.K, plan.KC))
		plan.NC = evenBlock(p.N, panels*micro.PanelCols, k.Cols)
	}
	b.try(b.best, plan)
}

// blockOfBInL2 returns the blocks with which a tile's rows of A stay in L1, while a block of B comes from L2.
func (b *blocking) blockOfBInL2(plan profiles.Plan) profiles.Plan {
	const (
		// A block of A has so many rows at the depth of a chain, and more in proportion down to leastDepth.
		usualRows, leastDepth = 96, 8
		mostCols              = 4096
		leastStagedTiles      = 4
	)
	p, k := &b.p, b.k
	plan.MC = evenBlock(p.M, usualRows*k.Chain()/max(b.depth, leastDepth), k.Rows)
	plan.NC = evenBlock(p.N, min(b.l2/2/b.depth, mostCols), k.Cols)
	if schedule.RouteOf(p, &plan, k) == schedule.Straight { // every few rows read the whole block of B, so it must stay in L1
		plan.NC = evenBlock(p.N, 2*b.l1/3/b.depth, k.Cols)
	}
	if plan.Swap { // each staged block of C packs its B anew, so it is as tall as L2 allows
		plan.MC = evenBlock(p.M, max(b.l2/4/plan.NC, leastStagedTiles*k.Rows), k.Rows)
	}
	return plan
}

// bOutgrows reports whether B has more than so many elements.
func (b *blocking) bOutgrows(elements int) bool { return b.p.K > elements/b.p.N }

// tryBInPlace copies nothing that the kernel can read where it is. That wins for operands that are small, or that are used only a few times.
func (b *blocking) tryBInPlace(plan profiles.Plan) {
	b.try(b.best, plan)
	usedOnce := b.p.M <= plan.MC
	if !b.p.TransB && usedOnce && b.bOutgrows(b.l3/8) {
		// Without prefetching, the misses on B could rule this blocking out.
		plan.Lookahead = true
		plan.Prefetch = rowPrefetch
		b.try(b.best, plan)
	}
}

// tryPackedB is the classic blocking of GotoBLAS. It wins once many rows reuse a B that is too large for L1.
func (b *blocking) tryPackedB(plan profiles.Plan) {
	p, k := &b.p, b.k
	reusesB := p.M > 2*k.Rows
	triedAlready := p.TransB && !p.TransA // fitting has packed B
	if reusesB && !triedAlready && b.bOutgrows(b.l1) {
		plan.PackB = true
		plan.PackA = p.TransA && p.N > 2*k.Cols
		b.try(b.best, plan)
	}
}

// tryBlockOfAInL2 turns the best blocking so far round: a tile's columns of B stay in L1, while a block of A comes
// from L2. That wins for deep products. A shallow one is mostly stores, and beyond L2 those must go along the rows.
func (b *blocking) tryBlockOfAInL2() {
	const (
		mostTiles = 64
		// From so many tiles down, it pays to pack a B of wideChains chains' worth of columns.
		manyTiles, wideChains = 8, 6
	)
	p, k := &b.p, b.k
	tilesBothWays := p.M > k.Rows && p.N >= 2*k.Cols
	deep := p.K > k.Chain()/2
	cFitsL2 := p.M < b.l2/2/p.N
	if !tilesBothWays || !deep && !cFitsL2 {
		return
	}
	plan := b.best.plan
	plan.Down = true
	plan.MC = evenBlock(p.M, min(b.l2/2/b.depth, mostTiles*k.Rows), k.Rows)
	if p.M > manyTiles*k.Rows && deep && !plan.Swap {
		plan.NC = evenBlock(p.N, wideChains*k.Chain(), k.Cols)
		plan.PackB = true
	}
	b.try(b.best, plan)
}

// tryNarrowBlocksOfB keeps a block of A in L2, and packs B a few tiles at a time just before they are used. That wins
// when the rows of A make only a block or two, since the copy of B then never leaves L2.
func (b *blocking) tryNarrowBlocksOfB(plan profiles.Plan) {
	const tiles = 8
	plan.Down, plan.RowsFirst = true, true
	plan.MC = evenBlock(b.p.M, b.l2/2/b.depth, b.k.Rows)
	plan.NC = evenBlock(b.p.N, min(tiles*b.k.Cols, b.l2/4/b.depth), b.k.Cols)
	b.try(b.best, plan)
	if b.p.Op == profiles.Weights { // the tiles of a block that is one tile wide prefetch the next
		plan.NC = b.k.Cols
		b.try(b.best, plan)
	}
}

// tryFewRowsOfB reads B in place, a few rows at a time and along them, on the carrying and shallow routes. That wins
// when a few rows of A meet a large B, which the hardware can then prefetch.
func (b *blocking) tryFewRowsOfB(plan profiles.Plan) {
	p, k := &b.p, b.k
	rowsAreContiguous := schedule.IsDense(p) && !p.TransB
	if !rowsAreContiguous || p.M > maxCarryRows || p.N <= k.Cols || !b.bOutgrows(b.l1) {
		return
	}
	plan.Down = true
	plan.Prefetch = rowPrefetch
	plan.NC = evenBlock(p.N, pageBytes/b.size, k.Cols)
	for _, depth := range [...]int{8, 16, 64} {
		plan.KC = depth
		b.try(b.best, plan)
	}
	if p.M <= k.Shallow.Tallest {
		plan.KC = micro.ShallowDepth
		plan.NC = evenBlock(p.N, b.l2/8/p.M, k.Cols)
		plan.Prefetch = 0
		b.try(b.best, plan)
	}
}
