// Feedforward runs the feed-forward blocks of a GGUF model file, from its real bytes, and prints tokens
// a second. It leaves out attention, so its input is random.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/tuner/internal/gguf"
)

// A block is x += down(activation(gate(n)) · up(n)), where n is x normalised.
type block struct {
	norm           []float32
	gate, up, down *kernels.Weights
}

type model struct {
	blocks        []block
	width, hidden int
	epsilon       float64
	activation    kernels.Activation
}

func main() {
	log.SetFlags(0)
	batch := flag.Int("batch", 1, "tokens in each pass, from 1 to 16384")
	duration := flag.Duration("time", 2*time.Second, "how long to run")
	if flag.Parse(); flag.NArg() != 1 || *batch < 1 || *batch > 16384 {
		log.Print("usage: feedforward [-batch 1..16384] [-time 2s] FILE.gguf")
		os.Exit(2)
	}
	m, err := load(flag.Arg(0))
	if err != nil {
		log.Fatalf("cannot run %s: %v", flag.Arg(0), err)
	}
	input := make([]float32, *batch*m.width)
	for i := range input {
		input[i] = float32(rand.NormFloat64())
	}
	x, normalised, hidden := slices.Clone(input), slices.Clone(input), make([]float32, *batch*m.hidden)
	m.forward(x, normalised, hidden) // the first pass makes the plans
	tokens, start := 0, time.Now()
	for ; tokens == 0 || time.Since(start) < *duration; tokens += *batch {
		copy(x, input)
		m.forward(x, normalised, hidden)
	}
	fmt.Printf("%d blocks of %d×%d, batch %d: %.1f tokens a second\n",
		len(m.blocks), m.width, m.hidden, *batch, float64(tokens)/time.Since(start).Seconds())
}

// forward takes the rows of x through every block. normalised and hidden are room for as many rows.
func (m *model) forward(x, normalised, hidden []float32) {
	rows := len(x) / m.width
	sum, n, h := kernels.Dense(rows, m.width, x), kernels.Dense(rows, m.width, normalised), kernels.Dense(rows, m.hidden, hidden)
	for _, b := range m.blocks {
		for i := 0; i < len(x); i += m.width {
			normalise(normalised[i:], x[i:i+m.width], b.norm, m.epsilon)
		}
		kernels.LinearAll(nil, n,
			kernels.Layer{C: h, W: b.up},
			kernels.Layer{C: h, W: b.gate, Fused: kernels.Fused{Activation: m.activation, Gate: h}})
		kernels.Linear(nil, sum, h, b.down, kernels.Fused{Residual: sum})
	}
}

// normalise divides a row by its root mean square, and weights it.
func normalise(dst, row, weights []float32, epsilon float64) {
	var squares float64
	for _, x := range row {
		squares += float64(x) * float64(x)
	}
	scale := float32(1 / math.Sqrt(squares/float64(len(row))+epsilon))
	for j, x := range row {
		dst[j] = x * scale * weights[j]
	}
}

// otherStep matches the tensors of experts, biases and further norms.
var otherStep = regexp.MustCompile(`^blk\.\d+\.(ffn_.*(_exps|_shexp|_inp|_norm|\.bias)|post_ffw_norm)`)

func load(path string) (*model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	header, err := gguf.Read(file)
	if err != nil {
		return nil, err
	}
	if header.Integers["split.count"] > 1 {
		return nil, errors.New("it is one part of a split file; merge the parts first")
	}
	tensors := make(map[string]gguf.Tensor)
	for _, t := range header.Tensors {
		if tensors[t.Name] = t; otherStep.MatchString(t.Name) {
			return nil, fmt.Errorf("it has %q, a step that this example lacks", t.Name)
		}
	}
	arch, sizes := header.Strings["general.architecture"], tensors["blk.0.ffn_gate.weight"].Sizes
	if len(sizes) != 2 || slices.Contains(sizes, 0) {
		return nil, errors.New("it has no matrix blk.0.ffn_gate.weight")
	}
	m := &model{nil, sizes[0], sizes[1], cmp.Or(header.Floats[arch+".attention.layer_norm_rms_epsilon"], 1e-5), kernels.SiLU}
	if strings.HasPrefix(arch, "gemma") {
		m.activation = kernels.GELU
	}
	for i := 0; tensors[fmt.Sprintf("blk.%d.ffn_gate.weight", i)].Name != "" || int64(i) < header.Integers[arch+".block_count"]; i++ {
		// read returns a tensor of this block. It and its callers keep the first error.
		read := func(part string, sizes ...int) (kernels.Format, []byte) {
			name := fmt.Sprintf("blk.%d.ffn_%s.weight", i, part)
			t := tensors[name]
			switch format, known := t.Type.Format(); {
			case !slices.Equal(t.Sizes, sizes):
				err = cmp.Or(err, fmt.Errorf("it has no %s of the sizes %v", name, sizes))
			case !known:
				err = cmp.Or(err, fmt.Errorf("%s is in the unsupported format %v", name, t.Type))
			default:
				raw, failure := io.ReadAll(io.NewSectionReader(file, t.Offset, t.Bytes))
				if int64(len(raw)) == t.Bytes {
					return format, raw
				}
				err = cmp.Or(err, failure, fmt.Errorf("it is cut short before the end of %s", name))
			}
			return kernels.F32, nil
		}
		matrix := func(part string, n, k int) *kernels.Weights {
			format, raw := read(part, k, n)
			w, failure := kernels.NewWeights(format, n, k, raw)
			err = cmp.Or(err, failure)
			return w
		}
		norm, failure := kernels.Decode(read("norm", m.width))
		m.blocks = append(m.blocks, block{norm, matrix("gate", m.hidden, m.width), matrix("up", m.hidden, m.width), matrix("down", m.width, m.hidden)})
		if err = cmp.Or(err, failure); err != nil {
			return nil, err
		}
	}
	return m, nil
}
