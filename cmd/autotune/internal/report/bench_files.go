package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"

	"github.com/autotune/autotune/cmd/autotune/internal/bench"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
)

// A series is every iteration of one subject of a benchmark, with what describes it.
type series struct {
	Problem string              `json:"problem"`
	Op      string              `json:"op"`
	Type    string              `json:"type,omitempty"`
	M       int                 `json:"m"`
	N       int                 `json:"n"`
	K       int                 `json:"k"`
	Batch   int                 `json:"batch,omitempty"`
	SharedA bool                `json:"shared_a,omitempty"`
	SharedB bool                `json:"shared_b,omitempty"`
	StrideA int                 `json:"lda,omitempty"`
	StrideB int                 `json:"ldb,omitempty"`
	StrideC int                 `json:"ldc,omitempty"`
	Trans   string              `json:"trans,omitempty"`
	Fused   []string            `json:"fused,omitempty"`
	Cache   profiles.CacheState `json:"cache"`
	Count   int64               `json:"count"`
	Label   string              `json:"label,omitempty"`
	// Source is "tuned" for an entry, "model", "heuristic" or "baseline".
	Source       string        `json:"source,omitempty"`
	Plan         profiles.Plan `json:"plan,omitzero"`
	Flops        float64       `json:"flops"`
	Bytes        float64       `json:"bytes"`
	Limit        string        `json:"limit,omitempty"`
	ShareOfLimit float64       `json:"share_of_limit,omitempty"`
	Predicted    float64       `json:"predicted_seconds,omitempty"`
	measure.Summary
	Verified bool          `json:"verified_against_f32,omitempty"`
	Gain     paired.Gain   `json:"gain,omitzero"`
	Seconds  measure.Times `json:"seconds"`
}

// allSeries returns the memory copy if there is one, then each row followed by any baseline.
func allSeries(b bench.Result) []series {
	var all []series
	if len(b.Copy) > 0 {
		all = append(all, series{
			Problem: fmt.Sprint("memcpy ", b.CopyBytes), Op: "memcpy", M: 1, N: b.CopyBytes, K: 1, Cache: profiles.Warm, Count: 1,
			Bytes: float64(b.CopyBytes), Summary: b.Copy.Summary(), Seconds: b.Copy,
		})
	}
	for _, row := range b.Rows {
		p := row.Problem
		add := func(source string, plan profiles.Plan, times measure.Times) {
			all = append(all, series{
				Problem: p.String(), Op: p.Op.String(), Type: p.Type.String(), M: p.M, N: p.N, K: p.K, Batch: p.Batch, Trans: p.Trans(),
				SharedA: p.SharedA, SharedB: p.SharedB, StrideA: row.StrideA, StrideB: row.StrideB, StrideC: row.StrideC,
				Fused: fusedSteps(row), Cache: row.Cache, Count: row.Count, Label: row.Label, Source: source, Plan: plan,
				Flops: p.Flops(), Bytes: measure.Bytes(p), Limit: row.Floor.By, ShareOfLimit: row.Floor.Seconds / times.Median(),
				Summary: times.Summary(), Verified: row.Verified, Seconds: times,
			})
		}
		add(planSource(row), row.Plan, row.Times)
		all[len(all)-1].Predicted = row.Predicted
		if row.Baseline != nil {
			all[len(all)-1].Gain = row.Baseline.Gain
			add("baseline", row.Baseline.Plan, row.Baseline.Times)
		}
	}
	return all
}

// BenchJSON writes a benchmark with every iteration as JSON.
func BenchJSON(w io.Writer, b bench.Result) error {
	gain, _ := b.Gain()
	total := 0.0
	if b.Complete() && b.Workload.Total != "" {
		total = b.Total()
	}
	return JSON(w, struct {
		Workload     string         `json:"workload"`
		CPU          profiles.CPU   `json:"cpu"`
		Threads      int            `json:"threads"`
		PinWorkers   bool           `json:"pin_workers"`
		NoSpin       bool           `json:"no_spin"`
		Profile      kernels.Status `json:"profile"`
		Complete     bool           `json:"complete"`
		Results      []series       `json:"results"`
		Total        string         `json:"total,omitempty"`
		TotalSeconds float64        `json:"total_seconds,omitempty"`
		Gain         paired.Gain    `json:"gain,omitzero"`
		Noise        measure.Noise  `json:"noise,omitzero"`
		Notes        []string       `json:"notes,omitempty"`
	}{
		b.Workload.Name, b.CPU, b.Threads, b.PinWorkers, b.NoSpin, b.Profile, b.Complete(), allSeries(b),
		b.Workload.Total, total, gain, b.Noise, b.Workload.Notes,
	})
}

// BenchCSV writes a line for each iteration of a benchmark.
func BenchCSV(w io.Writer, b bench.Result) error {
	lines := [][]string{strings.Fields(`problem op type m n k trans fused cache count label source plan
		threads pin_workers no_spin iteration seconds gflops gb_per_second batch shared_a shared_b lda ldb ldc predicted_seconds`)}
	for _, s := range allSeries(b) {
		for i, seconds := range s.Seconds {
			var line []string
			for _, cell := range []any{
				s.Problem, s.Op, s.Type, s.M, s.N, s.K, s.Trans, strings.Join(s.Fused, " "), s.Cache, s.Count, inert(s.Label),
				s.Source, planText(s.Plan), b.Threads, b.PinWorkers, b.NoSpin, i + 1,
				float32(seconds), float32(s.Flops / seconds / 1e9), float32(s.Bytes / seconds / 1e9),
				given(s.Batch), s.SharedA, s.SharedB, given(s.StrideA), given(s.StrideB), given(s.StrideC), given(float32(s.Predicted)),
			} {
				line = append(line, fmt.Sprint(cell))
			}
			lines = append(lines, line)
		}
	}
	return csv.NewWriter(w).WriteAll(lines)
}

// given returns a number, or nothing for 0.
func given[T int | float32](x T) string { return when(x != 0, fmt.Sprint(x)) }

// inert keeps a spreadsheet from taking a user's text for a formula.
func inert(text string) string {
	text = printable(text)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}

// BenchGo writes each iteration of a benchmark in the Go benchmark format. Names say nothing of the
// profile, so that benchstat can compare two runs that differ in it.
func BenchGo(w io.Writer, b bench.Result) error {
	var out strings.Builder
	fmt.Fprintf(&out, "goos: %s\ngoarch: %s\n", runtime.GOOS, runtime.GOARCH)
	for _, fact := range conditions(b) {
		// benchstat puts runs whose "key: value" lines differ in separate tables.
		comment := when(fact[0] == "profile" || fact[0] == "workers", "# ")
		fmt.Fprintf(&out, "%s%s: %s\n", comment, fact[0], printable(fact[1]))
	}
	for _, s := range allSeries(b) {
		words := append(strings.Fields(strings.ReplaceAll(s.Problem, ",", "")), s.Fused...)
		name := fmt.Sprintf("BenchmarkAutotune/%s/cache=%v", strings.Join(words, "_"), s.Cache)
		if s.Source == "baseline" {
			name += "/plan=baseline"
		}
		for _, seconds := range s.Seconds {
			rate := fmt.Sprintf("%.6g GFLOPS", s.Flops/seconds/1e9)
			if s.Flops == 0 {
				rate = fmt.Sprintf("%.6g MB/s", s.Bytes/seconds/1e6)
			}
			fmt.Fprintf(&out, "%s-%d\t1\t%s ns/op\t%s\n", name, b.Threads, strconv.FormatFloat(seconds*1e9, 'f', 2, 64), rate)
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}
