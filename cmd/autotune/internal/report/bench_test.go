package report

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/cmd/autotune/internal/bench"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

func sampleBenchmark() bench.Result {
	product := workload.Item{Problem: profiles.Problem{M: 100, N: 100, K: 50}, Count: 1000, Label: "=cmd(\"a,b\")\n"}
	relu := workload.Item{Problem: profiles.Problem{Op: profiles.ReLUGradient, M: 1, N: 1000, K: 1}, Count: 2}
	return bench.Result{
		Workload: workload.Workload{Name: "two\nlines", Items: []workload.Item{product, relu}, Total: "Products only"},
		Means:    true,
		Threads:  2, CopyBytes: 1 << 30, Copy: measure.Times{0.25},
		Rows: []bench.Row{{
			Item: product, Tuned: true, Times: measure.Times{10e-6, 20e-6, 90e-6}, Floor: measure.Floor{Seconds: 15e-6, By: measure.ByPeak},
			Baseline: &bench.Baseline{Times: measure.Times{30e-6, 30e-6, 30e-6}, Gain: paired.Gain{Ratio: 1.5, High: math.Inf(1)}},
		}, {
			Item: relu, Times: measure.Times{1e-3}, Floor: measure.Floor{Seconds: 0.5e-3, By: measure.ByMemory},
		}},
	}
}

func rendered(t *testing.T, render func(io.Writer, bench.Result) error, b bench.Result) string {
	t.Helper()
	var out strings.Builder
	if err := render(&out, b); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestBenchTable(t *testing.T) {
	b := sampleBenchmark()
	text := strings.Join(strings.Fields(rendered(t, Bench, b)), " ")
	for _, want := range []string{
		"memcpy of 1 GiB on one thread: median 4.29 GB/s, mean 4.00 GiB/s (1 run)",
		"f32 100x100x50 NN cold tuned 1000 91% 3 20.0 µs 400% 2.00 50.0 25.0 75% FMA peak 30.0 µs 1.50× =cmd",
		"relu-gradient 1000 cold heuristic 2 9.1% 1 1.00 ms 0.0% 1.00 0.0120 50% memory",
		"Products only: 22.0 ms",
		"geometric mean of 1 problem: 1.50×",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("missing %q in %q", want, text)
		}
	}
	b.Rows = b.Rows[:1]
	if text := rendered(t, Bench, b); strings.Contains(text, "Products only") || !strings.Contains(text, "after 1 of 2") {
		t.Errorf("an unfinished benchmark must say so and give no total:\n%s", text)
	}
}

func TestBenchCSVKeepsLabelsAsText(t *testing.T) {
	lines, err := csv.NewReader(strings.NewReader(rendered(t, BenchCSV, sampleBenchmark()))).ReadAll()
	if err != nil || len(lines) != 1+1+3+3+1 {
		t.Fatalf("%d lines, %v", len(lines), err)
	}
	for column, want := range map[string]string{"label": `'=cmd("a,b") `, "iteration": "2", "seconds": "2e-05", "gflops": "50"} {
		if got := lines[3][slices.Index(lines[0], column)]; got != want {
			t.Errorf("%s is %q, want %q", column, got, want)
		}
	}
}

func TestBenchJSON(t *testing.T) {
	var got struct {
		Results []struct {
			Source  string
			Seconds []float64
		}
		Gain paired.Gain
	}
	if err := json.Unmarshal([]byte(rendered(t, BenchJSON, sampleBenchmark())), &got); err != nil {
		t.Fatal(err)
	}
	if len(got.Results) != 4 || got.Results[2].Source != "baseline" || got.Results[1].Seconds[2] != 90e-6 || math.Abs(got.Gain.Ratio-1.5) > 1e-9 {
		t.Errorf("got %+v", got)
	}
}

func TestBenchGoFormat(t *testing.T) {
	header, results, _ := strings.Cut(rendered(t, BenchGo, sampleBenchmark()), "Benchmark")
	const product = "BenchmarkAutotune/f32_100x100x50_NN/cache=cold"
	want := "Autotune/memcpy_1073741824/cache=warm-2\t1\t250000000.00 ns/op\t4294.97 MB/s\n" +
		product + "-2\t1\t10000.00 ns/op\t100 GFLOPS\n" +
		product + "-2\t1\t20000.00 ns/op\t50 GFLOPS\n" +
		product + "-2\t1\t90000.00 ns/op\t11.1111 GFLOPS\n" +
		strings.Repeat(product+"/plan=baseline-2\t1\t30000.00 ns/op\t33.3333 GFLOPS\n", 3) +
		"BenchmarkAutotune/relu-gradient_1000/cache=cold-2\t1\t1000000.00 ns/op\t12 MB/s\n"
	if !strings.Contains(header, "\nworkload: two lines\n") || results != want {
		t.Errorf("got\n%sBenchmark%s", header, results)
	}
}

func TestBenchShowsTheCostModel(t *testing.T) {
	b := sampleBenchmark()
	b.Profile.ModelThreadLimit, b.Rows[0].ByModel, b.Rows[0].Predicted = 2, true, 25e-6
	if text := rendered(t, Bench, b); !strings.Contains(text, " model ") || strings.Contains(text, "tuned") {
		t.Errorf("got\n%s", text)
	}
	svg := rendered(t, BenchSVG, b)
	for _, want := range []string{"The cost model on 1 problem: typically off by 25%", "10.0 µs", "100 µs"} {
		if !strings.Contains(svg, want) {
			t.Errorf("the plot lacks %q", want)
		}
	}
}
