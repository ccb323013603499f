package plans

import (
	"math"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/profiles"
)

func (t *tally) addFrom(first term, count float64, from *origin) {
	if count <= 0 || from[0] == 0 {
		return
	}
	count *= t.repeats
	costs := (*[levels]float64)(t.costs[first:])
	t.stages[first.stage()] += count * (from[0]*costs[0] + from[1]*costs[1] + from[2]*costs[2])
	for i := 0; t.counts != nil && i < levels; i++ {
		t.counts[first+term(i)] += count * from[i]
	}
}

// placeBlocks works out where the micro-kernel finds a block's A and B again: for the next tile that
// needs them, and after a whole block of other work.
func (t *tally) placeBlocks() {
	rows, cols, depth := min(t.m, t.kernel.Rows), min(t.n, t.kernel.Cols), min(t.kc, t.kernel.Chain())
	t.blockA, t.blockB, t.tileA, t.tileB = t.readA(t.mc, t.kc), t.readB(t.kc, t.nc), t.readA(rows, t.kc), t.readB(t.kc, cols)
	roomA, roomB, ofChain := t.blockA.room(), t.blockB.room(), float64(depth)/float64(t.kc)
	t.blockBytes = roomA + roomB + float64(t.mc)*float64(t.nc)*t.size
	t.afterBlock = t.after(t.blockBytes)
	if t.walksDown = t.plan.Down || t.nc < 2*t.kernel.Cols; t.walksDown {
		t.nearA = t.after(roomA + t.tileB.room() + float64(t.mc)*float64(cols)*t.size)
		t.nearB = t.after((t.tileB.room() + t.tileA.bytes()) * ofChain)
		return
	}
	t.nearA = t.after((t.tileA.room() + t.tileB.bytes()) * ofChain)
	t.nearB = t.after(roomB + t.tileA.bytes() + float64(rows)*float64(t.nc)*t.size)
}

// countA counts the packing and the reading of A. It takes a pass for each block of columns.
func (t *tally) countA() {
	plan, block := t.plan, t.storedA(t.mc, t.kc)
	count, passes := float64(t.m)/float64(t.mc)*float64(t.k)/float64(t.kc), blocks(t.n, t.nc)
	again, fetches := &t.again, passes
	if plan.RowsFirst || t.m <= t.mc && t.k <= t.kc {
		again, fetches = &t.afterBlock, 1
	}
	if !plan.PackA {
		t.streamA(count, &t.homeA)
		t.streamA(count*(passes-1), again)
		t.streamA(count*(t.colTiles-passes), &t.nearA)
		return
	}
	sharesA, _ := sharedOperands(t.p, *plan)
	if sharesA {
		t.countPack(block, count*t.ownShare(t.p.N, t.n), t.p.TransA, &t.homeA)
		t.countShared(count*fetches, t.blockA)
	} else {
		t.countPack(block, count, t.p.TransA != plan.ColumnsA, &t.homeA)
		t.countPack(block, count*(fetches-1), t.p.TransA != plan.ColumnsA, again)
	}
	if t.p.Op == profiles.Weights && (micro.Quantised(t.p.Type) || t.p.BF16Input) {
		if sharesA {
			fetches = t.ownShare(t.p.N, t.n)
		}
		t.add(roundValue, fetches*float64(t.m)*float64(t.k))
	}
	t.streamA(count*passes, &t.afterBlock)
	t.streamA(count*(t.colTiles-passes), &t.nearA)
}

// countShared counts the reading of so many blocks that other threads helped to pack.
func (t *tally) countShared(count float64, block patch) {
	if t.plan.Threads > 1 && t.plan.Split != profiles.SplitBatch {
		t.add(sharedCopyBytes, count*block.bytes())
		t.add(sharedBlock, count)
	}
}

// ownShare returns the part of a shared copy that one task or product packs. It has so much of a whole
// dimension that the copy does not have.
func (t *tally) ownShare(whole, part int) float64 {
	if t.plan.Threads == 1 || t.plan.Split == profiles.SplitBatch {
		return 1 / float64(t.p.Batch)
	}
	return float64(part) / float64(whole)
}

