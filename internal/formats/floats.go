package formats

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"

	"github.com/autotune/autotune/profiles"
)

func encodeF32(block []byte, values []float32) bool {
	binary.LittleEndian.PutUint32(block, math.Float32bits(values[0]))
	return true
}

func decodeF32(values []float32, block []byte) {
	values[0] = math.Float32frombits(binary.LittleEndian.Uint32(block))
}

func encodeF16(block []byte, values []float32) bool {
	storeF16(block, values[0])
	return true
}

func decodeF16(values []float32, block []byte) { values[0] = loadF16(block) }

// ToFloat16 rounds x to the nearest float16, ties to even.
func ToFloat16(x float32) uint16 {
	h := float16.Fromfloat32(x)
	if h.IsNaN() {
		h &= 0xfe00 // ggml drops the payload
	}
	return h.Bits()
}

// storeF16 rounds x to float16, and reports whether the result is finite.
func storeF16(dst []byte, x float32) bool {
	bits := ToFloat16(x)
	binary.LittleEndian.PutUint16(dst, bits)
	return float16.Frombits(bits).IsFinite()
}

func loadF16(src []byte) float32 { return float16.Frombits(binary.LittleEndian.Uint16(src)).Float32() }

// ToBFloat16 rounds x to the nearest bfloat16, ties to even.
func ToBFloat16(x float32) uint16 {
	bits := math.Float32bits(x)
	if math.IsNaN(float64(x)) {
		return uint16(bits>>16) | 1<<6 // a NaN with its payload in the low half must not become infinity
	}
	return uint16(roundToEven(bits, 16))
}

func encodeBF16(block []byte, values []float32) bool {
	binary.LittleEndian.PutUint16(block, ToBFloat16(values[0]))
	return true
}

func decodeBF16(values []float32, block []byte) {
	values[0] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(block)) << 16)
}

// roundToEven returns bits without its low drop bits, rounded to the nearest, ties to even.
func roundToEven(bits uint32, drop int) uint32 {
	return (bits + 1<<(drop-1) - 1 + bits>>drop&1) >> drop
}

// SFPMax is the largest value of SFP.
const SFPMax = 1.875

// An SFP code is the exponent and leading mantissa bits of a float32, less an offset. Magnitudes
// from 2⁻⁷ up keep three mantissa bits, and smaller ones two.
const (
	sfpFirstLarge                = 0x40
	sfpLargeDrop, sfpLargeOffset = 23 - 3, (127 - 15) << 3
	sfpSmallDrop, sfpSmallOffset = 23 - 2, (127 - 23) << 2
)

func encodeSFP(block []byte, values []float32) bool {
	block[0] = sfpFromFloat(values[0])
	return abs32(values[0]) <= SFPMax
}

// decodeSFP goes by way of bfloat16, whose bits grow by 32 a code below code 64 and by 16 from there on.
func decodeSFP(values []float32, block []byte) {
	bits, code := uint32(block[0]&0x80)<<8, uint32(block[0]&0x7f)
	if code != 0 {
		bits |= 0x3400 + 16*(code+min(code, 64))
	}
	values[0] = math.Float32frombits(bits << 16)
}

func sfpFromFloat(x float32) byte {
	cut := math.Float32bits(abs32(x)) &^ (1<<17 - 1) // gemma.cpp looks at six mantissa bits only
	code := int(roundToEven(cut, sfpLargeDrop)) - sfpLargeOffset
	if code < sfpFirstLarge {
		code = int(roundToEven(cut, sfpSmallDrop)) - sfpSmallOffset
	}
	if code < 0 {
		return 0
	}
	// 2⁻²³ would get the code of zero, so it takes the next one up.
	return byte(math.Float32bits(x)>>24)&0x80 | byte(max(code, 1))
}

// LeastExponent returns a lower bound on the biased exponents of a panel's values as bfloat16, zeros aside.
// It is 0 for the formats that bfloat16 cannot hold.
func (f *Format) LeastExponent(panel []byte) int {
	switch f.Type {
	case profiles.SFP:
		return 127 - 23
	case profiles.BF16:
		// Taking one from a magnitude makes zero the largest. Each of the four has a chain of its own.
		var a, b, c, d uint16 = math.MaxInt16, math.MaxInt16, math.MaxInt16, math.MaxInt16
		for ; len(panel) >= 8; panel = panel[8:] {
			x := binary.LittleEndian.Uint64(panel) & 0x7fff7fff7fff7fff
			a = min(a, uint16(x)-1)
			b = min(b, uint16(x>>16)-1)
			c = min(c, uint16(x>>32)-1)
			d = min(d, uint16(x>>48)-1)
		}
		return int(min(a, b, c, d)+1) >> 7
	default:
		return 0
	}
}

// Value returns the value at the start of stored, in a floating-point format. Unlike a call of Decode,
// it lets the compiler see that stored is not kept, so that small products can pack on the stack.
func (f *Format) Value(stored []byte) float32 {
	var value [1]float32
	switch f.Type {
	case profiles.F16:
		decodeF16(value[:], stored)
	case profiles.BF16:
		decodeBF16(value[:], stored)
	case profiles.SFP:
		decodeSFP(value[:], stored)
	default:
		decodeF32(value[:], stored)
	}
	return value[0]
}
