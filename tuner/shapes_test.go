package tuner

import (
	"testing"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// surveyed returns a run in which a problem takes a time in proportion to its operations.
func surveyed(t *testing.T, w workload.Workload) *run {
	r, err := newRun(w, Options{Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	for _, j := range r.jobs {
		j.cost.Call = measure.Flops(j.Problem) + 1
	}
	return r
}

// testDraw also checks that every problem can run, and is quick.
func testDraw(t *testing.T, w workload.Workload) func() workload.Item {
	r := surveyed(t, w)
	next, err := r.newDraw(t.Context(), r.modelState(), 1)
	if err != nil {
		t.Fatal(err)
	}
	return func() workload.Item {
		item := next()
		p, setup := item.Problem, measure.SetupOf(item)
		if err := measure.Validate(p, setup); err != nil || p.Op.Elementwise() || measure.Flops(p) > mostOps || measure.Memory(p, setup) > 3*mostBytes {
			t.Fatalf("drew %+v: %v", item, err)
		}
		return item
	}
}

func TestGeneralDrawHasEveryKind(t *testing.T) {
	next, formats, kinds := testDraw(t, workload.Workload{}), map[profiles.Type]bool{}, map[string]bool{}
	for range 20_000 {
		item := next()
		p := item.Problem
		if stored := p.Op == profiles.Weights; stored != (item.Cache == profiles.ColdWeights) || !stored && item.Cache != profiles.Warm {
			t.Fatalf("%v is %v", p, item.Cache)
		} else if stored {
			formats[p.Type] = true
		}
		for kind, is := range map[string]bool{
			"large": measure.Flops(p) > usualOps, "aliased": p.Aliased && !p.Dense().Aliased, "batch": p.Batch > 0,
			"shared": p.SharedB, "bf16": p.BF16Input, "f64": p.Type == profiles.F64,
		} {
			if is {
				kinds[kind] = true
			}
		}
	}
	if len(kinds) != 6 || len(formats) != len(weightFormats()) || !formats[profiles.Q4_0] {
		t.Errorf("drew %v and %v", kinds, formats)
	}
}

func TestDrawStaysAroundTheWorkload(t *testing.T) {
	heavy, light := profiles.Problem{M: 304, N: 77, K: 500, TransA: true}, profiles.Problem{M: 50, N: 900, K: 60, TransB: true}
	w := warm(heavy, light, profiles.Problem{Op: profiles.ReLU, M: 1, N: 64, K: 1})
	w.Items[0].Count, w.Items[0].StrideA = 100, 400
	near := func(p, q profiles.Problem) bool {
		return p.Trans() == q.Trans() && p.Type == q.Type && max(p.M*10/q.M, q.M*10/p.M, p.N*10/q.N, q.N*10/p.N, p.K*10/q.K, q.K*10/p.K) < 16
	}
	next, counts, distinct := testDraw(t, w), map[string]int{}, map[profiles.Problem]bool{}
	for range 2000 {
		switch p := next().Problem; {
		case near(p, heavy):
			counts["heavy"]++
			distinct[p] = true
		case near(p, light):
			counts["light"]++
		default:
			counts["general"]++
		}
	}
	if counts["heavy"] < 2*counts["light"] || counts["light"] < 20 || counts["general"] < 100 || counts["general"] > 1000 || len(distinct) < 300 {
		t.Errorf("drew %v, with %d distinct neighbours", counts, len(distinct))
	}
}

func TestDrawCutsDownSlowProblems(t *testing.T) {
	for _, name := range workload.Suites() {
		w, err := workload.Load(name, workload.Options{})
		if err != nil {
			t.Fatal(err)
		}
		next := testDraw(t, w)
		for range 200 {
			next()
		}
	}
}

func TestModelIsForTheStateOfMostTime(t *testing.T) {
	dense, stored := profiles.Problem{M: 64, N: 64, K: 64}, profiles.Problem{Op: profiles.Weights, M: 64, N: 64, K: 64, TransB: true}
	for _, c := range []struct {
		dense, stored, want profiles.CacheState
		denseCount          int64
	}{
		{profiles.Warm, profiles.ColdWeights, profiles.ColdWeights, 100},
		{profiles.Cold, profiles.ColdWeights, profiles.Cold, 100},
		{profiles.Cold, profiles.ColdWeights, profiles.ColdWeights, 1},
		{profiles.Warm, profiles.Warm, profiles.Warm, 1},
	} {
		w := workload.Workload{Items: []workload.Item{{Problem: dense, Count: c.denseCount, Cache: c.dense}, {Problem: stored, Count: 10, Cache: c.stored}}}
		if got := surveyed(t, w).modelState(); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	if got := (&run{Options: Options{Cache: new(profiles.Cold)}}).modelState(); got != profiles.Cold {
		t.Errorf("an empty workload is drawn %v, want the state that was asked for", got)
	}
}
