package micro

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/x448/float16"

	"github.com/autotune/autotune/profiles"
)

const (
	goQ8_0 = goWeightRoutines - iota
	goQ4_0
	goQ4_1
	goUnpackF32
	goUnpackF16
	goUnpackBF16
	goUnpackSFP
	goWiden
	goQuantise
	goQuantiseBF16
	goIntegerPeak
)

var portableWeightTools = WeightTools{
	Unpack:       [...]Routine{profiles.F32: goUnpackF32, profiles.F16: goUnpackF16, goUnpackBF16, goUnpackSFP},
	Widen:        goWiden,
	Quantise:     goQuantise,
	QuantiseBF16: goQuantiseBF16,
}

func portableWeightFamilies() []*Family {
	return []*Family{
		portableFamily(Panels, profiles.Q8_0, PanelCols, goQ8_0, shape{4, PanelCols}),
		portableFamily(Panels, profiles.Q4_0, PanelCols, goQ4_0, shape{4, PanelCols}),
		portableFamily(Panels, profiles.Q4_1, PanelCols, goQ4_1, shape{4, PanelCols}),
	}
}

func callPortableWeights(r Routine, args *Args) {
	switch r {
	case goQ8_0, goQ4_0, goQ4_1:
		quantisedTiles(profiles.Q8_0+profiles.Type(goQ8_0-r), args)
	case goUnpackF32:
		unpack(profiles.F32, args)
	case goUnpackF16, goUnpackBF16, goUnpackSFP:
		unpack(profiles.F16+profiles.Type(goUnpackF16-r), args)
	case goWiden:
		widen(values[float32](args.C, args.K), values[uint16](args.A, args.K))
	case goQuantise, goQuantiseBF16:
		quantise(r == goQuantiseBF16, args)
	case goIntegerPeak:
		integerPeak(args)
	}
}

// integerPeak multiplies a block by itself in each round, which is as many bytes as two vectors hold.
func integerPeak(args *Args) {
	var block Block
	var sum int32
	for range args.K {
		for _, q := range &block.Q {
			sum += int32(q) * int32(q)
		}
	}
	args.Alpha = Scalar(sum) // keeps the arithmetic alive
}

// minLargest keeps 127/largest finite. Blocks of smaller activations are rounded toward zero.
const minLargest = 0x1p-120

func half(b []byte) float32 { return float16.Frombits(binary.LittleEndian.Uint16(b)).Float32() }

func bfloat(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }

// SFP returns the value of an SFP byte. As bfloat16 bits, the magnitude grows by 32 a code below
// code 64 and by 16 from there on.
func SFP(b byte) float32 {
	sign, code := uint16(b&0x80)<<8, uint16(b&0x7f)
	if code == 0 {
		return bfloat(sign)
	}
	return bfloat(sign | (0x3400 + 16*(code+min(code, 64))))
}

func widen(dst []float32, src []uint16) {
	for i, bits := range src {
		dst[i] = bfloat(bits)
	}
}

func unpack(format profiles.Type, args *Args) {
	layout := LayoutOf(format)
	for s := range args.K {
		step := unsafe.Slice(at[byte](args.B, s*layout.StepBytes), layout.StepBytes)
		for k := range 1 << layout.Shift {
			row := at[[PanelCols]float32](args.C, (s<<layout.Shift+k)*args.CRow)
			for col := range row {
				switch format {
				case profiles.F16:
					row[col] = half(step[2*col:])
				case profiles.BF16:
					row[col] = bfloat(binary.LittleEndian.Uint16(step[4*col+2*k:]))
				case profiles.SFP:
					row[col] = SFP(step[sfpOffset(col, k)])
				default:
					row[col] = math.Float32frombits(binary.LittleEndian.Uint32(step[4*col:]))
				}
			}
		}
	}
}

func quantise(fromBF16 bool, args *Args) {
	for i := range args.K {
		var x [32]float32
		if fromBF16 {
			widen(x[:], at[[32]uint16](args.A, i*64)[:])
		} else {
			x = *at[[32]float32](args.A, i*128)
		}
		var largest float32
		for _, value := range x {
			largest = max(largest, value, -value)
		}
		block := Block{Scale: largest/127 + float32(0*largest)}
		inverse, sum := 127/max(largest, minLargest), int32(0)
		for k, value := range x {
			block.Q[k] = int8(math.RoundToEven(float64(value * inverse)))
			sum += int32(block.Q[k])
		}
		block.Sum, block.Less8, block.Less128 = float32(sum), -8*sum, -128*sum
		*at[Block](args.C, i*int(unsafe.Sizeof(block))) = block
	}
}

func quantisedTiles(format profiles.Type, args *Args) {
	stepBytes := LayoutOf(format).StepBytes
	for tile := range args.Tiles {
		for i := range args.Rows {
			var sums [PanelCols]float32
			for s, block := range unsafe.Slice(at[Block](args.A, tile*args.ANext+i*args.ARow), args.K) {
				step := unsafe.Slice(at[byte](args.B, tile*args.BNext+s*stepBytes), stepBytes)
				for col := range sums {
					sums[col] += float32(blockDot(format, step, col, &block) * block.Scale)
				}
			}
			finish(args, tile, i, sums[:])
		}
	}
}

// blockDot returns the dot product of one column of a step with the block's integers.
func blockDot(format profiles.Type, step []byte, col int, block *Block) float32 {
	var sum int32
	codes := step[2*halves(format)*PanelCols:]
	for k := range len(codes) / PanelCols {
		code := codes[k/4*4*PanelCols+4*col+k%4]
		if format == profiles.Q8_0 {
			sum += int32(int8(code)) * int32(block.Q[k])
		} else {
			sum += int32(code&15)*int32(block.Q[k]) + int32(code>>4)*int32(block.Q[k+16])
		}
	}
	d := half(step[2*col:])
	switch format {
	case profiles.Q4_0:
		return float32(sum+block.Less8) * d
	case profiles.Q4_1:
		return float32(float32(sum)*d) + float32(half(step[2*(PanelCols+col):])*block.Sum)
	}
	return float32(sum) * d
}
