package kernels_test

import (
	"fmt"
	"log"

	"github.com/autotune/autotune/kernels"
)

func ExampleMatMul() {
	a := kernels.Dense(2, 3, []float32{
		1, 2, 3,
		4, 5, 6,
	})
	out := make([]float32, 2*2)
	kernels.MatMul(kernels.Dense(2, 2, out), a, a.T())
	fmt.Println(out)
	// Output: [14 32 32 77]
}

// An engine of one's own has its own thread limit and profile. This one updates a block of a matrix from
// two other blocks of it.
func ExampleGemm() {
	engine := kernels.NewEngine(kernels.Config{Threads: 1})
	defer engine.Close()

	data := []float64{
		1, 2, 3,
		4, 50, 60,
		7, 80, 90,
	}
	row, column, rest := kernels.Strided(1, 2, 3, data[1:]), kernels.Strided(2, 1, 3, data[3:]), kernels.Strided(2, 2, 3, data[4:])
	kernels.Gemm(engine, -1, column, row, 1, rest) // rest -= column·row
	fmt.Println(data)
	// Output: [1 2 3 4 42 48 7 66 69]
}

func ExampleNewWeights() {
	const n, k = 2, 32
	values, in := make([]float32, n*k), make([]float32, k)
	for i := range k {
		values[i], values[k+i], in[i] = 0.5, -0.25, 1
	}
	raw, err := kernels.Encode(kernels.Q4_0, values) // or a tensor's bytes from a GGUF file
	if err != nil {
		log.Fatal(err)
	}
	w, err := kernels.NewWeights(kernels.Q4_0, n, k, raw)
	if err != nil {
		log.Fatal(err)
	}
	out := make([]float32, n)
	w.MatMul(kernels.Dense(1, n, out), kernels.Dense(1, k, in))
	fmt.Printf("%d bytes, %.2f\n", len(raw), out)
	// Output: 36 bytes, [16.00 -8.00]
}

func ExampleLinear() {
	raw, err := kernels.Encode(kernels.F16, []float32{
		1, 2,
		-3, 1,
	})
	if err != nil {
		log.Fatal(err)
	}
	w, err := kernels.NewWeights(kernels.F16, 2, 2, raw)
	if err != nil {
		log.Fatal(err)
	}
	in, out := []kernels.BFloat16{kernels.ToBFloat16(4), kernels.ToBFloat16(0.5)}, make([]float32, 2)
	kernels.Linear(nil, kernels.Dense(1, 2, out), kernels.Dense(1, 2, in), w, kernels.Fused{Scale: 2, Bias: []float32{1, 1}, Activation: kernels.ReLUActivation})
	fmt.Println(out)
	// Output: [11 0]
}

func ExampleReLU() {
	x, y := []float32{-1, 0, 2}, make([]float32, 3)
	kernels.ReLU(nil, y, x)

	gradient := []float32{10, 20, 30}
	kernels.ReLUGradient(nil, gradient, x, gradient)
	fmt.Println(y, gradient)
	// Output: [0 0 2] [0 0 30]
}
