package cliff

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

func TestMain(m *testing.M) {
	if err := os.Setenv("AUTOTUNE_PROFILE", "off"); err != nil {
		panic(err)
	}
	m.Run()
}

func shape(m, n, k int) profiles.Problem { return profiles.Problem{M: m, N: n, K: k} }

func newSweep(t *testing.T, c Options) *Sweep {
	t.Helper()
	s, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// simulate runs a sweep on a noisy machine that is 30% slower wherever slow says so.
func simulate(t *testing.T, c Options, slow func(trial) bool) *Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	// Trials are sampled in random order, so each has noise of its own, which makes a run repeatable.
	noise := map[trial]*rand.Rand{}
	r, err := newSweep(t, c).runStages(ctx, func(tr trial) (float64, error) {
		if noise[tr] == nil {
			p := tr.problem
			noise[tr] = rand.New(rand.NewPCG(uint64(p.M)<<40+uint64(p.N)<<20+uint64(p.K), uint64(tr.strides[0]+tr.plan.KC<<20)))
		}
		cost := 1 + 0.08*noise[tr].ExpFloat64()
		if slow(tr) {
			cost /= 0.7
		}
		return cost, tr.validate()
	})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func strideAliases(t trial) bool {
	_, strides := t.rowsAndStrides()
	return strides[1]%1024 == 0
}

const markedPrefetch = 101

// tunedAt loads a profile with a marked plan for m×192×300, and one without a gain for another m.
func tunedAt(m, withoutGain int) func(*kernels.Engine) error {
	return func(e *kernels.Engine) error {
		bundle, plan := new(profiles.Bundle), plans.Heuristic(shape(m, 192, 300), plans.Host(), 1)
		plan.Prefetch = markedPrefetch
		profile := bundle.For(profiles.ThisCPU())
		profile.Put(profiles.Entry{Problem: shape(m, 192, 300), ThreadLimit: 1, Plan: &plan})
		profile.Put(profiles.Entry{Problem: shape(max(withoutGain, 1), 192, 300), ThreadLimit: 1})
		return e.Use(bundle, profiles.Exact)
	}
}

func TestWhatWasTunedInVainIsNotAdvisedAgain(t *testing.T) {
	for _, slow := range []func(trial) bool{
		func(t trial) bool { return t.plan.Prefetch != markedPrefetch },
		func(t trial) bool { return t.problem.M == 97 },
	} {
		r := simulate(t, Options{Problem: shape(0, 192, 300), Vary: []string{"m=96,97"}, Threads: 1, LoadProfile: tunedAt(96, 97)}, slow)
		if len(r.Cliffs) != 1 || strings.Contains(strings.ToLower(r.Cliffs[0].Advice), "tune") || !r.Points[0].Tuned || r.Points[1].Tuned {
			t.Errorf("got %+v", r)
		}
	}
}

func TestNamesThePlantedCause(t *testing.T) {
	stock := gonum.Implementation{}
	for _, c := range []struct {
		cause  Cause
		at     string
		kind   Kind
		config Options
		slow   func(trial) bool
	}{
		{Aliasing, "n=1024", Dip, Options{Problem: shape(96, 0, 256), Vary: []string{"n=960:1088:8"}}, strideAliases},
		{Aliasing, "stride=1024", Dip, Options{Problem: shape(96, 96, 96), Vary: []string{"stride=1008:1040:16"}, BLAS: stock}, strideAliases},
		{
			EdgeWaste, "n=97", Step, Options{Problem: shape(96, 0, 100), Vary: []string{"n=96,97"}, Pin: "swap=off"},
			func(t trial) bool { return t.problem.N%2 == 1 },
		},
		{
			EdgeWaste, "m=49", Step, Options{Problem: shape(0, 192, 300), Vary: []string{"m=48,49"}, Pin: "swap=off", Threads: 1},
			func(t trial) bool { return t.problem.M%t.kernel().Rows != 0 && t.problem.M > 48 },
		},
		{
			TunedNeighbour, "m=97", Step, Options{Problem: shape(0, 192, 300), Vary: []string{"m=96,97"}, Threads: 1, LoadProfile: tunedAt(96, 0)},
			func(t trial) bool { return t.plan.Prefetch != markedPrefetch },
		},
		{
			PlanBoundary, "kc=512", Step, Options{Problem: shape(95, 500, 1000), Vary: []string{"kc=256,512"}},
			func(t trial) bool { return t.plan.KC > 256 },
		},
		{
			Threading, "m=72", Step, Options{Problem: shape(0, 96, 96), Vary: []string{"m=48:96:8"}, Threads: 2, BLAS: stock},
			func(t trial) bool { return t.threads() > 1 && t.problem.M > 64 },
		},
		{
			Subnormals, "values=subnormal", Dip, Options{Problem: shape(96, 96, 96), Vary: []string{"values=all"}},
			func(t trial) bool { return t.subnormal },
		},
		{
			Unknown, "k=77", Dip, Options{Problem: shape(95, 256, 0), Vary: []string{"k=70:80"}},
			func(t trial) bool { return t.problem.K == 77 },
		},
	} {
		t.Run(string(c.cause), func(t *testing.T) {
			r := simulate(t, c.config, c.slow)
			if len(r.Cliffs) != 1 {
				t.Fatalf("got %+v, want one cliff", r.Cliffs)
			}
			got := r.Cliffs[0]
			const luck = 0.03 // by which an interval may miss the truth
			if got.Cause != c.cause || got.Kind != c.kind || r.Label(got.Slow) != c.at || got.Low > 0.3+luck || got.High < 0.3-luck {
				t.Errorf("got %+v at %s, want a %s of 30%% at %s", got, r.Label(got.Slow), c.kind, c.at)
			}
			c.config.Vary = got.Vary
			if again := simulate(t, c.config, c.slow); len(again.Cliffs) != 1 || again.Cliffs[0].Cause != c.cause {
				t.Errorf("%v gives %+v, want the same cliff", got.Vary, again.Cliffs)
			}
		})
	}
}

func TestACacheIsBlamedOnlyNearItsSize(t *testing.T) {
	cpu := profiles.ThisCPU()
	if cpu.L2.Bytes < 8*cpu.L1.Bytes {
		t.Skip("the caches are unknown, or leave no size far from both")
	}
	for bytes, want := range map[int]Cause{cpu.L2.Bytes: CacheLevel, 5 * cpu.L1.Bytes / 2: Unknown} {
		k := bytes / (4 * 2 * 16)
		config := Options{Problem: shape(16, 16, 0), Vary: []string{fmt.Sprintf("k=%d,%d", k-1, k+1)}, Cache: profiles.Warm, BLAS: gonum.Implementation{}}
		r := simulate(t, config, func(t trial) bool { return t.cache == profiles.Cold || t.problem.K > k })
		if len(r.Cliffs) != 1 || r.Cliffs[0].Cause != want {
			t.Errorf("at %d bytes: got %+v, want %s", bytes, r.Cliffs, want)
		}
	}
}

func TestAnEdgeIsNamedThoughTheSlowPlanAvoidsIt(t *testing.T) {
	s := newSweep(t, Options{Problem: shape(256, 0, 200), Vary: []string{"n=16,17"}, Pin: "swap=off", Threads: 1})
	s.trials[1].plan.Swap = true
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	r, err := s.runStages(ctx, func(t trial) (float64, error) {
		if t.plan.Swap || t.problem.N%2 == 1 {
			return 1.5, nil
		}
		return 1, nil
	})
	if err != nil || len(r.Cliffs) != 1 || r.Cliffs[0].Cause != EdgeWaste {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestTwoAxes(t *testing.T) {
	config := Options{Problem: shape(0, 0, 100), Vary: []string{"n=200:220", "m=8,9,10"}}
	r := simulate(t, config, func(t trial) bool { return t.problem.M == 9 && t.problem.N == 207 })
	if len(r.Points) != 63 || len(r.Cliffs) != 1 || r.Label(r.Cliffs[0].Slow) != "n=207 m=9" {
		t.Errorf("got %d points and %+v, want 63 and one cliff at n=207 m=9", len(r.Points), r.Cliffs)
	}
	if w := r.Worst; w == nil || r.Label(w.Point) != "n=207 m=9" || w.Share < 0.65 || w.Share > 0.75 {
		t.Errorf("worst: got %+v, want n=207 m=9 at 0.7", w)
	}
	r = simulate(t, config, func(t trial) bool { return t.problem.M == 9 })
	if len(r.Cliffs) != 21 {
		t.Errorf("a slow row of 21 points gives %d cliffs", len(r.Cliffs))
	}
}

func TestPins(t *testing.T) {
	config := Options{Problem: shape(500, 500, 2000), Vary: []string{"kc=256,512"}, Pin: "swap=off kc=1024 pack-a,pack-b=off", Threads: 1}
	r := newSweep(t, config).blank
	for i, p := range r.Points {
		if !p.Plan.PackA || p.Plan.PackB || p.Plan.KC != 256*(i+1) || r.Warnings != nil {
			t.Errorf("%s runs %v, with warnings %q", r.Label(i), p.Plan, r.Warnings)
		}
	}
	config.Vary, config.Pin = []string{"n=500,501"}, "swap=off kc=300"
	if got := newSweep(t, config).blank.Warnings; len(got) != 1 || !strings.Contains(got[0], "KC is a multiple of the 256-term chain") {
		t.Errorf("a KC that no plan can have: got warnings %q", got)
	}
}

func TestValuesThatFitToOnePlanAreOnePoint(t *testing.T) {
	for rows, want := range map[int]string{carryRows: "64 128 256 512", carryRows + 1: "256 512"} {
		r := newSweep(t, Options{Problem: shape(rows, 128, 512), Vary: []string{"threads=1", "kc=64:512:64"}, Pin: "swap=off"}).blank
		var run []string
		for _, p := range r.Points {
			run = append(run, strconv.Itoa(p.Plan.KC))
		}
		if strings.Join(run, " ") != want || !slices.Equal(r.Axes[1].Values, run) || len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "256-term chain") {
			t.Errorf("%d rows: the axis has %v and runs %v, with warnings %q; want %s", rows, r.Axes[1].Values, run, r.Warnings, want)
		}
	}
	r := newSweep(t, Options{Problem: shape(0, 128, 512), Vary: []string{"kc=64,256", "m=8,128"}, Pin: "swap=off"}).blank
	if len(r.Points) != 4 || len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "kc=64 m=128 runs") {
		t.Errorf("a KC that only some rows can have: %d points, with warnings %q", len(r.Points), r.Warnings)
	}
}

func TestEdgeWasteRoundsOnlyTheLastVector(t *testing.T) {
	s := newSweep(t, Options{Vary: []string{"size=64,65"}, Pin: "swap=off"})
	fast, slow := s.trials[0], s.trials[1]
	h, unit := edgeWaste(slow, fast), slow.kernel().Unit
	if p := h.slow.problem; p.M != 65 || p.N != 64+unit || !strings.HasPrefix(h.advice, "Make N a multiple of "+strconv.Itoa(unit)+".") {
		t.Errorf("with vectors of %d it tries %v, and advises %q", unit, p, h.advice)
	}
}

func TestBadOptions(t *testing.T) {
	p := shape(64, 64, 64)
	for want, c := range map[string]Options{
		"one or two":           {Problem: p},
		"NAME=VALUES":          {Problem: p, Vary: []string{"q=1"}},
		"does not rise":        {Problem: p, Vary: []string{"n=9:3"}},
		`"0" is not`:           {Problem: p, Vary: []string{"n=1:9:0"}},
		"more than 10000":      {Problem: p, Vary: []string{"n=1:1000000000"}},
		"the limit is 10000":   {Problem: p, Vary: []string{"n=1:101", "m=1:100"}},
		"the same thing":       {Problem: p, Vary: []string{"n=1", "size=1"}},
		"GiB":                  {Problem: p, Vary: []string{"size=8,1000000"}},
		"callers need":         {Problem: shape(4000, 4000, 4000), Vary: []string{"callers=1000"}},
		"shorter than a row":   {Problem: p, Vary: []string{"stride=63:65"}},
		"is unknown":           {Problem: p, Vary: []string{"kernel=fast"}},
		"no such kernel":       {Problem: p, Vary: []string{"n=8"}, Pin: "kernel=fast"},
		"want on or off":       {Problem: p, Vary: []string{"n=8"}, Pin: "swap=maybe"},
		"missing.json":         {Problem: p, Vary: []string{"n=8"}, LoadProfile: func(e *kernels.Engine) error { return e.Load("missing.json", profiles.Similar) }},
		"no plan to pin":       {Problem: p, Vary: []string{"kc=256"}, BLAS: gonum.Implementation{}},
		"must not be negative": {Problem: p, Vary: []string{"n=8"}, Rounds: -1},
	} {
		if _, err := New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v %v: got %v, want an error with %q", c.Vary, c.Pin, err, want)
		}
	}
}

