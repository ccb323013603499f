package loops

import (
	"sync/atomic"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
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
	schedule.SharedCopy
	data   unsafe.Pointer
	states []atomic.Uint32
}

type copies struct{ a, b sharedCopy }

// open starts an empty copy in the caller's scratch memory.
func (c *sharedCopy) open(layout schedule.SharedCopy, memory []byte) {
	*c = sharedCopy{SharedCopy: layout}
	if layout.Lines == 0 {
		return
	}
	c.data = unsafe.Pointer(&memory[layout.Offset])
	c.states = unsafe.Slice((*atomic.Uint32)(unsafe.Pointer(&memory[layout.StatesOffset])), layout.States)
	clear(c.states)
}

func (t *team) openCopies(caller *runner) {
	t.copies.a.open(caller.areas.SharedA, caller.thread.Scratch)
	t.copies.b.open(caller.areas.SharedB, caller.thread.Scratch)
}

// fill reports whether count lines from first are packed, in a block of depth. It calls pack for the
// pieces that nobody has begun.
func (c *sharedCopy) fill(block, first, count int, pack func(first, count int)) bool {
	states := c.states[block*schedule.CeilDiv(c.Lines, c.PieceLines):]
	from, to := first/c.PieceLines, schedule.CeilDiv(first+count, c.PieceLines)
	for i := from; i < to; i++ {
		if states[i].Load() == unpacked && states[i].CompareAndSwap(unpacked, packing) {
			pack(i*c.PieceLines, min(c.PieceLines, c.Lines-i*c.PieceLines))
			states[i].Store(packed)
		}
	}
	pauses := 0
	for i := from; i < to; i++ {
		for states[i].Load() != packed {
			if pauses == patience {
				return false
			}
			pauses++
			micro.Pause()
		}
	}
	return true
}

// takeSharedA points a block at the shared copy of its rows of A, which start at row i of the whole, and
// reports whether it could.
func (r *runner) takeSharedA(b *block, i, pc, k int) bool {
	if r.copies == nil || !r.SharesA {
		return false
	}
	shared, source, depthBlock := &r.copies.a, b.a, pc/r.Plan.KC
	whole := Matrix{unsafe.Add(shared.data, depthBlock*shared.BlockBytes), shared.Row, r.size}
	pack := func(first, count int) { r.packA(whole.from(first, 0), source.from(first-i, 0), count, k) }
	if !shared.fill(depthBlock, i, b.m, pack) {
		return false
	}
	b.a = r.packA(whole.from(i, 0), source, 0, k) // copies nothing, but says how to read the copy
	return true
}

// takeSharedB is takeSharedA for the columns of B from j, which is a multiple of the tile's.
func (r *runner) takeSharedB(b *block, j, pc int) bool {
	if r.copies == nil || !r.SharesB {
		return false
	}
	shared, source, depthBlock := &r.copies.b, b.b, pc/r.Plan.KC
	whole := r.packedB(b.k, r.Kernel.Cols)
	whole.Data = unsafe.Add(shared.data, depthBlock*shared.BlockBytes)
	pack := func(first, count int) { r.packB(whole.from(0, first), source.from(0, first-j), b.k, count) }
	if !shared.fill(depthBlock, j, b.n, pack) {
		return false
	}
	b.b = whole.from(0, j)
	return true
}
