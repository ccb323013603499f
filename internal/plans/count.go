package plans

import (
	"math"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

const lineBytes, pageBytes = schedule.LineBytes, schedule.PageBytes

// A counter counts the terms of one schedule on its busiest thread, and adds up their time. It takes the
// operands to be dense, since a plan is chosen for a problem whatever its strides.
type counter struct {
	schedule.Schedule
	model  *Model
	kernel *micro.Kernel
	size   float64 // of an element of C

	costs  *[termCount]float64
	counts *[termCount]float64 // nil unless they are wanted
	times  [Categories]float64
	// repeats is how many tasks or products the thread does. It multiplies every count.
	repeats float64

	// A task has m rows, n columns and a depth of k, and its blocks mc, nc and kc.
	m, n, k    int
	mc, nc, kc int
	// rowTiles and colTiles count the tiles down and across a task.
	rowTiles, colTiles float64
	walksDown          bool

	locality
}

func (c *counter) add(t term, count float64) {
	count *= c.repeats
	c.times[t.category()] += count * c.costs[t]
	if c.counts != nil {
		c.counts[t] += count
	}
}

// time returns the nanoseconds of a fitted plan, and fills in any counts.
func (m *Model) time(p *profiles.Problem, k *micro.Kernel, plan *profiles.Plan, state profiles.CacheState, counts *[termCount]float64) float64 {
	var c counter
	c.start(m, p, k, plan)
	c.counts = counts
	c.countCall(state)
	c.countTiles()
	c.countBlocks()
	c.locateBlocks()
	c.countA()
	c.countB()
	c.countC()
	c.countWidening()
	c.countScaling()
	total, _ := Combine(c.times)
	return total
}

// start readies the counter for one task of a plan.
func (c *counter) start(m *Model, p *profiles.Problem, k *micro.Kernel, plan *profiles.Plan) {
	c.Derive(p, plan, k, profiles.Strides{}, m.ways)
	c.model = m
	c.kernel = k
	c.size = float64(schedule.ElementBytes(p))
	c.costs = m.costs
	c.times = [Categories]float64{}
	c.repeats = 1

	task := c.LargestTask()
	c.m, c.n, c.k = task.M, task.N, task.K
	c.mc = min(plan.MC, c.m)
	c.nc = min(plan.NC, c.n)
	c.kc = min(plan.KC, c.k)
	c.walksDown = c.Tiling.WalksDown(c.nc)
}

// blocks returns how many blocks cover a size.
func blocks(size, block int) float64 { return math.Ceil(float64(size) / float64(block)) }

// countCall counts what happens once in a call, whatever its tasks do, and then sets how often a thread does one.
func (c *counter) countCall(state profiles.CacheState) {
	plan := &c.Plan
	c.add(call, 1)
	if state == profiles.Cold {
		c.add(coldCall, 1)
	}
	c.locateOperands(state)

	products := float64(c.LargestTask().Products)
	tasks := blocks(c.Grid.Tasks, plan.Threads)
	// Unless the batch is what is split, each of its products is a job for the threads.
	jobs := products
	if plan.Split == profiles.SplitBatch {
		jobs = 1
	}
	if plan.PackA || plan.PackB || plan.Swap || plan.KC < c.kernel.Chain() {
		c.add(scratchLoan, jobs)
	}
	if plan.Threads > 1 {
		c.countThreads(jobs, state)
	}
	c.repeats = products * tasks
}

func (c *counter) countThreads(jobs float64, state profiles.CacheState) {
	p, plan := &c.Problem, &c.Plan
	threads := float64(plan.Threads)
	c.add(handOff, jobs)
	c.add(worker, jobs*(threads-1))
	c.add(extraTask, jobs*float64(plan.Tasks-1))
	c.add(straggler, schedule.Work(*p)/float64(c.Grid.Tasks))

	bytesA, bytesB, bytesC := c.operandBytes()
	c.add(allThreadsL3Byte, (bytesA+bytesB+bytesC)*c.firstB[1])
	c.add(allThreadsMemoryByte, (bytesA+bytesB+bytesC)*c.firstB[2])
	c.add(repeatedByte, c.repeatedBytes()*max(1-2/threads, 0))
	if state == profiles.ColdWeights { // C lies in the caller's cache, and a worker pulls its part over line by line
		c.add(migratedByte, min(bytesC, float64(c.model.cacheBytes[1]))/threads)
	}

	switch {
	case plan.Split == profiles.SplitK:
		setAside := jobs * blocks(p.K-c.k+1, c.kernel.Chain())
		c.add(partialChain, setAside)
		c.add(partialSum, setAside*float64(p.M)*float64(p.N)*c.size/lineBytes)
	case c.CutsRowsOfC() && plan.Swap:
		c.add(falseSharing, jobs*float64(plan.Tasks)*float64(c.n))
	case c.CutsRowsOfC():
		c.add(falseSharing, jobs*float64(plan.Tasks)*float64(c.m))
	}
}

// repeatedBytes returns how much more than the operands all the tasks read together. Two cores never notice
// that, but many share one way to memory.
func (c *counter) repeatedBytes() float64 {
	const overrun = 8 * lineBytes // that the hardware prefetches past the end of a task's part of a row
	p, g := &c.Problem, &c.Grid
	products := float64(max(p.Batch, 1))
	down, across := float64(g.Down), float64(g.Across)
	bytesA := float64(p.M) * float64(p.K) * c.size
	bytesB := float64(p.K) * float64(p.N) * c.bytesOfB()
	if p.TransA {
		bytesA += min(float64(p.K)*overrun, bytesA) * (down - 1)
	}
	if !p.TransB {
		bytesB += min(float64(p.K)*overrun, bytesB) * (across - 1)
	}
	onceEach := float64(p.K) * (float64(p.M)*c.size + float64(p.N)*c.bytesOfB())
	return products * (bytesA*across + bytesB*down - onceEach)
}

// countBlocks counts the work of the loops in Go.
func (c *counter) countBlocks() {
	down, across, deep := blocks(c.m, c.mc), blocks(c.n, c.nc), blocks(c.k, c.kc)
	if c.Route == schedule.Shallow {
		c.add(assemblyCall, across*deep)
		return
	}
	c.add(cacheBlock, down*across*deep)
	c.add(assemblyCall, c.callsForChain(down, across)*max(deep, blocks(c.k, c.kernel.Chain())))
	if c.Plan.Lookahead {
		c.add(lookaheadBurst, c.rowTiles*c.colTiles*max(blocks(c.k, micro.BurstSteps), deep))
		c.add(lookaheadLine, (float64(c.m)*across+float64(c.n))*float64(c.k)*c.size/lineBytes)
	}
}

// callsForChain returns the calls of assembly that take a task through one chain, in so many blocks down and across.
func (c *counter) callsForChain(down, across float64) float64 {
	k, t := c.kernel, &c.Tiling
	tilesDown := schedule.CeilDiv(c.mc, k.Rows)
	if c.walksDown {
		return c.colTiles * down * blocks(tilesDown, t.CallTiles)
	}
	tilesAcross := c.nc / k.Cols
	calls := down * across * blocks(tilesDown, t.RowsInCall(tilesAcross)) * blocks(tilesAcross, t.CallTiles)
	if t.SpansRows && c.m%k.Rows != 0 { // the tiles at each edge are of another size
		calls += across
	}
	if c.n%k.Cols != 0 {
		calls += down
	}
	return calls
}

// countWidening counts the values of a 16-bit B, each time that they are widened.
func (c *counter) countWidening() {
	if !c.Problem.HalfB() {
		return
	}
	if c.Plan.Swap {
		c.add(decodeValue, float64(c.k)*float64(c.m)*c.fetchesOfA())
	} else {
		c.add(decodeValue, float64(c.k)*float64(c.n)*c.fetchesOfB())
	}
}

// countScaling counts what Winograd's identity adds to packing.
func (c *counter) countScaling() {
	if c.kernel.Winograd == nil {
		return
	}
	rows := float64(c.m) * c.fetchesOfA()
	cols := float64(c.n) * c.fetchesOfB()
	c.add(scaleVector, (rows+cols)*float64(c.k)/float64(c.kernel.Unit))
	c.add(scaleRow, rows*blocks(c.k, c.kc))
}

// fetchesOfA returns how often a task takes up each block of A. With a staged C, each block of that starts afresh.
func (c *counter) fetchesOfA() float64 {
	if c.keepsBlockOfA() && !c.Staged {
		return 1
	}
	return blocks(c.n, c.nc)
}

// keepsBlockOfA reports whether one block of A meets all the blocks of columns in turn.
func (c *counter) keepsBlockOfA() bool { return c.Plan.RowsFirst || c.m <= c.mc && c.k <= c.kc }

// fetchesOfB is fetchesOfA for B.
func (c *counter) fetchesOfB() float64 {
	if c.Plan.RowsFirst || c.Staged {
		return blocks(c.m, c.mc)
	}
	return 1
}
