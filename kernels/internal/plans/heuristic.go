package plans

import (
	"cmp"

	"github.com/autotune/autotune/kernels/internal/micro"
	"github.com/autotune/autotune/profiles"
)

const (
	// narrowRow is the most bytes in a row of an operand that the hardware still prefetches well
	// when a tile walks across the rows.
	narrowRow = 1024
	// pageBytes is the span within which the hardware prefetches.
	pageBytes = 4096
	// streamPrefetch is far enough ahead to hide the latency of memory when several rows stream at once.
	streamPrefetch = 4
	// streamBytes of weights make a tile's streams long. Some greater distances between them
	// cost a fifth of the bandwidth.
	streamBytes = 1 << 20
)

// A sketch is a plan in the making.
type sketch struct {
	profiles.Plan
	// problem is as the loops see it, and size is that of its elements.
	problem    profiles.Problem
	size       int
	kernel     *micro.Kernel
	l1, l2, l3 int
}

// Heuristic returns a fitted plan worked out from the cache sizes and the shape.
func Heuristic(p profiles.Problem, cpu profiles.CPU, limit int) profiles.Plan {
	if k := SmallKernel(p.Type, &cpu); isDense(p) && k != nil && IsSmall(p.M, p.N, p.K) {
		threads := int(min(Work(p)/ThreadWork/2, float64(min(limit, maxThreads))))
		return fitThreads(p, k, profiles.Plan{Kernel: k.Name, Threads: max(threads, 1), Tasks: 1})
	}
	if p.Op == profiles.BatchMatMul {
		plan := Heuristic(p.Single(), cpu, limit)
		if p.Batch >= limit {
			plan = Heuristic(p.Single(), cpu, 1)
			plan.Threads, plan.Split, plan.Tasks = min(limit, maxThreads), profiles.SplitBatch, 1
		}
		plan.Share = true
		return fitProduct(p, micro.Lookup(plan.Kernel), plan)
	}
	s := sketch{
		size: ElementBytes(p),
		l1:   min(max(cmp.Or(cpu.L1.Bytes, 32<<10), 16<<10), 256<<10),
		// Where cores share L2 it is large, and each can count on only a part.
		l2: min(max(cmp.Or(cpu.L2.Bytes, 512<<10), 128<<10), 2<<20),
		l3: max(cpu.L3.Bytes, 16<<20),
	}
	s.kernel, s.Swap = cheapestKernel(p, &cpu)
	s.Kernel, s.problem = s.kernel.Name, Swapped(p, s.Swap)
	switch s.kernel.Form {
	case micro.Dot:
		s.blockDot()
	case micro.Panels:
		s.blockWeights()
	case micro.Outer:
		s.blockDense(p.Op == profiles.Weights)
	}
	s.shareWork(limit)
	if s.kernel.Form == micro.Elementwise {
		return fitThreads(p, s.kernel, s.Plan)
	}
	s.deepen()
	s.PackB = s.PackB || s.outlastsCopy()
	return fitProduct(p, s.kernel, s.Plan)
}

// deepen spends the room that a narrow block of B leaves in L2 on depth, so that C is passed over
// less often and the rows of A are read in longer runs.
func (s *sketch) deepen() {
	if s.kernel.Form != micro.Outer || s.Down || s.problem.TransA || s.Split == profiles.SplitK || s.problem.M <= s.MC {
		return
	}
	if s.Split == profiles.SplitN {
		s.NC = min(s.NC, roundUp(ceilDiv(s.problem.N, s.Threads*s.Tasks), s.kernel.Cols))
	}
	s.KC = evenBlock(s.problem.K, min(s.l2/2/s.size/s.NC, 16*s.KC), s.KC)
}

// outlastsCopy reports whether a block of B that fills its half of L2 serves so many rows that even
// a narrow one gains from a copy. Tasks that divide the rows would each make their own.
func (s *sketch) outlastsCopy() bool {
	p, k := s.problem, s.kernel
	rows := p.M
	if s.Split != profiles.SplitN {
		rows /= s.Threads * s.Tasks
	}
	return k.Form == micro.Outer && rows > 128*k.Rows && p.N > k.Cols && s.exceeds(p.K, p.N, s.l2/2)
}

// blockDot reads each row of A from end to end, as it is used only once.
func (s *sketch) blockDot() {
	s.KC, s.NC, s.Prefetch = 4*s.kernel.Chain(), s.problem.N, streamPrefetch
	s.MC = evenBlock(s.problem.M, max(s.l2/s.size/min(s.problem.K, s.KC), 96), s.kernel.Rows)
}

