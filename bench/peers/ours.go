//go:build linux && cgo

package main

import (
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// Each method here has its own loop, since a call through a closure would show at tiny sizes.

// engine is nil, for the default one, unless the process is that of the column for FastMath.
var engine *kernels.Engine

func openFastMath(setup) (preparer, error) {
	engine = kernels.NewEngine(kernels.Config{FastMath: true})
	engine.LoadDefault()
	return prepareOurs, nil
}

func prepareOurs(j job, o operands) ([]method, error) {
	switch {
	case j.BF16Input:
		return linear[kernels.BFloat16](j, o)
	case j.stored():
		return linear[float32](j, o)
	case j.batched():
		return preparePrepared(j, o)
	case j.Complex:
		return prepareGonumblas(j, o)
	case j.Type == profiles.F64:
		return matMul[float64](j, o), nil
	default:
		return matMul[float32](j, o), nil
	}
}

func matMul[T kernels.Float](j job, o operands) []method {
	a, b, c := matrices[T](j, o)
	return []method{{"gemm", func(calls int) {
		for range calls {
			kernels.Gemm(engine, 1, a, b, 0, c)
		}
	}}}
}

func preparePrepared(j job, o operands) ([]method, error) {
	if j.Type == profiles.F64 {
		return []method{prepared[float64](j, o)}, nil
	}
	return []method{prepared[float32](j, o)}, nil
}

func prepared[T kernels.Float](j job, o operands) method {
	a, b, c := matrices[T](j, o)
	p := kernels.Prepare(engine, 1, a, b, 0, c)
	in, other, out := views[T](o)
	if !j.batched() {
		return method{"prepared", func(calls int) {
			for range calls {
				p.Run(out, in, other)
			}
		}}
	}
	var steps kernels.Steps
	steps.A, steps.B, steps.C = j.steps()
	return method{"batch", func(calls int) {
		for range calls {
			p.RunBatch(j.Batch, steps, out, in, other)
		}
	}}
}

func linear[T float32 | kernels.BFloat16](j job, o operands) ([]method, error) {
	w, err := kernels.NewWeights(j.Type, j.N, j.K, o.b)
	a, c := kernels.Dense(j.M, j.K, view[T](o.a)), kernels.Dense(j.M, j.N, view[float32](o.c))
	return []method{{"weights", func(calls int) {
		for range calls {
			kernels.Linear(engine, c, a, w, kernels.Fused{})
		}
	}}}, err
}

func matrices[T kernels.Float](j job, o operands) (a, b, c kernels.Matrix[T]) {
	matrix := func(rows, cols int, transposed bool, data []byte) kernels.Matrix[T] {
		if transposed {
			return kernels.Dense(cols, rows, view[T](data)).T()
		}
		return kernels.Dense(rows, cols, view[T](data))
	}
	return matrix(j.M, j.K, j.TransA, o.a), matrix(j.K, j.N, j.TransB, o.b), matrix(j.M, j.N, false, o.c)
}
