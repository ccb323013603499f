// Package shortcut lets small products pass by an engine's plan cache, so that they need no memory and
// few instructions, however many shapes there are.
package shortcut

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/autotune/autotune/internal/loops"
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

const countBits, tunedBits = 6, 12

// A Gate is an engine's way to the small kernels. The zero value is shut, and sends every call the long way.
// It is the first field of kernels.Engine, where package gonumblas finds it.
type Gate struct {
	table atomic.Pointer[Table]
	_     cpu.CacheLinePad
	// counts has several counters, so that goroutines rarely share one.
	counts [1 << countBits]struct {
		calls uint
		_     [64 - unsafe.Sizeof(uint(0))]byte
	}
}

// A Table says which small products pass. It does not change once a gate has it.
type Table struct {
	// ByType is nil where none does.
	ByType [profiles.F64 + 1]*loops.Small
	// tuned is nil, or has a bit for each shape that must go the long way. Others may share its bit.
	tuned *[1 << tunedBits / 64]uint64
}

func tunedBit(m, n, k int) uint32 { return uint32(m<<20+n<<10+k) * 0x9e3779b1 >> (32 - tunedBits) }

// Exclude sends the products of a shape the long way.
func (t *Table) Exclude(m, n, k int) {
	if t.tuned == nil {
		t.tuned = new([1 << tunedBits / 64]uint64)
	}
	bit := tunedBit(m, n, k)
	t.tuned[bit/64] |= 1 << (bit % 64)
}

// Set opens the gate with a table, or shuts it with nil.
func (g *Gate) Set(t *Table) { g.table.Store(t) }

// For returns what runs a small product, or nil if it must go the long way.
func (g *Gate) For(typ profiles.Type, m, n, k int) *loops.Small {
	t := g.table.Load()
	if t == nil {
		return nil
	}
	if t.tuned != nil {
		if bit := tunedBit(m, n, k); t.tuned[bit/64]>>(bit%64)&1 != 0 {
			return nil
		}
	}
	return t.ByType[typ&1]
}

// Count counts a call that has passed. An atomic addition would take as long as the smallest products, so
// two goroutines that have the same counter, and call at the same instant, may count as one.
//
//go:norace
func (g *Gate) Count() { g.counts[scratch.GoroutineHash()>>(32-countBits)].calls++ }

// Calls returns the number of calls that have passed.
//
//go:norace
func (g *Gate) Calls() (calls uint64) {
	for i := range g.counts {
		calls += uint64(g.counts[i].calls)
	}
	return calls
}

// RangesMeet is a quick test that operands which share an element pass, and most others fail.
func RangesMeet(x unsafe.Pointer, xBytes int, y unsafe.Pointer, yBytes int) bool {
	gap := uintptr(y) - uintptr(x)
	return gap < uintptr(xBytes) || -gap < uintptr(yBytes)
}

// MayOverlap is [RangesMeet] for the result and each input of a product with elements of a size.
func MayOverlap(p *micro.SmallArgs, size int) bool {
	m, n, k := p.Rows-1, p.Cols-1, p.K-1
	bytes := m*p.CRow + p.Cols*size
	return RangesMeet(p.C, bytes, p.A, m*p.ARow+k*p.ACol+size) || RangesMeet(p.C, bytes, p.B, k*p.BRow+n*p.BCol+size)
}
