package kernels

import (
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/loops"
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/internal/view"
	"github.com/autotune/autotune/profiles"
)

// Prepared is a [Gemm] that has been checked, and lacks only its data. It never changes, so any
// number of goroutines may run it at once. It follows its engine's profile as any call does.
type Prepared[T Float] struct {
	preparedCall[T]
	// small is nil unless the product is small, and is then what route and routine were chosen for.
	small   *loops.Small
	shape   uint32
	route   schedule.SmallRoute
	routine micro.Routine
	args    micro.SmallArgs
	// These are the elements from the first of each operand to its last.
	aLength, bLength, cLength int
	// exchanged says that c is a transposed view, so that signature is of cᵀ = bᵀ·aᵀ.
	exchanged bool
}

// A preparedCall is all that it takes to dispatch a product whose result is not transposed.
type preparedCall[T Float] struct {
	engine      *engine.Engine
	signature   engine.Signature
	alpha, beta T
}

func prepareCall[T Float](e *Engine, t profiles.Type, alpha T, a, b view.Layout, beta T, c view.Layout) preparedCall[T] {
	checkSizes(a, b, c)
	if c.Transposed() {
		a, b, c = b.Transpose(), a.Transpose(), c.Transpose()
	}
	return preparedCall[T]{e.orDefault(), engine.Signature{A: a, B: b, C: c, Kind: engine.Kind{Type: t}}, alpha, beta}
}

// Prepare takes the arguments of [Gemm], and keeps their sizes and strides but not their data.
// It panics if the sizes do not match.
func Prepare[T Float](e *Engine, alpha T, a, b Matrix[T], beta T, c Matrix[T]) *Prepared[T] {
	p := &Prepared[T]{preparedCall: prepareCall(e, typeOf[T](), alpha, a.v.Layout, b.v.Layout, beta, c.v.Layout), exchanged: c.v.Transposed()}
	s := &p.signature
	p.aLength, p.bLength, p.cLength = length(s.A), length(s.B), length(s.C)

	args, size := &p.args, int(unsafe.Sizeof(alpha))
	args.Rows, args.K = stepsOf(s.A, size, &args.ARow, &args.ACol)
	_, args.Cols = stepsOf(s.B, size, &args.BRow, &args.BCol)
	args.CRow, args.Alpha, args.Beta = s.C.Stride*size, micro.ScalarOf(alpha), micro.ScalarOf(beta)
	if small := p.engine.Settings().SmallKernel(s.Type); small != nil && alpha != 0 && isSmall(args.Rows, args.Cols, args.K) {
		p.small = small
		p.shape = shapeHash(args.Rows, args.Cols, args.K)
		args.Scaled = args.Alpha ^ small.One
		p.route = small.Route(args, s.A.Transposed(), s.B.Transposed())
		if p.route == schedule.OneCall {
			p.routine = small.Routine(args.Cols)
		}
	}
	return p
}

func length(l view.Layout) int {
	if l.Empty() {
		return 0
	}
	return l.Length()
}

// Run sets c = alpha·a·b + beta·c, where each slice starts with the first element of its matrix.
// It panics, before it touches c, if a slice is too short or c shares an element with a or b.
func (p *Prepared[T]) Run(c, a, b []T) {
	if p.exchanged {
		a, b = b, a
	}
	size := int(unsafe.Sizeof(p.alpha))
	x := unsafe.Pointer(unsafe.SliceData(a))
	y := unsafe.Pointer(unsafe.SliceData(b))
	out := unsafe.Pointer(unsafe.SliceData(c))
	if p.small == nil || len(a) < p.aLength || len(b) < p.bLength || len(c) < p.cLength ||
		p.engine.Small(typeOf[T](), p.shape, x, y, out, p.aLength*size, p.bLength*size, p.cLength*size) == nil {
		runBatch(&p.preparedCall, 1, Steps{}, c, a, b)
		return
	}
	args := p.args
	args.A, args.B, args.C = x, y, out
	if p.route == schedule.OneCall {
		p.routine.CallSmall(&args)
	} else {
		p.small.Follow(p.route, &args)
	}
}

// Steps counts the elements from the start of one product's matrix to that of the next, in a batch.
// A step of 0 gives all the products the same a or b. A step may be shorter than a row, as for the
// heads of attention that lie side by side in one buffer.
type Steps struct{ C, A, B int }

// RunBatch is [Prepared.Run] for count products that lie steps apart. Without [Config.FastMath], each result
// has the bits that Run gives it. Threads split the batch, and an operand that all share is packed once.
//
// It panics, before it touches c, if count or a step is negative, if a slice is too short, or if a result
// shares an element with another or with any input.
func (p *Prepared[T]) RunBatch(count int, steps Steps, c, a, b []T) {
	checkBatch(count, steps)
	if p.exchanged {
		a, b = b, a
		steps.A, steps.B = steps.B, steps.A
	}
	runBatch(&p.preparedCall, count, steps, c, a, b)
}

func checkBatch(count int, steps Steps) {
	if min(count, steps.C, steps.A, steps.B) < 0 {
		panic(fmt.Sprintf("kernels: a batch of %d with steps %+v: none may be negative", count, steps))
	}
}

func runBatch[T Float, B Float | Half](p *preparedCall[T], count int, steps Steps, c, a []T, b []B) {
	s, size := p.signature, int(unsafe.Sizeof(p.alpha))
	if count == 0 {
		return
	}
	if count == 1 {
		steps = Steps{}
	}
	x := seriesOf(a, s.A, count, steps.A)
	y := seriesOf(b, s.B, count, steps.B)
	out := seriesOf(c, s.C, count, steps.C)
	if s.C.Empty() {
		return
	}
	if count > 1 && out.overlapsItself() {
		panic("kernels: two results of a batch share an element")
	}
	if !s.A.Empty() && (out.overlaps(x) || out.overlaps(y)) {
		panic(overlapMessage)
	}
	if s.A.Empty() || p.alpha == 0 {
		for i := range count {
			view.Scale(view.Matrix[T]{Data: &c[i*steps.C], Layout: s.C}, p.beta)
		}
		return
	}
	if count > 1 {
		s.Op = profiles.BatchMatMul
		s.Batch = count
		s.SharedA = steps.A == 0
		s.SharedB = steps.B == 0
	}
	choice := p.engine.Dispatch(&s)
	choice.Call.Multiply(unsafe.Pointer(&a[0]), unsafe.Pointer(&b[0]), unsafe.Pointer(&c[0]), micro.ScalarOf(p.alpha), micro.ScalarOf(p.beta),
		count, loops.Steps{A: steps.A * size, B: steps.B * int(unsafe.Sizeof(b[0])), C: steps.C * size})
	choice.Done()
}

// seriesOf returns the bytes of count matrices in data. It panics if data is too short for them.
func seriesOf[T Float | Half](data []T, l view.Layout, count, step int) series {
	overflow, last := bits.Mul(uint(count-1), uint(step))
	if need := length(l); need > 0 && (overflow != 0 || need > len(data) || last > uint(len(data)-need)) {
		panic(fmt.Sprintf("kernels: a slice of %d elements is too short for %d matrices of %d×%d with stride %d, %d apart",
			len(data), count, l.Height, l.Width, l.Pitch(), step))
	}
	first := Matrix[T]{view.Matrix[T]{Data: unsafe.SliceData(data), Layout: l}}
	return series{first.footprint(), uintptr(count), uintptr(step) * unsafe.Sizeof(data[0])}
}
