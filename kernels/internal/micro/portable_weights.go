package micro

import (
	"math"
	"unsafe"

	"github.com/autotune/autotune/kernels/internal/formats"
	"github.com/autotune/autotune/profiles"
)

const (
	goWiden = goWeightRoutines - iota
	goQuantise
	goQuantiseBF16
	goIntegerPeak
	// goFormats, less a format's type, multiplies by it if it is quantised, and else unpacks it.
	goFormats
)

var portableWeightTools = WeightTools{Unpack: portableUnpack(), Widen: goWiden, Quantise: goQuantise, QuantiseBF16: goQuantiseBF16}

func portableUnpack() []Routine {
	routines := make([]Routine, math.MaxUint8)
	for _, f := range formats.All {
		if f.Integers == nil {
			routines[f.Type] = goFormats - Routine(f.Type)
		}
	}
	return routines
}

func portableWeightFamilies() (families []*Family) {
	for _, f := range formats.All {
		if f.Integers != nil {
			families = append(families, portableFamily(Panels, f.Type, PanelCols, goFormats-Routine(f.Type), shape{4, PanelCols}))
		}
	}
	return families
}

func callPortableWeights(r Routine, args *Args) {
	switch r {
	case goWiden:
		widen(values[float32](args.C, args.K), values[uint16](args.A, args.K))
	case goQuantise, goQuantiseBF16:
		quantise(r == goQuantiseBF16, args)
	case goIntegerPeak:
		integerPeak(args)
	default:
		if f := formats.Of(profiles.Type(goFormats - r)); f.Integers != nil {
			quantisedTiles(f, args)
		} else {
			unpack(f, args)
		}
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

func widen(dst []float32, src []uint16) {
	for i, bits := range src {
		dst[i] = math.Float32frombits(uint32(bits) << 16)
	}
}

func unpack(f *formats.Format, args *Args) {
	for s := range args.K {
		step := unsafe.Slice(at[byte](args.B, s*f.StepBytes), f.StepBytes)
		for k := range 1 << f.Shift {
			row := at[[PanelCols]float32](args.C, (s<<f.Shift+k)*args.CRow)
			for col := range row {
				f.Decode(row[col:], step[f.Place(col, k):])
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

func quantisedTiles(f *formats.Format, args *Args) {
	stepBytes := f.StepBytes
	for tile := range args.Tiles {
		for i := range args.Rows {
			var sums [PanelCols]float32
			for s, block := range unsafe.Slice(at[Block](args.A, tile*args.ANext+i*args.ARow), args.K) {
				step := unsafe.Slice(at[byte](args.B, tile*args.BNext+s*stepBytes), stepBytes)
				for col := range sums {
					sums[col] += float32(blockDot(f, step, col, &block) * block.Scale)
				}
			}
			finish(args, tile, i, sums[:])
		}
	}
}

// blockDot returns the dot product of one column of a step with the block's integers.
func blockDot(f *formats.Format, step []byte, col int, block *Block) float32 {
	var sum int32
	codes := step[len(step)%256:]
	for k := range len(codes) / PanelCols {
		code := codes[k/4*4*PanelCols+4*col+k%4]
		if f.Signed {
			sum += int32(int8(code)) * int32(block.Q[k])
		} else {
			sum += int32(code&15)*int32(block.Q[k]) + int32(code>>4)*int32(block.Q[k+16])
		}
	}
	term := float32(sum-int32(f.Offset)*int32(block.Sum)) * formats.Half(step[2*col:])
	if f.HasMin {
		return float32(term) + float32(formats.Half(step[2*(PanelCols+col):])*block.Sum)
	}
	return term
}
