package main

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/tuner/internal/gguf"
	"github.com/autotune/autotune/tuner/internal/gguf/gguftest"
)

const (
	blocks, width, hidden = 2, 256, 512
	epsilon               = 0.125 // large enough to be missed

	f32, f16, q4K, q6K, iq2XXS gguf.Type = 0, 1, 12, 14, 16
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type tensor struct {
	typ   gguf.Type
	sizes []uint64
	raw   []byte
	// values are what raw decodes to.
	values []float32
}

type tensors map[string]tensor

func randomValues(r *rand.Rand, n int, mean, spread float64) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(mean + spread*r.NormFloat64())
	}
	return values
}

func randomTensors(gateAndUp, down gguf.Type) tensors {
	r, all := rand.New(rand.NewPCG(1, 0)), make(tensors)
	add := func(name string, typ gguf.Type, values []float32, sizes ...uint64) {
		format, _ := typ.Format()
		raw := must(kernels.Encode(format, values))
		all[name] = tensor{typ, sizes, raw, must(kernels.Decode(format, raw))}
	}
	add("token_embd.weight", f32, randomValues(r, 3*width, 0, 1), width, 3)
	for i := range blocks {
		name := func(part string) string { return fmt.Sprintf("blk.%d.ffn_%s.weight", i, part) }
		add(name("norm"), f32, randomValues(r, width, 1, 0.3), width)
		add(name("gate"), gateAndUp, randomValues(r, hidden*width, 0, 0.08), width, hidden)
		add(name("up"), gateAndUp, randomValues(r, hidden*width, 0, 0.08), width, hidden)
		add(name("down"), down, randomValues(r, width*hidden, 0, 0.04), hidden, width)
	}
	return all
}

// file returns the bytes of a model file, which says that it is one of so many parts.
func (all tensors) file(arch string, parts uint16) string {
	const uint16Kind, uint32Kind, float32Kind, stringKind = uint32(2), uint32(4), uint32(6), uint32(8)
	pad := func(s string) string { return s + strings.Repeat("\x00", -len(s)&31) }
	header := gguftest.File(uint64(len(all)), 4, "general.architecture", stringKind, arch, "split.count", uint16Kind, parts,
		arch+".block_count", uint32Kind, uint32(blocks), arch+".attention.layer_norm_rms_epsilon", float32Kind, float32(epsilon))
	var table []any
	var data string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		t := all[name]
		table = append(table, name, uint32(len(t.sizes)), t.sizes, uint32(t.typ), uint64(len(data)))
		data = pad(data + string(t.raw))
	}
	return pad(header+gguftest.LittleEndian(table...)) + data
}

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.gguf")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// reference takes one token through the blocks in float64.
func (all tensors) reference(token []float32, activation func(float64) float64) []float64 {
	x := make([]float64, width)
	for j := range x {
		x[j] = float64(token[j])
	}
	for i := range blocks {
		values := func(part string) []float32 { return all[fmt.Sprintf("blk.%d.ffn_%s.weight", i, part)].values }
		times := func(part string, in []float64) []float64 {
			w := values(part)
			out := make([]float64, len(w)/len(in))
			for at, weight := range w {
				out[at/len(in)] += float64(weight) * in[at%len(in)]
			}
			return out
		}
		meanSquare, n := 0.0, make([]float64, width)
		for _, value := range x {
			meanSquare += value * value / width
		}
		for j, weight := range values("norm") {
			n[j] = x[j] / math.Sqrt(meanSquare+epsilon) * float64(weight)
		}
		h := times("up", n)
		for j, gate := range times("gate", n) {
			h[j] *= activation(gate)
		}
		for j, value := range times("down", h) {
			x[j] += value
		}
	}
	return x
}

