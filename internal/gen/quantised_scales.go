package main

// readHead converts the Scale and Min of a step once for all its slices, and moves past them.
func (t *quantisedTile) readHead() {
	x := t.temps[0]
	t.w.prefetchPart(0, t.HeadBytes(), 0, 1)
	for v := range t.vectors {
		t.loadF16(x, t.w.at(v, 0, 2))
		t.put(t.scales[v], x)
		if t.Mins.Present() {
			t.loadF16(x, t.w.at(v, t.MinAt(), 2))
			t.do(xor, x, x, t.constant(1<<31))
			t.put(t.mins[v], x)
		}
	}
	t.w.move(t.HeadBytes())
}

// loadScale sets dst to what multiplies the levels of a group, as formats.Integers.Factors has it.
func (t *quantisedTile) loadScale(dst, temp vec, v, group int) {
	switch {
	case t.HasExponent():
		t.loadBytes(temp, t.w.at(v, 0, 1), false)
		t.do(sub32, dst, temp, t.constant(1))
		t.shiftLeft32(dst, dst, 23)
		t.do(add32, temp, temp, t.constant(1))
		t.shiftLeft32(temp, temp, 21)
		t.do(max32, dst, dst, temp)
	case !t.Scales.Present():
		t.loadF16(dst, t.w.at(v, 0, 2))
	default:
		t.loadIntegerScale(dst, v, group)
		t.toFloat(dst, dst)
		t.do(mulF, dst, dst, t.read(temp, t.scales[v]))
	}
}

// loadIntegerScale sets dst to a group's element of Scales.
func (t *quantisedTile) loadIntegerScale(dst vec, v, group int) {
	t.loadBytes(dst, t.w.at(v, t.ScalesAt(group), 1), t.Scales.Signed)
	if _, shared := t.MinsAt(group); t.Mins.Present() && shared > 0 {
		t.do(and, dst, dst, t.constant(1<<shared-1))
	}
	if t.Scales.Offset != 0 {
		t.do(sub32, dst, dst, t.constant(uint32(t.Scales.Offset)))
	}
}

// loadMin sets dst to what is added to the values of a group.
func (t *quantisedTile) loadMin(dst, temp vec, v, group int) {
	if !t.Mins.Present() {
		t.loadF16(dst, t.w.at(v, t.MinAt(), 2))
		return
	}
	t.loadIntegerMin(dst, v, 0, group)
	t.toFloat(dst, dst)
	t.do(mulF, dst, dst, t.read(temp, t.mins[v]))
}

// loadIntegerMin sets dst to the element of Mins for a group of the slice at an offset.
func (t *quantisedTile) loadIntegerMin(dst vec, v, slice, group int) {
	offset, bit := t.MinsAt(group)
	t.loadBytes(dst, t.w.at(v, slice+offset, 1), false)
	if bit > 0 {
		t.shiftRight32(dst, dst, bit)
	}
}

// scaleSums ends a group. It decodes the factors of as many vectors as there are registers for, and
// then takes each row to its end, so that conversions, multiplications and stores overlap.
func (t *quantisedTile) scaleSums(group int) {
	x, y, factors, perVector := t.temps[0], t.temps[1], t.temps[2:], 1
	if t.Min.Present() {
		perVector = 2
	}
	for first, width := 0, len(factors)/perVector; first < t.vectors; first += width {
		width = min(width, t.vectors-first)
		scales, mins := factors[:width], factors[width:]
		for i := range width {
			if t.loadScale(scales[i], y, first+i, group); t.Min.Present() {
				t.loadMin(mins[i], y, first+i, group)
			}
		}
		for row, sums := range t.sums {
			sums = sums[first:][:width]
			for i, sum := range sums {
				if t.toFloat(sum, sum); group == 0 {
					t.do(mulF, sum, sum, scales[i])
				} else {
					t.machine.(finishMachine).multiplyAdd(sum, scales[i], t.read(y, t.terms[sum]))
				}
			}
			if t.Min.Present() {
				t.loadFactor(x, t.a.at(row, t.sumOf(group)))
				for i, sum := range sums {
					t.fmaFactor(sum, mins[i], x)
				}
			}
			t.keepTerms(sums, row, (group+1)*t.Group == blockValues)
		}
	}
}

// sumOf returns the place in a block of the sum of a group's activations.
func (t *quantisedTile) sumOf(group int) int {
	if t.Group < blockValues {
		return blockHalfSums + 4*group
	}
	return blockSum
}

// keepTerms adds terms to their totals if they are complete, and else puts them by.
func (t *quantisedTile) keepTerms(terms []vec, row int, complete bool) {
	if complete {
		t.addToTotals(terms, t.a.at(row, blockScale))
		return
	}
	for _, term := range terms {
		t.put(t.terms[term], term)
	}
}

// addToTotals adds the terms of a row, times the scale of its activations.
func (t *quantisedTile) addToTotals(terms []vec, scale mem) {
	x, y := t.temps[0], t.temps[1]
	t.loadFactor(x, scale)
	for _, term := range terms {
		if total, ok := t.totals[term].(vec); ok {
			t.fmaFactor(total, term, x)
		} else {
			t.accumulate(t.totals[term].(mem), term, x, y)
		}
	}
}
