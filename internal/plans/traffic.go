package plans

import (
	"math"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/profiles"
)

// An origin is the share of some data that comes from beyond each level of cache.
type origin [levels]float64

var fromMemory = origin{1, 1, 1}

// after returns the origin of data that was last used so many bytes of other data ago. A cache starts
// to miss well before it is full, as its sets fill unevenly, and the last sooner still, as others use it too.
func (m *Model) after(bytes float64) (o origin) {
	for i, start := range [levels]float64{0.5, 0.5, 0.1} {
		share := bytes*m.perByte[i] - start
		if share <= 0 {
			break
		} else if o[i] = 1; share < 1 {
			o[i] = share
		}
	}
	return o
}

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

// bytesOfB returns the size of a value of B, as the loops read it.
func (t *tally) bytesOfB() float64 {
	if isDense(t.p) {
		return t.size
	}
	values, bytes := t.p.Type.Block()
	return float64(bytes) / float64(values)
}

func (t *tally) wholeBytes() (a, b, c float64) {
	p := &t.p
	m, n, k, products := float64(p.M), float64(p.N), float64(p.K), float64(max(p.Batch, 1))
	a, b, c = m*k*t.size, k*n*t.bytesOfB(), m*n*t.size*products
	if !p.SharedA {
		a *= products
	}
	if !p.SharedB {
		b *= products
	}
	return a, b, c
}

// locate works out where the operands lie, from the bytes that one thread and that all of them use.
func (t *tally) locate(own, all float64, state profiles.CacheState) {
	warm := t.after(own)
	warm[2] = t.after(all)[2]
	t.homeA, t.homeB, t.homeC, t.again = warm, warm, warm, warm
	if t.p.Batch > 1 {
		t.again = t.after(all / float64(t.p.Batch))
	}
	switch {
	case state == profiles.Cold:
		t.homeA, t.homeB, t.homeC = fromMemory, fromMemory, fromMemory
	case state == profiles.ColdWeights && t.plan.Swap:
		t.homeA = fromMemory
	case state == profiles.ColdWeights:
		a, _, c := t.wholeBytes()
		t.homeA, t.homeB, t.homeC = t.after(a+c), fromMemory, t.after(a+c)
	}
}

// stride returns the bytes between stored rows of a width. A problem says only whether some alias.
func (t *tally) stride(width int) int {
	bytes := min(width, 1<<24) * int(t.size)
	if !t.p.Aliased && isDense(t.p) && profiles.Aliases(2, bytes) {
		return bytes + lineBytes
	}
	return bytes
}

// splitShare returns the share of vectors that straddle two lines, in rows so far apart.
func (t *tally) splitShare(stride int) float64 {
	vector := t.kernel.ISA.VectorBytes
	return float64(max(vector-stride&-stride, 0)) / float64(t.shape.lineBytes)
}

// A patch is so many runs of bytes that lie a stride apart.
type patch struct {
	rows, run float64
	stride    int
}

// contiguous reports whether the runs are as good as one.
func (p patch) contiguous() bool { return p.run+lineBytes > float64(p.stride) }

// bytes returns the size of the lines that the runs touch.
func (p patch) bytes() float64 {
	switch {
	case p.contiguous():
		return p.rows * p.run
	case p.stride%lineBytes != 0:
		return p.rows * (p.run + lineBytes)
	}
	return p.rows * max(p.run, lineBytes)
}

// room returns how much of a cache the runs take. A stride with a large power of two uses few of its sets.
func (p patch) room() float64 {
	return max(p.bytes(), p.rows*float64(min(p.stride&-p.stride, pageBytes)))
}

// jumps returns the runs that the hardware does not foresee, since it fetches ahead only within a page.
func (p patch) jumps() float64 {
	if p.contiguous() {
		return 0
	}
	return p.rows * min(float64(p.stride)/(pageBytes/2), 1)
}

// storedA returns m×k of A where the caller has it, and storedB k×n of B.
func (t *tally) storedA(m, k int) patch {
	if t.p.TransA {
		return patch{float64(k), float64(m) * t.size, t.stride(t.p.M)}
	}
	return patch{float64(m), float64(k) * t.size, t.stride(t.p.K)}
}

func (t *tally) storedB(k, n int) patch {
	switch {
	case t.p.Op == profiles.Weights:
		return patch{1, float64(k) * float64(n) * t.bytesOfB(), 1}
	case t.p.TransB:
		return patch{float64(n), float64(k) * t.size, t.stride(t.p.K)}
	}
	return patch{float64(k), float64(n) * t.size, t.stride(t.p.N)}
}

// readA returns m×k of A as the micro-kernel reads it, and readB k×n of B.
func (t *tally) readA(m, k int) patch {
	switch {
	case !t.plan.PackA:
		return t.storedA(m, k)
	case t.plan.ColumnsA:
		return patch{float64(k), float64(m) * t.size, t.mc*int(t.size) | lineBytes}
	case t.kernel.Form == micro.Panels && (micro.Quantised(t.p.Type) || t.kernel.MultipliesPairs()):
		return patch{1, float64(m) * float64(k) * 2, 1}
	}
	return patch{1, float64(m) * float64(k) * t.size, 1}
}

func (t *tally) readB(k, n int) patch {
	if t.plan.PackB {
		return patch{1, float64(k) * float64(n) * t.size, 1}
	}
	return t.storedB(k, n)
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
