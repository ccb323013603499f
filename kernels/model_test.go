package kernels_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/probe"
)

// oddModel returns a model within the bounds of the format, whose numbers no fit would give.
func oddModel(r *rand.Rand, limit int) profiles.Model {
	m := profiles.Model{
		ThreadLimit: limit, Costs: map[string]float64{}, Margin: pick(r, 0, 0, 0.02, 1),
		CacheBytes: [3]int{pick(r, 0, 1<<10, 16<<20), pick(r, 0, 1<<10, 256<<20), pick(r, 0, 1<<10, math.MaxInt32)},
		Measured:   profiles.Measurement{Cache: pick(r, profiles.Warm, profiles.Cold, profiles.ColdWeights)},
	}
	usual, odd := pick(r, 0, 1e-300, 1, 1e6), r.Float64()
	for _, term := range plans.Terms() {
		if term.Name == "" {
			continue
		}
		if m.Costs[term.Name] = usual; r.Float64() < odd {
			m.Costs[term.Name] = pick(r, 0, 5e-324, 1e6, math.Pow(10, 12*r.Float64()-6))
		}
	}
	return m
}

func modelBundle(cpu profiles.CPU, models ...profiles.Model) *profiles.Bundle {
	b := new(profiles.Bundle)
	for _, m := range models {
		b.For(cpu).PutModel(m)
	}
	return b
}

func engineWith(t testing.TB, threads int, b *profiles.Bundle) *kernels.Engine {
	t.Helper()
	e := kernels.NewEngine(kernels.Config{Threads: threads})
	if err := e.Use(b, profiles.Similar); err != nil {
		t.Fatal(err)
	}
	return e
}

// departingModel returns a model that gives a problem another plan than the heuristic's on one thread.
func departingModel(t *testing.T, p profiles.Problem, limit int) (profiles.Model, profiles.Plan) {
	t.Helper()
	r := seeded(1)
	for range 1000 {
		m := modelBundle(profiles.ThisCPU(), oddModel(r, limit)).Profiles[0].Models[0]
		if plan := plans.NewModel(&m, plans.Host()).Choose(p, 1); plan != plans.Heuristic(p, plans.Host(), 1) {
			return m, plan
		}
	}
	t.Fatalf("no model departs from the heuristic on %v", p)
	return profiles.Model{}, profiles.Plan{}
}

func TestModelServesWhatNoEntryDoes(t *testing.T) {
	p, here, similar := squareProblem(150), profiles.ThisCPU(), profiles.ThisCPU()
	similar.L3.Bytes += 1 << 20
	model, chosen := departingModel(t, p, 4)
	defaults, marked := profiles.Model{ThreadLimit: 8, Margin: 1}, markedEntry(p, 1)
	threaded := markedEntry(p, 64)
	threaded.Plan.Threads = 64
	with := func(e profiles.Entry) *profiles.Bundle {
		b := modelBundle(here, model)
		b.For(here).Put(e)
		return b
	}
	heuristic := plans.Heuristic(p, plans.Host(), 1)
	for name, c := range map[string]struct {
		bundle     *profiles.Bundle
		want       profiles.Plan
		modelLimit int
	}{
		"a model alone":               {modelBundle(here, model), chosen, 4},
		"on a similar CPU":            {modelBundle(similar, model), chosen, 4},
		"the least limit that serves": {modelBundle(here, defaults, model), chosen, 4},
		"an entry without a plan":     {with(profiles.Entry{Problem: p, ThreadLimit: 1}), heuristic, 4},
		"an entry that does not hold": {with(threaded), chosen, 4},
		"an entry that holds":         {with(marked), *marked.Plan, 4},
		"a model that agrees":         {modelBundle(here, defaults), heuristic, 8},
	} {
		e, tuned := engineWith(t, 1, c.bundle), c.want != heuristic
		checkGemm[float32](newTester(t), e, p, nil)
		if s := e.Status(); s.ModelThreadLimit != c.modelLimit || s.TunedCalls+s.HeuristicCalls != 1 {
			t.Errorf("%s: the status is %+v", name, s)
		}
		before, in := e.Status().TunedCalls, kernels.Dense(p.M, p.M, make([]float32, p.M*p.M))
		kernels.Gemm(e, 1, in, in, 0, kernels.Dense(p.M, p.M, make([]float32, p.M*p.M)))
		x := e.Explain(p)
		if counted := e.Status().TunedCalls > before; x.Plan != c.want || x.Tuned != tuned || counted != tuned || (x.Model == nil) != (c.want == *marked.Plan || name == "an entry without a plan") {
			t.Errorf("%s: counted as tuned: %v, explained as %+v, want %v", name, counted, x, c.want)
		}
		if tuned && (x.Entry == nil || x.Entry.Check() != nil || x.Entry.Problem != p || x.Entry.Plan == nil || *x.Entry.Plan != c.want) {
			t.Errorf("%s: the entry of a tuned plan is %+v", name, x.Entry)
		}
	}
}

func TestModelOfASmallerMachine(t *testing.T) {
	if kernels.NewEngine(kernels.Config{Threads: 2}).Threads() < 2 {
		t.Skip("needs two threads")
	}
	serial, large := profiles.Problem{M: 6, N: 32, K: 32, Op: profiles.Weights, TransB: true}, squareProblem(2000)
	model, chosen := departingModel(t, serial, 1)
	e := engineWith(t, 2, modelBundle(profiles.ThisCPU(), model))
	if x := e.Explain(serial); !x.Tuned || x.Plan != chosen {
		t.Errorf("%v is explained as %+v, want %v", serial, x, chosen)
	}
	if x := e.Explain(large); x.Tuned || x.Model != nil || x.Plan.Threads != 2 || !strings.Contains(x.Reason, "more threads than any cost model") {
		t.Errorf("%v is explained as %+v", large, x)
	}
	if s := e.Status(); s.ModelThreadLimit != 1 || len(s.Rejected) != 1 || !strings.Contains(s.Rejected[0], "under thread limit 2") {
		t.Errorf("the status is %+v", s)
	}
}

