package plans

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/profiles"
)

const (
	lineBytes = 64
	// pageBytes is the span within which the hardware prefetches.
	pageBytes = 4096
	// flatDepth is the greatest K at which B is packed to plain rows.
	flatDepth = 32
	// partialBytes bounds the sums that a split along K keeps for a thread before it adds them to C.
	partialBytes = 1 << 20
	// sharedBytes bounds the copies that threads share.
	sharedBytes = 24 << 20
	// A piece of a shared copy has so many rows of A, or about so many columns of B.
	pieceRows, pieceCols = 16, 256
)

// An Area is a buffer within scratch memory, and the bytes from one of its rows to the next.
type Area struct{ Offset, Row int }

// Scratch lays out the memory that a plan needs.
type Scratch struct {
	// Each thread has these, in its first ThreadBytes.
	PackedA, PackedB, Widened, Stage, Carry, Spill, Upcoming Area
	ThreadBytes                                              int
	// FlatB says that B is packed to plain rows, in one go, as it has too few to gain from panels.
	FlatB bool

	// Partials is where the caller keeps RoundChains chains of a split along K.
	Partials    Area
	RoundChains int
	// SharedA and SharedB are also the caller's. They hold RoundDepth of K at a time.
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

// reserve adds an area, if it is needed.
func (s *Scratch) reserve(needed bool, rows, rowBytes int) Area {
	if !needed {
		return Area{}
	}
	// An odd number of lines spreads the rows over all cache sets.
	a := Area{s.CallerBytes, (ceilDiv(rowBytes, lineBytes) | 1) * lineBytes}
	s.CallerBytes = int(min(int64(s.CallerBytes)+int64(rows)*int64(a.Row), 1<<30)) // an int may have 32 bits
	return a
}

// ScratchFor lays out the scratch memory of a fitted plan, whose kernel is k.
func ScratchFor(p profiles.Problem, k *micro.Kernel, plan profiles.Plan) (s Scratch) {
	if k.Form == micro.Elementwise || k.Form == micro.Small {
		return s
	}
	size, chain, partialRow := ElementBytes(p), k.Chain(), p.N*ElementBytes(p)
	staged := plan.Swap && p.M > 1 && k.Form == micro.Outer
	p = Swapped(p, plan.Swap)
	kc, rowOfA := packedRow(p, plan)
	if p.Op == profiles.Weights {
		s.Stage = s.reserve(p.N%micro.PanelCols != 0, plan.MC, micro.PanelCols*size)
	} else {
		s.Stage = s.reserve(staged, plan.MC, plan.NC*size)
	}
	if plan.ColumnsA {
		s.PackedA = s.reserve(true, kc, plan.MC*size)
	} else {
		s.PackedA = s.reserve(plan.PackA, plan.MC, rowOfA)
	}
	s.Spill = s.reserve(micro.Quantised(p.Type), 1, micro.SpillBytes)
	s.reserve(k.Form == micro.Dot && (plan.PackB || p.HalfB()), 1, lineBytes) // for the last line of a short block
	lines, width := widenedBlock(p, plan)
	s.Widened = s.reserve(p.HalfB(), lines, width*size)
	if s.FlatB = p.K <= flatDepth && isDense(p) && k.Form == micro.Outer && !plan.Share; s.FlatB {
		s.PackedB = s.reserve(plan.PackB, kc, plan.NC*size)
	} else {
		s.PackedB = s.reserve(plan.PackB, plan.NC, kc*size)
	}
	s.Carry = s.reserve(plan.KC < chain, plan.MC, plan.NC*size)
	s.reserve(Streams(p, k, plan), 1, pageBytes) // room to shift the carry
	s.Upcoming = s.reserve(plan.Lookahead, 1, int(unsafe.Sizeof(micro.Upcoming{})))
	s.ThreadBytes = s.CallerBytes

	if plan.Split == profiles.SplitK {
		room := partialBytes * min(plan.Threads, 16)
		s.RoundChains = min(ceilDiv(p.K, chain), max(2, room/(p.M*p.N*size)))
		s.Partials = Area{s.CallerBytes, partialRow}
		s.CallerBytes += s.RoundChains * p.M * p.N * size
	}
	if plan.Share {
		s.reserveCopies(p, k, plan)
	}
	return s
}

// widenedBlock returns the size, as it is stored, of a block of the caller's B. The problem is as the loops see it.
func widenedBlock(p profiles.Problem, plan profiles.Plan) (lines, width int) {
	lines, width = min(plan.KC, p.K), min(plan.NC, p.N)
	transposed := p.TransB
	if plan.Swap {
		lines, width, transposed = min(plan.MC, p.M), lines, p.TransA
	}
	if transposed {
		return width, lines
	}
	return lines, width
}

// packedRow returns the depth of a packed block, and the bytes in one of its rows of A.
func packedRow(p profiles.Problem, plan profiles.Plan) (kc, bytes int) {
	if kc = min(plan.KC, p.K); p.Op == profiles.Weights {
		kc = micro.LayoutOf(p.Type).Padded(kc)
	}
	if micro.Quantised(p.Type) {
		return kc, kc / len(micro.Block{}.Q) * int(unsafe.Sizeof(micro.Block{}))
	}
	return kc, kc * ElementBytes(p)
}

// sharedOperands reports which packed operands several tasks, or products of a batch, have in common.
func sharedOperands(p profiles.Problem, plan profiles.Plan) (a, b bool) {
	a, b = plan.Share && plan.PackA, plan.Share && plan.PackB && isDense(p)
	if plan.Threads == 1 || plan.Split == profiles.SplitBatch {
		return a && p.SharedA, b && p.SharedB
	}
	grid := plan.Split == profiles.SplitMN
	return a && (grid || plan.Split == profiles.SplitN), b && (grid || plan.Split == profiles.SplitM)
}

// sharedBlocks returns how many blocks of depth the shared copies have room for.
func sharedBlocks(p profiles.Problem, k *micro.Kernel, plan profiles.Plan) int {
	_, row := packedRow(p, plan)
	a, b := sharedOperands(p, plan)
	var lines float64
	if a {
		lines += float64(p.M)
	}
	if b {
		lines += float64(p.N) + float64(k.Cols)
	}
	if lines == 0 {
		return 0
	}
	return min(int(sharedBytes/(lines*float64(row+2*lineBytes))), ceilDiv(p.K, plan.KC))
}

// canShare reports whether there is something to share, and room for it. Only a single product of the
// caller's matrices can go through its depth in rounds.
func canShare(p profiles.Problem, k *micro.Kernel, plan profiles.Plan) bool {
	blocks := sharedBlocks(p, k, plan)
	return plan.KC >= k.Chain() && !k.MultipliesPairs() && !p.HalfB() &&
		(blocks > 0 && p.Op == profiles.MatMul || blocks == ceilDiv(p.K, plan.KC))
}

func (s *Scratch) reserveCopies(p profiles.Problem, k *micro.Kernel, plan profiles.Plan) {
	_, row := packedRow(p, plan)
	blocks := sharedBlocks(p, k, plan)
	s.RoundDepth = int(min(int64(blocks)*int64(plan.KC), int64(p.K)))
	reserveCopy := func(lines, room, pieceLines int) SharedCopy {
		c := SharedCopy{Lines: lines, PieceLines: pieceLines, States: blocks * ceilDiv(lines, pieceLines)}
		c.StatesOffset = s.reserve(true, 1, 4*c.States).Offset
		c.Area = s.reserve(true, blocks*room, row)
		c.BlockBytes = room * c.Row
		return c
	}
	a, b := sharedOperands(p, plan)
	if a {
		s.SharedA = reserveCopy(p.M, p.M, pieceRows)
	}
	if b {
		s.SharedB = reserveCopy(p.N, roundUp(p.N, k.Cols), roundUp(pieceCols, k.Cols))
	}
}

// Streams reports whether the kernel's Shallow routines run a problem, as the loops see it.
func Streams(p profiles.Problem, k *micro.Kernel, plan profiles.Plan) bool {
	return plan.KC == micro.ShallowDepth && p.M <= k.Shallow.Tallest && !plan.PackA && !plan.PackB && !plan.Lookahead && !p.HalfB()
}

// Straight reports whether the kernel's Straight routines run a problem, as the loops see it, if its alpha is 1
// and its beta 0.
func Straight(p profiles.Problem, k *micro.Kernel, plan profiles.Plan) bool {
	return isDense(p) && k.GoesStraight(p.N, p.K) && plan.KC >= p.K && !plan.Down && !plan.Share && !plan.Lookahead
}
