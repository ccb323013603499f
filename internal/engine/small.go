package engine

import (
	"unsafe"

	"github.com/autotune/autotune/internal/loops"
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

// Small returns what runs a product that [schedule.IsSmall] names, and counts the call. Such a product follows a
// rule, so it needs no plan cache, however many shapes there are. Its operands span so many bytes. The arguments
// fit in registers: the count has to wait for all earlier stores.
//
// It returns nil for one that must go through [Engine.Dispatch] after all: if it may have an entry, if calls
// are being recorded, or if its result lies so near an input that it takes a closer look.
func (e *Engine) Small(t profiles.Type, shape uint32, a, b, c unsafe.Pointer, aBytes, bBytes, cBytes int) *loops.Small {
	cache := e.cache.Load()
	if cache == nil || rangesMeet(c, cBytes, a, aBytes) || rangesMeet(c, cBytes, b, bBytes) {
		return nil
	}
	small := cache.small[t&1] // t is F32 or F64, and the mask spares a bounds check
	if small == nil || cache.Profile.smallShapes.mayHave(shape) {
		return nil
	}
	e.ownCounts().heuristic.Add(1)
	return small
}

func rangesMeet(x unsafe.Pointer, xBytes int, y unsafe.Pointer, yBytes int) bool {
	gap := uintptr(y) - uintptr(x)
	return gap < uintptr(xBytes) || -gap < uintptr(yBytes)
}

// SmallKernel returns the only one that [Engine.Small] ever does for a type, or nil.
func (s *Settings) SmallKernel(t profiles.Type) *loops.Small {
	if s.Forced == nil {
		return loops.SmallOf(plans.SmallKernel(t))
	}
	if _, legal := plans.Fit(profiles.Problem{M: 1, N: 1, K: 1, Type: t}, plans.Host(), *s.Forced); legal {
		return loops.SmallOf(micro.Lookup(s.Forced.Kernel))
	}
	return nil
}

// smallKernels returns those for F32 and F64, or none if every call must be dispatched.
func (s *Settings) smallKernels() (kernels [2]*loops.Small) {
	if s.records() {
		return kernels
	}
	return [2]*loops.Small{profiles.F32: s.SmallKernel(profiles.F32), profiles.F64: s.SmallKernel(profiles.F64)}
}

const shapeBits = 12

// A shapeSet is a Bloom filter with one hash.
type shapeSet [1 << shapeBits / 64]uint64

// ShapeHash is how [Engine.Small] knows a shape.
func ShapeHash(m, n, k int) uint32 { return uint32(m<<20+n<<10+k) * 0x9e3779b1 >> (32 - shapeBits) }

// mayHave reports whether a shape with that hash was added. A nil set is empty.
func (s *shapeSet) mayHave(hash uint32) bool {
	return s != nil && s[hash/64%uint32(len(s))]>>(hash%64)&1 != 0
}

func (s *shapeSet) add(m, n, k int) {
	bit := ShapeHash(m, n, k)
	s[bit/64] |= 1 << (bit % 64)
}
