package kernels_test

import (
	"fmt"
	"log"

	"github.com/autotune/autotune/kernels"
)

// weightsOf returns n rows of F16 weights.
func weightsOf(n int, values ...float32) *kernels.Weights {
	raw, err := kernels.Encode(kernels.F16, values)
	if err != nil {
		log.Fatal(err)
	}
	w, err := kernels.NewWeights(kernels.F16, n, len(values)/n, raw)
	if err != nil {
		log.Fatal(err)
	}
	return w
}

// The residual may be the result itself: this is x += gelu(a·wᵀ).
func ExampleFused() {
	a, w := kernels.Dense(1, 2, []float32{1, 2}), weightsOf(2,
		1, 0,
		0, -1,
	)
	values := []float32{10, 20}
	x := kernels.Dense(1, 2, values)
	kernels.Linear(nil, x, a, w, kernels.Fused{Activation: kernels.GELU, Residual: x})
	fmt.Printf("%.3f\n", values)
	// Output: [10.841 19.955]
}

// The first half of a gated feed-forward block, h = silu(a·gateᵀ)·(a·upᵀ), needs only one buffer.
func ExampleLinearAll() {
	a, gate, up := kernels.Dense(1, 2, []float32{1, 2}), weightsOf(2, 1, 0, 0, -1), weightsOf(2, 2, 4, 1, 1)
	values := make([]float32, 2)
	h := kernels.Dense(1, 2, values)
	kernels.LinearAll(nil, a,
		kernels.Layer{C: h, W: up},
		kernels.Layer{C: h, W: gate, Fused: kernels.Fused{Activation: kernels.SiLU, Gate: h}},
	)
	fmt.Printf("%.3f\n", values)
	// Output: [7.311 -0.715]
}
