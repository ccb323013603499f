//go:build linux && cgo

package main

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/autotune/autotune/kernels/gonumblas"
	"github.com/autotune/autotune/profiles"
)

type goBLAS interface {
	blas.Float32
	blas.Float64
	blas.Complex64
	blas.Complex128
}

var transposes = map[bool]blas.Transpose{false: blas.NoTrans, true: blas.Trans}

func prepareGonumblas(j job, o operands) ([]method, error) {
	return []method{goGemm(gonumblas.Implementation{Engine: engine}, j, o)}, nil
}

func prepareGonum(j job, o operands) ([]method, error) {
	methods := []method{goGemm(gonum.Implementation{}, j, o)}
	if v, ok := asGemv(j, o); ok {
		methods = append(methods, goGemv(gonum.Implementation{}, j.Type, v, o.c))
	}
	return methods, nil
}

// goGemm calls through the interface, as blas64 does. Each type has its own loop, since a method
// value would add a call.
func goGemm(impl goBLAS, j job, o operands) method {
	tA, tB := transposes[j.TransA], transposes[j.TransB]
	m, n, k := j.M, j.N, j.K
	lda, ldb := j.strides()
	return method{"gemm", func(calls int) {
		switch double := j.Type == profiles.F64; {
		case j.Complex && double:
			for a, b, c := views[complex128](o); calls > 0; calls-- {
				impl.Zgemm(tA, tB, m, n, k, 1, a, lda, b, ldb, 0, c, n)
			}
		case j.Complex:
			for a, b, c := views[complex64](o); calls > 0; calls-- {
				impl.Cgemm(tA, tB, m, n, k, 1, a, lda, b, ldb, 0, c, n)
			}
		case double:
			for a, b, c := views[float64](o); calls > 0; calls-- {
				impl.Dgemm(tA, tB, m, n, k, 1, a, lda, b, ldb, 0, c, n)
			}
		default:
			for a, b, c := views[float32](o); calls > 0; calls-- {
				impl.Sgemm(tA, tB, m, n, k, 1, a, lda, b, ldb, 0, c, n)
			}
		}
	}}
}

func goGemv(impl goBLAS, t profiles.Type, v gemvCall, result []byte) method {
	tA, o := transposes[v.transposed], operands{v.matrix, v.vector, result}
	return method{"gemv", func(calls int) {
		if t == profiles.F64 {
			for a, x, y := views[float64](o); calls > 0; calls-- {
				impl.Dgemv(tA, v.rows, v.cols, 1, a, v.cols, x, 1, 0, y, 1)
			}
		} else {
			for a, x, y := views[float32](o); calls > 0; calls-- {
				impl.Sgemv(tA, v.rows, v.cols, 1, a, v.cols, x, 1, 0, y, 1)
			}
		}
	}}
}

// A gemvCall multiplies a matrix, stored as rows×cols, or its transpose by a vector.
type gemvCall struct {
	transposed     bool
	rows, cols     int
	matrix, vector []byte
}

// asGemv restates a real job whose result is one row or one column.
func asGemv(j job, o operands) (gemvCall, bool) {
	v := gemvCall{j.TransA, j.M, j.K, o.a, o.b}
	if j.N != 1 {
		v = gemvCall{!j.TransB, j.N, j.K, o.b, o.a}
	}
	if v.transposed {
		v.rows, v.cols = v.cols, v.rows
	}
	return v, !j.Complex && (j.M == 1 || j.N == 1)
}