// streamA counts the micro-kernel's reading of so many blocks of A.
func (t *tally) streamA(count float64, from *origin) {
	if count <= 0 || from[0] == 0 {
		return
	}
	block := t.blockA
	t.addFrom(readBytes, count*block.bytes(), from)
	if columns := t.plan.ColumnsA || t.p.TransA && !t.plan.PackA; !columns {
		if t.kernel.Form == micro.Dot && t.plan.Prefetch == 0 {
			t.addFrom(unfetchedBytes, count*block.bytes(), from)
		}
		if !t.plan.Lookahead {
			t.addFrom(rowStart, count*block.jumps(), from)
		}
		return
	}
	// Each tile walks across the stored rows. Only the first to reach a line goes as far as from.
	tile, walk := t.tileA, walkOfA
	if t.plan.PrefetchA > 0 || t.plan.Lookahead {
		walk = fetchedWalkOfA
	}
	steps := count * t.rowTiles / blocks(t.m, t.mc) * tile.jumps()
	t.addFrom(walk, min(steps, count*tile.jumps()*math.Ceil(block.run/lineBytes)), from)
	t.addFrom(walkOfA, steps, new(t.after(tile.room()+t.tileB.bytes())))
	t.countPages(tile, steps)
}

// countPages counts steps whose page has left the first-level TLB.
func (t *tally) countPages(tile patch, steps float64) {
	const entries = 64
	if tile.rows*float64(min(tile.stride, pageBytes)) > entries*pageBytes {
		t.add(pageWalk, steps)
	}
}

// countB counts the packing and the reading of B.
func (t *tally) countB() {
	plan, block := t.plan, t.storedB(t.kc, t.nc)
	count, passes := float64(t.n)/float64(t.nc)*float64(t.k)/float64(t.kc), blocks(t.m, t.mc)
	again, fetches := &t.afterBlock, 1.0
	if plan.RowsFirst || plan.PackB && t.staged() {
		again, fetches = &t.again, passes
	} else if !t.walksDown && !plan.PackA {
		again = &t.nearB
	}
	t.streamB(count*(t.rowTiles-passes), &t.nearB, false)
	if !plan.PackB {
		t.streamB(count, &t.homeB, plan.Lookahead)
		t.streamB(count*(passes-1), again, false)
		return
	}
	turned := t.p.TransB != (t.kernel.Form == micro.Dot) && t.p.Op != profiles.Weights
	if _, shared := sharedOperands(t.p, *plan); shared {
		t.countPack(block, count*t.ownShare(t.p.M, t.m), turned, &t.homeB)
		t.countShared(count*fetches, t.blockB)
	} else {
		t.countPack(block, count, turned, &t.homeB)
		t.countPack(block, count*(fetches-1), turned, again)
	}
	if t.p.Op == profiles.Weights {
		t.add(decodeValue, float64(t.n)*float64(t.k))
	} else if !turned && t.kernel.Form == micro.Outer && t.k > flatDepth {
		t.add(copyRow, t.colTiles*float64(t.k)) // each panel takes a piece of every row
	}
	t.streamB(count*passes, &t.afterBlock, false)
}

// streamB counts the micro-kernel's reading of so many blocks of B, which earlier ones may have fetched.
func (t *tally) streamB(count float64, from *origin, foreseen bool) {
	if count <= 0 || from[0] == 0 {
		return
	}
	plan, tile := t.plan, t.tileB
	bytes, tiles := count*t.blockB.bytes(), count*float64(t.nc)/float64(min(t.nc, t.kernel.Cols))
	t.addFrom(readBytes, bytes, from)
	walk := deepWalk
	switch {
	case t.kernel.Form == micro.Dot:
		return
	case tile.contiguous():
		if plan.Prefetch == 0 && !foreseen {
			t.addFrom(unfetchedBytes, bytes, from)
		}
		t.addFrom(narrowStream, bytes*float64(btoi(t.kernel.Form == micro.Panels))*micro.PanelCols/float64(t.kernel.Cols), from)
		return
	case foreseen:
		walk = foreseenWalk
	case plan.Prefetch > 0:
		walk = fetchedWalk
	}
	// The hardware follows only so many rows at once.
	const streams = 64
	steps, deep := tiles*tile.jumps(), min(float64(t.kc)/streams, 1)
	if walk != deepWalk { // a stall is for all the lines of a step at once
		steps *= math.Ceil(tile.run / lineBytes)
	}
	t.addFrom(walk, steps*deep, from)
	t.addFrom(shallowWalk, count*t.blockB.jumps(), from)
	t.countPages(tile, tiles*tile.jumps())
	if profiles.Aliases(2, tile.stride) && tile.room() > float64(t.cacheBytes[0]) { // its rows evict one another
		t.add(aliasedWalk, tiles*tile.bytes()/lineBytes)
	}
}

