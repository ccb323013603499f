package main

import "slices"

// These methods make a quantised tile for activations that have one scale for each super-block; see
// micro.Family.SuperBlocks. A group then costs one integer multiplication and one addition for each sum, which
// need not wait for the units that do the dot products. The work in floating point is done once in a super-block.

// A wordMachine is a machine that can also multiply pairs of 16-bit integers.
type wordMachine interface {
	// dotWords adds to each lane of sum the products of the two halves of that lane in x and y.
	dotWords(sum, x, y, temp vec)
}

func (x *x86) dotWords(sum, a, b, temp vec) {
	if x.vnni {
		x.put("VPDPWSSD", b, a, sum)
		return
	}
	x.put("VPMADDWD", b, a, temp)
	x.do(add32, sum, sum, temp)
}

// multiplySuperBlock adds a step of the weights to the totals.
func (t *quantisedTile) multiplySuperBlock(count gpr, slicesInStep int) {
	times := func(n int, body func()) {
		t.clearGPR(count)
		t.addImmediate(count, n)
		t.repeat(count, 1, body)
	}
	t.readHead()
	t.zero(t.temps[0])
	for _, sum := range slices.Concat(t.sums...) {
		t.put(t.terms[sum], t.temps[0])
	}
	times(slicesInStep, func() { t.multiplySlice(0) })
	if t.Mins.Present() {
		t.w.b.move(-slicesInStep * t.SliceBytes())
		t.a.move(-slicesInStep * blockBytes)
		t.zeroSums()
		times(slicesInStep*blockValues/t.Group/2, t.addTwoMins)
	}
	t.scaleTerms()
	for row, sums := range t.sums {
		t.addToTotals(sums, t.a.at(row, blockScale-blockBytes)) // the last block has the scale of them all
	}
}

// addScaledSums ends a group: it adds each sum, times its integer scale, to its term.
func (t *quantisedTile) addScaledSums(group int) {
	temp, scales := t.temps[0], t.temps[1:][:t.vectors]
	for v, scale := range scales {
		t.loadIntegerScale(scale, v, group)
	}
	for _, sums := range t.sums {
		for v, sum := range sums {
			t.do(mul32, sum, sum, scales[v])
			if term, inRegister := t.terms[sum].(vec); inRegister {
				t.do(add32, term, term, sum)
			} else {
				t.do(add32, sum, sum, t.read(temp, t.terms[sum]))
				t.put(t.terms[sum], sum)
			}
		}
	}
}

// addTwoMins adds the Mins of two groups, times the sums of their activations, and moves past both.
func (t *quantisedTile) addTwoMins() {
	perSlice := blockValues / t.Group
	slicesOfTwo := 2 / perSlice
	pairOfSums := blockHalfSums
	if slicesOfTwo == 2 {
		pairOfSums = blockBytes + blockSum
	}
	temp := t.spare[0]
	t.outerProduct(1,
		func(dst vec, row int) { t.broadcast(dst, t.a.at(row, pairOfSums)) },
		func(dst []vec, v int) {
			t.loadIntegerMin(dst[0], v, 0, 0)
			t.loadIntegerMin(temp, v, 1/perSlice*t.SliceBytes(), 1%perSlice)
			t.shiftLeft32(temp, temp, 16)
			t.do(or, dst[0], dst[0], temp)
		},
		func(sum vec, mins []vec, a vec) { t.machine.(wordMachine).dotWords(sum, mins[0], a, temp) })
	t.w.b.move(slicesOfTwo * t.SliceBytes())
	t.a.move(slicesOfTwo * blockBytes)
}

// scaleTerms sets the sums to the terms times the Scale of the weights. If those have a Min, it adds that times
// what the sums held.
func (t *quantisedTile) scaleTerms() {
	scale, low, term := t.temps[0], t.temps[1], t.temps[2]
	for v := range t.vectors {
		t.get(scale, t.scales[v])
		if t.Mins.Present() {
			t.get(low, t.mins[v])
		}
		for _, sums := range t.sums {
			sum := sums[v]
			t.toFloat(term, t.inRegister(term, t.terms[sum]))
			if t.Mins.Present() {
				t.toFloat(sum, sum)
				t.do(mulF, sum, sum, low)
				t.do(fma, sum, term, scale)
			} else {
				t.do(mulF, sum, term, scale)
			}
		}
	}
}

// inRegister returns a slot's register, or else loads it into temp.
func (t *quantisedTile) inRegister(temp vec, slot operand) vec {
	if r, ok := slot.(vec); ok {
		return r
	}
	t.get(temp, slot)
	return temp
}
