package loops

import (
	"sync/atomic"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
)

// With Share, the threads make one copy of an operand between them. It is cut into pieces, which are
// packed by whoever first needs them, so there is no phase that all must finish. Nobody waits long for
// a piece: its packer may have lost its core, and the block is then packed again in private.

// The states of a piece.
const (
	unpacked = iota
	packing
	packed
)

// patience is how many pauses outlast the packing of a piece.
const patience = 4000

// A sharedCopy holds every block of depth of an operand. Its lines are rows of A or columns of B.
type sharedCopy struct {
	plans.SharedCopy
	data   unsafe.Pointer
	states []atomic.Uint32
}

type copies struct{ a, b sharedCopy }

// open starts an empty copy in the caller's scratch memory.
func (c *sharedCopy) open(layout plans.SharedCopy, memory []byte) {
	if *c = (sharedCopy{SharedCopy: layout}); layout.Lines > 0 {
		c.data = unsafe.Pointer(&memory[layout.Offset])
		c.states = unsafe.Slice((*atomic.Uint32)(unsafe.Pointer(&memory[layout.StatesOffset])), layout.States)
		clear(c.states)
	}
}

func (s *shared) openCopies(caller *runner) {
	s.copies.a.open(caller.areas.SharedA, caller.thread.Scratch)
	s.copies.b.open(caller.areas.SharedB, caller.thread.Scratch)
}

// fill reports whether count lines from first are packed, in a block of depth. It calls pack for the
// pieces that nobody has begun.
func (c *sharedCopy) fill(block, first, count int, pack func(first, count int)) bool {
	states := c.states[block*ceilDiv(c.Lines, c.PieceLines):]
	from, to := first/c.PieceLines, ceilDiv(first+count, c.PieceLines)
	for i := from; i < to; i++ {
		if states[i].Load() == unpacked && states[i].CompareAndSwap(unpacked, packing) {
			pack(i*c.PieceLines, min(c.PieceLines, c.Lines-i*c.PieceLines))
			states[i].Store(packed)
		}
	}
	for i, pauses := from, 0; i < to; {
		if states[i].Load() == packed {
			i++
		} else if pauses++; pauses > patience {
			return false
		} else {
			micro.Pause()
		}
	}
	return true
}

// sharedA points a block at the shared copy of its rows of A, which start at row i of the whole, and
// reports whether it could.
func (r *runner) sharedA(b *block, i, pc, k int) bool {
	if r.copies == nil || r.copies.a.data == nil {
		return false
	}
	c, a := &r.copies.a, b.a
	whole := Grid{unsafe.Add(c.data, pc/r.KC*c.BlockBytes), c.Row, r.size}
	if !c.fill(pc/r.KC, i, b.m, func(first, count int) { r.packA(whole.from(first, 0), a.from(first-i, 0), count, k) }) {
		return false
	}
	b.a = r.packA(whole.from(i, 0), a, 0, k) // copies nothing, but says how to read the copy
	return true
}

// sharedB is sharedA for the columns of B from j, which is a multiple of the tile's.
func (r *runner) sharedB(b *block, j, pc int) bool {
	if r.copies == nil || r.copies.b.data == nil {
		return false
	}
	c, source, whole := &r.copies.b, b.b, r.packedB(b.k, r.kernel.Cols)
	whole.Data = unsafe.Add(c.data, pc/r.KC*c.BlockBytes)
	if !c.fill(pc/r.KC, j, b.n, func(first, count int) { r.packB(whole.from(0, first), source.from(0, first-j), b.k, count) }) {
		return false
	}
	b.b = whole.from(0, j)
	return true
}
