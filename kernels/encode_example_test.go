package kernels_test

import (
	"fmt"
	"log"

	"github.com/autotune/autotune/kernels"
)

func ExampleEncodeScaledSFP() {
	raw, scale, err := kernels.EncodeScaledSFP([]float32{7.5, 1, -2, 4}) // two rows of two weights
	if err != nil {
		log.Fatal(err)
	}
	w, err := kernels.NewWeights(kernels.SFP, 2, 2, raw)
	if err != nil {
		log.Fatal(err)
	}
	out := make([]float32, 2)
	kernels.Linear(nil, kernels.Dense(1, 2, out), kernels.Dense(1, 2, []float32{1, 10}), w, kernels.Fused{Scale: scale})
	fmt.Println(scale, out)
	// Output: 4 [17.5 38]
}

func ExampleWeights_Row() {
	raw, err := kernels.Encode(kernels.F16, []float32{1, 2, 3, 4, 5, 6}) // three tokens, two values each
	if err != nil {
		log.Fatal(err)
	}
	w, err := kernels.NewWeights(kernels.F16, 3, 2, raw)
	if err != nil {
		log.Fatal(err)
	}
	_, k := w.Dims()
	embedding := make([]float32, k)
	w.Row(embedding, 1)
	fmt.Println(embedding)
	// Output: [3 4]
}
