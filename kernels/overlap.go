package kernels

import "unsafe"

const overlapMessage = "kernels: the result shares an element with an input"

// A footprint is the bytes of a view that is not empty.
type footprint struct{ start, rows, width, pitch uintptr }

func (m Matrix[T]) footprint() footprint {
	l, size := m.v.Layout, unsafe.Sizeof(*m.v.Data)
	return footprint{uintptr(unsafe.Pointer(m.v.Data)), uintptr(l.Height), uintptr(l.Width) * size, uintptr(l.Pitch()) * size}
}

func sharesElements[S, T Float | Half](c Matrix[S], m Matrix[T]) bool {
	return !c.v.Empty() && !m.v.Empty() && c.footprint().overlaps(m.footprint())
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
	for i := range f.rows {
		row := f.start + i*f.pitch
		if row >= g.end() {
			break
		}
		// The row starts within a row of g, or in a gap and runs into the next.
		if column := (row - g.start) % g.pitch; column < g.width || column+f.width > g.pitch {
			return true
		}
	}
	return false
}

// A series is count footprints that lie step bytes apart.
type series struct {
	first       footprint
	count, step uintptr
}

func (s series) at(i uintptr) footprint {
	s.first.start += i * s.step
	return s.first
}

func (s series) span() uintptr { return s.first.end() - s.first.start }

// overlapsItself reports whether two of at least two footprints share a byte. All have one shape, so it
// is enough to hold the first against those that start before it ends.
func (s series) overlapsItself() bool {
	for i := uintptr(1); i < s.count && i*s.step < s.span(); i++ {
		if s.first.overlaps(s.at(i)) {
			return true
		}
	}
	return false
}

// overlaps reports whether any footprints of two series share a byte.
func (s series) overlaps(t series) bool {
	if s.first.start >= t.at(t.count-1).end() || t.first.start >= s.at(s.count-1).end() {
		return false
	}
	if s.step == t.step && min(s.count, t.count) > 1 { // every pair lies like one with the first of either
		return series{s.first, 1, 0}.overlaps(t) || series{t.first, 1, 0}.overlaps(s)
	}
	if t.step == 0 {
		t.count, t.step = 1, 1
	}
	for i := range s.count {
		f, j := s.at(i), uintptr(0)
		if f.start > t.first.end() {
			j = (f.start - t.first.end()) / t.step // those before it end before f
		}
		for ; j < t.count && t.at(j).start < f.end(); j++ {
			if f.overlaps(t.at(j)) {
				return true
			}
		}
	}
	return false
}