func TestParseAxis(t *testing.T) {
	for text, want := range map[string]string{
		"n=960:1000:16":      "960 976 992",
		"N = 8, 1:3, 2":      "1 2 3 8",
		"k=3:30:x3":          "3 9 27",
		"kernel=B,a,b":       "b a",
		"m=1073741824":       "1073741824",
		"values=all":         "normal subnormal",
		"size=5:6:107374182": "5",
	} {
		if axis, err := parseAxis(text, []string{"a", "b"}); err != nil || strings.Join(axis.Values, " ") != want {
			t.Errorf("%q: got %v, %v; want %s", text, axis.Values, err, want)
		}
	}
}

func FuzzParseAxis(f *testing.F) {
	for _, text := range []string{"n=960:1088:8", "size=1,2:64:x2", "kernel=all", "callers=::"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		axis, err := parseAxis(text, []string{"a", "b"})
		if err != nil {
			return
		}
		again, err := parseAxis(axis.Name+"="+strings.Join(axis.Values, ","), []string{"a", "b"})
		if err != nil || !slices.Equal(again.Values, axis.Values) || len(axis.Values) == 0 || !slices.IsSorted(axis.Numbers()) {
			t.Errorf("%q gives %v, and that gives %v, %v", text, axis, again, err)
		}
	})
}

