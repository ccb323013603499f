package kernels_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/probe"
)

// These tests hold today's code to the files that the release wrote.

var releasedProfiles = []string{"profile.json", "bundle.json"}

func releasedFile(name string) []byte {
	return must(os.ReadFile(filepath.Join("testdata", "release", name)))
}

func TestReleasedProfilesOpenWhole(t *testing.T) {
	for _, name := range releasedProfiles {
		data := releasedFile(name)
		bundle := must(profiles.Parse(name, data))
		var passedOver []string
		for _, profile := range bundle.Profiles {
			passedOver = append(passedOver, profile.PassedOver...)
			for _, e := range profile.Entries {
				if e.Plan == nil {
					continue
				}
				if got, ok := plans.Fit(e.Problem, profile.CPU, *e.Plan); !ok || got != *e.Plan {
					t.Errorf("%s: %s: %v runs as %v (%v)", name, e.Label(), e.Plan, got, plans.Check(e.Problem, profile.CPU, *e.Plan))
				}
			}
		}
		if len(passedOver) > 0 {
			t.Errorf("%s: passed over %q", name, passedOver)
		}
		var read, written struct{ Profiles []struct{ CPU, Plans any } }
		if json.Unmarshal(data, &read) != nil || json.Unmarshal(must(bundle.Encode()), &written) != nil || !reflect.DeepEqual(read, written) {
			t.Errorf("%s is not written back as it was read", name)
		}
	}
}

func TestReleasedPlansAreServed(t *testing.T) {
	defer quota.Oversubscribe()()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	served := 0
	for _, name := range releasedProfiles {
		for _, profile := range must(profiles.Parse(name, releasedFile(name))).Profiles {
			entries := slices.DeleteFunc(profile.Entries, func(e profiles.Entry) bool { return e.Plan == nil || !runsHere(e.Plan.Kernel) })
			bundle := &profiles.Bundle{Profiles: []*profiles.Profile{{CPU: profiles.ThisCPU(), Entries: entries}}}
			engines := map[int]*kernels.Engine{}
			for _, entry := range entries {
				e := engines[entry.ThreadLimit]
				if e == nil {
					e = kernels.NewEngine(kernels.Config{Threads: entry.ThreadLimit, NoSpin: true})
					if err := e.Use(bundle, profiles.Exact); err != nil || e.Status().Plans != len(entries) {
						t.Fatalf("%s, %s: error %v, status %+v, want %d plans", name, profile.CPU.Name(), err, e.Status(), len(entries))
					}
					engines[entry.ThreadLimit] = e
				}
				checkServed(t, e, entry)
				served++
			}
		}
	}
	if served < 40 {
		t.Errorf("only %d plans run on this CPU", served)
	}
}

// runsHere reports whether a plan may name the kernel's instruction set on this CPU.
func runsHere(kernel string) bool {
	isa := strings.Split(kernel, "-")[1]
	if isa == "go" {
		return !vectorised
	}
	return slices.ContainsFunc(probe.Kernels(plans.Host()), func(k probe.Kernel) bool { return k.ISA == isa })
}

func checkServed(t *testing.T, e *kernels.Engine, entry profiles.Entry) {
	t.Helper()
	if x := e.Explain(entry.Problem); !x.Tuned || x.Plan != *entry.Plan {
		t.Errorf("%s gets %v, want %v: %s", entry.Label(), x.Plan, entry.Plan, x.Reason)
	}
	want := resultOf(kernels.NewEngine(kernels.Config{Threads: 1}), entry.Problem)
	for range 2 { // the first call plans, and the second remembers
		before := e.Status().TunedCalls
		compare(t, resultOf(e, entry.Problem), want, entry.Label(), entry.Plan)
		if got := e.Status().TunedCalls - before; got != 1 {
			t.Errorf("%s: a call counts as %d tuned calls", entry.Label(), got)
		}
	}
}

