package plans

import (
	"cmp"
	"math"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/profiles"
)

// A tally counts the terms of one plan on its busiest thread, and adds up their time.
type tally struct {
	*Model
	costs  *[termCount]float64
	counts *[termCount]float64 // nil unless they are wanted
	stages [3]float64
	// repeats is how many tasks or products the thread does.
	repeats float64

	// p is the problem as the loops see it.
	p      profiles.Problem
	kernel *micro.Kernel
	plan   *profiles.Plan
	// A task has m rows, n columns and a depth of k, and its blocks mc, nc and kc.
	m, n, k, mc, nc, kc int
	size                float64 // of an element of C
	// rowTiles and colTiles count the tiles down and across a task.
	rowTiles, colTiles float64
	// These say where each operand lies when the call first reads it, and when it comes back to it.
	homeA, homeB, homeC, again origin
	// These are a block and a tile of each operand as the micro-kernel reads them; see placeBlocks.
	blockA, blockB, tileA, tileB patch
	nearA, nearB, afterBlock     origin
	blockBytes                   float64
	walksDown                    bool
}

func (t *tally) add(term term, count float64) {
	count *= t.repeats
	t.stages[term.stage()] += count * t.costs[term]
	if t.counts != nil {
		t.counts[term] += count
	}
}

// time returns the nanoseconds of a fitted plan, and fills in any counts.
func (m *Model) time(p *profiles.Problem, k *micro.Kernel, plan *profiles.Plan, state profiles.CacheState, counts *[termCount]float64) float64 {
	var t tally
	t.start(m, p, k, plan.Swap)
	t.counts, t.plan = counts, plan
	if t.add(call, 1); state == profiles.Cold {
		t.add(coldCall, 1)
	}
	t.divide(state)
	t.mc, t.nc, t.kc = min(plan.MC, t.m), min(plan.NC, t.n), min(plan.KC, t.k)
	t.countTiles()
	t.placeBlocks()
	t.countBlocks()
	t.countA()
	t.countB()
	t.countC()
	t.countWidening()
	total, _ := Combine(t.stages)
	return total
}

// start makes the whole problem one task.
func (t *tally) start(m *Model, p *profiles.Problem, k *micro.Kernel, swap bool) {
	t.Model, t.costs, t.p, t.kernel, t.repeats, t.size = m, m.costs, Swapped(*p, swap), k, 1, float64(ElementBytes(*p))
	t.m, t.n, t.k = t.p.M, t.p.N, t.p.K
}

func blocks(size, block int) float64 { return math.Ceil(float64(size) / float64(block)) }

