//go:build linux && cgo

package main

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/gobackend"
	"github.com/gomlx/compute/shapes"

	"github.com/autotune/autotune/profiles"
)

// gomlxJob accepts real products. gomlx keeps its operands in memory of its own, which cannot be made cold.
func gomlxJob(j job) bool { return denseJob(j) && !j.Complex && !j.Cold }

// hasSIMD reports whether this build has gomlx's vector kernels.
func hasSIMD() bool {
	release := runtime.Version() // it lists the experiments too
	return release >= "go1.27" && strings.Contains(release, "simd")
}

func openGoMLX(s setup) (preparer, error) {
	if !hasSIMD() {
		return nil, errors.New("its vector kernels need a build with Go 1.27 and GOEXPERIMENT=simd")
	}
	backend, err := gobackend.New(fmt.Sprint("parallelism=", s.Threads))
	var free func()
	return func(j job, o operands) (methods []method, err error) {
		if free != nil {
			free()
		}
		m := method{name: "DotGeneral"}
		if j.Type == profiles.F64 {
			m.run, free, err = dotGeneral[float64](backend, dtypes.Float64, j, o)
		} else {
			m.run, free, err = dotGeneral[float32](backend, dtypes.Float32, j, o)
		}
		return []method{m}, err
	}, err
}

// dotGeneral compiles a graph of one product. Only the first call, which is checked, copies its result to C.
func dotGeneral[T float32 | float64](backend compute.Backend, t dtypes.DType, j job, o operands) (run func(calls int), free func(), err error) {
	builder := backend.Builder("product")
	graph := builder.Main()
	var inputs []compute.Buffer
	operand := func(name string, data []byte, other int, depthFirst bool) (compute.Value, []int) {
		shape, depth := shapes.Make(t, other, j.K), 1
		if depthFirst {
			shape, depth = shapes.Make(t, j.K, other), 0
		}
		inputs = append(inputs, must(backend.BufferFromFlatData(0, view[T](data), shape)))
		return must(graph.Parameter(name, shape, nil)), []int{depth}
	}
	a, depthOfA := operand("a", o.a, j.M, j.TransA)
	b, depthOfB := operand("b", o.b, j.N, !j.TransB)
	c := must(graph.DotGeneral(a, depthOfA, nil, b, depthOfB, nil, compute.DotGeneralConfig{}))
	if err := graph.Return([]compute.Value{c}, nil); err != nil {
		return nil, nil, err
	}
	executable, err := builder.Compile()
	checked := false
	run = func(calls int) {
		for range calls {
			result := must(executable.Execute(inputs, nil, 0))[0]
			if !checked {
				copy(view[T](o.c), must(result.Data()).([]T))
				checked = true
			}
			_ = result.Finalize() // its memory serves the next call
		}
	}
	free = func() {
		executable.Finalize()
		for _, input := range inputs {
			_ = input.Finalize()
		}
	}
	return run, free, err
}

// must is for calls that fail only if the graph is malformed. The worker's panic is reported as its death.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
