package plans

import (
	"math"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

const (
	// tlbEntries is the number of pages that the first-level TLB holds.
	tlbEntries = 64
	// hardwareStreams is the number of rows that the hardware prefetches at once.
	hardwareStreams = 64
	// shortStride is the most bytes from one load to the next that a stride prefetcher follows.
	shortStride = 2048
)

// addTraffic counts a term of traffic, at each level that it misses.
func (c *counter) addTraffic(first term, count float64, missed *misses) {
	if count <= 0 || missed[0] == 0 {
		return
	}
	count *= c.repeats
	costs := (*[levels]float64)(c.costs[first:])
	c.times[first.category()] += count * (missed[0]*costs[0] + missed[1]*costs[1] + missed[2]*costs[2])
	if c.counts != nil {
		for level, share := range missed {
			c.counts[first+term(level)] += count * share
		}
	}
}

// countA counts the packing and the reading of A. Each column of tiles reads all of it.
func (c *counter) countA() {
	blocksOfA := float64(c.m) / float64(c.mc) * float64(c.k) / float64(c.kc)
	passes := blocks(c.n, c.nc)
	again := &c.laterPass
	if c.keepsBlockOfA() {
		again = &c.nextBlock
	}
	if c.Plan.PackA {
		c.countPackingA(blocksOfA, again)
		c.countReadingA(blocksOfA*passes, &c.nextBlock)
	} else {
		c.countReadingA(blocksOfA, &c.firstA)
		c.countReadingA(blocksOfA*(passes-1), again)
	}
	c.countReadingA(blocksOfA*(c.colTiles-passes), &c.nextTileA)
}

func (c *counter) countPackingA(count float64, again *misses) {
	p := &c.Problem
	block, transposes := c.storedA(c.mc, c.kc), p.TransA != c.Plan.ColumnsA
	fetches := c.fetchesOfA()
	packings := fetches
	if c.SharesA {
		packings = c.packedShare(c.n, p.N)
		c.countPacking(block, count*packings, transposes, &c.firstA)
		c.countSharedReads(count*fetches, c.blockA)
	} else {
		c.countPacking(block, count, transposes, &c.firstA)
		c.countPacking(block, count*(fetches-1), transposes, again)
	}
	if p.Op == profiles.Weights && (micro.Quantised(p.Type) || p.BF16Input) {
		c.add(roundValue, packings*float64(c.m)*float64(c.k))
	}
}

// packedShare returns the share of a shared copy that one task or product packs. The task has a part of a whole
// dimension that the copy does not have.
func (c *counter) packedShare(part, whole int) float64 {
	if !c.SplitsC() {
		return 1 / float64(c.Problem.Batch)
	}
	return float64(part) / float64(whole)
}

// countSharedReads counts the reading of so many blocks that other threads helped to pack.
func (c *counter) countSharedReads(count float64, block region) {
	if c.SplitsC() {
		c.add(sharedCopyByte, count*block.bytes())
		c.add(sharedBlock, count)
	}
}

// countReadingA counts the micro-kernel's reading of so many blocks of A.
func (c *counter) countReadingA(count float64, missed *misses) {
	if count <= 0 || missed[0] == 0 {
		return
	}
	plan, block, tile := &c.Plan, c.blockA, c.tileA
	c.addTraffic(readByte, count*block.bytes(), missed)
	if !readsColumnsOfA(&c.Problem, plan) {
		if c.Route == schedule.ByDots && plan.Prefetch == 0 {
			c.addTraffic(unprefetchedByte, count*block.bytes(), missed)
		}
		if !plan.Lookahead {
			c.addTraffic(aRowStart, count*block.strideMisses(), missed)
		}
		return
	}

	// Each tile steps across the stored rows. Only the first to reach a line goes as far as the block does.
	firstMiss := aStrideMiss
	if plan.PrefetchA > 0 || plan.Lookahead {
		firstMiss = aStrideMissPrefetched
	}
	steps := count * c.rowTiles / blocks(c.m, c.mc) * tile.strideMisses()
	lines := count * tile.strideMisses() * math.Ceil(block.rowBytes/lineBytes)
	c.addTraffic(firstMiss, min(steps, lines), missed)
	c.addTraffic(aStrideMiss, steps, new(c.model.missesAfter(tile.footprint()+c.tileB.bytes())))
	c.countTLBMisses(tile, steps)
}

// countTLBMisses counts the steps of a tile, if that spans more pages than the TLB holds.
func (c *counter) countTLBMisses(tile region, steps float64) {
	if tile.rows*float64(min(tile.stride, pageBytes)) > tlbEntries*pageBytes {
		c.add(tlbMiss, steps)
	}
}

// countB counts the packing and the reading of B. Each row of tiles reads all of it.
func (c *counter) countB() {
	plan := &c.Plan
	blocksOfB := float64(c.n) / float64(c.nc) * float64(c.k) / float64(c.kc)
	passes := blocks(c.m, c.mc)
	c.countReadingB(blocksOfB*(c.rowTiles-passes), &c.nextTileB, false)
	if plan.PackB {
		c.countPackingB(blocksOfB)
		c.countReadingB(blocksOfB*passes, &c.nextBlock, false)
		return
	}
	again := &c.nextBlock
	switch {
	case plan.RowsFirst:
		again = &c.laterPass
	case !c.walksDown && !plan.PackA: // one block of rows follows another as its rows of tiles do
		again = &c.nextTileB
	}
	c.countReadingB(blocksOfB, &c.firstB, plan.Lookahead)
	c.countReadingB(blocksOfB*(passes-1), again, false)
}

func (c *counter) countPackingB(count float64) {
	p, block := &c.Problem, c.storedB(c.kc, c.nc)
	wantsColumns := c.Route == schedule.ByDots
	transposes := schedule.IsDense(p) && p.TransB != wantsColumns
	fetches := c.fetchesOfB()
	switch {
	case c.SharesB:
		c.countPacking(block, count*c.packedShare(c.m, p.M), transposes, &c.firstB)
		c.countSharedReads(count*fetches, c.blockB)
	case c.PrefetchesPanels:
		c.countPrefetchedPanels(block, count*fetches)
	default:
		c.countPacking(block, count, transposes, &c.firstB)
		c.countPacking(block, count*(fetches-1), transposes, &c.laterPass)
	}
	switch {
	case p.Op == profiles.Weights && p.Type == profiles.F32 && c.kernel.Winograd != nil: // which scales them from where they lie
	case p.Type == profiles.SFP:
		const sfpEffort = 3 // as a multiple of that for 16 bits
		c.add(decodeValue, sfpEffort*float64(c.n)*float64(c.k))
	case p.Op == profiles.Weights:
		c.add(decodeValue, float64(c.n)*float64(c.k))
	case !transposes && !wantsColumns && c.k > schedule.FlatDepth:
		c.add(copyRow, c.colTiles*float64(c.k)) // each panel takes a piece of every row
	}
}

// countPrefetchedPanels counts the packing of so many blocks of weights, of which the tiles have fetched all but the
// first. A step fetches at most a line of each panel, so few rows leave some of it.
func (c *counter) countPrefetchedPanels(block region, count float64) {
	steps := blocks(c.mc, c.kernel.Rows) * float64(c.kernel.Winograd.Steps(c.kc, c.kernel.Unit))
	lines := float64(micro.LayoutOf(c.Problem.Type).PanelBytes(c.kc)) / lineBytes
	fetched := max(count-1, 0) * min(steps/lines, 1)
	c.addTraffic(readByte, fetched*block.bytes(), &c.firstB)
	c.addTraffic(copiedByte, fetched*block.bytes(), &misses{1}) // from L2, and scaling stores them
	c.countPacking(block, count-fetched, false, &c.firstB)
}

// countReadingB counts the micro-kernel's reading of so many blocks of B, which lookahead may have fetched.
func (c *counter) countReadingB(count float64, missed *misses, lookedAhead bool) {
	if count <= 0 || missed[0] == 0 {
		return
	}
	bytes := count * c.blockB.bytes()
	c.addTraffic(readByte, bytes, missed)
	switch {
	case c.Route == schedule.ByDots:
	case !c.tileB.contiguous():
		c.countSteppingDownB(count, missed, lookedAhead)
	default:
		if c.Plan.Prefetch == 0 && !lookedAhead {
			c.addTraffic(unprefetchedByte, bytes, missed)
		}
		if c.kernel.Form == micro.Panels {
			c.addTraffic(singleStreamByte, bytes*micro.PanelCols/float64(c.kernel.Cols), missed)
		}
	}
}

// countSteppingDownB counts the stride misses of so many blocks of B whose tiles are read in place.
func (c *counter) countSteppingDownB(count float64, missed *misses, lookedAhead bool) {
	tile := c.tileB
	tiles := count * float64(c.nc) / float64(min(c.nc, c.kernel.Cols))
	steps := tiles * tile.strideMisses()
	lines := steps * math.Ceil(tile.rowBytes/lineBytes)
	// The hardware follows the rows of a shallow block from one tile to the next.
	unfollowed := min(float64(c.kc)/hardwareStreams, 1)
	switch {
	case lookedAhead:
		c.addTraffic(bStrideMissLookahead, lines*unfollowed, missed)
	case c.Plan.Prefetch > 0:
		c.addTraffic(bStrideMissPrefetched, lines*unfollowed, missed)
	case tile.stride <= shortStride:
		c.addTraffic(bShortStrideMiss, steps*unfollowed, missed)
	default: // one stall is for all the lines of a step
		c.addTraffic(bStrideMiss, steps*unfollowed, missed)
	}
	c.addTraffic(bRowStart, count*c.blockB.strideMisses(), missed)
	c.countTLBMisses(tile, steps)
	if profiles.Aliases(2, tile.stride) && tile.footprint() > float64(c.model.cacheBytes[0]) {
		c.add(bSetConflict, tiles*tile.bytes()/lineBytes)
	}
}

// stageStride marks the region of a staged block of C, whose few rows can be interleaved.
const stageStride = math.MaxInt32

// countPacking counts the copying of so many blocks, which may transpose them.
func (c *counter) countPacking(block region, count float64, transposes bool, missed *misses) {
	if count <= 0 {
		return
	}
	bytes, traffic := count*block.rows*block.rowBytes, copiedByte
	vector := float64(c.kernel.ISA.VectorBytes)
	columnBytes := block.rows * c.size
	wideEnough := min(block.rowBytes, columnBytes) >= micro.LeastTransposeBytes
	canOverread := block.contiguous() && block.rowBytes > c.size && block.rows > micro.LeastOverreadRows
	switch {
	case !transposes:
		c.add(copyVector, bytes/vector)
		c.add(copyRow, count*block.rows)
	case wideEnough || canOverread:
		c.add(transposeVector, count*block.rows*max(block.rowBytes, micro.LeastTransposeBytes)/min(vector, columnBytes))
		traffic = transposedByte
	case block.rows > 1 && block.stride == stageStride:
		c.add(moveElement, bytes/c.size/block.rows)
	default:
		c.add(moveElement, bytes/c.size)
	}
	c.addTraffic(traffic, count*block.bytes(), missed)
	c.addTraffic(copiedRow, count*block.strideMisses(), missed)
	c.addTraffic(spilledByte, bytes, new(c.model.missesAfter(2*block.rows*block.rowBytes)))
}

// countC counts the passes over C, one for each chain, and those over its carried or staged sums.
func (c *counter) countC() {
	bytes := float64(c.m) * float64(c.n) * c.size
	if c.Route == schedule.Carrying || c.Route == schedule.Shallow {
		carried := bytes * blocks(c.k, c.kc)
		c.add(carryVector, carried/float64(c.kernel.ISA.VectorBytes))
		c.addTraffic(cByte, carried, &c.nextBlock)
	}

	passes := blocks(c.k, max(c.kc, c.kernel.Chain()))
	if c.Staged {
		stage := region{rows: float64(c.mc), rowBytes: float64(c.nc) * c.size, stride: stageStride}
		c.countPassesOverC(passes, &c.nextBlock)
		c.countPacking(stage, bytes/(stage.rows*stage.rowBytes), true, &allHit)
		c.addTraffic(transposedByte, bytes, &c.nextBlock)
		c.addTraffic(cByte, bytes, &c.firstC)
		return
	}
	between := float64(c.m) * float64(c.nc) // the elements of C that are written before the next pass
	if c.Plan.RowsFirst {
		between = float64(c.mc) * float64(c.n)
	}
	c.countPassesOverC(1, &c.firstC)
	c.countPassesOverC(passes-1, new(c.model.missesAfter(between*c.size+c.blockFootprint)))
}

func (c *counter) countPassesOverC(passes float64, missed *misses) {
	if passes == 0 {
		return
	}
	bytes := passes * float64(c.m) * float64(c.n) * c.size
	c.addTraffic(cByte, bytes, missed)
	tileRows := c.stored(c.m, c.kernel.Cols, c.Problem.N)
	rowStarts := passes * c.colTiles * tileRows.strideMisses()
	if c.walksDown {
		c.addTraffic(cStrideMiss, rowStarts, missed)
	} else { // each row of a tile is a stream for the hardware to follow
		c.addTraffic(cRowStream, rowStarts*float64(min(c.m, c.kernel.Rows)), missed)
	}
	if c.PrefetchesC {
		c.add(cPrefetch, bytes/lineBytes)
	} else {
		c.addTraffic(cUnprefetchedByte, bytes, missed)
	}
}