// blockWeights streams each panel of weights past a block of activations that stays in L2.
func (s *sketch) blockWeights() {
	p := s.problem
	valueBytes := 4
	s.Prefetch = streamPrefetch
	if micro.Quantised(p.Type) {
		valueBytes = 2
	}
	if s.kernel.Cols == micro.PanelCols {
		s.Prefetch = 8 * streamPrefetch // one stream must keep as many lines in flight as several
	}
	s.MC = evenBlock(p.M, 144, s.kernel.Rows)
	held := p.M // the rows and columns that are used more than once
	if p.M > s.kernel.Rows {
		held = s.MC + s.kernel.Cols/2
	}
	s.KC = evenBlock(p.K, s.l2/2/valueBytes/held, s.kernel.Chain())
	// Rows of a model's width fall into the same cache sets.
	s.PackA = p.M > 2*s.kernel.Rows && p.N >= 4*ownPacking && profiles.Aliases(p.M, p.K*4)
	s.NC, s.Down = evenBlock(p.N, maxBlock, s.kernel.Cols), true
	if p.M <= s.kernel.Rows {
		layout := micro.LayoutOf(p.Type)
		s.NC = evenBlock(p.N, streamBytes/layout.PanelBytes(min(p.K, s.KC))*micro.PanelCols, s.kernel.Cols)
	}
}

// blockDense blocks a product of float operands. Stored weights are decoded as they are packed.
func (s *sketch) blockDense(stored bool) {
	p, k := s.problem, s.kernel
	// A copy of B costs about as much as three more rows of C. It spares misses in the TLB and the
	// cache sets, which a tile that takes only a line or so from each row has the most of.
	wide, thinTile, packRows := p.N > narrowRow/s.size, k.Cols*s.size < 128, 8*k.Rows
	if thinTile && p.Aliased {
		packRows /= 2
	}
	if !stored && !p.TransB && p.M <= maxCarryRows && (p.M < packRows || !thinTile) && wide && s.exceeds(p.K, p.N, s.l2) {
		s.blockFewRows()
		return
	}
	s.PackB = stored || p.TransB ||
		p.M >= packRows && wide && (p.Aliased || p.M > 64*k.Rows || s.exceeds(p.K, p.N, s.l2/2)) ||
		p.M > 24*k.Rows && thinTile && s.exceeds(p.K, p.N, 2*s.l1)
	depth := min(p.K, k.Chain())
	s.KC = k.Chain()
	if depth == k.Chain() && !s.exceeds(depth, k.Cols, s.l1/2) && p.N >= ownPacking && p.M > 24*k.Rows {
		// A tile's columns of B stay in L1, while a block of A comes from L2.
		s.MC, s.NC = evenBlock(p.M, min(s.l2/2/s.size/depth, 256), k.Rows), evenBlock(p.N, 1536, k.Cols)
		s.Down, s.PackA = true, p.TransA || p.N >= 2*ownPacking
		return
	}
	s.blockAcross(depth)
}

// blockAcross keeps a tile's rows of A near, while a block of B comes from L2.
func (s *sketch) blockAcross(depth int) {
	p, k := s.problem, s.kernel
	s.MC, s.NC = 96*k.Chain()/max(depth, 8), evenBlock(p.N, min(s.l2/2/s.size/depth, 4096), k.Cols)
	if s.Swap { // blocks of C pass through scratch memory
		s.MC = min(s.MC, max(s.l2/2/s.size/s.NC, 4*k.Rows))
	}
	if runsDown(p, k) {
		s.Down, s.MC = true, min(s.MC, 64*k.Rows)
	}
	s.PackA = p.TransA && p.N > 2*k.Cols && (p.Aliased || p.M > narrowRow/s.size)
	// The hardware does not foresee a walk down the columns of a distant operand.
	s.Lookahead = p.TransA && !s.PackA && s.exceeds(p.K, p.M, 2*s.l2) ||
		!s.PackB && p.N > k.Cols && p.M <= s.MC && s.exceeds(p.K, p.N, 2*s.l2)
}

// exceeds reports whether a matrix takes more than so many bytes.
func (s *sketch) exceeds(rows, cols, bytes int) bool { return rows > bytes/s.size/cols }

// blockFewRows reads B in place, a few rows at a time and along them, at the speed of memory.
func (s *sketch) blockFewRows() {
	m := s.problem.M
	s.MC, s.Down, s.Prefetch = m, true, streamPrefetch
	switch {
	case m <= max(2, s.kernel.Shallow.Tallest): // more rows have more sums to carry from block to block, and so get deeper blocks
		s.KC, s.NC = micro.ShallowDepth, s.l2/8/s.size/m
	case m <= s.kernel.Rows:
		s.KC, s.NC = 16, 4096/s.size
	case m <= 16:
		s.KC, s.NC = 32, 4096/s.size
	default:
		s.KC, s.NC = 64, 4096/s.size
	}
	s.NC = evenBlock(s.problem.N, s.NC, s.kernel.Cols)
	// From a cache, or beside a Shallow routine's long rows, looking ahead only gets in the way.
	longRows := m <= s.kernel.Shallow.Tallest && s.problem.N >= pageBytes/s.size
	s.Lookahead = s.exceeds(s.problem.K, s.problem.N, s.l3) && !longRows
}

// evenBlock returns a multiple of grain that cuts a dimension into nearly equal blocks of about the
// most that is given, so that no sliver is left over.
func evenBlock(dimension, most, grain int) int {
	most = min(max(most, grain), maxBlock/2)
	return roundUp(ceilDiv(dimension, ceilDiv(max(dimension-most/8, 1), most)), grain)
}
