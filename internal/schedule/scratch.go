package schedule

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/profiles"
)

const (
	// FlatDepth is the greatest K at which B is packed to plain rows.
	FlatDepth = 32
	// A split along K keeps up to partialBytes of sums for each thread, counting at most partialThreads.
	partialBytes, partialThreads = 1 << 20, 16
	// sharedBytes bounds the copies that threads share.
	sharedBytes = 24 << 20
	// A piece of a shared copy has so many rows of A, or about so many columns of B.
	pieceRows, pieceCols = 16, 256
)

// An Area is a buffer within scratch memory, and the bytes from one of its rows to the next.
type Area struct{ Offset, Row int }

// Scratch lays out the memory of a schedule. A worker needs only the first part:
//
//	│ Stage │ PackedA │ Spill │ Widened │ PackedB │ Carry │ Upcoming │ Partials, or SharedA and SharedB │
//	│◀───────────────────────── ThreadBytes ────────────────────────▶│                                  │
//	│◀────────────────────────────────────────── CallerBytes ──────────────────────────────────────────▶│
type Scratch struct {
	Stage, PackedA, Spill, Widened, PackedB, Carry, Upcoming Area
	ThreadBytes                                              int
	// FlatB says that B is packed to plain rows, in one go, as it has too few to gain from panels.
	FlatB bool

	// Partials holds the sums of RoundChains chains of a split along K.
	Partials    Area
	RoundChains int
	// SharedA and SharedB hold RoundDepth of K at a time.
	SharedA, SharedB SharedCopy
	RoundDepth       int
	CallerBytes      int
}

// A SharedCopy lays out the blocks of depth of an operand, BlockBytes apart, and the States of their
// pieces. Its Lines are the rows of A or the columns of B, and none if the operand is not shared.
type SharedCopy struct {
	Area
	BlockBytes, Lines, PieceLines int
	StatesOffset, States          int
}

// OddLines rounds bytes up to an odd number of cache lines. Rows that lie so far apart spread over all cache sets.
func OddLines(bytes int) int { return (CeilDiv(bytes, LineBytes) | 1) * LineBytes }

// reserve adds an area.
func (m *Scratch) reserve(rows, rowBytes int) Area {
	const tooMuch = 1 << 30 // for any plan to be legal, and little enough for an int of 32 bits
	a := Area{Offset: m.CallerBytes, Row: OddLines(rowBytes)}
	m.CallerBytes = int(min(int64(m.CallerBytes)+int64(rows)*int64(a.Row), tooMuch))
	return a
}

// Scratch lays out the schedule's memory. The cost model has no use for that, so Derive leaves it until it is asked for.
func (s *Schedule) Scratch() (m Scratch) {
	if s.Route == Elementwise || s.Route == Small {
		return m
	}
	s.reserveStage(&m)
	s.reserveA(&m)
	s.reserveB(&m)
	if s.Route == Carrying || s.Route == Shallow {
		m.Carry = m.reserve(s.Plan.MC, s.Plan.NC*ElementBytes(&s.Problem))
	}
	if s.Route == Shallow {
		m.reserve(1, PageBytes) // room to shift the carried sums
	}
	if s.Plan.Lookahead {
		m.Upcoming = m.reserve(1, int(unsafe.Sizeof(micro.Upcoming{})))
	}
	m.ThreadBytes = m.CallerBytes

	if s.Plan.Split == profiles.SplitK {
		s.reservePartials(&m)
	}
	if s.Plan.Share {
		s.reserveSharedCopies(&m)
	}
	return m
}

// StagesLastTiles reports whether the last columns of C are computed in scratch memory, since a tile of stored
// weights writes whole panels.
func (s *Schedule) StagesLastTiles() bool {
	return s.Tiling.Kernel.Form == micro.Panels && s.Problem.N%micro.PanelCols != 0
}

func (s *Schedule) reserveStage(m *Scratch) {
	size := ElementBytes(&s.Problem)
	switch {
	case s.Staged:
		m.Stage = m.reserve(s.Plan.MC, s.Plan.NC*size)
	case s.StagesLastTiles():
		m.Stage = m.reserve(s.Plan.MC, s.Tiling.Kernel.Cols*size)
	}
}

func (s *Schedule) reserveA(m *Scratch) {
	p, plan := &s.Problem, &s.Plan
	depth, rowBytes := packedRow(p, plan)
	switch {
	case s.Tiling.Kernel.Winograd != nil: // scaling may write a vector past a row, which has room for the trailer too
		m.PackedA = m.reserve(plan.MC, rowBytes+LineBytes)
	case plan.ColumnsA:
		m.PackedA = m.reserve(depth, plan.MC*ElementBytes(p))
	case plan.PackA:
		m.PackedA = m.reserve(plan.MC, rowBytes)
	}
	if micro.Quantised(p.Type) {
		m.Spill = m.reserve(1, micro.SpillBytes)
	}
}

