package main

import (
	"math"

	"github.com/autotune/autotune/kernels"
)

// An encoder runs one input at a time through a model.
type encoder struct {
	*model
	engine *kernels.Engine

	// length is that of the input under way. These have a row for each of its tokens, and scores has that for each head.
	length                               int
	x, normed, qkv, mixed, inner, scores []float32
}

func newEncoder(engine *kernels.Engine, m *model) *encoder {
	rows := func(cols int) []float32 { return make([]float32, longest*cols) }
	return &encoder{
		model: m, engine: engine,
		x: rows(width), normed: rows(width), qkv: rows(3 * width), mixed: rows(width), inner: rows(hidden), scores: rows(heads * longest),
	}
}

// encode returns a row of values for each token. They last until the next call.
func (e *encoder) encode(tokens []int) []float32 {
	e.length = len(tokens)
	for i, token := range tokens {
		copy(row(e.x, i), row(e.embeddings, token))
	}
	for i := range e.layers {
		e.attend(&e.layers[i])
		e.feedForward(&e.layers[i])
	}
	return e.x[:e.length*width]
}

func row(data []float32, i int) []float32 { return data[i*width:][:width] }

func (e *encoder) matrix(data []float32, cols int) kernels.Matrix[float32] {
	return kernels.Dense(e.length, cols, data)
}

// attend adds a layer's attention to x.
func (e *encoder) attend(l *layer) {
	n := e.length
	kernels.Linear(e.engine, e.matrix(e.qkv, 3*width), e.normalised(), l.qkv.weights, kernels.Fused{Bias: l.qkv.bias})
	queries, keys, values := e.qkv, e.qkv[width:], e.qkv[2*width:]

	// The heads lie side by side, so each is a strided view, and a batch steps from one to the next.
	ofHead, ofScores := kernels.Strided(n, headSize, 3*width, e.qkv), kernels.Dense(n, n, e.scores)
	score := kernels.Prepare(e.engine, 1, ofHead, ofHead.T(), 0, ofScores)
	score.RunBatch(heads, kernels.Steps{C: n * n, A: headSize, B: headSize}, e.scores, queries, keys)
	kernels.Parallel(e.engine, heads, e.softmax)
	mix := kernels.Prepare(e.engine, 1, ofScores, ofHead, 0, kernels.Strided(n, headSize, width, e.mixed))
	mix.RunBatch(heads, kernels.Steps{C: headSize, A: n * n, B: headSize}, e.mixed, e.scores, values)

	x := e.matrix(e.x, width)
	kernels.Linear(e.engine, x, e.matrix(e.mixed, width), l.out.weights, kernels.Fused{Bias: l.out.bias, Residual: x})
}

func (e *encoder) softmax(head int) {
	n := e.length
	scores := kernels.Dense(n, n, e.scores[head*n*n:])
	kernels.Softmax(scores, scores, float32(1/math.Sqrt(headSize)), n)
}

// feedForward adds down(gelu(up(x))) to x.
func (e *encoder) feedForward(l *layer) {
	x, inner := e.matrix(e.x, width), e.matrix(e.inner, hidden)
	kernels.Linear(e.engine, inner, e.normalised(), l.up.weights, kernels.Fused{Bias: l.up.bias, Activation: kernels.GELU})
	kernels.Linear(e.engine, x, inner, l.down.weights, kernels.Fused{Bias: l.down.bias, Residual: x})
}

// normalised returns each row of x over its root mean square.
func (e *encoder) normalised() kernels.Matrix[float32] {
	kernels.Parallel(e.engine, e.length, e.normalise)
	return e.matrix(e.normed, width)
}

func (e *encoder) normalise(i int) {
	const epsilon = 1e-6
	x, out := row(e.x, i), row(e.normed, i)
	var squares float32
	for _, value := range x {
		squares += value * value
	}
	scale := float32(1 / math.Sqrt(float64(squares/width+epsilon)))
	for j, value := range x {
		out[j] = value * scale
	}
}