// spy is a BLAS that computes nothing.
type spy struct {
	gonum.Implementation
	called func(n, ldb int, b []float32)
}

func (s spy) Sgemm(_, _ blas.Transpose, _, n, _ int, _ float32, _ []float32, _ int, b []float32, ldb int, _ float32, _ []float32, _ int) {
	s.called(n, ldb, b)
}

func TestPointsShareTheirMemory(t *testing.T) {
	buffers, seen := map[*float32]bool{}, map[[2]int]bool{}
	impl := spy{called: func(n, ldb int, b []float32) { buffers[&b[0]], seen[[2]int{n, ldb}] = true, true }}
	s := newSweep(t, Options{Problem: shape(8, 0, 500), Vary: []string{"n=900:903", "stride=1000,1024"}, Cache: profiles.Warm, BLAS: impl})
	b, err := newBench(impl, s.trials[len(s.trials)-1])
	if err != nil {
		t.Fatal(err)
	}
	b.room = 2.5 * engineBytes // the operands are lent, and so take none
	for i, trial := range s.trials {
		if _, err := b.cost(trial); err != nil || len(b.ready) != 1+i%2 {
			t.Fatalf("%d trials are held, error %v", len(b.ready), err)
		}
	}
	if len(buffers) != 1 || len(seen) != 8 || !seen[[2]int{902, 1024}] {
		t.Errorf("BLAS saw %d buffers and these N and strides: %v", len(buffers), seen)
	}
}

