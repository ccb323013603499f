package formats

import (
	"encoding/binary"
	"math/bits"
)

// Unpack reads a column of a step of a quantised format.
func (q *Integers) Unpack(step []byte, col int) (u Unpacked) {
	q.routes().fromPanel.carry(u[:], step, col)
	return u
}

// ReadColumn decodes the first values of a column of a panel. For a quantised format they are whole steps.
func (f *Format) ReadColumn(values []float32, panel []byte, col int) {
	if f.Integers == nil {
		for k := range values {
			f.Decode(values[k:], panel[f.Place(col, k):])
		}
		return
	}
	for len(values) > 0 {
		u := f.Unpack(panel, col)
		f.expand(values, &u)
		values = values[f.values:]
		panel = panel[f.StepBytes:]
	}
}

// ArrangeFloats copies rows of a floating-point format into a zeroed panel, so few steps at a time
// that they stay in the first-level cache.
func (f *Format) ArrangeFloats(panel []byte, rows *[PanelCols][]byte) {
	const stretch = 256
	_, size := f.Type.Block()
	depth, together := len(rows[0])/size, min(1<<f.Shift, 2)
	for start := 0; start < depth; start += stretch {
		for col, row := range rows {
			row = row[:size*min(start+stretch, depth)]
			for k := start; k < min(start+1<<f.Shift, depth); k += together {
				copyUnits(panel[f.Place(col, k+together-1):], f.StepBytes, row[k*size:], size<<f.Shift, together*size, size)
			}
		}
	}
}

// copyUnits copies units of two or four bytes, each a step from the last. A unit is one value of a
// size, or two, which change places. src may end after the first of two.
func copyUnits(dst []byte, toStep int, src []byte, fromStep, unit, size int) {
	to, from := 0, 0
	if unit == 4 {
		for ; from+4 <= len(src); from, to = from+fromStep, to+toStep {
			binary.LittleEndian.PutUint32(dst[to:to+4], bits.RotateLeft32(binary.LittleEndian.Uint32(src[from:from+4]), 8*size))
		}
	} else {
		for ; from+2 <= len(src); from, to = from+fromStep, to+toStep {
			binary.LittleEndian.PutUint16(dst[to:to+2], bits.RotateLeft16(binary.LittleEndian.Uint16(src[from:from+2]), 8*size))
		}
	}
	if from < len(src) {
		copy(dst[to+size:], src[from:])
	}
}
