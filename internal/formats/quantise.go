package formats

import "math"

// encode takes each group's scale from its extremes, with no search for a better one. That is also
// what ggml's reference does for Q8_0, Q4_0, Q4_1, Q5_0 and Q5_1, whose bytes this matches.
func (q *Integers) encode(block []byte, values []float32) bool {
	if !isFinite32(values[LargestMagnitude(values)]) {
		return false
	}
	var u Unpacked
	var scales, mins [mostGroups]float32
	groups := q.values / q.Group
	for g := range groups {
		scales[g], mins[g] = q.fit(values[g*q.Group:][:q.Group])
	}
	fits := true
	switch {
	case q.HasExponent():
		u[unpackedScale] = byte(max(math.Float32bits(abs32(values[LargestMagnitude(values)]))>>23, 2) - 2)
	case q.Scales.Present():
		for g := range mins {
			mins[g] = -mins[g]
		}
		fits = factorOut(u[unpackedScale:], u[unpackedScales:], scales[:groups], &q.Scales) &&
			(!q.Min.Present() || factorOut(u[unpackedMin:], u[unpackedMins:], mins[:groups], &q.Mins))
	default:
		fits = storeF16(u[unpackedScale:], scales[0]) && storeF16(u[unpackedMin:], mins[0])
	}
	for g := range groups {
		if q.Scales.Present() || q.Table != nil { // ggml's simple formats divide by the scale before it is rounded
			scales[g], mins[g] = q.Factors(&u, g)
		}
		inverse := reciprocalOrZero(scales[g])
		for i := g * q.Group; i < (g+1)*q.Group; i++ {
			u[i] = q.nearestCode(float32((values[i] - mins[g]) * inverse)) // the conversion forbids fusing
		}
	}
	q.routes().toFile.carry(block, u[:], 0)
	return fits
}

// fit returns the scale and the minimum with which the levels span a group.
func (q *Integers) fit(values []float32) (scale, low float32) {
	least, greatest := q.Codes.limits()
	extreme := values[LargestMagnitude(values)]
	switch {
	case q.Codes.Signed:
		return abs32(extreme) / float32(greatest), 0
	case q.Table != nil:
		return extreme / float32(q.Table[0]), 0
	case !q.Min.Present() && extreme == 0:
		return 0 / float32(least), 0 // whatever the sign of that zero
	case !q.Min.Present():
		return extreme / float32(least), 0
	}
	low, high := values[0], values[0]
	for _, x := range values {
		// Unlike min and max, these keep the first of 0 and -0, as ggml does.
		if x < low {
			low = x
		}
		if x > high {
			high = x
		}
	}
	if q.Mins.Present() {
		low = min(low, 0) // they have no sign
	}
	return (high - low) / float32(greatest), low
}

// factorOut stores factors as multiples of one float16, and reports whether that is finite.
func factorOut(common, multiples []byte, factors []float32, f *Field) bool {
	least, greatest := f.limits()
	if !storeF16(common, abs32(factors[LargestMagnitude(factors)])/float32(greatest)) {
		return false
	}
	inverse := reciprocalOrZero(loadF16(common))
	for g, x := range factors {
		// Rounding away from zero keeps the group's extremes within reach.
		multiple := math.Copysign(math.Ceil(float64(abs32(x*inverse))), float64(x))
		multiples[g] = byte(min(max(int(multiple), least), greatest) + f.Offset)
	}
	return true
}

// nearestCode returns the code whose level is nearest to x.
func (q *Integers) nearestCode(x float32) (code byte) {
	switch {
	case q.Table != nil:
		for c, level := range q.Table {
			if abs32(x-float32(level)) < abs32(x-float32(q.Table[code])) {
				code = byte(c)
			}
		}
		return code
	case !isFinite32(x):
		return 0 // the scale's inverse has overflowed, and this is what ggml then stores on x86
	case q.Codes.Signed:
		return byte(int32(math.Round(float64(x))))
	}
	return byte(max(0, min(x+(float32(q.Codes.Offset)+0.5), float32(int(1)<<q.Codes.Bits-1))))
}

func reciprocalOrZero(d float32) float32 {
	if d == 0 {
		return 0
	}
	return 1 / d
}

// LargestMagnitude returns the index of the first value of largest magnitude, counting NaN above
// infinity.
func LargestMagnitude(values []float32) (index int) {
	var largest uint32
	for i, x := range values {
		if bits := math.Float32bits(abs32(x)); bits > largest {
			index, largest = i, bits
		}
	}
	return index
}

func abs32(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

func isFinite32(x float32) bool { return abs32(x) <= math.MaxFloat32 }
