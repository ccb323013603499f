package plans

import "github.com/autotune/autotune/profiles"

// misses holds the share of some accesses that miss each level of cache.
type misses [levels]float64

var (
	allHit  = misses{}
	allMiss = misses{1, 1, 1}
)

// firstMiss is how full each level is when it starts to miss. Sets fill unevenly, and others use the last level too.
var firstMiss = [levels]float64{0.5, 0.5, 0.1}

// missesAfter returns those of data that was last used so many bytes of other data ago, which is its reuse distance.
func (m *Model) missesAfter(bytes float64) (missed misses) {
	for level, start := range firstMiss {
		share := bytes*m.perByte[level] - start
		if share <= 0 {
			break
		}
		missed[level] = 1
		if share < 1 { // the built-in min is slower, since it must pass on a NaN
			missed[level] = share
		}
	}
	return missed
}

// locality says how far each kind of access has to go.
type locality struct {
	// These are for the call's first access to each operand, and for coming back to one in a later pass.
	firstA, firstB, firstC, laterPass misses
	// These are for coming back to a block's A or B for the next tile that needs it, and after a whole block of other work.
	nextTileA, nextTileB, nextBlock misses

	// These are a block and a tile of each operand as the micro-kernel reads them.
	blockA, blockB, tileA, tileB region
	// blockFootprint is that of a block of all three.
	blockFootprint float64
}

// operandBytes returns the sizes of the whole call's operands.
func (c *counter) operandBytes() (bytesA, bytesB, bytesC float64) {
	p := &c.Problem
	m, n, k := float64(p.M), float64(p.N), float64(p.K)
	products := float64(max(p.Batch, 1))
	bytesA = m * k * c.size
	bytesB = k * n * c.bytesOfB()
	if !p.SharedA {
		bytesA *= products
	}
	if !p.SharedB {
		bytesB *= products
	}
	return bytesA, bytesB, m * n * c.size * products
}

// threadShares returns the shares of A and of B that one thread reads.
func (c *counter) threadShares() (ofA, ofB float64) {
	threads := float64(c.Plan.Threads)
	switch c.Plan.Split {
	case profiles.SplitK:
		return 1 / threads, 1 / threads
	case profiles.SplitBatch:
		ofA, ofB = 1/threads, 1/threads
		if c.Problem.SharedA {
			ofA = 1
		}
		if c.Problem.SharedB {
			ofB = 1
		}
		return ofA, ofB
	}
	// Each thread starts with neighbouring tasks, and those lie one below the other.
	across := float64(c.Grid.Across)
	return min(across/threads, 1), 1 / min(across, threads)
}

// locateOperands works out where the operands lie when a call starts in a cache state.
func (c *counter) locateOperands(state profiles.CacheState) {
	bytesA, bytesB, bytesC := c.operandBytes()
	ofA, ofB := c.threadShares()
	own := bytesA*ofA + bytesB*ofB + bytesC/float64(c.Plan.Threads)
	all := bytesA + bytesB + bytesC
	warm := c.model.missesAfter(own)
	warm[2] = c.model.missesAfter(all)[2] // all the threads use the same L3

	c.laterPass = warm
	if c.Problem.Batch > 1 {
		c.laterPass = c.model.missesAfter(all / float64(c.Problem.Batch))
	}
	switch {
	case state == profiles.Warm:
		c.firstA, c.firstB, c.firstC = warm, warm, warm
	case state == profiles.Cold:
		c.firstA, c.firstB, c.firstC = allMiss, allMiss, allMiss
	case c.Plan.Swap: // the cold operand is now A
		c.firstA, c.firstB, c.firstC = allMiss, warm, warm
	default:
		near := c.model.missesAfter(bytesA + bytesC)
		c.firstA, c.firstB, c.firstC = near, allMiss, near
	}
}

// locateBlocks works out where the micro-kernel finds a block's A and B again.
func (c *counter) locateBlocks() {
	rows, cols := min(c.m, c.kernel.Rows), min(c.n, c.kernel.Cols)
	c.blockA = c.readA(c.mc, c.kc)
	c.blockB = c.readB(c.kc, c.nc)
	c.tileA = c.readA(rows, c.kc)
	c.tileB = c.readB(c.kc, cols)
	footprintA, footprintB := c.blockA.footprint(), c.blockB.footprint()
	c.blockFootprint = footprintA + footprintB + float64(c.mc)*float64(c.nc)*c.size
	c.nextBlock = c.model.missesAfter(c.blockFootprint)

	// One operand's tile serves the very next tile, a chain at a time. The other's waits for a whole row or column of tiles.
	ofChain := float64(min(c.kc, c.kernel.Chain())) / float64(c.kc)
	if c.walksDown {
		c.nextTileA = c.model.missesAfter(footprintA + c.tileB.footprint() + float64(c.mc)*float64(cols)*c.size)
		c.nextTileB = c.model.missesAfter((c.tileB.footprint() + c.tileA.bytes()) * ofChain)
	} else {
		c.nextTileA = c.model.missesAfter((c.tileA.footprint() + c.tileB.bytes()) * ofChain)
		c.nextTileB = c.model.missesAfter(footprintB + c.tileA.bytes() + float64(rows)*float64(c.nc)*c.size)
	}
}
