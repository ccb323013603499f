package micro

import (
	"github.com/autotune/autotune/kernels/internal/formats"
	"github.com/autotune/autotune/profiles"
)

// PanelCols is the number of columns of B in a panel of stored weights.
const PanelCols = formats.PanelCols

// Layout says how a format's weights lie in memory.
type Layout = formats.Layout

// LayoutOf returns the layout of a weight format, or zero for another type.
func LayoutOf(t profiles.Type) Layout {
	if f := formats.Of(t); f != nil {
		return f.Layout
	}
	return Layout{}
}

// Quantised reports whether a type is multiplied in integers.
func Quantised(t profiles.Type) bool { return formats.Of(t) != nil && formats.Of(t).Integers != nil }

// A Block is 32 activations rounded to 8 bits: value = Scale·Q.
type Block struct {
	Q [32]int8
	// Scale is NaN if any activation is not finite.
	Scale float32
	// Sum is the sum of Q, which multiplies Q4_1's m.
	Sum float32
	// Less8 and Less128 are that sum times −8 and −128. They undo the offset of unsigned weights.
	Less8, Less128 int32
}
