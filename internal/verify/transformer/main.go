// Transformer runs the products of a transformer's layers, with random weights. Given a profile it prints
// what that gains from end to end. Without one it makes a pass for AUTOTUNE_RECORD to count.
//
//	AUTOTUNE_RECORD=calls.rec go run ./internal/verify/transformer
//	autotune tune --workload calls.rec -o profile.json
//	go run ./internal/verify/transformer profile.json
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"time"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
)

const layers, width, hidden, heads, head, keys = 24, 1024, 2816, 16, width / heads, 384

// A projection multiplies rows by a layer's weights.
type projection func(e *kernels.Engine, out, in []float32)

type layer struct {
	query, output, up, down projection
	keys, values            []float32
}

func main() {
	threads, rows := flag.Int("t", 1, "thread limit"), flag.Int("rows", 24, "tokens in a pass")
	format := flag.String("format", "", "of the weights; by default they are the program's own float32 slices")
	flag.Parse()
	var model [layers]layer
	for i := range model {
		project := func(n, k int) projection { return newProjection(*format, *rows, n, k) }
		model[i] = layer{project(width, width), project(width, width), project(hidden, width), project(width, hidden), random(keys * width), random(keys * width)}
	}
	x, q, h, scores := random(*rows*width), random(*rows*width), random(*rows*hidden), random(heads**rows*keys)
	pass := func(e *kernels.Engine) {
		ofHead, ofCache, ofScores := kernels.Strided(*rows, head, width, q), kernels.Strided(keys, head, width, model[0].keys), kernels.Dense(*rows, keys, scores)
		score, mix := kernels.Prepare(e, 1, ofHead, ofCache.T(), 0, ofScores), kernels.Prepare(e, 1, ofScores, ofCache, 0, ofHead)
		for _, l := range model { // each starts from x, which keeps the values in range without norms
			l.query(e, q, x)
			score.RunBatch(heads, kernels.Steps{C: *rows * keys, A: head, B: head}, scores, q, l.keys)
			mix.RunBatch(heads, kernels.Steps{C: head, A: *rows * keys, B: head}, q, scores, l.values)
			l.output(e, h, q)
			l.up(e, h, x)
			l.down(e, q, h)
		}
	}

	engines := []*kernels.Engine{kernels.NewEngine(kernels.Config{Threads: *threads}), kernels.NewEngine(kernels.Config{Threads: *threads})}
	if pass(engines[0]); flag.NArg() == 0 {
		return
	}
	check(engines[1].Load(flag.Arg(0), profiles.Exact))
	times, err := paired.Sample(context.Background(), 2, func(side int) (float64, error) {
		start := time.Now()
		pass(engines[side])
		return time.Since(start).Seconds(), nil
	}, func(times [][]float64) bool { return len(times[0]) < 30 })
	check(err)
	fmt.Println("tuned over untuned:", paired.Compare(times[0], times[1], 0.95))
}

func newProjection(format string, m, n, k int) projection {
	values := random(n * k)
	if format == "" {
		return func(e *kernels.Engine, out, in []float32) {
			kernels.Gemm(e, 1, kernels.Dense(m, k, in), kernels.Dense(n, k, values).T(), 0, kernels.Dense(m, n, out))
		}
	}
	var f kernels.Format
	check(f.UnmarshalText([]byte(format)))
	raw, err := kernels.Encode(f, values)
	check(err)
	w, err := kernels.NewWeights(f, n, k, raw)
	check(err)
	return func(e *kernels.Engine, out, in []float32) {
		kernels.Linear(e, kernels.Dense(m, n, out), kernels.Dense(m, k, in), w, kernels.Fused{})
	}
}

func random(n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = rand.Float32() - 0.5
	}
	return values
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
