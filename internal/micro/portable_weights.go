package micro

import (
	"math"
	"unsafe"

	"github.com/autotune/autotune/internal/formats"
	"github.com/autotune/autotune/profiles"
)

const (
	goWidenF16 = goWeightRoutines - iota
	goWidenBF16
	goNarrowF16
	goNarrowBF16
	goQuantise
	goQuantiseBF16
	goIntegerPeak
	goMoveBits
	// goFormats, less a format's type, multiplies by it if it is quantised, and else unpacks it.
	goFormats
)

var portableWeightTools = WeightTools{
	Unpack: portableUnpack(), Widen: [...]Routine{profiles.F16: goWidenF16, profiles.BF16: goWidenBF16},
	Narrow:   [...]Routine{profiles.F16: goNarrowF16, profiles.BF16: goNarrowBF16},
	Quantise: Quantisers{goQuantise, goQuantiseBF16}, MoveBits: goMoveBits,
}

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
			families = append(families, portableFamily(Panels, f.Type, PanelCols, goFormats-Routine(f.Type), shape{portableRows, PanelCols}))
		}
	}
	return families
}

func callPortableWeights(r Routine, args *Args) {
	switch r {
	case goWidenF16:
		widenRows(formats.Of(profiles.F16), args)
	case goWidenBF16:
		widenRows(formats.Of(profiles.BF16), args)
	case goNarrowF16:
		narrowRow(formats.ToFloat16, args)
	case goNarrowBF16:
		narrowRow(formats.ToBFloat16, args)
	case goQuantise, goQuantiseBF16:
		quantise(r == goQuantiseBF16, args)
	case goMoveBits:
		moveBits(args)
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

func widenRows(f *formats.Format, args *Args) {
	for i := range args.Rows {
		for k := range args.K {
			*at[float32](args.C, i*args.CRow+4*k) = f.Value(at[[2]byte](args.A, i*args.ARow+2*k)[:])
		}
	}
}

func narrowRow(round func(float32) uint16, args *Args) {
	for k := range args.K {
		*at[uint16](args.C, 2*k) = round(*at[float32](args.A, 4*k))
	}
}

func unpack(f *formats.Format, args *Args) {
	for s := range args.K {
		step := unsafe.Slice(at[byte](args.B, s*f.StepBytes), f.StepBytes)
		for k := range 1 << f.Shift {
			row := at[[PanelCols]float32](args.C, (s<<f.Shift+k)*args.CRow)
			for col := range row {
				row[col] = f.Value(step[f.Place(col, k):])
			}
		}
	}
}

func quantise(fromBF16 bool, args *Args) {
	for i := range args.K {
		var x [32]float32
		if fromBF16 {
			for k, bits := range at[[32]uint16](args.A, i*64) {
				x[k] = math.Float32frombits(uint32(bits) << 16)
			}
		} else {
			x = *at[[32]float32](args.A, i*128)
		}
		var largest float32
		for _, value := range x {
			largest = max(largest, value, -value)
		}
		block := Block{Scale: largest/127 + float32(0*largest)}
		inverse := 127 / max(largest, minLargest)
		for k, value := range x {
			block.Q[k] = int8(math.RoundToEven(float64(value * inverse)))
			block.HalfSums[k/16] += float32(block.Q[k])
		}
		block.Sum = block.HalfSums[0] + block.HalfSums[1]
		block.Less8, block.Less128 = -8*int32(block.Sum), -128*int32(block.Sum)
		block.HalfLess4 = [2]int32{-4 * int32(block.HalfSums[0]), -4 * int32(block.HalfSums[1])}
		*at[Block](args.C, i*int(unsafe.Sizeof(block))) = block
	}
}

const portableRows = 4

func quantisedTiles(f *formats.Format, args *Args) {
	blocks := 1 << f.Shift / formats.BlockValues
	for tile := range args.Tiles {
		var sums [portableRows][PanelCols]float32
		for s := range args.K {
			step := unsafe.Slice(at[byte](args.B, tile*args.BNext+s*f.StepBytes), f.StepBytes)
			for col := range PanelCols {
				u := f.Unpack(step, col)
				for b := range blocks {
					w := decodeSlice(f, &u, b)
					for i := range args.Rows {
						block := at[Block](args.A, tile*args.ANext+i*args.ARow+(s*blocks+b)*int(unsafe.Sizeof(Block{})))
						sums[i][col] += float32(w.dot(f, block) * block.Scale)
					}
				}
			}
		}
		for i := range args.Rows {
			finish(args, tile, i, sums[i][:])
		}
	}
}

// A weightSlice is the weights of one column that meet a Block, and the factors of their groups.
type weightSlice struct {
	levels       [formats.BlockValues]int8
	scales, mins [2]float32
}

func decodeSlice(f *formats.Format, u *formats.Unpacked, slice int) (w weightSlice) {
	for k := range w.levels {
		w.levels[k] = f.Level(u, slice*len(w.levels)+k)
	}
	groups := len(w.levels) / f.Group
	for g := range groups {
		w.scales[g], w.mins[g] = f.Factors(u, slice*groups+g)
	}
	return w
}

// dot returns the dot product with the block's integers.
func (w *weightSlice) dot(f *formats.Format, block *Block) (term float32) {
	for g, k := 0, 0; k < len(w.levels); g++ {
		var sum, total int32
		for end := k + f.Group; k < end; k++ {
			sum += int32(w.levels[k]) * int32(block.Q[k])
			total += int32(block.Q[k])
		}
		term += float32(float32(sum) * w.scales[g])
		if f.Min.Present() {
			term += float32(w.mins[g] * float32(total))
		}
	}
	return term
}
