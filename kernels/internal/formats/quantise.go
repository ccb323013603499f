package formats

import "math"

// ggml's reference rounds each product before it adds to it. The float32 conversions around the
// products below say so; without them Go would fuse the two on some CPUs.

func encodeQ8_0(block []byte, values []float32) bool {
	d := abs32(values[LargestMagnitude(values)]) / 127
	inverse := reciprocalOrZero(d)
	for j, x := range values {
		block[2+j] = truncateQuant(float32(math.Round(float64(x * inverse))))
	}
	return storeF16(block, d)
}

func decodeQ8_0(values []float32, block []byte) {
	d := Half(block)
	for j, q := range block[2:] {
		values[j] = float32(int8(q)) * d
	}
}

func encodeQ4_0(block []byte, values []float32) bool {
	v := values[LargestMagnitude(values)]
	if v == 0 {
		v = 0 // not -0, which would change the sign of d
	}
	d := v / -8
	storeNibbles(block[2:], values, 0, d, 8.5)
	return storeF16(block, d)
}

func decodeQ4_0(values []float32, block []byte) {
	d := Half(block)
	for j, q := range block[2:] {
		values[j], values[j+16] = (float32(q&15)-8)*d, (float32(q>>4)-8)*d
	}
}

func encodeQ4_1(block []byte, values []float32) bool {
	low, high := values[0], values[0]
	for _, x := range values {
		if !isFinite32(x) {
			return false
		}
		// Unlike min and max, these keep the first of 0 and -0, as ggml does.
		if x < low {
			low = x
		}
		if x > high {
			high = x
		}
	}
	d := (high - low) / 15
	storeNibbles(block[4:], values, low, d, 0.5)
	return storeF16(block, d) && storeF16(block[2:], low)
}

func decodeQ4_1(values []float32, block []byte) {
	d, m := Half(block), Half(block[2:])
	for j, q := range block[4:] {
		values[j], values[j+16] = float32(float32(q&15)*d)+m, float32(float32(q>>4)*d)+m
	}
}

// storeNibbles stores (x-m)/d + offset for each value: value j in the low half of byte j, and
// value j+16 in its high half.
func storeNibbles(dst []byte, values []float32, m, d, offset float32) {
	inverse := reciprocalOrZero(d)
	nibble := func(x float32) byte { return min(15, truncateQuant(float32((x-m)*inverse)+offset)) }
	for j := range dst {
		dst[j] = nibble(values[j]) | nibble(values[j+16])<<4
	}
}

func reciprocalOrZero(d float32) float32 {
	if d == 0 {
		return 0
	}
	return 1 / d
}

// truncateQuant converts q to an 8-bit integer. Where d is so small that 1/d overflows, q is not
// finite and each CPU would convert it its own way; 0 is what ggml stores on x86.
func truncateQuant(q float32) byte {
	if !isFinite32(q) {
		return 0
	}
	return byte(int32(q))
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