// resultOf makes one call of a problem, on dense operands that are the same each time.
func resultOf(e *kernels.Engine, p profiles.Problem) (result []float64) {
	if p.Type == profiles.F64 {
		return denseProductOf[float64](e, p)
	}
	r := seeded(1)
	out := uniform[float32](r, p.M*p.N)
	switch p.Op {
	case profiles.Weights:
		w := must(kernels.NewWeights(p.Type, p.N, p.K, must(kernels.Encode(p.Type, uniform[float32](r, p.N*p.K)))))
		if a, c := uniform[float32](r, p.M*p.K), kernels.Dense(p.M, p.N, out); p.BF16Input {
			kernels.Linear(e, c, kernels.Dense(p.M, p.K, toBFloat16s(a)), w, kernels.Fused{})
		} else {
			kernels.Linear(e, c, kernels.Dense(p.M, p.K, a), w, kernels.Fused{})
		}
	case profiles.ReLU:
		kernels.ReLU(e, out, uniform[float32](r, p.N))
	case profiles.ReLUInPlace:
		kernels.ReLU(e, out, out)
	case profiles.ReLUGradient:
		kernels.ReLUGradient(e, out, uniform[float32](r, p.N), uniform[float32](r, p.N))
	default:
		out = denseProductOf[float32](e, p)
	}
	for _, value := range out {
		result = append(result, float64(value))
	}
	return result
}

func denseProductOf[T kernels.Float](e *kernels.Engine, p profiles.Problem) []T {
	r := seeded(1)
	operand := func(rows, cols int, transposed bool) kernels.Matrix[T] {
		if transposed {
			return kernels.Dense(cols, rows, uniform[T](r, rows*cols)).T()
		}
		return kernels.Dense(rows, cols, uniform[T](r, rows*cols))
	}
	out := make([]T, p.M*p.N)
	kernels.Gemm(e, 1, operand(p.M, p.K, p.TransA), operand(p.K, p.N, p.TransB), 0, kernels.Dense(p.M, p.N, out))
	return out
}

func TestReleasedRecordOpensWholeAndGrows(t *testing.T) {
	var want []profiles.Call
	for decoder := json.NewDecoder(bytes.NewReader(releasedFile("calls.jsonl"))); decoder.More(); {
		want = append(want, profiles.Call{})
		if err := decoder.Decode(&want[len(want)-1]); err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "calls.record")
	data := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(releasedFile("calls.record.gz"))))))
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
	check := func() {
		t.Helper()
		got := must(profiles.ReadRecord(bytes.NewReader(must(os.ReadFile(path)))))
		missing := slices.DeleteFunc(slices.Clone(want), func(c profiles.Call) bool { return slices.Contains(got.Calls, c) })
		if len(missing) > 0 || len(got.Calls) != len(want) || got.Dropped > 0 {
			t.Fatalf("the record lacks %+v, and holds %+v", missing, got)
		}
	}
	check()

	want[2].Count++
	want = append(want, profiles.Call{Problem: profiles.Problem{M: 300, N: 301, K: 302}, StrideA: 302, StrideB: 301, StrideC: 301, Count: 1})
	r := must(engine.OpenRecorder(path))
	for _, c := range []profiles.Call{want[2], want[len(want)-1]} {
		if err := r.Add(c.Problem, c.StrideA, c.StrideB, c.StrideC); err != nil {
			t.Fatal(err)
		}
	}
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
	check()
}

// Release df058f4 summed this problem in order, and wrote plans of the Outer form for it.
func TestAPlanForAnEarlierOrderOfSummationIsReportedAndDoesNoHarm(t *testing.T) {
	p := profiles.Problem{M: 300, N: 8, K: 256, TransB: true}
	entry := markedEntry(squareProblem(100), 1)
	entry.Problem = p
	e := kernels.NewEngine(kernels.Config{Threads: 1})
	if err := e.Use(bundleFor(profiles.ThisCPU(), entry), profiles.Exact); err != nil {
		t.Fatal(err)
	}
	if rejected := e.Status().Rejected; len(rejected) != 1 || !strings.Contains(rejected[0], "tune it again") {
		t.Errorf("the status rejects %q", rejected)
	}
	compare(t, resultOf(e, p), resultOf(kernels.NewEngine(kernels.Config{Threads: 1}), p), p)
}
