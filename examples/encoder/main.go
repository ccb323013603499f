// Encoder runs inputs of varying length through a small transformer encoder with random weights, as a service
// for text embeddings would, and prints the tokens a second. It has no tuning code of its own:
//
//	autotune tune -- go run ./examples/encoder
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"time"

	"github.com/autotune/autotune/kernels"
)

const shortest, longest = 5, 200 // tokens in an input

func main() {
	format := kernels.Q8_0
	flag.TextVar(&format, "format", format, "the `format` of the weights, such as f32, bf16 or q4_0")
	inputs := flag.Int("n", 2000, "the `number` of inputs")
	fastMath := flag.Bool("fast-math", false, "use faster arithmetic, whose last bits depend on the plan")
	flag.Parse()
	engine := kernels.NewEngine(kernels.Config{FastMath: *fastMath})
	engine.LoadDefault()
	if err := run(os.Stdout, engine, format, *inputs); err != nil {
		fmt.Fprintln(os.Stderr, "encoder:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, engine *kernels.Engine, format kernels.Format, inputs int) error {
	if inputs < 1 {
		return errors.New("-n must be at least 1")
	}
	m, err := randomModel(format)
	if err != nil {
		return err
	}
	e := newEncoder(engine, m)

	tokens, start := 0, time.Now()
	for range inputs {
		input := randomInput(shortest + rand.IntN(longest-shortest+1))
		e.encode(input)
		tokens += len(input)
	}
	fmt.Fprintf(out, "%d inputs, %d tokens, %.0f tokens a second\n", inputs, tokens, float64(tokens)/time.Since(start).Seconds())
	return nil
}

func randomInput(length int) []int {
	input := make([]int, length)
	for i := range input {
		input[i] = rand.IntN(vocabulary)
	}
	return input
}
