package kernels_test

import (
	"fmt"

	"github.com/autotune/autotune/kernels"
)

// The sizes are checked once, and each call brings only its data.
func ExamplePrepare() {
	quarterTurn := []float64{0, 1, -1, 0}
	point, turned := []float64{3, 1}, make([]float64, 2)

	p := kernels.Prepare(nil, 1, kernels.Dense(1, 2, point), kernels.Dense(2, 2, quarterTurn), 0, kernels.Dense(1, 2, turned))
	for range 3 {
		p.Run(turned, point, quarterTurn)
		point, turned = turned, point
		fmt.Println(point)
	}
	// Output:
	// [-1 3]
	// [-3 -1]
	// [1 -3]
}

// Two heads of attention lie side by side in each row of q and of k, and each gets its own scores.
func ExamplePrepared_RunBatch() {
	const tokens, heads, width = 2, 2, 2
	q := []float32{
		1, 0, 2, 0,
		0, 1, 0, 2,
	}
	k := []float32{
		1, 2, 5, 6,
		3, 4, 7, 8,
	}
	scores := make([]float32, heads*tokens*tokens)

	firstHead := func(data []float32) kernels.Matrix[float32] { return kernels.Strided(tokens, width, heads*width, data) }
	p := kernels.Prepare(nil, 1, firstHead(q), firstHead(k).T(), 0, kernels.Dense(tokens, tokens, scores))
	p.RunBatch(heads, kernels.Steps{C: tokens * tokens, A: width, B: width}, scores, q, k)
	fmt.Println(scores[:tokens*tokens], scores[tokens*tokens:])
	// Output: [1 3 2 4] [10 14 12 16]
}
