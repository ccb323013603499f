package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"unsafe"

	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/kernels"
)

// A layout is the size that varies, the elements between rows, and those from a cache line to each operand.
type layout struct{ n, padding, offset int }

func (l layout) String() string {
	switch {
	case l.padding > 0:
		return fmt.Sprintf("n=%d with padded rows", l.n)
	case l.offset > 0:
		return fmt.Sprintf("n=%d misaligned", l.n)
	}
	return fmt.Sprintf("n=%d", l.n)
}

// library is the part of gonum's interfaces that is timed.
type library interface {
	blas.Float32
	blas.Float64
	blas.Complex128
}

// An entry is a public entry point, with one size that varies.
type entry struct {
	name    string
	inGonum bool
	prepare func(layout, library) func()
}

// values returns so many ordinary ones, which also serve as 16-bit or complex numbers.
func values[T any](l layout, count int) []T {
	size := int(unsafe.Sizeof(*new(T)))
	memory := scratch.Allocate((count + l.offset + 2) * size)
	words := unsafe.Slice((*uint16)(unsafe.Pointer(&memory[0])), len(memory)/2)
	for i := range words {
		words[i] = 0x3f00 | uint16(rand.Uint32())&0x807f
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), count+l.offset)[l.offset:]
}

func matrix[T kernels.Float | kernels.Half](l layout, rows, cols int, transposed bool) (kernels.Matrix[T], []T) {
	if transposed {
		m, data := matrix[T](l, cols, rows, false)
		return m.T(), data
	}
	data := values[T](l, rows*(cols+l.padding))
	return kernels.Strided(rows, cols, cols+l.padding, data), data
}

// sizesOf reads a shape such as "64×n×128".
func sizesOf(shape string, n int) (sizes [3]int) {
	for i, word := range strings.Split(shape, "×") {
		sizes[i] = n
		_, _ = fmt.Sscan(word, &sizes[i]) // which leaves it at n for "n"
	}
	return sizes
}

func entries() (all []entry) {
	add := func(name string, inGonum bool, prepare func(layout, library) func()) {
		all = append(all, entry{name, inGonum, prepare})
	}
	for _, shape := range []string{"n×96×96", "96×n×96", "96×96×n", "n×n×n", "1×n×128", "1×128×n"} {
		for _, trans := range []string{"NN", "NT", "TN"} {
			add("Gemm f32 "+shape+" "+trans, false, gemm[float32](shape, trans))
			add("Gemm f64 "+shape+" "+trans, false, gemm[float64](shape, trans))
		}
	}
	for _, shape := range []string{"n×n×32", "n×32×n"} {
		add("RunBatch "+shape, false, batch(shape))
	}
	for _, shape := range []string{"1×n×128", "1×256×n", "16×256×n"} {
		add("PrepareHalf "+shape+" NN", false, half(shape, false))
		add("PrepareHalf "+shape+" NT", false, half(shape, true))
	}
	for _, format := range []kernels.Format{kernels.F16, kernels.Q8_0, kernels.Q4_K} {
		for _, shape := range []string{"n×256×256", "1×n×256", "32×n×256"} {
			add(fmt.Sprint("Linear ", format, " ", shape), false, linear(shape, format))
		}
	}
	all = append(all, elementwise...)
	for _, rows := range []int{64, 2048} {
		add(fmt.Sprintf("Sgemv N %d×n", rows), true, gemv(rows, blas.NoTrans, library.Sgemv))
		add(fmt.Sprintf("Sgemv T %d×n", rows), true, gemv(rows, blas.Trans, library.Sgemv))
		add(fmt.Sprintf("Dgemv N %d×n", rows), true, gemv(rows, blas.NoTrans, library.Dgemv))
		add(fmt.Sprintf("Dgemv T %d×n", rows), true, gemv(rows, blas.Trans, library.Dgemv))
		add(fmt.Sprintf("Sger %d×n", rows), true, ger(rows, library.Sger))
		add(fmt.Sprintf("Dger %d×n", rows), true, ger(rows, library.Dger))
	}
	return append(all, squareRoutines()...)
}

