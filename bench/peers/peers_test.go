//go:build linux && cgo

package main

import (
	"encoding/xml"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/gobackend"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
)

func TestMain(m *testing.M) {
	if name := os.Getenv(workerVariable); name != "" {
		serve(name)
		return
	}
	m.Run()
}

func TestRunsGoLibrariesInTheirProcesses(t *testing.T) {
	dir := t.TempDir()
	o := options{
		workload: filepath.Join(dir, "shapes.csv"), chart: filepath.Join(dir, "chart.svg"), profile: "off",
		libraries: []string{"tuned", "untuned", "gonumblas", "prepared", "gonum"}, threads: []int{1}, complexSizes: []int{9}, rounds: 2, turn: time.Millisecond,
	}
	shapes := "type,m,n,k,trans\nf32,1,40,30,NN\nf64,20,1,30,TN\nf32,5,6,7,NT\nq4_0,1,8,64,NT\nbf16+bf16-input,3,9,33,NT\n"
	if err := os.WriteFile(o.workload, []byte(shapes), 0o600); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(t.Context(), o, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"| tuned | untuned | gonumblas | prepared | gonum |", "f64 20x1x30 TN", "| q4_0 1x8x64 weights | tuned |", "3x9x33 weights, bf16 input",
		"c64 9x9x9", "c128 9x9x9", "Geometric mean",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
	svg, err := os.ReadFile(o.chart)
	if err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal(svg, new(struct{})); err != nil {
		t.Errorf("chart: %v", err)
	}

	out.Reset()
	o.cold = true
	if err := run(t.Context(), o, &out, io.Discard); err != nil || !strings.Contains(out.String(), "GFLOPS, cold") || strings.Contains(out.String(), "q4_0") {
		t.Errorf("a cold run gave %v and\n%s", err, &out)
	}

	o.libraries, o.folders.BLAS = []string{"blis"}, dir
	if err := run(t.Context(), o, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), "libblis.so") {
		t.Errorf("a missing library gave %v", err)
	}
}

func filled(t *testing.T, j job) (operands, []sample) {
	t.Helper()
	a, b, c := j.sizes()
	o := operands{make([]byte, a), make([]byte, b), make([]byte, c)}
	if err := j.fill(o); err != nil {
		t.Fatal(err)
	}
	samples, err := j.samples(o)
	if err != nil {
		t.Fatal(err)
	}
	return o, samples
}

func TestBatchesPassTheCheckOnlyAsLaidOut(t *testing.T) {
	for variant := range 4 {
		j := job{Problem: profiles.Problem{
			Op: profiles.BatchMatMul, M: 3, N: 5, K: 7, TransB: true, Batch: 9, SharedA: variant&1 != 0, SharedB: variant&2 != 0,
		}}
		o, samples := filled(t, j)
		short, allShared := j, j
		short.Batch--
		allShared.SharedA, allShared.SharedB = true, true
		for _, ran := range []job{j, short, allShared} {
			o.poison()
			prepared[float32](ran, o).run(1)
			if err := j.check(o.c, samples); (err == nil) != (ran == j) {
				t.Errorf("running %v for %v: %v", ran, j, err)
			}
		}
	}
}

func TestGoMLXMultipliesEveryLayout(t *testing.T) {
	backend := must(gobackend.New(""))
	for layout := range 4 {
		j := job{Problem: profiles.Problem{M: 3, N: 5, K: 7, TransA: layout&1 != 0, TransB: layout&2 != 0}}
		o, samples := filled(t, j)
		run, free, err := dotGeneral[float32](backend, dtypes.Float32, j, o)
		if err != nil {
			t.Fatal(err)
		}
		run(2)
		if free(); j.check(o.c, samples) != nil {
			t.Errorf("%v: %v", j, j.check(o.c, samples))
		}
	}
}

func TestCheckRefusesWrongResults(t *testing.T) {
	j := job{Problem: profiles.Problem{M: 30, N: 30, K: 500}}
	o, samples := filled(t, j)
	shallow, transposed := j, j
	shallow.K--
	transposed.TransB = true
	for _, ran := range []job{j, shallow, transposed} {
		o.poison()
		if j.check(o.c, samples) == nil {
			t.Error("an unwritten result passed")
		}
		goGemm(gonum.Implementation{}, ran, o).run(1)
		if err := j.check(o.c, samples); (err == nil) != (ran == j) {
			t.Errorf("running %v for %v: %v", ran, j, err)
		}
	}
}

func timed(name string, times ...float64) *candidate {
	return &candidate{process: &process{library: libraryNamed(name), threads: 1}, times: measure.Times(times)}
}

func TestOnlyPeersFarBehindLeave(t *testing.T) {
	ours, fastest, disturbed := timed("tuned", 9, 9, 9), timed("BLIS", 1, 1, 1), timed("MKL", 3, 1.1, 3)
	got := dropSlow([]*candidate{ours, timed("gonum", 2, 2, 2), fastest, disturbed}, 3)
	if !slices.Equal(got, []*candidate{ours, fastest, disturbed}) {
		t.Errorf("%d candidates stay", len(got))
	}
}

func TestOnlyAPeerInGoIsDroppedAfterItsFirstCall(t *testing.T) {
	first := func(name string, seconds float64) *candidate {
		c := timed(name)
		c.first = seconds
		return c
	}
	slow, brief := first("gonum", 1), first("gonum", 0.01)
	want := []*candidate{first("tuned", 1), first("BLIS", 0.001), first("oneDNN", 1), brief}
	if got := worthTiming(append(want, slow), time.Millisecond); !slices.Equal(got, want) || !slices.Equal(slow.times, measure.Times{1}) {
		t.Errorf("%d candidates start, and the slow one has the times %v", len(got), slow.times)
	}
}

func TestBandwidthShare(t *testing.T) {
	// 1,000 rows of 100 blocks of 18 bytes.
	j := job{Problem: profiles.Problem{Op: profiles.Weights, Type: profiles.Q4_0, M: 1, N: 1000, K: 3200, TransB: true}}
	results := table{libraries: []*library{libraryNamed("tuned")}, bandwidth: 20e9, rows: []row{{job: j, candidates: []*candidate{timed("tuned", 1e-4)}}}}
	if got := results.bandwidthTable(); !strings.Contains(got, "| tuned | 1.8 | 18.0 | 90% |") {
		t.Errorf("got\n%s", got)
	}
}

func TestTableShowsLossesAndLowProbes(t *testing.T) {
	j := job{Problem: profiles.Problem{M: 1000, N: 1000, K: 500}}
	tuned := libraryNamed("tuned")
	results := table{limit: 1, libraries: []*library{tuned, libraryNamed("BLIS"), libraryNamed("MKL")}, rows: []row{
		{job: j, candidates: []*candidate{timed("tuned", 1, 1), timed("BLIS", 16, 16), timed("BLIS", 8, 8), timed("MKL", 10, 10)}},
		{job: j, candidates: []*candidate{timed("tuned", 0.1, 0.1), timed("BLIS", 1), timed("MKL", 0.05, 0.05)}, share: 1.2, bound: "FMA peak"},
	}}
	if s := results.summary(tuned); math.Abs(s.mean-2) > 1e-9 || math.Abs(s.least-0.5) > 1e-9 {
		t.Errorf("mean %v and minimum %v, want 2 and 0.5", s.mean, s.least)
	}
	for _, want := range []string{"| 8.00× | BLIS |", "| 10.0 | 1.0 | 20.0 | **0.50×** | MKL |", "| 1 of 2 |", "too low:** MKL reaches 120%"} {
		if got := results.markdown(); !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}
