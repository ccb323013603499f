package main

import "slices"

// i8mm is NEON with SMMLA, which multiplies eight bytes of each of two rows by those of two columns. While a
// group is summed, the registers of two rows hold squares: the left two columns of a vector, and the right two.
type i8mm struct{ neon }

// sumGroup does the work of quantisedTile.sumGroup, two quads at a time. An odd last row takes SDOT.
func (m *i8mm) sumGroup(t *quantisedTile, group int) {
	pairs, temp := slices.Collect(slices.Chunk(t.sums, 2)), t.spare[0]
	first, second, a := t.temps[0], t.temps[1], t.temps[2:]
	for i, pair := range pairs {
		m.startSquares(t, pair, 2*i, group)
	}
	for quad := group * t.Group / 4; quad < (group+1)*t.Group/4; quad += 2 {
		t.prefetchQuad(quad)
		t.prefetchQuad(quad + 1)
		for i, pair := range pairs {
			if m.transfer(true, 8, a[i], t.a.at(2*i, 4*quad)); len(pair) == 2 {
				m.transfer(true, 8, temp, t.a.at(2*i+1, 4*quad))
				m.do(zipLow64, a[i], a[i], temp)
			}
		}
		for v := range t.vectors {
			t.loadCodes([]vec{first}, v, quad)
			t.loadCodes([]vec{second}, v, quad+1)
			if t.rows%2 == 1 {
				sum, last := t.sums[t.rows-1][v], a[len(pairs)-1]
				m.byteDot(sum, []vec{first}, last, nil, false, false)
				m.word(0x4fa0e000, "sdot v%d.4s, v%d.16b, v%d.4b[1]", sum, second, last)
			}
			m.do(zipLow32, temp, first, second)
			m.do(zipHigh32, second, first, second)
			for i, pair := range pairs[:t.rows/2] {
				m.word(0x4e80a400, "smmla v%d.4s, v%d.16b, v%d.16b", pair[0][v], a[i], temp)
				m.word(0x4e80a400, "smmla v%d.4s, v%d.16b, v%d.16b", pair[1][v], a[i], second)
			}
		}
	}
	for _, pair := range pairs[:t.rows/2] {
		for v, left := range pair[0] {
			m.do(zipLow64, temp, left, pair[1][v])
			m.do(zipHigh64, pair[1][v], left, pair[1][v])
			m.copyVector(left, temp)
		}
	}
}

// startSquares starts the sums of one or two rows from zero, or from their correction.
func (m *i8mm) startSquares(t *quantisedTile, pair [][]vec, row, group int) {
	sums := slices.Concat(pair...)
	if t.offset == 0 {
		for _, sum := range sums {
			m.zero(sum)
		}
		return
	}
	if t.loadCorrection(sums[0], row, group); len(pair) == 2 {
		t.loadCorrection(sums[1], row+1, group)
		m.do(zipLow64, sums[0], sums[0], sums[1])
	}
	for _, sum := range sums[1:] {
		m.copyVector(sum, sums[0])
	}
}