func TestForwardMatchesFloat64(t *testing.T) {
	silu := func(x float64) float64 { return x / (1 + math.Exp(-x)) }
	gelu := func(x float64) float64 { return x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) }
	for _, test := range []struct {
		arch            string
		activation      func(float64) float64
		gateAndUp, down gguf.Type
		// tolerance is for the root-mean-square error, as a part of what the blocks add to a token.
		tolerance float64
	}{
		{"llama", silu, f16, f32, 2e-6},
		{"gemma", gelu, f32, f16, 2e-6},
		{"qwen2", silu, q4K, q6K, 0.04}, // these round their activations to 8 bits
	} {
		const batch = 5
		all := randomTensors(test.gateAndUp, test.down)
		input := randomValues(rand.New(rand.NewPCG(2, 0)), batch*width, 0, 1)
		x := slices.Clone(input)
		must(load(saved(t, all.file(test.arch, 0)))).forward(x, make([]float32, batch*width), make([]float32, batch*hidden))
		for i := 0; i < len(x); i += width {
			var miss, added float64
			for j, want := range all.reference(input[i:], test.activation) {
				miss, added = math.Hypot(miss, float64(x[i+j])-want), math.Hypot(added, float64(input[i+j])-want)
			}
			if !(miss <= test.tolerance*added) {
				t.Errorf("%s: token %d is off by %.2g of what the blocks add", test.arch, i/width, miss/added)
			}
		}
	}
}

func TestPrintsTokensASecond(t *testing.T) {
	defer func(args []string, out *os.File, flags *flag.FlagSet) {
		os.Args, os.Stdout, flag.CommandLine = args, out, flags
	}(os.Args, os.Stdout, flag.CommandLine)
	os.Args = []string{"feedforward", "-batch", "3", "-time", "1ms", saved(t, randomTensors(q4K, q6K).file("llama", 0))}
	os.Stdout, flag.CommandLine = must(os.Create(saved(t, ""))), flag.NewFlagSet("feedforward", flag.PanicOnError)
	defer os.Stdout.Close()
	main()
	if got := must(os.ReadFile(os.Stdout.Name())); !regexp.MustCompile(`^2 blocks of 256×512, batch 3: [\d.]+ tokens a second\n$`).Match(got) {
		t.Errorf("printed %q", got)
	}
}

func TestFilesThatCannotRun(t *testing.T) {
	good := randomTensors(q4K, q6K)
	// with returns the file with one tensor changed, or gone if it has no sizes.
	with := func(name string, typ gguf.Type, sizes ...uint64) string {
		all := maps.Clone(good)
		if all[name] = (tensor{typ: typ, sizes: sizes}); sizes == nil {
			delete(all, name)
		}
		return all.file("llama", 0)
	}
	whole := good.file("llama", 0)
	for want, content := range map[string]string{
		`does not start with "GGUF"`:                                 "m,n,k\n",
		"cut short before the end of blk.1.ffn_norm.weight":          whole[:len(whole)*3/4],
		"one part of a split file":                                   good.file("llama", 3),
		"no matrix blk.0.ffn_gate.weight":                            with("blk.0.ffn_gate.weight", f32),
		"no blk.1.ffn_gate.weight":                                   with("blk.1.ffn_gate.weight", f32),
		"no blk.1.ffn_norm.weight":                                   with("blk.1.ffn_norm.weight", f32),
		"no blk.0.ffn_down.weight of the sizes [512 256]":            with("blk.0.ffn_down.weight", f32, width, hidden),
		"blk.1.ffn_up.weight is in the unsupported format IQ2_XXS":   with("blk.1.ffn_up.weight", iq2XXS, width, hidden),
		`"blk.1.ffn_up_exps.weight", a step that this example lacks`: with("blk.1.ffn_up_exps.weight", f32, width, hidden, 4),
		`"blk.0.ffn_down.bias", a step`:                              with("blk.0.ffn_down.bias", f32, width),
		`"blk.0.post_ffw_norm.weight", a step`:                       with("blk.0.post_ffw_norm.weight", f32, width),
	} {
		if _, err := load(saved(t, content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
