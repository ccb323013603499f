package micro

import (
	"math"
	"unsafe"
)

// An Activation is a function of one float32.
type Activation uint8

// The activations.
const (
	Identity Activation = iota
	GELU
	SiLU
	ReLU
)

// ElementTools are the routines that work on float32 values one by one.
type ElementTools struct {
	// Rectify writes 0 where A is at most 0, and B elsewhere, for K values. K is a multiple of [Granule].
	Rectify Routine
	// Finish sets C = activation(A)·B + Carry, rounding each step, for Rows rows of Cols values.
	// B and Carry may be nil, with a stride of zero, and any input may be C.
	// It prefetches B and Carry, Ahead bytes on.
	Finish [ReLU + 1]Routine
	// Scale sets C = Alpha·A, and Exponentiate sets C = exp(A − Alpha), for K values, a multiple of [Granule].
	// Each also combines the i-th result into the (i mod Granule)-th value at Carry: Scale keeps the larger, or
	// either if one is NaN, and Exponentiate adds it.
	Scale, Exponentiate Routine
}

const (
	goRectify = goElementRoutines - iota
	goScale
	goExponentiate
	goFinish // and one below it for each further activation
)

var portableElementTools = ElementTools{
	Rectify: goRectify,
	Finish:  [...]Routine{goFinish, goFinish - 1, goFinish - 2, goFinish - 3},
	Scale:   goScale, Exponentiate: goExponentiate,
}

func callPortableElementwise(r Routine, args *Args) {
	switch r {
	case goRectify:
		rectify(args)
	case goScale:
		reduce(args, func(x, alpha float32) float32 { return x * alpha }, func(a, b float32) float32 { return max(a, b) })
	case goExponentiate:
		reduce(args, func(x, alpha float32) float32 { return float32(math.Exp(float64(x - alpha))) }, func(a, b float32) float32 { return a + b })
	default:
		activateRows(Activation(goFinish-r), args)
	}
}

func reduce(args *Args, result, combine func(x, y float32) float32) {
	out := values[float32](args.C, args.K)
	lanes := values[float32](args.Carry, Granule)
	alpha := math.Float32frombits(uint32(args.Alpha))
	for i, x := range values[float32](args.A, args.K) {
		out[i] = result(x, alpha)
		lanes[i%Granule] = combine(lanes[i%Granule], out[i])
	}
}

func rectify(args *Args) {
	x := values[float32](args.A, args.K)
	y := values[float32](args.B, args.K)
	out := values[float32](args.C, args.K)
	for i := range out {
		if x[i] <= 0 {
			out[i] = 0
		} else {
			out[i] = y[i]
		}
	}
}

func activateRows(a Activation, args *Args) {
	for i := range args.Rows {
		for j, x := range unsafe.Slice(at[float32](args.A, i*args.ARow), args.Cols) {
			x = a.of(x)
			if args.B != nil {
				x = float32(x * *at[float32](args.B, i*args.BRow+4*j)) // the conversion forbids fusing
			}
			if args.Carry != nil {
				x += *at[float32](args.Carry, i*args.CarryRow+4*j)
			}
			*at[float32](args.C, i*args.CRow+4*j) = x
		}
	}
}

func (a Activation) of(value float32) float32 {
	switch {
	case a == ReLU && value <= 0:
		return 0
	case a == ReLU || a == Identity:
		return value
	}
	x := max(float64(value), -math.MaxFloat32) // or −Inf would give NaN
	t := x
	if a == GELU {
		t = 2 * math.Sqrt2 / math.SqrtPi * (x + 0.044715*x*x*x)
	}
	return float32(x / (1 + math.Exp(-t)))
}
