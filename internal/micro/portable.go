package micro

import (
	"math"
	"slices"
	"unsafe"

	"github.com/autotune/autotune/profiles"
)

// The portable routines round each product before adding it. The explicit conversions stop the
// compiler from fusing the two on some architectures and not on others.
const (
	goTile32 Routine = -1 - iota
	goTile64
	goDot32
	goDot64
	goCopy
	goPeak32
	goPeak64
	goRead

	// The routines of other files count down from these.
	goElementRoutines Routine = -100
	goWeightRoutines  Routine = -200
)

// Portable is plain Go. Its element-wise routines take any length, so they also finish what a vector
// routine leaves.
var Portable = &ISA{Name: "go", VectorBytes: 16, IntegerPeak: goIntegerPeak, Tools: Tools{
	Movers:       []Mover{{Copy: goCopy}},
	WeightTools:  portableWeightTools,
	ElementTools: portableElementTools,
	Peak:         [...]Routine{goPeak32, goPeak64},
	PeakFMAs:     2,
	Read:         goRead,
}}

func portableFamily(form Form, t profiles.Type, unit int, tile Routine, s shape) *Family {
	widths := slices.Repeat([]Strip{{tile, s.rows}}, s.cols)
	return &Family{ISA: Portable, Form: form, Type: t, Unit: unit, shapes: []shape{s}, widths: widths}
}

func portableFamilies() []*Family {
	return append([]*Family{
		portableFamily(Outer, profiles.F32, 4, goTile32, shape{4, PanelCols}),
		portableFamily(Outer, profiles.F64, 4, goTile64, shape{4, 8}),
		portableFamily(Dot, profiles.F32, 1, goDot32, shape{4, 4}),
		portableFamily(Dot, profiles.F64, 1, goDot64, shape{4, 4}),
		portableFamily(Elementwise, profiles.F32, 1, goRectify, shape{}),
	}, portableWeightFamilies()...)
}

func callPortable(r Routine, args *Args) {
	switch r {
	case 0:
		panic("kernels: the instruction set has no such routine")
	case goTile32:
		outerTiles[float32](args)
	case goTile64:
		outerTiles[float64](args)
	case goDot32:
		dotTiles[float32](args)
	case goDot64:
		dotTiles[float64](args)
	case goCopy:
		copyRows(args)
	case goPeak32:
		peak[float32](args, 4)
	case goPeak64:
		peak[float64](args, 2)
	case goRead:
		read(args)
	default:
		if r > goWeightRoutines {
			callPortableElementwise(r, args)
		} else {
			callPortableWeights(r, args)
		}
	}
}

type float interface{ float32 | float64 }

func at[T any](p unsafe.Pointer, offset int) *T { return (*T)(unsafe.Add(p, offset)) }

func values[T any](p unsafe.Pointer, n int) []T { return unsafe.Slice((*T)(p), n) }

func scalar[T float](s Scalar) T {
	if unsafe.Sizeof(T(0)) == 4 {
		return T(math.Float32frombits(uint32(s)))
	}
	return T(math.Float64frombits(uint64(s)))
}

// finish adds the sums of row i of a tile to C.
func finish[T float](args *Args, tile, i int, sums []T) {
	c := unsafe.Slice(at[T](args.C, tile*args.CNext+i*args.CRow), len(sums))
	for j, sum := range sums {
		update(args, &c[j], sum)
	}
}

func update[T float](args *Args, c *T, sum T) {
	sum = T(scalar[T](args.Alpha) * sum)
	if args.Beta != 0 {
		sum += T(scalar[T](args.Beta) * *c)
	}
	*c = sum
}

func outerTiles[T float](args *Args) {
	size := int(unsafe.Sizeof(T(0)))
	for tile := range args.Tiles {
		for i := range args.Rows {
			var row [PanelCols]T
			sums := row[:args.Cols]
			if args.Carry != nil {
				copy(sums, unsafe.Slice(at[T](args.Carry, tile*args.CarryNext+i*args.CarryRow), len(sums)))
			}
			a, b := tile*args.ANext+i*args.ARow, tile*args.BNext
			j := 0
			for ; j+8 <= len(sums); j += 8 {
				sumEight((*[8]T)(sums[j:]), args, a, b+j*size)
			}
			for ; j < len(sums); j++ {
				for k := range args.K {
					sums[j] += T(*at[T](args.A, a+k*args.ACol) * *at[T](args.B, b+j*size+k*args.BRow))
				}
			}
			finish(args, tile, i, sums)
		}
	}
}

// sumEight advances eight adjacent sums, which stay in registers. a and b are offsets into A and B.
func sumEight[T float](sums *[8]T, args *Args, a, b int) {
	s0, s1 := sums[0], sums[1]
	s2, s3 := sums[2], sums[3]
	s4, s5 := sums[4], sums[5]
	s6, s7 := sums[6], sums[7]
	for range args.K {
		x, y := *at[T](args.A, a), at[[8]T](args.B, b)
		s0 += T(x * y[0])
		s1 += T(x * y[1])
		s2 += T(x * y[2])
		s3 += T(x * y[3])
		s4 += T(x * y[4])
		s5 += T(x * y[5])
		s6 += T(x * y[6])
		s7 += T(x * y[7])
		a, b = a+args.ACol, b+args.BRow
	}
	*sums = [8]T{s0, s1, s2, s3, s4, s5, s6, s7}
}

func dotTiles[T float](args *Args) {
	for tile := range args.Tiles {
		for i := range args.Rows {
			a := unsafe.Slice(at[T](args.A, tile*args.ANext+i*args.ARow), args.K)
			for j := range args.Cols {
				sum := dot(a, unsafe.Slice(at[T](args.B, tile*args.BNext+j*args.BCol), args.K))
				update(args, at[T](args.C, tile*args.CNext+i*args.CRow+j*args.CCol), sum)
			}
		}
	}
}

func dot[T float](a, b []T) (sum T) {
	var lanes [16]T
	for k, x := range a {
		lanes[k%len(lanes)] += T(x * b[k])
	}
	for _, lane := range lanes {
		sum += lane
	}
	return sum
}

func copyRows(args *Args) {
	for tile := range args.Tiles {
		for i := range args.Rows {
			copy(unsafe.Slice(at[byte](args.C, tile*args.CNext+i*args.CRow), args.K),
				unsafe.Slice(at[byte](args.A, tile*args.ANext+i*args.ARow), args.K))
		}
	}
}

// peak does as much arithmetic as PeakFMAs vectors of the given number of lanes would.
func peak[T float](args *Args, lanes int) {
	var x, y [8]T
	var sums [8]T
	sumEight(&sums, &Args{A: unsafe.Pointer(&x), B: unsafe.Pointer(&y), K: args.K * lanes / 4}, 0, 0)
}

func read(args *Args) {
	var sum uint64
	for offset := 0; offset < args.K; offset += 64 {
		for stream := range ReadBytes / 64 {
			sum += uint64(*at[byte](args.A, stream*args.ARow+offset))
		}
	}
	args.Alpha = Scalar(sum) // keeps the loads alive
}
