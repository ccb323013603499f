package plans

import (
	"math"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

const (
	// hiddenLoads is the number of loads that each FMA hides.
	hiddenLoads = 0.75
	// busySums is the number of independent sums that keep two FMA units with a latency of four busy.
	busySums = 8
	// usableWays is the share of a cache set that the rows of A can have.
	usableWays = 0.75
	// With up to fewRows, a product with weights waits for memory, which hides the finer points of its arithmetic.
	fewRows = 16
	// sumRegisters is how many of 32 registers a quantised tile has for its sums and their totals.
	sumRegisters = 24
	// byteDots is the number of dot products of four bytes in a block of quantised values.
	byteDots = 8
)

// A tileColumn is some columns of equal tiles.
type tileColumn struct {
	// A tile has so many rows, in the mean, and cols.
	rows float64
	cols int
	// tiles counts them all, and starts each once for every chain.
	tiles, starts float64
}

// countTiles counts the work of the micro-kernel, as if all its operands were in L1.
func (c *counter) countTiles() {
	k := c.kernel
	c.rowTiles = blocks(c.m, c.Tiling.Tallest(min(c.n, k.Cols)))
	c.colTiles = blocks(c.n, k.Cols)
	if c.Route == schedule.Straight {
		c.countStraight()
		return
	}
	if whole := c.n / k.Cols; whole > 0 {
		c.countColumns(whole, k.Cols)
	}
	if rest := c.n % k.Cols; rest > 0 {
		c.countColumns(1, rest)
	}
}

func (c *counter) countStraight() {
	rows, depth := float64(c.m), float64(c.k)
	vectors := blocks(c.n, c.kernel.Unit)
	c.add(multiplyAdd, rows*vectors*depth)
	c.add(vectorStore, rows*vectors)
	if c.kernel.HoldsB(c.nc, c.k) {
		c.rowTiles = blocks(c.m, c.mc)
		c.add(broadcast, rows*depth*blocks(c.n, c.nc))
	} else {
		c.rowTiles = blocks(c.m, micro.StraightRows)
	}
	c.add(tileStart, c.rowTiles*blocks(c.n, c.nc))
	c.add(vectorLoad, c.rowTiles*vectors*depth)
}

// countColumns counts so many columns of tiles of a width.
func (c *counter) countColumns(columns, cols int) {
	down := blocks(c.m, c.Tiling.Tallest(cols))
	t := tileColumn{rows: float64(c.m) / down, cols: cols, tiles: float64(columns) * down}
	t.starts = t.tiles * blocks(c.k, min(c.kernel.Chain(), c.Plan.KC))
	c.add(tileStart, t.starts)
	switch {
	case c.Route == schedule.ByDots:
		c.countDots(&t)
	case c.CanShareVectors() && c.kernel.SharesVectors(int(t.rows), cols):
		c.countSharedVectors(&t)
	default:
		c.countOuterProducts(&t)
	}
}

// countSharedVectors counts narrow tiles whose rows share vectors, 16 bytes of each.
func (c *counter) countSharedVectors(t *tileColumn) {
	const pieceBytes = 16
	groups := math.Ceil(t.rows / micro.SharingRows)
	pieces := math.Ceil(float64(t.cols) * c.size / pieceBytes)
	steps := t.tiles * float64(c.k)
	shuffles := groups + pieces // which spread A and B
	if !readsColumnsOfA(&c.Problem, &c.Plan) {
		shuffles += (t.rows - groups) * c.size / pieceBytes // which gather the rows
	}
	c.add(multiplyAdd, steps*groups*pieces)
	c.add(shuffle, steps*shuffles+t.starts*t.rows)
	c.add(loopStep, steps)
	c.add(latencyBound, steps*max(busySums-groups*pieces, 0))
	c.add(vectorStore, t.starts*t.rows)
	c.add(partialStore, t.starts*t.rows)
	c.countSetConflicts(steps, t.rows)
}

func (c *counter) countDots(t *tileColumn) {
	lines := math.Ceil(float64(c.k) * c.size / lineBytes)
	steps := t.tiles * lines * lineBytes / float64(c.kernel.ISA.VectorBytes)
	sums, loads := t.rows*float64(t.cols), t.rows+float64(t.cols)
	c.add(dotMultiplyAdd, steps*sums)
	c.add(dotLoad, steps*loads)
	c.add(splitLoad, steps*loads*c.straddling(c.stride(c.Problem.K)))
	c.add(fold, t.starts*sums)
	c.countSetConflicts(steps, t.rows)
}

// countOuterProducts counts tiles of the Outer and Panels forms.
func (c *counter) countOuterProducts(t *tileColumn) {
	k := c.kernel
	lanes := k.ISA.VectorBytes / int(c.size)
	vectors := blocks(t.cols, lanes)
	sums, steps := t.rows*vectors, t.tiles*float64(c.k)
	c.add(vectorStore, t.starts*sums)

	unpack := firstUnpack + term(k.Type)
	switch {
	case k.Form == micro.Panels && micro.Quantised(k.Type):
		steps /= float64(len(micro.Block{}.Q))
		c.add(unpack, steps*vectors)
		dot := firstByteDot
		if k.SuperBlocks {
			dot = firstSuperDot
		}
		c.add(dot+term(k.Type), steps*sums)
		if c.Problem.M > fewRows {
			c.add(spilledSum, steps*min(max(2*sums-sumRegisters, 0), sums))
		}
		steps *= byteDots
	case k.MultipliesPairs():
		steps /= 2
		c.add(pairMultiplyAdd, steps*sums)
		if k.Type == profiles.SFP { // BF16 needs no decoding
			c.add(unpack, 2*steps*vectors)
		}
	case k.Form == micro.Panels:
		c.add(multiplyAdd, steps*sums)
		c.add(unpack, steps*vectors)
	case k.Winograd != nil:
		const trailerSteps = 2 // each sum meets two corrections and two scales, on twice as many units
		pairs := c.winogradPairs()
		c.add(multiplyAdd, (t.tiles*(float64(c.k)-pairs)+trailerSteps*t.starts)*sums)
		c.add(winogradAdd, 2*t.tiles*pairs*sums)
	case c.Route == schedule.Shallow:
		c.add(multiplyAdd, steps*sums)
		return
	case k.ISA.VectorBytes == lineBytes && (t.cols-1)%lanes < lanes/2: // the last vector is half as wide
		c.add(multiplyAdd, steps*(sums-t.rows))
		c.add(halfMultiplyAdd, steps*t.rows)
	default:
		c.add(multiplyAdd, steps*sums)
	}

	c.add(loopStep, steps)
	c.add(broadcast, steps*t.rows)
	c.add(vectorLoad, steps*vectors)
	c.add(loadBound, steps*max(t.rows+vectors-hiddenLoads*sums, 0))
	c.add(latencyBound, steps*max(busySums-sums, 0))
	c.countSetConflicts(steps, t.rows)
	if k.Form == micro.Outer {
		c.countEdges(t, steps, lanes)
	}
}

// winogradPairs returns how many pairs of terms go by the identity, in the depth of a task.
func (c *counter) winogradPairs() float64 {
	w, lanes := c.kernel.Winograd, c.kernel.Unit
	steps := c.k/micro.WinogradChain*w.Steps(micro.WinogradChain, lanes) + w.Steps(c.k%micro.WinogradChain, lanes)
	return float64(steps * w.Pairs)
}

// countEdges counts what the Outer form pays for partial and straddling vectors, and for prefetching.
func (c *counter) countEdges(t *tileColumn, steps float64, lanes int) {
	var inPlace, movedLeft float64 // the straddling loads of a step, for each of two reasons
	if !c.Plan.PackB {
		inPlace = blocks(t.cols, lanes) * c.straddling(c.stride(c.Problem.N))
	}
	switch {
	case t.cols < lanes:
		c.add(partialStore, t.starts*t.rows)
		inPlace *= float64(t.cols) / float64(lanes)
	case t.cols%lanes != 0: // the last vector is moved left until it ends at the edge
		movedLeft = float64(c.kernel.ISA.VectorBytes) / lineBytes
	}
	c.add(splitLoad, steps*max(inPlace, movedLeft))

	prefetches := c.Plan.Prefetch > 0 || c.Plan.PrefetchA > 0
	if prefetches && c.kernel.Winograd == nil {
		linesOfB := math.Ceil(float64(t.cols) * c.size / lineBytes)
		c.add(prefetchInstruction, steps*(1+linesOfB))
	}
}

// straddling returns the share of vectors that lie across two lines, in rows so many bytes apart.
func (c *counter) straddling(stride int) float64 {
	alignment := stride & -stride
	return float64(max(c.kernel.ISA.VectorBytes-alignment, 0)) / float64(c.model.lineBytes)
}

// countSetConflicts counts the rows of A that a tile reads in place from one set of the first-level cache.
func (c *counter) countSetConflicts(steps, rows float64) {
	if !c.Plan.PackA && schedule.RowsOfAAlias(&c.Problem) {
		c.add(aSetConflict, steps*max(rows-usableWays*float64(c.model.ways), 0))
	}
}
