package main

import (
	"math"

	"github.com/autotune/autotune/kernels"
)

const (
	// batch is the most tokens that go through the layers together.
	batch = 256
	// Attention covers a whole number of spans of the cache and masks the rest, so its products have few shapes
	// to plan and to tune.
	span = 128
)

// A decoder runs one sequence of tokens through a model.
type decoder struct {
	*model
	engine *kernels.Engine
	// keys and values are the cache of each layer, by shared head, position and element. A head takes headStep.
	keys, values [][]kernels.Float16
	headStep     int

	// The batch under way has rows tokens from position, attends to length positions, and has reached a layer.
	position, rows, length, layer int
	norm                          []float32 // what normaliseRow multiplies by

	score, mix *kernels.PreparedHalf[kernels.Float16]
	prepared   [2]int // the rows and length that those are for

	// These have a row for each token.
	x, normed, q, k, v, inner, turns []float32
	// These have such rows for each head. So the queries that share keys are the rows of one product.
	queries, scores, mixed []float32
	logits                 []float32

	// These are made once, since each closure takes an allocation.
	normaliseRow, placeRow, softmaxHead func(int)
}

// newDecoder returns one with room for so many tokens.
func newDecoder(e *kernels.Engine, m *model, tokens int) *decoder {
	room, rows := roundUp(tokens, span), func(width int) []float32 { return make([]float32, batch*width) }
	queries, keys := m.heads*m.headSize, m.sharedHeads*m.headSize
	d := &decoder{
		model: m, engine: e, headStep: room * m.headSize, logits: make([]float32, m.vocabulary),
		x: rows(m.width), normed: rows(m.width), inner: rows(m.hidden), turns: rows(m.headSize),
		q: rows(queries), k: rows(keys), v: rows(keys), queries: rows(queries), scores: rows(m.heads * room), mixed: rows(queries),
	}
	for range m.layers {
		d.keys = append(d.keys, make([]kernels.Float16, room*keys))
		d.values = append(d.values, make([]kernels.Float16, room*keys))
	}
	d.normaliseRow, d.placeRow, d.softmaxHead = d.normalise, d.place, d.softmax
	return d
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

func row[T any](data []T, i, width int) []T { return data[i*width:][:width] }

func (d *decoder) matrix(data []float32, cols int) kernels.Matrix[float32] {
	return kernels.Dense(d.rows, cols, data)
}

// decode adds tokens to the sequence, and returns the logits of the next one, which last until the next call.
func (d *decoder) decode(tokens ...int) []float32 {
	for len(tokens) > 0 {
		count := min(len(tokens), batch)
		d.begin(tokens[:count])
		for d.layer = range d.layers {
			d.attend(&d.layers[d.layer])
			if d.layer == len(d.layers)-1 {
				copy(d.x, row(d.x, count-1, d.width)) // the cache is filled, and only the last token's logits are wanted
				d.rows = 1
			}
			d.feedForward(&d.layers[d.layer])
		}
		d.position, tokens = d.position+count, tokens[count:]
	}
	kernels.Linear(d.engine, d.matrix(d.logits, d.vocabulary), d.normalised(d.outputNorm), d.output, kernels.Fused{})
	return d.logits
}

// begin looks up a batch's embeddings and rotations, and prepares attention if its shape has changed.
func (d *decoder) begin(tokens []int) {
	for i, token := range tokens {
		d.embeddings.Row(row(d.x, i, d.width), token)
		turns := row(d.turns, i, d.headSize)
		for j, frequency := range d.frequencies {
			sin, cos := math.Sincos(float64(d.position+i) * frequency)
			turns[2*j], turns[2*j+1] = float32(cos), float32(sin)
		}
	}
	d.rows, d.length = len(tokens), roundUp(d.position+len(tokens), span)
	d.clearNewSpans()
	if d.prepared == [2]int{d.rows, d.length} {
		return
	}
	d.prepared = [2]int{d.rows, d.length}
	m, cache := d.rows*d.heads/d.sharedHeads, kernels.Dense(d.length, d.headSize, d.keys[0])
	heads, scores := kernels.Dense(m, d.headSize, d.queries), kernels.Dense(m, d.length, d.scores)
	d.score = kernels.PrepareHalf(d.engine, 1, heads, cache.T(), 0, scores)
	d.mix = kernels.PrepareHalf(d.engine, 1, scores, cache, 0, heads)
}

// clearNewSpans zeroes the values of the spans that the batch enters. Masked positions get a weight of zero, but an Inf
// that an earlier sequence left there would still give NaN.
func (d *decoder) clearNewSpans() {
	first := roundUp(d.position, span)
	for _, values := range d.values {
		for head := range d.sharedHeads {
			clear(values[head*d.headStep:][first*d.headSize : d.length*d.headSize])
		}
	}
}

// attend adds a layer's attention to x.
func (d *decoder) attend(l *layer) {
	queries, keys := d.heads*d.headSize, d.sharedHeads*d.headSize
	kernels.LinearAll(d.engine, d.normalised(l.attentionNorm),
		kernels.Layer{C: d.matrix(d.q, queries), W: l.q},
		kernels.Layer{C: d.matrix(d.k, keys), W: l.k},
		kernels.Layer{C: d.matrix(d.v, keys), W: l.v})
	kernels.Parallel(d.engine, d.rows, d.placeRow)

	m := d.rows * d.heads / d.sharedHeads
	d.score.RunBatch(d.sharedHeads, kernels.Steps{C: m * d.length, A: m * d.headSize, B: d.headStep}, d.scores, d.queries, d.keys[d.layer])
	kernels.Parallel(d.engine, d.heads, d.softmaxHead)
	d.mix.RunBatch(d.sharedHeads, kernels.Steps{C: m * d.headSize, A: m * d.length, B: d.headStep}, d.mixed, d.scores, d.values[d.layer])

	for head := range d.heads {
		for i := range d.rows {
			copy(row(d.q, i*d.heads+head, d.headSize), row(d.mixed, head*d.rows+i, d.headSize))
		}
	}
	x := d.matrix(d.x, d.width)
	kernels.Linear(d.engine, x, d.matrix(d.q, queries), l.out, kernels.Fused{Residual: x})
}

// place rotates a token's queries and keys by its position, and files them and its values by head.
func (d *decoder) place(i int) {
	turns := row(d.turns, i, d.headSize)
	for head := range d.heads {
		rotate(row(d.queries, head*d.rows+i, d.headSize), row(d.q, i*d.heads+head, d.headSize), turns)
	}
	for head := range d.sharedHeads {
		key, value := row(d.k, i*d.sharedHeads+head, d.headSize), row(d.v, i*d.sharedHeads+head, d.headSize)
		rotate(key, key, turns)
		kernels.Narrow(row(d.keys[d.layer][head*d.headStep:], d.position+i, d.headSize), key)
		kernels.Narrow(row(d.values[d.layer][head*d.headStep:], d.position+i, d.headSize), value)
	}
}

func rotate(dst, src, turns []float32) {
	for j := 0; j+1 < len(turns); j += 2 {
		x, y := src[j], src[j+1]
		cos, sin := turns[j], turns[j+1]
		dst[j], dst[j+1] = x*cos-y*sin, x*sin+y*cos
	}
}

func (d *decoder) softmax(head int) {
	scores := d.matrix(d.scores[head*d.rows*d.length:], d.length)
	kernels.Softmax(scores, scores, float32(1/math.Sqrt(float64(d.headSize))), d.position+1)
}

// feedForward adds down(silu(gate(x))·up(x)) to x.
func (d *decoder) feedForward(l *layer) {
	x, inner := d.matrix(d.x, d.width), d.matrix(d.inner, d.hidden)
	kernels.LinearAll(d.engine, d.normalised(l.feedForwardNorm),
		kernels.Layer{C: inner, W: l.up},
		kernels.Layer{C: inner, W: l.gate, Fused: kernels.Fused{Activation: kernels.SiLU, Gate: inner}})
	kernels.Linear(d.engine, x, inner, l.down, kernels.Fused{Residual: x})
}

// normalised returns each row of x over its root mean square, times norm.
func (d *decoder) normalised(norm []float32) kernels.Matrix[float32] {
	d.norm = norm
	kernels.Parallel(d.engine, d.rows, d.normaliseRow)
	return d.matrix(d.normed, d.width)
}

func (d *decoder) normalise(i int) {
	x, out := row(d.x, i, d.width), row(d.normed, i, d.width)
	var squares float32
	for _, value := range x {
		squares += value * value
	}
	scale := float32(1 / math.Sqrt(float64(squares/float32(d.width)+d.epsilon)))
	for j, value := range x {
		out[j] = value * scale * d.norm[j]
	}
}