// divide cuts the problem down to the largest task, and counts what the threads cost.
func (t *tally) divide(state profiles.CacheState) {
	plan, p := t.plan, &t.p
	threads, tasks, products := float64(plan.Threads), plan.Threads*max(plan.Tasks, 1), float64(max(p.Batch, 1))
	a, b, c := t.wholeBytes()
	all := a + b + c
	// The share of A and of B that one thread reads. Tasks are dealt out down each column of the grid.
	ofA, ofB, ofC, calls, each := 1.0, 1.0, 1/threads, products, float64(max(plan.Tasks, 1))
	switch {
	case plan.Threads == 1:
	case plan.Split == profiles.SplitBatch:
		calls, each, products = 1, 1, blocks(p.Batch, tasks)*each
		if !p.SharedA {
			ofA = ofC
		}
		if !p.SharedB {
			ofB = ofC
		}
	case plan.Split == profiles.SplitK:
		chain := t.kernel.Chain()
		ofA, ofB, t.k = ofC, ofC, min(ceilDiv(ceilDiv(p.K, chain), tasks)*chain, p.K)
		setAside := products * blocks(p.K-t.k+1, chain)
		t.add(partialChain, setAside)
		t.add(partialSum, setAside*float64(p.M)*float64(p.N)*t.size/lineBytes)
	default:
		across := Across(p.M, p.N, plan)
		t.m, t.n = ceilDiv(p.M, tasks/across), min(ceilDiv(ceilDiv(p.N, t.kernel.Unit), across)*t.kernel.Unit, p.N)
		ofA, ofB = min(float64(across)/threads, 1), 1/min(float64(across), threads)
		if cutsRows(*p, plan) {
			t.add(sharedLine, products*each*float64(max(t.m*btoi(!plan.Swap), t.n*btoi(plan.Swap))))
		}
	}
	t.locate(a*ofA+b*ofB+c*ofC, all, state)
	if plan.Threads > 1 {
		t.add(handOff, calls)
		t.add(worker, calls*(threads-1))
		t.add(extraTask, calls*float64(plan.Tasks-1))
		t.add(straggling, Work(*p)/float64(tasks))
		t.add(sharedL3Bytes, all*t.homeB[1])
		t.add(sharedMemoryBytes, all*t.homeB[2])
		if state == profiles.ColdWeights { // C lies in the caller's cache, and a worker pulls its share over line by line
			t.add(migratedBytes, min(c, float64(t.cacheBytes[1]))*ofC)
		}
	}
	if plan.PackA || plan.PackB || plan.Swap || plan.KC < t.kernel.Chain() {
		t.add(borrowing, calls)
	}
	t.repeats = products * each
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

// countTiles counts the work of the micro-kernel, as if all its operands were in L1.
func (t *tally) countTiles() {
	k := t.kernel
	across, rest := t.n/k.Cols, t.n%k.Cols
	t.rowTiles, t.colTiles = blocks(t.m, k.Rows), blocks(t.n, k.Cols)
	if Straight(t.p, k, *t.plan) {
		t.countStraight()
		return
	}
	if across > 0 {
		t.countColumns(float64(across), k.Rows, k.Cols)
	}
	if rest > 0 {
		tallest := k.Strip(rest).Tallest
		if !t.plan.PackA {
			tallest = min(tallest, t.shape.mostRows(&t.p))
		}
		if t.countColumns(1, tallest, rest); across == 0 {
			t.rowTiles = blocks(t.m, tallest)
		}
	}
}

func (t *tally) countStraight() {
	rows, depth, vectors := float64(t.m), float64(t.k), blocks(t.n, t.kernel.Unit)
	t.rowTiles = blocks(t.m, micro.StraightRows)
	t.add(tileStart, t.rowTiles*blocks(t.n, cmp.Or(t.nc, t.n)))
	t.add(multiplyAdd, rows*vectors*depth)
	t.add(vectorLoad, t.rowTiles*vectors*depth)
	t.add(vectorStore, rows*vectors)
}

// countColumns counts so many columns of tiles, each at most so tall.
func (t *tally) countColumns(columns float64, tallest, cols int) {
	k, depth := t.kernel, float64(t.k)
	down := blocks(t.m, tallest)
	rows, tiles, chains := float64(t.m)/down, columns*down, blocks(t.k, min(k.Chain(), t.plan.KC))
	t.add(tileStart, tiles*chains)
	if k.Form == micro.Dot {
		steps, loads := tiles*math.Ceil(depth*t.size/lineBytes)*lineBytes/float64(k.ISA.VectorBytes), rows+float64(cols)
		t.add(dotMultiplyAdd, steps*rows*float64(cols))
		t.add(dotLoad, steps*loads)
		t.add(splitLoad, steps*loads*t.splitShare(t.stride(t.p.K)))
		t.add(fold, tiles*chains*rows*float64(cols))
		t.countConflicts(steps, rows)
		return
	}

	lanes := k.ISA.VectorBytes / int(t.size)
	vectors, half := blocks(cols, lanes), 0.0
	if k.Form == micro.Outer && k.ISA.VectorBytes == lineBytes && (cols-1)&(lanes-1) < lanes/2 {
		half = 1
	}
	sums, steps := rows*vectors, tiles*depth
	t.add(vectorStore, tiles*chains*sums)
	switch {
	case k.Form == micro.Panels && micro.Quantised(k.Type):
		steps /= float64(len(micro.Block{}.Q))
		t.add(firstUnpack+term(k.Type), steps*vectors)
		t.add(firstByteDot+term(k.Type), steps*sums)
		steps *= 8 // of four values each
	case k.MultipliesPairs():
		steps /= 2
		t.add(pairMultiplyAdd, steps*sums)
		t.add(firstUnpack+term(k.Type), steps*vectors*float64(2*btoi(k.Type == profiles.SFP)))
	case Streams(t.p, k, *t.plan):
		t.add(multiplyAdd, steps*sums)
		return
	default:
		t.add(multiplyAdd, steps*(sums-rows*half))
		if t.add(halfMultiplyAdd, steps*rows*half); k.Form == micro.Panels {
			t.add(firstUnpack+term(k.Type), steps*vectors)
		}
	}
	t.add(loopStep, steps)
	t.add(broadcast, steps*rows)
	t.add(vectorLoad, steps*vectors)
	t.add(loadBound, steps*max(rows+vectors-0.75*sums, 0))
	t.add(latencyBound, steps*max(8-sums, 0)) // two FMA units with a latency of four
	t.countConflicts(steps, rows)
	if k.Form == micro.Outer {
		t.countEdges(steps, tiles*chains*rows, vectors, cols, lanes)
	}
}

// countEdges counts what the Outer form pays for partial and straddling vectors, and for prefetching.
func (t *tally) countEdges(steps, storedRows, vectors float64, cols, lanes int) {
	straddling := t.splitShare(t.stride(t.p.N))
	if cols < lanes {
		t.add(partialStore, storedRows)
		straddling *= float64(cols) / float64(lanes)
	}
	overlapping := float64(btoi(cols > lanes && cols&(lanes-1) != 0)) * float64(t.kernel.ISA.VectorBytes) / lineBytes
	if t.plan.PackB {
		t.add(splitLoad, steps*overlapping)
	} else {
		t.add(splitLoad, steps*max(vectors*straddling, overlapping))
	}
	if t.plan.Prefetch > 0 || t.plan.PrefetchA > 0 {
		t.add(prefetchInstruction, steps*(1+math.Ceil(float64(cols)*t.size/lineBytes)))
	}
}

// countConflicts counts the rows of A that a tile reads in place from one set of the first-level cache.
func (t *tally) countConflicts(steps, rows float64) {
	if most := t.shape.mostRows(&t.p); most < math.MaxInt && !t.plan.PackA {
		t.add(setConflict, steps*max(rows-0.75*float64(most), 0))
	}
}

// CallTiles returns the most tiles of a depth in one call of assembly, which keeps the call under about 100 µs.
func CallTiles(k *micro.Kernel, depth int) int {
	const ofFullChain = 16
	tiles := ofFullChain * k.Chain() / min(k.Chain(), depth+k.Chain()/16)
	if k.Form == micro.Dot {
		return tiles / 4 // its tiles wait for memory
	}
	return tiles
}

// countBlocks counts the work of the loops in Go.
func (t *tally) countBlocks() {
	plan := t.plan
	down, across, deep := blocks(t.m, t.mc), blocks(t.n, t.nc), blocks(t.k, t.kc)
	chains, runs := max(deep, blocks(t.k, t.kernel.Chain())), t.rowTiles*across
	if t.walksDown {
		runs = t.colTiles * down
	} else if isDense(t.p) && t.kernel.Form == micro.Outer { // one call takes many rows of tiles
		runs = math.Ceil(t.rowTiles*t.colTiles/float64(CallTiles(t.kernel, t.kc))) + down*across
	}
	if Streams(t.p, t.kernel, *plan) {
		t.add(assemblyCall, across*deep)
		return
	}
	t.add(cacheBlock, down*across*deep)
	t.add(assemblyCall, runs*chains)
	if plan.Lookahead {
		t.add(burst, t.rowTiles*t.colTiles*max(blocks(t.k, micro.BurstSteps), deep))
		t.add(burstLine, (float64(t.m)*across+float64(t.n))*float64(t.k)*t.size/lineBytes)
	}
}

// countWidening counts how often the values of a 16-bit B are widened.
func (t *tally) countWidening() {
	if !t.p.HalfB() {
		return
	}
	values := float64(t.k) * float64(t.n)
	switch plan := t.plan; {
	case plan.Swap && !plan.RowsFirst && (t.m > t.mc || t.k > t.kc):
		values = float64(t.k) * float64(t.m) * blocks(t.n, t.nc)
	case plan.Swap:
		values = float64(t.k) * float64(t.m)
	case plan.RowsFirst:
		values *= blocks(t.m, t.mc)
	}
	t.add(decodeValue, values)
}
