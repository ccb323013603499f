package formats

import "github.com/autotune/autotune/profiles"

// PanelCols is the number of columns of B, which are rows of the stored weights, in a panel.
const PanelCols = 16

// LineBytes is the size of a line, which has a lane of 32 bits for each column.
const LineBytes = 4 * PanelCols

// A Layout says how a format's weights lie in memory, for every plan and instruction set.
//
// A panel is a sequence of steps along K. Whatever a step holds, it holds for its columns side by
// side, so a vector load serves adjacent columns whatever the vector's width:
//
//	F32, F16   one value
//	BF16       two values, which a shift and a mask turn into float32
//	SFP        four values, in the order that interleaving bytes within 128 bits restores
//	quantised  a block of the file: a head with Scale and Min, then a slice for each 32 values
//
// The first of a pair of BF16 or SFP is its high half, which x86's dot product of pairs takes first.
//
// A slice has a byte for each of its groups' Scales and Mins, which share one if they fit. Then come
// as many lines as a code has bits; see [Integers.Pieces].
//
// Missing values are zero, and missing columns repeat the last one.
type Layout struct {
	// Shift is the base-2 logarithm of the number of values along K in a step.
	Shift int
	// StepBytes is the size of a step.
	StepBytes int
}

// Padded rounds k up to whole steps.
func (l Layout) Padded(k int) int { return (k + 1<<l.Shift - 1) &^ (1<<l.Shift - 1) }

// PanelBytes returns the size of a panel of k values for each column.
func (l Layout) PanelBytes(k int) int { return l.Padded(k) >> l.Shift * l.StepBytes }

// Place returns where the k-th value of a column lies in a panel of a floating-point format.
func (f *Format) Place(col, k int) int {
	step, k := k>>f.Shift*f.StepBytes, k&(1<<f.Shift-1)
	if f.Shift > 0 {
		k ^= 1
	}
	if f.Type == profiles.SFP {
		return step + col/4*16 + k/2*8 + col%4*2 + k%2
	}
	return step + (col<<f.Shift+k)*(f.StepBytes/PanelCols>>f.Shift)
}

// MinAt returns where Min lies in the head.
func (q *Integers) MinAt() int { return q.Scale.Bits / 8 * PanelCols }

// HeadBytes returns the size of the head of a step.
func (q *Integers) HeadBytes() int { return q.MinAt() + q.Min.Bits/8*PanelCols }

// ScalesAt returns where the Scales of one of a slice's groups lie in it.
func (q *Integers) ScalesAt(group int) int {
	return group * ((q.Scales.Bits + q.Mins.Bits + 7) / 8) * PanelCols
}

// MinsAt returns where the Mins of one of a slice's groups lie in it, and their first bit in each byte.
func (q *Integers) MinsAt(group int) (offset, bit int) {
	if q.Scales.Bits+q.Mins.Bits <= 8 {
		return q.ScalesAt(group), q.Scales.Bits
	}
	return q.ScalesAt(group) + PanelCols, 0
}

// LineAt returns where a line of codes lies in a slice.
func (q *Integers) LineAt(line int) int { return q.ScalesAt(BlockValues/q.Group) + line*LineBytes }

// SliceBytes returns the size of a slice.
func (q *Integers) SliceBytes() int { return q.LineAt(q.Codes.Bits) }

// A Piece is some bits of a code: Width of them, which start at bit From of a byte of a line, and at
// bit To of the code.
type Piece struct{ Line, From, Width, To int }

// Pieces returns where a quad lies in a slice, low bits first. A quad is four adjacent codes, one in
// each byte of a lane. The first quads lie whole in the low bits of the lines, where a shift and a
// mask at most set them free. The last are pieced together from the bits that are left over.
func (q *Integers) Pieces(quad int) (pieces []Piece) {
	bits := q.Codes.Bits
	whole, spare := 8/bits, 8%bits
	if quad < whole*bits {
		return []Piece{{quad / whole, quad % whole * bits, bits, 0}}
	}
	for to := 0; to < bits; {
		next := (quad-whole*bits)*bits + to
		width := min(spare-next%spare, bits-to)
		pieces = append(pieces, Piece{next / spare, 8 - spare + next%spare, width, to})
		to += width
	}
	return pieces
}
