package workload_test

import (
	"fmt"
	"log"

	"github.com/autotune/autotune/tuner/workload"
)

func ExampleLoad() {
	w, err := workload.Load("testdata/tiny.gguf", workload.Options{Batches: []int{4}})
	if err != nil {
		log.Fatal(err)
	}
	for _, item := range w.Items[:2] {
		fmt.Printf("%d × %v: %s\n", item.Count, item.Problem, item.Label)
	}
	fmt.Println(w.Notes[0])
	// Output:
	// 1 × q8_0 1x1000x64 weights: output (tied)
	// 4 × q4_0 4x64x64 weights: attn_q, attn_output
	// passed over position_embd: not used as a plain product
}