func TestInterruptKeepsWhatWasMeasured(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	config := Options{Problem: shape(8, 8, 8), Vary: []string{"n=8,9"}, Cache: profiles.Warm, Budget: time.Hour}
	config.Progress = func(string, float64) { cancel() }
	r, err := newSweep(t, config).Run(ctx)
	if !errors.Is(err, context.Canceled) || r == nil || r.Points[0].Runs+r.Points[1].Runs != 1 || len(r.Warnings) != 1 {
		t.Errorf("got %+v, %v; want one run, a warning and the cancellation", r, err)
	}
}

func TestSmallKernelGetsNoAdviceOnBlocks(t *testing.T) {
	r := simulate(t, Options{Problem: shape(9, 0, 20), Vary: []string{"n=16,17"}, Pin: "kc=8,mc=8"}, func(t trial) bool { return t.problem.N%2 == 1 })
	if !strings.HasSuffix(r.Points[0].Plan.Kernel, "-small") {
		t.Skip("this CPU has no kernel for small products")
	}
	if len(r.Cliffs) != 1 || r.Cliffs[0].Cause != EdgeWaste || !strings.HasPrefix(r.Cliffs[0].Advice, "Make N a multiple") || strings.Contains(r.Cliffs[0].Advice, "tune") {
		t.Errorf("got %+v", r.Cliffs)
	}
	for _, warnings := range [][]string{r.Warnings, newSweep(t, Options{Problem: shape(9, 16, 20), Vary: []string{"kc=8,16"}}).blank.Warnings} {
		if text := strings.Join(warnings, "\n"); strings.Count(text, "has no blocks") != 1 || strings.Contains(text, "multiple") {
			t.Errorf("the warnings are %q", warnings)
		}
	}
	_, advised, _ := strings.Cut(strings.Join(r.Warnings, " "), "such as ")
	if plan := newSweep(t, Options{Problem: shape(9, 16, 20), Vary: []string{"kc=8,16"}, Pin: advised}).trials[0].plan; plan.KC != 8 {
		t.Errorf("with the pin %q it runs %v", advised, plan)
	}
}
