package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/autotune/autotune/profiles"
)

// General names the suite of common problems, for users who name no workload.
const General = "general"

const reluName = "relu"

var suites = map[string]func(Options) Workload{
	General:          generalSuite,
	"whisper":        whisperSuite,
	"whisper-tiny":   encoderSuite(384, 6, 4),
	"whisper-base":   encoderSuite(512, 8, 6),
	"whisper-small":  encoderSuite(768, 12, 12),
	"whisper-medium": encoderSuite(1024, 16, 24),
	"whisper-large":  encoderSuite(1280, 20, 32),
	"llama":          llamaSuite,
	"gemma":          gemmaSuite,
	reluName:         reluSuite,
}

// Suites returns the names of the built-in suites, sorted.
func Suites() []string {
	names := slices.AppendSeq([]string{drawnName, drawnWeightsName}, maps.Keys(suites))
	slices.Sort(names)
	return names
}

// generalSuite gives each problem about the same number of operations, so that the budget is not
// all spent on the largest, whose heuristic plans leave the least to gain.
func generalSuite(Options) Workload {
	const f32, f64 = profiles.F32, profiles.F64
	items := []Item{
		dense(f32, 32, 32, 32, "NN", "square"),
		dense(f32, 64, 64, 64, "NN", "square"),
		dense(f32, 128, 128, 128, "NN", "square"),
		dense(f32, 256, 256, 256, "NN", "square"),
		dense(f32, 512, 512, 512, "NN", "square"),
		dense(f32, 1, 1024, 1024, "NT", "linear layer, one row"),
		dense(f32, 8, 1024, 1024, "NT", "linear layer, small batch"),
		dense(f32, 32, 768, 768, "NT", "linear layer"),
		dense(f32, 128, 1536, 384, "NT", "transformer MLP"),
		dense(f32, 64, 784, 256, "NN", "linear layer, input gradient"),
		dense(f32, 256, 784, 64, "TN", "linear layer, weight gradient"),
		dense(f32, 256, 256, 64, "NT", "attention scores"),
		dense(f32, 256, 64, 256, "NN", "attention values"),
		dense(f32, 3136, 64, 576, "NN", "3×3 convolution"),
		dense(f32, 16, 10000, 128, "NT", "similarity search"),
		dense(f64, 16, 16, 16, "NN", "square"),
		dense(f64, 64, 64, 64, "NN", "square"),
		dense(f64, 128, 128, 128, "NN", "square"),
		dense(f64, 200, 200, 200, "NN", "square"),
		dense(f64, 500, 500, 500, "NN", "square"),
		dense(f64, 1000, 1, 1000, "NN", "matrix times vector"),
		dense(f64, 512, 512, 64, "NN", "update in a factorisation"),
		dense(f64, 32, 32, 5000, "TN", "covariance"),
		dense(f64, 5000, 10, 100, "NN", "projection onto a few components"),
		weights(profiles.Q4_K, 1, 4096, 4096, "language model, one token"),
		weights(profiles.Q4_K, 32, 2048, 2048, "language model, prompt"),
		weights(profiles.Q8_0, 1, 2048, 2048, "language model, one token"),
		weights(profiles.F16, 128, 768, 768, "encoder layer"),
	}
	for i, item := range items {
		items[i].Count = max(1, 1<<27/int64(item.Problem.M*item.Problem.N*item.Problem.K))
	}
	return Workload{Items: items}
}

// whisperSuite mirrors whisper.cpp's benchmark of ggml_mul_mat.
func whisperSuite(Options) Workload {
	var w Workload
	for n := 64; n <= 4096; n *= 2 {
		w.Items = append(w.Items, weights(profiles.F16, n, n, n, "square"), weights(profiles.F32, n, n, n, "square"))
	}
	w.SetCache(profiles.Warm) // whisper.cpp repeats each product on the same operands
	return w
}

// llamaSuite mirrors llama.cpp's benchmark-matmult.
func llamaSuite(Options) Workload {
	const m, n, k, label = 128, 4096, 11008, "Llama 7B feed-forward"
	return Workload{Items: []Item{weights(profiles.Q4_0, m, n, k, label), weights(profiles.F32, m, n, k, label)}}
}

// gemmaSuite mirrors gemma.cpp's bench_matmul.
func gemmaSuite(o Options) Workload {
	w := Workload{usesBatches: true}
	for _, m := range o.batchesOr(1, 4, 128, 512) {
		for _, nk := range [][2]int{{3072, 24576}, {24576, 3072}} {
			plain := weights(profiles.SFP, m, nk[0], nk[1], "scale")
			plain.Problem.BF16Input, plain.Scale = true, true
			biased := plain
			biased.Bias, biased.Label = true, "scale and bias"
			w.Items = append(w.Items, plain, biased)
		}
	}
	return w
}

func reluSuite(o Options) Workload {
	w := Workload{usesBatches: true}
	channels := cmp.Or(o.Channels, 4096)
	for _, batch := range o.batchesOr(1024) {
		for _, op := range []profiles.Op{profiles.ReLU, profiles.ReLUInPlace, profiles.ReLUGradient} {
			p := profiles.Problem{Op: op, M: 1, N: clampedProduct(batch, channels), K: 1}
			w.Items = append(w.Items, newItem(p, fmt.Sprintf("batch %d, %d channels", batch, channels)))
		}
	}
	return w
}
