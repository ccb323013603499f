package main

import (
	"flag"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/live"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// plainEncode is the encoder in float64 loops.
func plainEncode(m *model, tokens []int) (x [][]float64) {
	project := func(p projection, in [][]float64) (out [][]float64) {
		n, k := p.weights.Dims()
		weights := make([]float32, k)
		for range in {
			out = append(out, make([]float64, n))
		}
		for j := range n {
			p.weights.Row(weights, j)
			for i := range in {
				out[i][j] = float64(p.bias[j])
				for c, w := range weights {
					out[i][j] += in[i][c] * float64(w)
				}
			}
		}
		return out
	}
	dot := func(a, b []float64) (sum float64) {
		for i := range a {
			sum += a[i] * b[i]
		}
		return sum
	}
	each := func(in [][]float64, f func(i, j int) float64) (out [][]float64) {
		for i := range in {
			out = append(out, make([]float64, len(in[i])))
			for j := range in[i] {
				out[i][j] = f(i, j)
			}
		}
		return out
	}
	normalised := func() [][]float64 {
		return each(x, func(i, j int) float64 { return x[i][j] / math.Sqrt(dot(x[i], x[i])/width+1e-6) })
	}

	x = each(slices.Repeat([][]float64{make([]float64, width)}, len(tokens)), func(i, j int) float64 { return float64(m.embeddings[tokens[i]*width+j]) })
	for _, l := range m.layers {
		qkv := project(l.qkv, normalised())
		attended := project(l.out, each(x, func(i, j int) float64 {
			first, sum, total := j/headSize*headSize, 0.0, 0.0
			for _, other := range qkv {
				weight := math.Exp(dot(qkv[i][first:][:headSize], other[width+first:]) / math.Sqrt(headSize))
				sum += weight * other[2*width+j]
				total += weight
			}
			return sum / total
		}))
		x = each(x, func(i, j int) float64 { return x[i][j] + attended[i][j] })
		up := project(l.up, normalised())
		down := project(l.down, each(up, func(i, j int) float64 {
			u := up[i][j]
			return u / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(u+0.044715*u*u*u)))
		}))
		x = each(x, func(i, j int) float64 { return x[i][j] + down[i][j] })
	}
	return x
}

func TestEncoderAgreesWithPlainLoops(t *testing.T) {
	m := must(randomModel(kernels.F32))
	e, tokens := newEncoder(kernels.NewEngine(kernels.Config{}), m), []int{3, 999, 0, 3, 41}
	e.encode(randomInput(9)) // what a longer input leaves behind must not matter
	got := e.encode(tokens)
	for i, want := range plainEncode(m, tokens) {
		for j := range want {
			if !(math.Abs(float64(row(got, i)[j])-want[j]) < 1e-3) {
				t.Fatalf("token %d, value %d is %v, want %v", i, j, row(got, i)[j], want[j])
			}
		}
	}
}

func TestRunPrintsItsSpeedOrNamesWhatIsWrong(t *testing.T) {
	var out strings.Builder
	if err := run(&out, kernels.Default(), kernels.Q8_0, 1); err != nil || !regexp.MustCompile(`^1 inputs, \d+ tokens, \d+ tokens a second`).MatchString(out.String()) {
		t.Errorf("got %q, %v", &out, err)
	}
	if err := run(&out, kernels.Default(), profiles.F64, 1); err == nil || !strings.Contains(err.Error(), "f64") {
		t.Errorf("f64 gives %v", err)
	}
}

var (
	profilePath = flag.String("profile", "", "the `file` that BenchmarkProfile measures")
	formatName  = flag.String("format", "q8_0", "the `format` of the benchmarks' weights")
	fastMath    = flag.Bool("fast-math", false, "give the engine that BenchmarkProfile measures FastMath")
	liveFor     = flag.Duration("live", 2*time.Minute, "how `long` BenchmarkLive tunes")
)

// BenchmarkProfile checks a profile, FastMath or both, with none of the tuner's timing code. Run it with -benchtime 1x.
func BenchmarkProfile(b *testing.B) {
	if *profilePath == "" && !*fastMath {
		b.Skip("it needs -profile or -fast-math")
	}
	tuned := kernels.NewEngine(kernels.Config{FastMath: *fastMath})
	if *profilePath != "" {
		if err := tuned.Load(*profilePath, profiles.Exact); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		reportGain(b, benchmarkModel(b), tuned)
	}
}

// BenchmarkLive gives what live tuning has gained after some time, while it goes on. Run it with -benchtime 1x.
func BenchmarkLive(b *testing.B) {
	m := benchmarkModel(b)
	for b.Loop() {
		tuned := kernels.NewEngine(kernels.Config{})
		must(live.Start(b.Context(), tuned, live.Options{}))
		e := newEncoder(tuned, m)
		for start := time.Now(); time.Since(start) < *liveFor; {
			e.encode(randomInput(shortest + rand.IntN(longest-shortest+1)))
		}
		reportGain(b, m, tuned)
	}
}

func benchmarkModel(b *testing.B) *model {
	var format kernels.Format
	if err := format.UnmarshalText([]byte(*formatName)); err != nil {
		b.Fatal(err)
	}
	return must(randomModel(format))
}

// reportGain has an engine take turns with an untuned one, on new inputs of every length. It reports the gain in
// their total time, and the least median gain of any length.
func reportGain(b *testing.B, m *model, tuned *kernels.Engine) {
	const passes = 9
	sides := [2]*encoder{newEncoder(kernels.NewEngine(kernels.Config{}), m), newEncoder(tuned, m)}
	var totals [2]time.Duration
	var gains [longest + 1][]float64
	for range passes {
		for _, i := range rand.Perm(longest - shortest + 1) {
			input := randomInput(shortest + i)
			var took [2]time.Duration
			for _, side := range rand.Perm(2) {
				start := time.Now()
				sides[side].encode(input)
				took[side] = time.Since(start)
				totals[side] += took[side]
			}
			gains[len(input)] = append(gains[len(input)], took[0].Seconds()/took[1].Seconds())
		}
	}
	worst, worstLength := math.Inf(1), 0
	for length := shortest; length <= longest; length++ {
		if median := slices.Sorted(slices.Values(gains[length]))[passes/2]; median < worst {
			worst, worstLength = median, length
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(totals[0].Seconds()/totals[1].Seconds(), "gain")
	b.ReportMetric(worst, "worst-gain")
	b.ReportMetric(float64(worstLength), "worst-length")
}
