package gguftest

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/autotune/autotune/kernels"
)

// A Model is the content of a whole file.
type Model struct {
	// Metadata holds values of the types uint16, uint32, int32, float32, bool and string.
	Metadata map[string]any
	Tensors  []Values
	// Decoded has Write store the values that each format holds as F32.
	Decoded bool
}

// Values describes a tensor. They are drawn evenly from Mean ± Spread, with their place in the file for a seed.
type Values struct {
	Name         string
	Format       kernels.Format
	Sizes        []uint64
	Mean, Spread float32
}

const alignment = 32

var typeNumbers = map[kernels.Format]uint32{kernels.F32: 0, kernels.F16: 1, kernels.Q8_0: 8, kernels.Q4_K: 12, kernels.Q6_K: 14}

func (v Values) bytes() int {
	values, size := v.Format.Block()
	count := uint64(1)
	for _, n := range v.Sizes {
		count *= n
	}
	return int(count/uint64(values)) * size
}

// Data returns the bytes of the i-th tensor. A large one repeats after a prime number of blocks, since encoding is slow.
func (m Model) Data(i int) []byte {
	v, random := m.Tensors[i], rand.New(rand.NewPCG(uint64(i), 0))
	count, size := v.Format.Block()
	values := make([]float32, min(v.bytes()/size*count, 1021*256))
	for j := range values {
		values[j] = v.Mean + float32(v.Spread*float32(random.IntN(2001)-1000)/1000)
	}
	period := must(kernels.Encode(v.Format, values))
	return slices.Repeat(period, v.bytes()/max(len(period), 1)+1)[:v.bytes()]
}

// Write writes the model to a file.
func (m Model) Write(path string) error {
	var entries []any
	for _, key := range slices.Sorted(maps.Keys(m.Metadata)) {
		kind := map[string]uint32{"uint16": 2, "uint32": 4, "int32": 5, "float32": 6, "bool": 7, "string": 8}[fmt.Sprintf("%T", m.Metadata[key])]
		entries = append(entries, key, kind, m.Metadata[key])
	}
	offset := 0
	for _, v := range m.Tensors {
		if m.Decoded {
			v.Format = kernels.F32
		}
		entries = append(entries, v.Name, uint32(len(v.Sizes)), v.Sizes, typeNumbers[v.Format], uint64(offset))
		offset += v.bytes() + -v.bytes()&(alignment-1)
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(f)
	write := func(data []byte) { _, _ = w.Write(append(data, make([]byte, -len(data)&(alignment-1))...)) } // Flush has any error
	write([]byte(File(uint64(len(m.Tensors)), uint64(len(m.Metadata)), entries...)))
	for i, v := range m.Tensors {
		data := m.Data(i)
		if m.Decoded {
			data = must(kernels.Encode(kernels.F32, must(kernels.Decode(v.Format, data))))
		}
		write(data)
	}
	return cmp.Or(w.Flush(), f.Close())
}

// Llama gives the sizes of a model of that architecture, whose output matrix is its token embeddings.
type Llama struct{ Layers, Width, Hidden, Heads, SharedHeads, Vocabulary uint64 }

// Model returns one with random weights, in the formats most and, where ggml's Q4_K_M spends more bits, finer.
func (l Llama) Model(most, finer kernels.Format) Model {
	headSize := l.Width / l.Heads
	m := Model{Metadata: map[string]any{
		"general.architecture": "llama", "tokenizer.ggml.model": "none", "llama.vocab_size": uint32(l.Vocabulary),
		"llama.block_count": uint32(l.Layers), "llama.context_length": uint32(4096),
		"llama.embedding_length": uint32(l.Width), "llama.feed_forward_length": uint32(l.Hidden),
		"llama.attention.head_count": uint32(l.Heads), "llama.attention.head_count_kv": uint32(l.SharedHeads),
		"llama.attention.layer_norm_rms_epsilon": float32(1e-5), "llama.rope.freq_base": float32(5e5),
	}}
	matrix := func(name string, format kernels.Format, k, n uint64) {
		m.Tensors = append(m.Tensors, Values{name + ".weight", format, []uint64{k, n}, 0, float32(math.Sqrt(6 / float64(k)))})
	}
	vector := func(name string, n uint64) {
		m.Tensors = append(m.Tensors, Values{name + ".weight", kernels.F32, []uint64{n}, 1, 0.5})
	}
	matrix("token_embd", finer, l.Width, l.Vocabulary)
	vector("output_norm", l.Width)
	vector("rope_freqs", headSize/2)
	for i := range l.Layers {
		layer, favoured := fmt.Sprintf("blk.%d.", i), most
		if i < l.Layers/8 || i >= 7*l.Layers/8 || (i-l.Layers/8)%3 == 2 {
			favoured = finer
		}
		vector(layer+"attn_norm", l.Width)
		matrix(layer+"attn_q", most, l.Width, l.Width)
		matrix(layer+"attn_k", most, l.Width, l.SharedHeads*headSize)
		matrix(layer+"attn_v", favoured, l.Width, l.SharedHeads*headSize)
		matrix(layer+"attn_output", most, l.Width, l.Width)
		vector(layer+"ffn_norm", l.Width)
		matrix(layer+"ffn_gate", most, l.Width, l.Hidden)
		matrix(layer+"ffn_up", most, l.Width, l.Hidden)
		matrix(layer+"ffn_down", favoured, l.Hidden, l.Width)
	}
	return m
}
