// Generate writes a model to time: random weights of Llama 3.2 1B's sizes, in ggml's Q4_K_M mix.
package main

import (
	"log"
	"os"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/kernels/gguf/gguftest"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate MODEL.gguf")
	}
	sizes := gguftest.Llama{Layers: 16, Width: 2048, Hidden: 8192, Heads: 32, SharedHeads: 8, Vocabulary: 128256}
	if err := sizes.Model(kernels.Q4_K, kernels.Q6_K).Write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
