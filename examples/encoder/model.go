package main

import (
	"math"
	"math/rand/v2"

	"github.com/autotune/autotune/kernels"
)

// These are the sizes of MiniLM-L6, but for a smaller vocabulary.
const (
	layers     = 6
	width      = 384
	hidden     = 4 * width
	heads      = 12
	headSize   = width / heads
	vocabulary = 1000
)

type model struct {
	embeddings []float32 // a row for each token
	layers     [layers]layer
}

type layer struct {
	// qkv gives the queries, keys and values side by side.
	qkv, out, up, down projection
}

type projection struct {
	weights *kernels.Weights
	bias    []float32
}

func randomModel(format kernels.Format) (*model, error) {
	m := &model{embeddings: randomValues(vocabulary*width, 1)}
	for i := range m.layers {
		l := &m.layers[i]
		for _, err := range []error{
			l.qkv.randomise(format, 3*width, width),
			l.out.randomise(format, width, width),
			l.up.randomise(format, hidden, width),
			l.down.randomise(format, width, hidden),
		} {
			if err != nil {
				return nil, err
			}
		}
	}
	return m, nil
}

// randomise gives the projection n rows of k weights, scaled so that its outputs are about as large as its inputs.
func (p *projection) randomise(format kernels.Format, n, k int) error {
	raw, err := kernels.Encode(format, randomValues(n*k, float32(math.Sqrt(3/float64(k)))))
	if err != nil {
		return err
	}
	p.bias = randomValues(n, 0.1)
	p.weights, err = kernels.NewWeights(format, n, k, raw)
	return err
}

// randomValues returns n values between -limit and limit.
func randomValues(n int, limit float32) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = limit * (2*rand.Float32() - 1)
	}
	return values
}
