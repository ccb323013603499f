//go:build linux && cgo

package main

import (
	"bytes"
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// A job is one row of the table: a problem, or its counterpart in complex numbers.
type job struct {
	profiles.Problem
	Complex bool
	// Cold says that the operands are evicted from the caches before each call.
	Cold bool
}

// operands are a job's dense matrices.
type operands struct{ a, b, c []byte }

func (j job) String() string {
	if j.Complex {
		return fmt.Sprintf("c%d %dx%dx%d %s", 8*j.elementSize(), j.M, j.N, j.K, j.Trans())
	}
	return j.Problem.String()
}

func (j job) cache() profiles.CacheState {
	if j.Cold {
		return profiles.Cold
	}
	return profiles.Warm
}

func (j job) stored() bool { return j.Op == profiles.Weights }

func (j job) batched() bool { return j.Op == profiles.BatchMatMul }

// count is the number of products.
func (j job) count() int { return max(j.Batch, 1) }

// steps returns the numbers of elements between the products of a batch, which lie end to end.
func (j job) steps() (a, b, c int) {
	if !j.SharedA {
		a = j.M * j.K
	}
	if !j.SharedB {
		b = j.K * j.N
	}
	return a, b, j.M * j.N
}

// inputType is the type of the numbers in A.
func (j job) inputType() profiles.Type {
	if j.BF16Input {
		return profiles.BF16
	}
	return j.realType()
}

// realType is the type of the numbers in C.
func (j job) realType() profiles.Type {
	if j.stored() {
		return profiles.F32
	}
	return j.Type
}

// elementSize is the size in bytes of an element of C.
func (j job) elementSize() int {
	_, size := j.realType().Block()
	if j.Complex {
		return 2 * size
	}
	return size
}

// realProblem returns a real problem that takes as many operations as the job.
func (j job) realProblem() profiles.Problem {
	p := j.Problem
	if j.Complex {
		p.N, p.K = 2*p.N, 2*p.K
	}
	return p
}

// sizes returns the sizes of A, B and C in bytes.
func (j job) sizes() (a, b, c int) {
	size := j.elementSize()
	stepA, stepB, stepC := j.steps()
	others := j.count() - 1
	a = (j.M*j.K + others*stepA) * size
	b = (j.K*j.N + others*stepB) * size
	c = j.count() * stepC * size
	if j.BF16Input {
		a /= 2
	}
	if j.stored() {
		values, bytes := j.Type.Block()
		b = j.K / values * j.N * bytes
	}
	return a, b, c
}

// strides returns the row strides of A and B in elements.
func (j job) strides() (a, b int) {
	a, b = j.K, j.N
	if j.TransA {
		a = j.M
	}
	if j.TransB {
		b = j.K
	}
	return a, b
}

func view[T any](b []byte) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), len(b)/int(unsafe.Sizeof(element)))
}

func views[T any](o operands) (a, b, c []T) { return view[T](o.a), view[T](o.b), view[T](o.c) }

// fill sets A and B to random values between -1 and 1.
func (j job) fill(o operands) error {
	rng := rand.New(rand.NewPCG(1, 2))
	if err := fillRandom(o.a, j.inputType(), rng); err != nil {
		return err
	}
	return fillRandom(o.b, j.Type, rng)
}

func fillRandom(dst []byte, t profiles.Type, rng *rand.Rand) error {
	// Encoding is slow, so one run of values is repeated. A prime number of blocks keeps rows unlike.
	block, _ := t.Block()
	values := make([]float32, max(block, 32)*4099)
	for i := range values {
		values[i] = 2*rng.Float32() - 1
	}
	if t == profiles.F64 {
		doubles := view[float64](dst)
		run := doubles[:min(len(doubles), len(values))]
		for i := range run {
			run[i] = float64(values[i]) / 1.1 // Use the whole mantissa.
		}
		repeat(doubles, run)
		return nil
	}
	raw, err := kernels.Encode(t, values)
	if err == nil {
		repeat(dst, raw)
	}
	return err
}

func repeat[T any](dst, run []T) {
	for chunk := range slices.Chunk(dst, len(run)) {
		copy(chunk, run)
	}
}

// poison fills C with NaN, so that a result left by another library cannot pass the check.
func (o operands) poison() { repeat(o.c, bytes.Repeat([]byte{0xff}, 4096)) }

// element returns the i-th element of a dense operand.
func (j job) element(operand []byte, i int) complex128 {
	switch double := j.Type == profiles.F64; {
	case j.Complex && double:
		return view[complex128](operand)[i]
	case j.Complex:
		return complex128(view[complex64](operand)[i])
	case double:
		return complex(view[float64](operand)[i], 0)
	default:
		return complex(float64(view[float32](operand)[i]), 0)
	}
}

func (j job) elementOfA(a []byte, i int) complex128 {
	if j.BF16Input {
		return complex(float64(math.Float32frombits(uint32(view[uint16](a)[i])<<16)), 0)
	}
	return j.element(a, i)
}

// A sample is what one element of C has to be.
type sample struct {
	index     int
	want      complex128
	tolerance float64
}

// samples works out the corners of C and some random elements in double precision.
func (j job) samples(o operands) ([]sample, error) {
	// Rounding errors add up like a random walk, so they scale with the 2-norm of the terms.
	accuracy := 1e-4
	if j.Type == profiles.F64 {
		accuracy = 1e-12
	} else if j.Type != profiles.F32 && !j.BF16Input {
		accuracy = 3e-2 // Activations may be rounded to 8 bits.
	}
	rng := rand.New(rand.NewPCG(3, 4))
	stepA, stepB, stepC := j.steps()
	total := j.count() * stepC
	indices := []int{0, j.N - 1, total - j.N, total - 1}
	for range 60 {
		indices = append(indices, rng.IntN(total))
	}
	var samples []sample
	for _, index := range indices {
		product, row, col := index/stepC, index%stepC/j.N, index%j.N
		b, err := j.columnOfB(o.b[product*stepB*j.elementSize():], col)
		if err != nil {
			return nil, err
		}
		var sum complex128
		var squares float64
		for k := range j.K {
			at := row*j.K + k
			if j.TransA {
				at = k*j.M + row
			}
			term := j.elementOfA(o.a, product*stepA+at) * b(k)
			sum += term
			squares += real(term)*real(term) + imag(term)*imag(term)
		}
		samples = append(samples, sample{index, sum, accuracy * math.Sqrt(squares)})
	}
	return samples, nil
}

func (j job) columnOfB(b []byte, col int) (func(k int) complex128, error) {
	switch {
	case j.stored():
		size := len(b) / j.N
		values, err := kernels.Decode(j.Type, b[col*size:][:size])
		return func(k int) complex128 { return complex(float64(values[k]), 0) }, err
	case j.TransB:
		return func(k int) complex128 { return j.element(b, col*j.K+k) }, nil
	default:
		return func(k int) complex128 { return j.element(b, k*j.N+col) }, nil
	}
}

// check reports an element of C that was not written, or that differs from its sample.
func (j job) check(c []byte, samples []sample) error {
	for i := range len(c) / j.elementSize() {
		if x := j.element(c, i); math.IsNaN(real(x)) || math.IsNaN(imag(x)) {
			return fmt.Errorf("element %d,%d is NaN", i/j.N, i%j.N)
		}
	}
	for _, s := range samples {
		if got := j.element(c, s.index); cmplx.Abs(got-s.want) > s.tolerance {
			return fmt.Errorf("element %d,%d is %.6g, want %.6g", s.index/j.N, s.index%j.N, got, s.want)
		}
	}
	return nil
}