func gemm[T kernels.Float](shape, trans string) func(layout, library) func() {
	return func(l layout, _ library) func() {
		s := sizesOf(shape, l.n)
		a, _ := matrix[T](l, s[0], s[2], trans[0] == 'T')
		b, _ := matrix[T](l, s[2], s[1], trans[1] == 'T')
		c, _ := matrix[T](l, s[0], s[1], false)
		return func() { kernels.MatMul(c, a, b) }
	}
}

func batch(shape string) func(layout, library) func() {
	const count = 12
	return func(l layout, _ library) func() {
		s := sizesOf(shape, l.n)
		a, oneA := matrix[float32](l, s[0], s[2], false)
		b, oneB := matrix[float32](l, s[2], s[1], false)
		c, oneC := matrix[float32](l, s[0], s[1], false)
		steps := kernels.Steps{A: len(oneA), B: len(oneB), C: len(oneC)}
		x, y, out := values[float32](l, count*steps.A), values[float32](l, count*steps.B), values[float32](l, count*steps.C)
		p := kernels.Prepare(nil, 1, a, b, 0, c)
		return func() { p.RunBatch(count, steps, out, x, y) }
	}
}

func half(shape string, transposed bool) func(layout, library) func() {
	return func(l layout, _ library) func() {
		s := sizesOf(shape, l.n)
		a, x := matrix[float32](l, s[0], s[2], false)
		b, y := matrix[kernels.Float16](l, s[2], s[1], transposed)
		c, out := matrix[float32](l, s[0], s[1], false)
		p := kernels.PrepareHalf(nil, 1, a, b, 0, c)
		return func() { p.Run(out, x, y) }
	}
}

