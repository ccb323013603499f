package kernels

import "unsafe"

const overlapMessage = "kernels: the result shares an element with an input"

// rangesMeet is a quick test that views which share an element pass, and most others fail.
func rangesMeet(x unsafe.Pointer, xBytes uintptr, y unsafe.Pointer, yBytes uintptr) bool {
	gap := uintptr(y) - uintptr(x)
	return gap < xBytes || -gap < yBytes
}

// A footprint is the bytes of a view that is not empty.
type footprint struct{ start, rows, width, pitch uintptr }

func (m Matrix[T]) footprint() footprint {
	l, size := m.v.Layout, unsafe.Sizeof(*m.v.Data)
	return footprint{uintptr(unsafe.Pointer(m.v.Data)), uintptr(l.Height), uintptr(l.Width) * size, uintptr(l.Pitch()) * size}
}

func sliceFootprint(s []float32) footprint { return Dense(1, len(s), s).footprint() }

func (f footprint) end() uintptr { return f.start + (f.rows-1)*f.pitch + f.width }

// overlaps reports whether two views share a byte.
func (f footprint) overlaps(g footprint) bool {
	return f.start < g.end() && g.start < f.end() && f.rowsOverlap(g)
}

func (f footprint) rowsOverlap(g footprint) bool {
	if f.start < g.start {
		f, g = g, f
	}
	if g.rows == 1 {
		return true
	}
	if f.pitch == g.pitch {
		f.rows = 1 // later rows fall on the same columns of g, or beyond its end
	}
	for row := f.start; f.rows > 0 && row < g.end(); row, f.rows = row+f.pitch, f.rows-1 {
		// The row starts within a row of g, or in a gap and runs into the next.
		if column := (row - g.start) % g.pitch; column < g.width || column+f.width > g.pitch {
			return true
		}
	}
	return false
}