func (s *Schedule) reserveB(m *Scratch) {
	p, plan, size := &s.Problem, &s.Plan, ElementBytes(&s.Problem)
	if s.Route == ByDots && (plan.PackB || p.HalfB()) {
		m.reserve(1, LineBytes) // the Dot form reads a short row as the end of a whole line
	}
	if p.HalfB() {
		rows, cols := s.widenedBlock()
		m.Widened = m.reserve(rows, cols*size)
	}
	depth, _ := packedRow(p, plan)
	k := s.Tiling.Kernel
	m.FlatB = p.K <= FlatDepth && IsDense(p) && k.Form == micro.Outer && k.Winograd == nil && !plan.Share
	switch {
	case k.Winograd != nil:
		if p.Op == profiles.Weights && p.Type != profiles.F32 { // each panel is decoded, and then scaled into its place
			m.Widened = m.reserve(depth, micro.PanelCols*size)
		}
		m.PackedB = m.reserve(plan.NC, (depth+micro.Trailer)*size)
	case !plan.PackB:
	case m.FlatB:
		m.PackedB = m.reserve(depth, plan.NC*size)
	default:
		m.PackedB = m.reserve(plan.NC, depth*size)
	}
}

// widenedBlock returns the size, as it is stored, of a block of the 16-bit operand.
func (s *Schedule) widenedBlock() (rows, cols int) {
	block := s.Problem
	block.M = min(block.M, s.Plan.MC)
	block.N = min(block.N, s.Plan.NC)
	block.K = min(block.K, s.Plan.KC)
	return Swapped(block, s.Plan.Swap).Stored(1)
}

// packedRow returns the depth of a packed block, and the bytes in one of its rows of A.
func packedRow(p *profiles.Problem, plan *profiles.Plan) (depth, bytes int) {
	depth = min(plan.KC, p.K)
	if p.Op == profiles.Weights {
		depth = micro.LayoutOf(p.Type).Padded(depth)
	}
	if micro.Quantised(p.Type) {
		return depth, depth / len(micro.Block{}.Q) * int(unsafe.Sizeof(micro.Block{}))
	}
	return depth, depth * ElementBytes(p)
}

// reservePartials makes room for the sums of some chains, each of which lies as the caller's C would if it were dense.
func (s *Schedule) reservePartials(m *Scratch) {
	p := Swapped(s.Problem, s.Plan.Swap)
	rowBytes := p.N * ElementBytes(&p)
	room := partialBytes * min(s.Plan.Threads, partialThreads)
	m.RoundChains = min(CeilDiv(p.K, s.Tiling.Kernel.Chain()), max(2, room/(p.M*rowBytes)))
	m.Partials = Area{Offset: m.CallerBytes, Row: rowBytes}
	m.CallerBytes += m.RoundChains * p.M * rowBytes
}

// SharedBlocks returns how many blocks of depth a plan's shared copies have room for, or 0 if it shares nothing.
// The problem is as the loops see it.
func SharedBlocks(p *profiles.Problem, plan *profiles.Plan, k *micro.Kernel) int {
	var lines float64
	sharesA, sharesB := SharedOperands(p, plan)
	if sharesA {
		lines += float64(p.M)
	}
	if sharesB {
		lines += float64(p.N) + float64(k.Cols)
	}
	if lines == 0 {
		return 0
	}
	_, rowBytes := packedRow(p, plan)
	mostPadding := 2 * LineBytes
	return min(int(sharedBytes/(lines*float64(rowBytes+mostPadding))), CeilDiv(p.K, plan.KC))
}

func (s *Schedule) reserveSharedCopies(m *Scratch) {
	const stateBytes = 4
	p, k := &s.Problem, s.Tiling.Kernel
	_, rowBytes := packedRow(p, &s.Plan)
	blocks := SharedBlocks(p, &s.Plan, k)
	m.RoundDepth = int(min(int64(blocks)*int64(s.Plan.KC), int64(p.K)))
	reserveCopy := func(lines, paddedLines, pieceLines int) SharedCopy {
		c := SharedCopy{Lines: lines, PieceLines: pieceLines, States: blocks * CeilDiv(lines, pieceLines)}
		c.StatesOffset = m.reserve(1, stateBytes*c.States).Offset
		c.Area = m.reserve(blocks*paddedLines, rowBytes)
		c.BlockBytes = paddedLines * c.Row
		return c
	}
	if s.SharesA {
		m.SharedA = reserveCopy(p.M, p.M, pieceRows)
	}
	if s.SharesB {
		m.SharedB = reserveCopy(p.N, RoundUp(p.N, k.Cols), RoundUp(pieceCols, k.Cols))
	}
}