func linear(shape string, format kernels.Format) func(layout, library) func() {
	return func(l layout, _ library) func() {
		s := sizesOf(shape, l.n)
		w := must(kernels.NewWeights(format, s[1], s[2], must(kernels.Encode(format, values[float32](l, s[1]*s[2])))))
		a, _ := matrix[float32](l, s[0], s[2], false)
		c, _ := matrix[float32](l, s[0], s[1], false)
		fused := kernels.Fused{Bias: values[float32](l, s[1]), Activation: kernels.GELU}
		return func() { kernels.Linear(nil, c, a, w, fused) }
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var elementwise = []entry{
	{name: "Widen", prepare: func(l layout, _ library) func() {
		dst, src := values[float32](l, l.n), values[kernels.Float16](l, l.n)
		return func() { kernels.Widen(dst, src) }
	}},
	{name: "Narrow", prepare: func(l layout, _ library) func() {
		dst, src := values[kernels.Float16](l, l.n), values[float32](l, l.n)
		return func() { kernels.Narrow(dst, src) }
	}},
	{name: "ReLU", prepare: func(l layout, _ library) func() {
		dst, src := values[float32](l, l.n), values[float32](l, l.n)
		return func() { kernels.ReLU(nil, dst, src) }
	}},
	{name: "Softmax 32×n", prepare: func(l layout, _ library) func() {
		dst, _ := matrix[float32](l, 32, l.n, false)
		src, _ := matrix[float32](l, 32, l.n, false)
		return func() { kernels.Softmax(dst, src, 1, l.n) }
	}},
}

func gemv[T kernels.Float](rows int, t blas.Transpose, routine func(library, blas.Transpose, int, int, T, []T, int, []T, int, T, []T, int)) func(layout, library) func() {
	return func(l layout, lib library) func() {
		_, a := matrix[T](l, rows, l.n, false)
		x, y := values[T](l, rows+l.n), values[T](l, rows+l.n)
		return func() { routine(lib, t, rows, l.n, 1, a, l.n+l.padding, x, 1, 0, y, 1) }
	}
}

func ger[T kernels.Float](rows int, routine func(library, int, int, T, []T, int, []T, int, []T, int)) func(layout, library) func() {
	return func(l layout, lib library) func() {
		_, a := matrix[T](l, rows, l.n, false)
		x, y := values[T](l, rows), values[T](l, l.n)
		return func() { routine(lib, rows, l.n, 1, x, 1, y, 1, a, l.n+l.padding) }
	}
}

// squares are n×n operands. unity is all but the identity, so that repeated calls leave values as they are.
type squares struct {
	n, stride      int
	a, b, c, unity []float64
}

func squareRoutines() (all []entry) {
	const lower, left, plain, nonUnit = blas.Lower, blas.Left, blas.NoTrans, blas.NonUnit
	for name, routine := range map[string]func(library, *squares){
		"Dgemm": func(l library, s *squares) {
			l.Dgemm(plain, plain, s.n, s.n, s.n, 1, s.a, s.stride, s.b, s.stride, 0, s.c, s.stride)
		},
		"Dsymm": func(l library, s *squares) {
			l.Dsymm(left, lower, s.n, s.n, 1, s.a, s.stride, s.b, s.stride, 0, s.c, s.stride)
		},
		"Dsyrk": func(l library, s *squares) { l.Dsyrk(lower, plain, s.n, s.n, 1, s.a, s.stride, 0, s.c, s.stride) },
		"Dsyr2k": func(l library, s *squares) {
			l.Dsyr2k(lower, plain, s.n, s.n, 1, s.a, s.stride, s.b, s.stride, 0, s.c, s.stride)
		},
		"Dtrmm": func(l library, s *squares) {
			l.Dtrmm(left, lower, plain, nonUnit, s.n, s.n, 1, s.unity, s.stride, s.c, s.stride)
		},
		"Dtrsm": func(l library, s *squares) {
			l.Dtrsm(left, lower, plain, nonUnit, s.n, s.n, 1, s.unity, s.stride, s.c, s.stride)
		},
		"Dsymv":  func(l library, s *squares) { l.Dsymv(lower, s.n, 1, s.a, s.stride, s.b, 1, 0, s.c, 1) },
		"Dsyr2":  func(l library, s *squares) { l.Dsyr2(lower, s.n, 1, s.a, 1, s.b, 1, s.c, s.stride) },
		"Dtrmv":  func(l library, s *squares) { l.Dtrmv(lower, plain, nonUnit, s.n, s.unity, s.stride, s.c, 1) },
		"Dtrsv":  func(l library, s *squares) { l.Dtrsv(lower, plain, nonUnit, s.n, s.unity, s.stride, s.c, 1) },
		"Idamax": func(l library, s *squares) { l.Idamax(s.n, s.a, 1) },
		"Dswap":  func(l library, s *squares) { l.Dswap(s.n, s.a, 1, s.b, 1) },
		"Dnrm2":  func(l library, s *squares) { l.Dnrm2(s.n, s.a, 1) },
	} {
		all = append(all, entry{name, true, func(l layout, lib library) func() {
			stride := l.n + l.padding
			square := func() []float64 { return values[float64](l, l.n*stride) }
			s := &squares{n: l.n, stride: stride, a: square(), b: square(), c: square(), unity: square()}
			for i := range s.unity {
				s.unity[i] = 0x1p-60 // stock gonum would skip zeros
			}
			for i := range l.n {
				s.unity[i*stride+i] = 1
			}
			return func() { routine(lib, s) }
		}})
	}
	return append(all, entry{"Zgemm", true, func(l layout, lib library) func() {
		n := min(l.n, 128) // stock gonum takes long
		stride := n + l.padding
		a, b, c := values[complex128](l, n*stride), values[complex128](l, n*stride), values[complex128](l, n*stride)
		return func() { lib.Zgemm(plain, plain, n, n, n, 1, a, stride, b, stride, 0, c, stride) }
	}})
}
