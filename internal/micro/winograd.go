package micro

import (
	"math/bits"
	"unsafe"
)

// Winograd describes a family of the Outer form that takes some terms two at a time, by Winograd's identity of 1968:
//
//	a₀b₀ + a₁b₁ = (a₀ + b₁)(a₁ + b₀) − a₀a₁ − b₀b₁
//
// That is one FMA and two additions in place of two FMAs, which gains where a CPU has adders beside its FMA units.
// The last two products belong to a row of A or a column of B alone, so packing sums them once, as a correction. The
// additions lose the smaller operand, so packing also scales each such line by a power of two, to a norm between
// 1 and 2 (Brent, Numerische Mathematik 16, 1970). A packed line of one chain is then:
//
//	│ Paired terms, side by side │ single terms │ correction │ scale │ bits │
//	│◀─────────────────── K ───────────────────▶│◀──────── Trailer ────────▶│
//
// bits is the OR of all the line's elements, which tells zeros from values whose squares vanish.
//
// The error of a chain of L terms is at most (3L + 12)·u·x·y, where x and y are the norms of its two lines. Once they
// are scaled, the products sum to at most (x + y)²/2 ≤ 2.25·x·y in magnitude, and each meets at most L + 4 roundings.
// The corrections sum to at most (x² + y²)/2 ≤ 1.25·x·y, and each meets at most L/2 + 2.
type Winograd struct {
	// A step of a tile takes Pairs by the identity, and Singles plainly.
	Pairs, Singles int
	// ScaleRows copies Rows rows of K elements from A to C, which may be the same, and scales them. Cols is what K
	// leaves over from whole vectors. It prefetches Ahead of A, and may write a vector past the K-th element.
	ScaleRows Routine
	// ScaleColumns copies K rows of Tiles vectors from A to C, which may be the same, and scales the columns.
	ScaleColumns Routine
}

const (
	// WinogradChain is the chain of such families.
	WinogradChain = 384
	// Trailer is the number of elements that follow a scaled line.
	Trailer = 3
)

// Steps returns how many steps a chain of k terms takes, on vectors of so many lanes. The pairs fill whole vectors.
func (w *Winograd) Steps(k, lanes int) int {
	grain := max(lanes>>(1+bits.TrailingZeros(uint(w.Pairs))), 1)
	return k / (2*w.Pairs + w.Singles) &^ (grain - 1)
}

// ScaledSafely reports whether count lines of elements of a size can go by the identity. scale is that of the first,
// next the bytes to that of the next line, and step the bytes between the elements of a line.
func ScaledSafely(scale unsafe.Pointer, size, count, next, step int) bool {
	// Within these bounds no sum of squares overflows, none loses more than rounding, and the product of two scales is normal.
	if size == 8 {
		return scaledWithin[float64](scale, count, next, step, 0x1p400)
	}
	return scaledWithin[float32](scale, count, next, step, 0x1p40)
}

func scaledWithin[T float](first unsafe.Pointer, count, next, step int, most T) bool {
	least := 1 / most
	for i := range count {
		scale := *(*T)(unsafe.Add(first, i*next))
		if least <= scale && scale <= most {
			continue
		}
		if allBits := *(*T)(unsafe.Add(first, i*next+step)); allBits != 0 {
			return false
		}
	}
	return true
}
