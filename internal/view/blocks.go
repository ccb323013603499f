package view

import "unsafe"

// Of returns a view of the start of data.
func Of[T any](data []T, l Layout) Matrix[T] { return Matrix[T]{unsafe.SliceData(data), l} }

// Steps returns the number of elements from one row to the next, and from one column to the next.
func (l Layout) Steps() (row, col int) {
	if l.Transposed() {
		return 1, ^l.Stride
	}
	return l.Stride, 1
}

// Elements returns the memory from the first element to the last.
func (m Matrix[T]) Elements() []T { return unsafe.Slice(m.Data, m.Length()) }

// TransposedIf returns m or its transpose.
func (m Matrix[T]) TransposedIf(yes bool) Matrix[T] {
	if yes {
		m.Stride = ^m.Stride
	}
	return m
}

// T returns the transpose of m.
func (m Matrix[T]) T() Matrix[T] { return m.TransposedIf(true) }

// Block returns the rows×cols elements that start at row i and column j. It must not be empty.
func (m Matrix[T]) Block(i, j, rows, cols int) Matrix[T] {
	if m.Transposed() {
		i, j = j, i
		rows, cols = cols, rows
	}
	first := unsafe.Add(unsafe.Pointer(m.Data), (i*m.Pitch()+j)*int(unsafe.Sizeof(*m.Data)))
	return Matrix[T]{(*T)(first), Layout{rows, cols, m.Stride}}
}

// SplitRows returns the first h rows, and the rest.
func (m Matrix[T]) SplitRows(h int) (top, bottom Matrix[T]) {
	rows, cols := m.Dims()
	return m.Block(0, 0, h, cols), m.Block(h, 0, rows-h, cols)
}

// Quarters cuts a square after h rows and columns.
func (m Matrix[T]) Quarters(h int) (m11, m12, m21, m22 Matrix[T]) {
	rest := m.Height - h
	return m.Block(0, 0, h, h), m.Block(0, h, h, rest), m.Block(h, 0, rest, h), m.Block(h, h, rest, rest)
}