func TestBadModelsArePassedOver(t *testing.T) {
	bad := profiles.Model{ThreadLimit: 1, Costs: map[string]float64{"step": math.NaN()}, Source: "bad.json"}
	later := profiles.Model{ThreadLimit: 2, Costs: map[string]float64{"step": 1, "teleport": 1}, Source: "later.json"}
	if err := serialEngine().Use(modelBundle(profiles.ThisCPU(), bad), profiles.Exact); err == nil || !strings.Contains(err.Error(), "the cost step is NaN") {
		t.Errorf("a profile with only a bad model gives %v", err)
	}
	s := engineWith(t, 1, modelBundle(profiles.ThisCPU(), bad, later)).Status()
	want := []string{
		"bad.json: cost model, thread limit 1: the cost step is NaN, want 0 to 1e+06",
		`later.json: cost model, thread limit 2: unknown costs ["teleport"]`,
	}
	if s.ModelThreadLimit != 2 || !slices.Equal(s.Rejected, want) || !slices.Equal(s.Sources, []string{"later.json"}) {
		t.Errorf("the status is %+v", s)
	}
}

func TestEngineSharesNoCostsWithItsCaller(t *testing.T) {
	b := modelBundle(profiles.ThisCPU(), profiles.Model{ThreadLimit: 1, Costs: map[string]float64{"step": 1}})
	e, p := engineWith(t, 1, b), squareProblem(100)
	clear(b.Profiles[0].Models[0].Costs)
	clear(e.Explain(p).Model.Costs)
	if costs := e.Explain(p).Model.Costs; costs["step"] != 1 {
		t.Errorf("the costs are %v", costs)
	}
}

func TestPrediction(t *testing.T) {
	p := squareProblem(200)
	usual := serialEngine().Explain(p)
	sum := 0.0
	for _, seconds := range usual.Prediction.Parts {
		sum += seconds
	}
	if got := usual.Prediction; got.Seconds <= 0 || math.Abs(sum/got.Seconds-1) > 1e-6 || *got.RunnerUp == usual.Plan ||
		plans.Check(p, plans.Host(), *got.RunnerUp) != nil || got.RunnerUpSeconds <= 0 {
		t.Errorf("%v has the prediction %+v", usual.Plan, got)
	}

	// A millisecond for each call changes no choice.
	dear := profiles.Model{ThreadLimit: 1, Costs: map[string]float64{"call": 1e6}, Margin: 0.01, Measured: profiles.Measurement{Cache: profiles.Warm}}
	x := engineWith(t, 1, modelBundle(profiles.ThisCPU(), dear)).Explain(p)
	if added := x.Prediction.Seconds - usual.Prediction.Seconds; math.Abs(added-1e-3) > 1e-5 {
		t.Errorf("the model adds %g s to the prediction, want 0.001", added)
	}
	if x := serialEngine().Explain(profiles.Problem{Op: profiles.ReLU, M: 1, N: 99, K: 1}); x.Prediction != nil {
		t.Errorf("ReLU has the prediction %+v", x.Prediction)
	}
}

// checkOddModel checks that a model gives legal plans at any size, and the reference's bits.
func checkOddModel(t *testing.T, seed uint64) (tunedCalls uint64) {
	r, table, checker := seeded(seed), probe.Kernels(plans.Host()), newTester(t)
	stored := oddModel(r, pick(r, 1, 2, 1<<14))
	e, model := engineWith(t, 2, modelBundle(profiles.ThisCPU(), stored)), plans.NewModel(&stored, plans.Host())
	for range 10 {
		size := func() int { return 1 + r.IntN(pick(r, 8, 300, 10_000, 1<<30)) }
		p, limit := problemFor(r, pick(r, table...), size(), size(), size()), 1+r.IntN(stored.ThreadLimit)
		if p.Op == profiles.MatMul && r.IntN(4) == 0 {
			p.Op, p.Batch, p.SharedB = profiles.BatchMatMul, 1+size(), r.IntN(2) == 0
		}
		if plan := model.Choose(p, limit); plans.Check(p, plans.Host(), plan) != nil || plan.Threads > limit {
			t.Fatalf("seed %d: %v under limit %d gets %v: %v", seed, p, limit, plan, plans.Check(p, plans.Host(), plan))
		}
		if x := e.Explain(p); x.Prediction != nil && !(x.Prediction.Seconds < math.Inf(1)) {
			t.Fatalf("seed %d: %v has the prediction %+v", seed, p, x.Prediction)
		}
	}
	switch p := problemFor(r, pick(r, table...), 1+r.IntN(60), 1+r.IntN(100), 1+r.IntN(300)); {
	case p.Op == profiles.Weights:
		checkLinear(checker, e, p, nil)
	case p.Type == profiles.F64:
		checkGemm[float64](checker, e, p, nil)
	default:
		checkGemm[float32](checker, e, p, nil)
	}
	return e.Status().TunedCalls
}

func TestOddModelsGiveRightResults(t *testing.T) {
	var tuned uint64
	for seed := range scaled(200) {
		tuned += checkOddModel(t, uint64(seed))
	}
	if tuned == 0 && !testing.Short() {
		t.Error("no call got a plan from a model")
	}
}

func FuzzModels(f *testing.F) {
	f.Add(uint64(1 << 40))
	f.Fuzz(func(t *testing.T, seed uint64) { checkOddModel(t, seed) })
}
