package micro

import (
	"github.com/autotune/autotune/internal/formats"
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

// Block is 32 activations rounded to 8 bits.
type Block = formats.Block

// SpillBytes is the size of [Args.Spill].
const SpillBytes = formats.SpillBytes
