package main

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/internal/alloctest"
	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/trials"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/kernels/gguf/gguftest"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/workload"
)

var sizes = gguftest.Llama{Layers: 3, Width: 256, Hidden: 512, Heads: 4, SharedHeads: 2, Vocabulary: 200}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, m gguftest.Model) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.gguf")
	if err := m.Write(path); err != nil {
		t.Fatal(err)
	}
	return path
}

// logitsOf returns those after the first 140 tokens of the made-up prompt, and after each of the next three.
func logitsOf(t *testing.T, file gguftest.Model) (logits []float32) {
	t.Helper()
	m := must(load(write(t, file)))
	d, prompt := newDecoder(nil, m, 143), must(promptOf(nil, 143, m.vocabulary))
	for _, tokens := range [][]int{prompt[:140], prompt[140:141], prompt[141:142], prompt[142:]} {
		logits = append(logits, d.decode(tokens...)...)
	}
	return logits
}

// llamaCpp returns the same logits as llama.cpp b9222 gave them, with a cache of float16 and without flash attention.
func llamaCpp(name string) []float32 {
	logits := make([]float32, 4*sizes.Vocabulary)
	must(binary.Decode(must(os.ReadFile(filepath.Join("testdata", name))), binary.LittleEndian, logits))
	return logits
}

func relativeError(got, want []float32) float64 {
	var errors, squares float64
	for i, x := range want {
		errors, squares = errors+math.Pow(float64(got[i]-x), 2), squares+float64(x*x)
	}
	return math.Sqrt(errors / squares)
}

func TestLogitsAgreeWithLlamaCpp(t *testing.T) {
	file, exact := sizes.Model(kernels.Q4_K, kernels.Q6_K), llamaCpp("decoded.logits")
	ours, theirs := relativeError(logitsOf(t, file), exact), relativeError(llamaCpp("q4_k_m.logits"), exact)
	if !(ours <= theirs) {
		t.Errorf("rounding the activations moves the logits by %.3g of their size, and in llama.cpp by %.3g", ours, theirs)
	}
	file.Decoded = true // now only llama.cpp rounds, its queries and scores to float16
	off := relativeError(logitsOf(t, file), exact)
	if !(off <= 0.003) {
		t.Errorf("with weights in float32 the logits are off by %.3g of their size", off)
	}
	t.Logf("errors: %.3g quantised, %.3g for llama.cpp quantised, %.3g decoded", ours, theirs, off)
}

func TestDecodingAllocatesNothing(t *testing.T) {
	d := newDecoder(nil, must(load(write(t, sizes.Model(kernels.Q4_K, kernels.Q6_K)))), span)
	alloctest.WantNone(t, "decoding", func() {
		d.position %= span
		d.decode(7)
	})
}

func TestTheFilesWorkloadHasEveryCall(t *testing.T) {
	path, e, board := write(t, sizes.Model(kernels.Q4_K, kernels.Q6_K)), kernels.NewEngine(kernels.Config{}), trials.NewBoard()
	must((*engine.Engine)(e).Observe(board))
	if err := board.Post(trials.Orders{}); err != nil {
		t.Fatal(err)
	}
	d := newDecoder(e, must(load(path)), 3*batch)
	d.decode(make([]int, 2*batch)...)
	d.decode(1)
	calls := map[profiles.Shape]bool{}
	board.Collect(func(s *trials.Sample) { calls[s.Shape] = true })
	made := len(calls)
	for _, item := range must(workload.Load(path, workload.Options{EveryRow: true})).Items {
		delete(calls, item.Shape())
	}
	if made < 15 || len(calls) > 0 {
		t.Errorf("of %d problems, the workload lacks %v", made, calls)
	}
}

func TestAReusedCacheGivesTheSameLogits(t *testing.T) {
	m := must(load(write(t, sizes.Model(kernels.Q8_0, kernels.Q8_0))))
	fresh, reused := newDecoder(kernels.Default(), m, 2*span), newDecoder(kernels.Default(), m, 2*span)
	for _, cache := range slices.Concat(reused.keys, reused.values) {
		kernels.Narrow(cache, slices.Repeat([]float32{float32(math.Inf(1))}, len(cache)))
	}
	for _, count := range []int{3, span - 3, 1} {
		if tokens := make([]int, count); !slices.Equal(fresh.decode(tokens...), reused.decode(tokens...)) {
			t.Errorf("the logits differ at position %d", fresh.position)
		}
	}
}

func TestRun(t *testing.T) {
	var out bytes.Buffer
	path := write(t, sizes.Model(kernels.Q8_0, kernels.F16))
	err := run(&out, kernels.Default(), path, []string{"1", "199"}, 512, 3)
	if want := `^ids: \[\d+ \d+ \d+\]\nprompt: 2 tokens, .* a second\ndecoding: 3 tokens, .* a second\n$`; err != nil || !regexp.MustCompile(want).Match(out.Bytes()) {
		t.Errorf("got error %v and %q", err, &out)
	}
	if err := run(&out, kernels.Default(), path, []string{"200"}, 512, 3); err == nil || !strings.Contains(err.Error(), "want 0 to 199") {
		t.Errorf("got error %v for a token beyond the vocabulary", err)
	}
	m := sizes.Model(kernels.Q8_0, kernels.F16)
	m.Tensors[slices.IndexFunc(m.Tensors, func(v gguftest.Values) bool { return v.Name == "output_norm.weight" })].Mean = float32(math.NaN())
	if err := run(&out, kernels.Default(), write(t, m), nil, 2, 3); err == nil || !strings.Contains(err.Error(), "NaN") {
		t.Errorf("got error %v for a norm of NaN", err)
	}
}

func TestAModelThatCannotRunIsRefusedWithItsCause(t *testing.T) {
	set := func(key string, value any) func(*gguftest.Model) {
		return func(m *gguftest.Model) { m.Metadata[key] = value }
	}
	for want, spoil := range map[string]func(*gguftest.Model){
		`the architecture is "gemma3"`:        set("general.architecture", "gemma3"),
		`"llama.attention.causal", which is`:  set("llama.attention.causal", false),
		"rope.scaling.attn_factor":            set("llama.rope.scaling.attn_factor", float32(2)),
		"llama.some_later_key":                set("llama.some_later_key", uint32(1)),
		"values have another size":            set("llama.attention.value_length", uint32(32)),
		"has 8 experts":                       set("llama.expert_count", uint32(8)),
		"scales its positions by 4":           set("llama.rope.scaling.factor", float32(4)),
		"rotates only part":                   set("llama.rope.dimension_count", uint32(32)),
		"4 heads cannot share 3":              set("llama.attention.head_count_kv", uint32(3)),
		"llama.attention.head_count is 0":     set("llama.attention.head_count", uint32(0)),
		"llama.block_count is missing":        func(m *gguftest.Model) { delete(m.Metadata, "llama.block_count") },
		`no tensor "blk.3.attn_norm.weight"`:  set("llama.block_count", uint32(4)),
		"has sizes [256 512], want [256 256]": set("llama.feed_forward_length", uint32(256)),
		`no use for tensor "blk.0.attn_q.bias"`: func(m *gguftest.Model) {
			m.Tensors = slices.Insert(m.Tensors, 0, gguftest.Values{Name: "blk.0.attn_q.bias", Sizes: []uint64{256}})
		},
	} {
		m := sizes.Model(kernels.Q8_0, kernels.Q8_0)
		spoil(&m)
		if _, err := load(write(t, m)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
}
