package bench

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

var threeTypes = workload.Workload{Items: []workload.Item{
	{Problem: profiles.Problem{M: 50, N: 50, K: 50}, Cache: profiles.Warm},
	{Problem: profiles.Problem{Type: profiles.F64, M: 50, N: 50, K: 50}, Cache: profiles.Warm},
	{Problem: profiles.Problem{Op: profiles.Weights, Type: profiles.Q4_0, M: 2, N: 20, K: 64, TransB: true}, Cache: profiles.Warm},
}}

func TestBaselineMayReplaceASmallKernel(t *testing.T) {
	kernel := plans.Heuristic(profiles.Problem{M: 99, N: 99, K: 99}, plans.Host(), 1).Kernel
	b := &benchmark{Options: Options{Against: []string{"kernel=" + kernel}}, engine: kernels.NewEngine(kernels.Config{Threads: 1})}
	if plan, err := b.baseline(profiles.Problem{M: 8, N: 8, K: 8}); err != nil || plan.Kernel != kernel {
		t.Errorf("got %v, %v", plan, err)
	}
}

func TestRunGivesEachProblemTheFirstLegalBaseline(t *testing.T) {
	options := Options{Engine: kernels.Config{Threads: 1}, Iterations: 2, Extras: Extras{CopyBytes: 1 << 16, Verify: true}}
	var names []string
	for _, item := range threeTypes.Items[:2] {
		names = append(names, plans.Heuristic(item.Problem, plans.Host(), 1).Kernel)
		options.Against = append(options.Against, "pack-a pack-b kernel="+names[len(names)-1])
	}
	var estimate time.Duration
	last := 0.0
	options.Estimate = func(d time.Duration) { estimate = d }
	options.Progress = func(fraction float64, _ string) {
		if estimate == 0 || fraction < last-1e-9 {
			t.Errorf("progress went from %v to %v, with an estimate of %v", last, fraction, estimate)
		}
		last = fraction
	}
	b, err := Run(t.Context(), threeTypes, options)
	if err != nil || !b.Complete() || len(b.Copy) != 2 || last < 0.999 || last > 1.001 {
		t.Fatalf("%d rows, %d copies, progress %v: %v", len(b.Rows), len(b.Copy), last, err)
	}
	for i, name := range names {
		if got := b.Rows[i].Baseline; got == nil || got.Plan.Kernel != name || !got.Plan.PackB || len(got.Times) != 2 {
			t.Errorf("row %d has baseline %+v, want %s with B packed", i, got, name)
		}
	}
	if b.Rows[0].Verified || !b.Rows[2].Verified {
		t.Error("the quantised row, and no other, should be verified")
	}
	if _, compared := b.Gain(); compared != 2 {
		t.Errorf("%d rows were compared, but neither plan can run the third", compared)
	}
}

func TestRunKeepsFinishedRowsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	b, err := Run(ctx, threeTypes, Options{Engine: kernels.Config{Threads: 1}, Iterations: 1, Progress: func(_ float64, doing string) {
		if doing == threeTypes.Items[1].Problem.String() {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || len(b.Rows) != 1 || b.Complete() {
		t.Errorf("%d rows, %v", len(b.Rows), err)
	}
}

func TestFootprint(t *testing.T) {
	cpu := profiles.CPU{L1: profiles.Cache{Bytes: 100}, L2: profiles.Cache{Bytes: 1000}}
	for bytes, want := range map[int]string{100: "L1", 101: "L2", 1001: "memory"} {
		if got := footprint(cpu, bytes).Fits; got != want {
			t.Errorf("%d bytes fit %s, want %s", bytes, got, want)
		}
	}
}

func TestCopyShrinksWhereMemoryIsShort(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(300 << 20))
	if got := copySize(1 << 30); got > 64<<20 || got < 1<<20 {
		t.Errorf("copying %d bytes under a limit of 300 MiB", got)
	}
}

func TestExtrasBelongToSuites(t *testing.T) {
	for name := range SuiteExtras {
		if !slices.Contains(workload.Suites(), name) {
			t.Errorf("there is no suite %q", name)
		}
	}
}

func TestProblemsTakeFewerSamplesToFitABudget(t *testing.T) {
	const iterations = 100_000 // of a millisecond each
	// A busy machine may need longer to set the problems up, and may still cost it the last.
	for budget := 2 * time.Second; budget < time.Minute; budget *= 2 {
		b, err := Run(t.Context(), threeTypes, Options{Engine: kernels.Config{Threads: 1}, Iterations: iterations, Budget: budget})
		for _, row := range b.Rows {
			if len(row.Times) == iterations {
				t.Errorf("%v has %d samples", row.Problem, len(row.Times))
			}
		}
		if len(b.Rows) >= 2 {
			return
		}
		t.Logf("a budget of %v gives %d rows: %v", budget, len(b.Rows), err)
	}
	t.Error("the first problem takes the whole budget")
}

func TestACallThatCannotFitTheBudgetDoesNotBegin(t *testing.T) {
	huge := workload.Workload{Items: []workload.Item{{Problem: profiles.Problem{M: 6000, N: 6000, K: 6000, Type: profiles.F64}, Count: 1}}}
	_, err := Run(t.Context(), huge, Options{Engine: kernels.Config{Threads: 1}, Budget: 5 * time.Second})
	if err == nil || !strings.Contains(err.Error(), "alone needs about") {
		t.Errorf("got error %v", err)
	}
}

func TestWrongResultEndsTheBenchmark(t *testing.T) {
	defer func() { subjectOf = (*measure.Operands).Subject }()
	subjectOf = func(*measure.Operands, *kernels.Engine, profiles.CacheState) *measure.Subject {
		return &measure.Subject{Run: func() {}}
	}
	for _, verify := range []bool{false, true} {
		w, _ := workload.FromShape("4x32x32", "q4_0", "")
		result, err := Run(t.Context(), w, Options{Iterations: 1, Extras: Extras{Verify: verify}})
		if err == nil || !strings.Contains(err.Error(), "wrong result") || result.Rows != nil {
			t.Errorf("a call that does nothing gives %d rows and the error %v", len(result.Rows), err)
		}
	}
}