// staged reports whether each block of C is computed on its own, in a stand-in.
func (t *tally) staged() bool {
	return t.plan.Swap && t.m > 1 && t.n > 1 && t.kernel.Form == micro.Outer
}

// staging is the stride of a stand-in for C, whose few rows can be interleaved.
const staging = math.MaxInt32

// countPack counts the copying of so many blocks, which may be turned on the way.
func (t *tally) countPack(block patch, count float64, turned bool, from *origin) {
	if count <= 0 {
		return
	}
	bytes, traffic := count*block.rows*block.run, packedBytes
	vector := float64(t.kernel.ISA.VectorBytes)
	switch narrow := min(block.run, block.rows*t.size); {
	case !turned:
		t.add(copyVector, bytes/vector)
		t.add(copyRow, count*block.rows)
	case narrow >= 16 || block.contiguous() && block.run > t.size && block.rows > 8:
		t.add(turnVector, count*block.rows*max(block.run, 16)/min(vector, block.rows*t.size))
		traffic = turnedBytes
	case block.rows > 1 && block.stride == staging:
		t.add(moveElement, bytes/t.size/block.rows)
	default:
		t.add(moveElement, bytes/t.size)
	}
	t.addFrom(traffic, count*block.bytes(), from)
	t.addFrom(packedRowStart, count*block.jumps(), from)
	t.addFrom(packedSpill, bytes, new(t.after(2*block.rows*block.run)))
}

// countC counts the passes over C, one for each chain, and those over any stand-in for it.
func (t *tally) countC() {
	plan, chain := t.plan, t.kernel.Chain()
	bytes, block := float64(t.m)*float64(t.n)*t.size, float64(t.mc)*float64(t.nc)*t.size
	passes, first := blocks(t.k, max(t.kc, chain)), t.homeC
	again := t.after(float64(t.m)*float64(t.nc)*t.size + t.blockBytes)
	if plan.RowsFirst {
		again = t.after(float64(t.mc)*float64(t.n)*t.size + t.blockBytes)
	}
	if plan.KC < chain {
		carried := bytes * blocks(t.k, t.kc)
		t.add(carryVector, carried/float64(t.kernel.ISA.VectorBytes))
		t.addFrom(resultBytes, carried, &t.afterBlock)
	}
	if t.staged() {
		stage := patch{float64(t.mc), float64(t.nc) * t.size, staging}
		first = t.afterBlock
		again = first
		t.countPack(stage, bytes/block, true, &origin{})
		t.addFrom(turnedBytes, bytes, &first)
		t.addFrom(resultBytes, bytes, &t.homeC)
	}
	t.passOverC(1, &first)
	t.passOverC(passes-1, &again)
}

func (t *tally) passOverC(passes float64, from *origin) {
	if passes == 0 {
		return
	}
	bytes, rows := passes*float64(t.m)*float64(t.n)*t.size, passes*float64(t.m)*t.colTiles
	t.addFrom(resultBytes, bytes, from)
	if tile := (patch{rows, float64(t.kernel.Cols) * t.size, t.stride(t.p.N)}); t.walksDown {
		t.addFrom(resultWalk, tile.jumps(), from)
	} else { // each row of a tile is a stream for the hardware to follow
		t.addFrom(resultRow, tile.jumps()*float64(min(t.m, t.kernel.Rows)), from)
	}
	if t.kernel.Form != micro.Dot && PrefetchesC(t.p, t.kernel, t.plan.KC) && !t.plan.NoPrefetchC {
		t.add(resultPrefetch, bytes/lineBytes)
	} else {
		t.addFrom(unfetchedResult, bytes, from)
	}
}
