package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/kernels/gguf"
)

// A model is the weights and sizes of a Llama. Several heads of queries may share one of keys and values.
type model struct {
	width, hidden, vocabulary    int
	heads, sharedHeads, headSize int
	epsilon                      float32
	// frequencies are the angles by which each position turns the pairs of a head.
	frequencies []float64

	embeddings, output *kernels.Weights
	outputNorm         []float32
	layers             []layer
}

type layer struct {
	attentionNorm, feedForwardNorm []float32
	q, k, v, out, gate, up, down   *kernels.Weights
}

func load(path string) (*model, error) {
	f, err := gguf.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	l := loader{File: f, used: map[string]bool{}}
	m := l.sizes()
	if l.err == nil {
		l.tensors(m)
		l.otherKeys()
	}
	if l.err != nil {
		return nil, fmt.Errorf("%s: %w", path, l.err)
	}
	return m, nil
}

// A loader keeps its first error, and then reads no more tensors.
type loader struct {
	*gguf.File
	used map[string]bool // the tensors and keys that have been read
	err  error
}

func (l *loader) require(ok bool, format string, args ...any) {
	if !ok && l.err == nil {
		l.err = fmt.Errorf(format, args...)
	}
}

func (l *loader) value(key string) any {
	l.used["llama."+key] = true
	return l.Metadata["llama."+key]
}

// size returns a positive integer of the metadata, or a default if that is not zero.
func (l *loader) size(key string, otherwise int) int {
	value := cmp.Or[any](l.value(key), int64(otherwise))
	n, _ := value.(int64)
	l.require(n > 0 && n <= 1<<24, "llama.%s is %.40s, want a size", key, fmt.Sprint(cmp.Or[any](l.value(key), "missing")))
	return int(min(max(n, 1), 1<<24))
}

func (l *loader) number(key string) float64 {
	x, _ := l.value(key).(float64)
	return x
}

func (l *loader) sizes() *model {
	architecture, _ := l.Metadata["general.architecture"].(string)
	experts, _ := l.value("expert_count").(int64)
	scaling := cmp.Or(l.number("rope.scaling.factor"), l.number("rope.scale_linear"), 1)
	l.require(architecture == "llama", "the architecture is %.40q, and this decoder runs only llama", architecture)
	l.require(experts == 0, "the model has %d experts, and this decoder runs none", experts)
	l.require(l.value("rope.scaling.type") == "none" || scaling == 1, "the model scales its positions by %g, which this decoder does not", scaling)

	m := &model{width: l.size("embedding_length", 0), hidden: l.size("feed_forward_length", 0), heads: l.size("attention.head_count", 0)}
	m.sharedHeads = l.size("attention.head_count_kv", m.heads)
	m.headSize = l.size("attention.key_length", m.width/m.heads)
	m.epsilon = float32(l.number("attention.layer_norm_rms_epsilon"))
	l.require(l.size("attention.value_length", m.headSize) == m.headSize, "the model's values have another size than its keys")
	l.require(m.epsilon > 0, "llama.attention.layer_norm_rms_epsilon is missing")
	l.require(m.heads%m.sharedHeads == 0, "%d heads cannot share %d of keys and values evenly", m.heads, m.sharedHeads)
	l.require(m.headSize%2 == 0 && l.size("rope.dimension_count", m.headSize) == m.headSize, "the model rotates only part of each head, and this decoder all of it")
	return m
}

func (l *loader) tensors(m *model) {
	if t, err := l.Tensor("token_embd.weight"); err == nil && len(t.Sizes) == 2 {
		m.vocabulary = t.Sizes[1]
	}
	m.embeddings = l.matrix("token_embd", m.width, max(m.vocabulary, 1))
	m.outputNorm = l.vector("output_norm", m.width)
	m.output = m.embeddings
	if l.has("output") {
		m.output = l.matrix("output", m.width, m.vocabulary)
	}
	queries, keys := m.heads*m.headSize, m.sharedHeads*m.headSize
	for i := 0; i < l.size("block_count", 0) && l.err == nil; i++ {
		at := fmt.Sprintf("blk.%d.", i)
		m.layers = append(m.layers, layer{
			attentionNorm: l.vector(at+"attn_norm", m.width), feedForwardNorm: l.vector(at+"ffn_norm", m.width),
			q: l.matrix(at+"attn_q", m.width, queries), out: l.matrix(at+"attn_output", queries, m.width),
			k: l.matrix(at+"attn_k", m.width, keys), v: l.matrix(at+"attn_v", m.width, keys),
			gate: l.matrix(at+"ffn_gate", m.width, m.hidden), up: l.matrix(at+"ffn_up", m.width, m.hidden),
			down: l.matrix(at+"ffn_down", m.hidden, m.width),
		})
	}
	divisors := slices.Repeat([]float32{1}, m.headSize/2)
	if l.has("rope_freqs") {
		divisors = l.vector("rope_freqs", m.headSize/2)
	}
	for i, divisor := range divisors {
		base := cmp.Or(l.number("rope.freq_base"), 10000)
		m.frequencies = append(m.frequencies, math.Pow(base, -2*float64(i)/float64(m.headSize))/float64(divisor))
	}
	for _, t := range l.Tensors { // to pass over a bias, say, would give wrong logits
		l.require(l.used[t.Name], "this decoder has no use for tensor %.80q", t.Name)
	}
}

// Of the keys that the decoder does not apply, some only describe the model, and some have a value that changes nothing.
var (
	descriptiveKeys = []string{"context_length", "vocab_size", "rope.scaling.original_context_length", "rope.scaling.finetuned"}
	neutralValues   = map[string]any{
		"attention.causal": true, "rope.scaling.attn_factor": 1.0, "expert_used_count": int64(0), "attention.sliding_window": int64(0),
	}
)

// otherKeys refuses any that may change the arithmetic and that has not been read.
func (l *loader) otherKeys() {
	for _, name := range slices.Sorted(maps.Keys(l.Metadata)) {
		key, ofLlama := strings.CutPrefix(name, "llama.")
		harmless := slices.Contains(descriptiveKeys, key) || l.Metadata[name] == neutralValues[key]
		l.require(!ofLlama || l.used[name] || harmless, "this decoder does not apply %.80q, which is %.40s", name, fmt.Sprint(l.Metadata[name]))
	}
}

func (l *loader) has(name string) bool {
	_, err := l.Tensor(name + ".weight")
	return err == nil
}

func (l *loader) matrix(name string, k, n int) *kernels.Weights {
	return read(l, gguf.Tensor.Weights, name, k, n)
}

func (l *loader) vector(name string, n int) []float32 { return read(l, gguf.Tensor.Floats, name, n) }

func read[T any](l *loader, as func(gguf.Tensor) (T, error), name string, sizes ...int) (values T) {
	t, err := l.Tensor(name + ".weight")
	l.err, l.used[t.Name] = cmp.Or(l.err, err), true
	l.require(slices.Equal(t.Sizes, sizes), "tensor %q has sizes %v, want %v", t.Name, t.Sizes, sizes)
	if l.err == nil {
		values, l.err = as(t)
	}
	return values
}
