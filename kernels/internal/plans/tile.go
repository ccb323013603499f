package plans

import (
	"math"
	"math/bits"

	"github.com/autotune/autotune/kernels/internal/micro"
	"github.com/autotune/autotune/profiles"
)

// Costs in this file count vector FMAs, or what takes as long.
const (
	// loading is the cost of a load beside the FMAs.
	loading = 1.0 / 3
	// transposing is the cost of moving one vector's worth of values across.
	transposing = 10
	// halfVector is what a last vector of half the width saves, on the CPUs where it does.
	halfVector = 0.5
	// margin is the factor that a kernel must gain over one that stands before it in the table.
	margin = 1.03
	// decodeRows is the number of rows from which SFP is better decoded once than in every tile.
	decodeRows = 32
)

// These costs do not grow with the vectors, so against the FMAs of AVX-512 they count half.
const (
	latency       = 10  // of a step, however few its sums
	storingRow    = 2   // of a tile
	storingPart   = 12  // of a vector, without AVX-512's masks
	startingRun   = 60  // in Go
	movingValue   = 4   // in a block too thin for vectors
	startingStage = 700 // for a C that passes through scratch memory
)

// cheapestKernel returns the kernel of the best instruction set that should cover a problem
// soonest, and whether it does so swapped.
func cheapestKernel(p profiles.Problem, cpu *profiles.CPU) (best *micro.Kernel, swap bool) {
	least := math.Inf(1)
	consider := func(k *micro.Kernel, swapping bool) {
		q := Swapped(p, swapping)
		cost := productCost(q, k, swapping)
		if min(k.Rows, q.M) > MostRows(q) {
			cost *= 2
		}
		if cost*margin < least {
			best, swap, least = k, swapping, cost
		}
	}
	decodeOnce := p.Type == profiles.SFP && p.M >= decodeRows
	for _, k := range micro.Kernels {
		unpacks := k.Form == micro.Outer
		switch {
		case !serves(k, p) || k.Form == micro.Small || !k.ISA.RunsOn(cpu) || best != nil && k.ISA != best.ISA:
		case k.Form == micro.Elementwise:
			return k, false
		case k.Form == micro.Dot:
			_, swapping := usesDot(p)
			consider(k, swapping)
		case p.Op == profiles.MatMul:
			consider(k, false)
			consider(k, true)
		case unpacks == decodeOnce || k.MultipliesPairs() || k.ISA == micro.Portable:
			consider(k, false)
		}
	}
	return best, swap
}

// A tiling prices the work of one kernel.
type tiling struct {
	*micro.Kernel
	size, lanes int
	// fixed scales the costs that do not grow with the vectors.
	fixed float64
}

// productCost returns the cost of a problem, as the loops see it.
func productCost(p profiles.Problem, k *micro.Kernel, swapping bool) float64 {
	t := tiling{Kernel: k, size: ElementBytes(p), lanes: 1, fixed: 1}
	if k.Form != micro.Dot {
		t.lanes = k.ISA.VectorBytes / t.size
	}
	masks := k.Form == micro.Outer && k.ISA.VectorBytes == 64
	if masks {
		t.fixed = 0.5
	}
	across, rest := p.N/k.Cols, p.N%k.Cols
	cost := float64(across) * t.columnCost(p, k.Rows, float64(ceilDiv(k.Cols, t.lanes)))
	if rest > 0 {
		vectors := float64(ceilDiv(rest, t.lanes))
		if masks && (rest-1)%t.lanes < t.lanes/2 {
			vectors -= halfVector
		}
		cost += t.columnCost(p, min(k.Strip(rest).Tallest, MostRows(p)), vectors)
	}
	if p.Op == profiles.Weights || k.Form == micro.Dot {
		return cost
	}
	if 0 < rest && rest < t.lanes && !masks {
		cost += storingPart * float64(p.M)
	}
	if across > 1 && !runsDown(p, k) {
		cost += t.fixed * startingRun * float64(ceilDiv(p.M, k.Rows))
	}
	if p.TransB && p.N > 1 && p.K > 1 {
		cost += t.transposeCost(p.N, p.K)
	}
	if swapping && p.M > 1 && p.N > 1 {
		cost += t.fixed*startingStage + t.transposeCost(p.M, p.N)
	}
	return cost
}

// columnCost returns the cost of a column of tiles, each at most so tall.
func (t tiling) columnCost(p profiles.Problem, tallest int, vectors float64) float64 {
	tiles := float64(ceilDiv(p.M, tallest))
	rows := float64(p.M) / tiles
	step := max(rows*vectors, t.fixed*latency) + loading*(rows+vectors)
	return tiles * (float64(p.K)*step + t.fixed*storingRow*rows)
}

// transposeCost returns the cost of turning m rows of n values.
func (t tiling) transposeCost(m, n int) float64 {
	side := 16 / t.size
	if min(m, n) < side {
		return t.fixed * movingValue * float64(m) * float64(n)
	}
	lanes := min(t.lanes, 1<<(bits.Len(uint(m))-1))
	return transposing * float64(ceilDiv(m, lanes)) * float64(ceilDiv(n, side)) * float64(side*lanes) / float64(t.lanes)
}

// runsDown reports whether a row of tiles is too little work to pay for a call of assembly, and yet
// narrow enough that C can be written a column of tiles at a time.
func runsDown(p profiles.Problem, k *micro.Kernel) bool {
	const leastSteps = 160
	across := p.N / k.Cols
	return p.M > 8*k.Rows && across >= 2 && across <= min(4, leastSteps/p.K)
}
