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
	// These are the passes of a softmax over K values, at least a [Granule]. C may be A.
	//
	//	LargestScaled  sets Scaled to the largest of Alpha·A. That may or may not be a NaN among them.
	//	Exponentiate   sets C = exp(Alpha·A − Beta), and Scaled to the sum of that.
	//	Scale          sets C = Alpha·A.
	//
	// Of the last granule, the sum takes only the last Cols values. The rest overlap the granule before, or are padding.
	LargestScaled, Exponentiate, Scale Routine
}

const (
	goRectify = goElementRoutines - iota
	goLargestScaled
	goScale
	goExponentiate
	goFinish // and one below it for each further activation
)

var portableElementTools = ElementTools{
	Rectify:       goRectify,
	Finish:        [...]Routine{goFinish, goFinish - 1, goFinish - 2, goFinish - 3},
	LargestScaled: goLargestScaled, Scale: goScale, Exponentiate: goExponentiate,
}

func callPortableElementwise(r Routine, args *Args) {
	switch r {
	case goRectify:
		rectify(args)
	case goLargestScaled, goExponentiate, goScale:
		softmaxPass(r, args)
	default:
		activateRows(Activation(goFinish-r), args)
	}
}

func softmaxPass(r Routine, args *Args) {
	alpha, beta := scalar[float32](args.Alpha), scalar[float32](args.Beta)
	out := values[float32](args.C, args.K)
	largest := float32(math.Inf(-1))
	var sum float64
	for i, x := range values[float32](args.A, args.K) {
		x = float32(alpha * x) // the conversion forbids fusing
		switch r {
		case goLargestScaled:
			largest = max(largest, x)
		case goScale:
			out[i] = x
		default:
			out[i] = float32(math.Exp(float64(x - beta)))
			if isPadding := args.K == Granule && i < Granule-args.Cols; !isPadding {
				sum += float64(out[i])
			}
		}
	}
	args.Scaled = ScalarOf(float32(sum))
	if r == goLargestScaled {
		args.Scaled = ScalarOf(largest)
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
