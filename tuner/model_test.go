package tuner

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/learn"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// The tests in this file run all of Tune with a cost model and times that they make up.

// A fitting is what a planted fit was asked for.
type fitting struct {
	learn.Options
	shapes map[profiles.Problem]bool
}

// plantModel makes a fit return a model at once, after drawing so many shapes.
func plantModel(t *testing.T, model profiles.Model, shapes int) *fitting {
	usual, f := fitModel, &fitting{shapes: map[profiles.Problem]bool{}}
	t.Cleanup(func() { fitModel = usual })
	fitModel = func(_ context.Context, o learn.Options) (profiles.Model, int, error) {
		for f.Options = o; len(f.shapes) < shapes; {
			f.shapes[o.Next().Problem] = true
		}
		model.ThreadLimit, model.Measured = o.Threads, o.Start.Measured
		return model, shapes, nil
	}
	return f
}

// plantGains gives each plan that a judge times a gain over the heuristic's, and ends samples early.
func plantGains(t *testing.T, gain func(workload.Item, profiles.Plan) float64) {
	usual, most := timeShape, mostShapes
	t.Cleanup(func() { timeShape, mostShapes = usual, most })
	mostShapes = 150
	timeShape = func(_ *run, ctx context.Context, item workload.Item, plans ...profiles.Plan) ([]measure.Times, error) {
		times := []measure.Times{{1}}
		for _, plan := range plans[1:] {
			times = append(times, measure.Times{1 / gain(item, plan)})
		}
		return times, ctx.Err()
	}
}

func always(gain float64) func(workload.Item, profiles.Plan) float64 {
	return func(workload.Item, profiles.Plan) float64 { return gain }
}

// These models often depart from the heuristic, and from each other.
var oneModel, otherModel = wrongDefaults(1), wrongDefaults(2)

func chooses(model profiles.Model, p profiles.Problem) profiles.Plan {
	return plans.NewModel(&model, plans.Host()).Choose(p, 1)
}

func storeModel(t *testing.T, path string, model profiles.Model, baseline string) {
	model.ThreadLimit, model.Measured.Baseline, model.Measured.Gain = 1, baseline, 1.5
	if _, err := profiles.Update(path, func(b *profiles.Bundle) { b.For(profiles.ThisCPU()).PutModel(model) }); err != nil {
		t.Fatal(err)
	}
}

func savedModel(t *testing.T, path string) (profiles.Model, bool) {
	t.Helper()
	bundle, _ := savedProfile(t, path)
	return bundle.For(profiles.ThisCPU()).ModelFor(1)
}

func mustTune(t *testing.T, w workload.Workload, o Options) *Result {
	t.Helper()
	result, err := Tune(t.Context(), w, o)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestConfirmedModelReachesAProgram(t *testing.T) {
	o := patient(t)
	f, last := plantModel(t, oneModel, 500), profiles.Problem{}
	plantGains(t, func(item workload.Item, _ profiles.Plan) float64 {
		if f.shapes[item.Problem] {
			t.Errorf("%v was fitted on, and judged too", item.Problem)
		}
		f.shapes[item.Problem], last = true, item.Problem
		return 1.2
	})
	result := mustTune(t, workload.Workload{}, o)
	got := result.Model
	// The shapes that keep the heuristic's plan count as 1.
	want := math.Pow(1.2, float64(got.Departures)/float64(got.Judged))
	if got.Verdict != Tuned || got.Fitted != 500 || got.Judged != 2*mostShapes || got.Departures == got.Judged ||
		math.Abs(got.Gain.Ratio-want) > 1e-9 || got.Findings == nil || !result.Concluded() {
		t.Fatalf("got %+v, want a gain of %v", got, want)
	}
	if share := f.Budget.Seconds() / o.Budget.Seconds(); share < 0.7 || share > 0.8 {
		t.Errorf("the fit got %v of %v", f.Budget, o.Budget)
	}
	saved, _ := savedModel(t, o.Path)
	if m := saved.Measured; math.Abs(m.Gain-want) > 1e-3 || m.Low >= m.Gain || m.High <= m.Gain || m.Pairs != got.Judged ||
		m.Cache != profiles.ColdWeights || m.Date.IsZero() || m.Release == "" || m.Baseline != plans.Digest() {
		t.Errorf("the file holds %+v", m)
	}
	engine := kernels.NewEngine(kernels.Config{Threads: 1})
	if err := engine.Use(result.Bundle, profiles.Exact); err != nil {
		t.Fatal(err)
	}
	if x := engine.Explain(last); !x.Tuned || x.Plan == heuristicOf(last) {
		t.Errorf("a program gets %+v", x)
	}
}

func TestModelVerdicts(t *testing.T) {
	isCold := func(item workload.Item) bool { return item.Cache == profiles.Cold }
	// rivals gives the new model's plans one gain, and those of the stored model another.
	rivals := func(fitted, stored float64) func(workload.Item, profiles.Plan) float64 {
		return func(item workload.Item, plan profiles.Plan) float64 {
			if plan == chooses(oneModel, item.Problem) {
				return fitted
			}
			return stored
		}
	}
	for _, c := range []struct {
		name, baseline string // of the stored model, if there is one
		gain           func(workload.Item, profiles.Plan) float64
		want           Verdict
		saved          *profiles.Model
	}{
		{"no gain", "", always(1), NoGain, nil},
		{"a loss", "", always(0.97), NoGain, nil},
		{"a loss when cold", "", func(item workload.Item, _ profiles.Plan) float64 {
			return map[bool]float64{false: 1.2, true: 0.85}[isCold(item)]
		}, LosesOpposite, nil},
		{"beats the stored model", plans.Digest(), rivals(1.5, 1.01), Tuned, &oneModel},
		{"beats only the heuristic", plans.Digest(), rivals(1.05, 1.5), Kept, &otherModel},
		{"neither gains", plans.Digest(), always(1), Kept, &otherModel},
		{"both lose", plans.Digest(), always(0.9), Removed, nil},
		{"a stale model gives way", "earlier", rivals(1.05, 1.5), Tuned, &oneModel},
		{"a stale model goes", "earlier", rivals(1, 1.5), Removed, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := patient(t)
			f := plantModel(t, oneModel, 1)
			if plantGains(t, c.gain); c.baseline != "" {
				storeModel(t, o.Path, otherModel, c.baseline)
			}
			got := mustTune(t, workload.Workload{}, o).Model
			saved, found := savedModel(t, o.Path)
			if got.Verdict != c.want || found != (c.saved != nil) || found && math.Abs(saved.Costs["fma"]/c.saved.Costs["fma"]-1) > 1e-3 {
				t.Errorf("got %+v, and the file has a model: %v", got, found)
			}
			if leans := f.Start.Costs != nil; leans != (c.baseline == plans.Digest()) {
				t.Errorf("the fit started from the stored model: %v", leans)
			}
		})
	}
}

func TestMarginRisesAboveDeparturesThatLose(t *testing.T) {
	o, model := patient(t), plans.NewModel(&oneModel, plans.Host())
	plantModel(t, oneModel, 1)
	plantGains(t, func(item workload.Item, plan profiles.Plan) float64 {
		state := model.StateOf(item.Problem)
		usual, _ := model.Predict(item.Problem, heuristicOf(item.Problem), state)
		if chosen, _ := model.Predict(item.Problem, plan, state); usual/chosen < 1.02 {
			return 0.9
		}
		return 1.3
	})
	got := mustTune(t, workload.Workload{}, o).Model
	saved, _ := savedModel(t, o.Path)
	// The shapes that set the margin are no evidence for it.
	if got.Verdict != Tuned || saved.Margin < 0.01 || saved.Margin > 0.04 || got.Judged != mostShapes {
		t.Errorf("got %+v, and a margin of %v", got, saved.Margin)
	}
}

func TestInterruptSavesNoModel(t *testing.T) {
	o, last := patient(t), false
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	plantModel(t, oneModel, 1)
	plantGains(t, func(item workload.Item, _ profiles.Plan) float64 {
		// The last sample follows the one in the opposite cache state. By then there is evidence enough.
		if last = last || item.Cache == profiles.Cold; last && item.Cache == profiles.Warm && item.Problem.Op != profiles.Weights {
			cancel()
		}
		return 2
	})
	result, err := Tune(ctx, workload.Workload{}, o)
	if _, missing := os.Stat(o.Path); !errors.Is(err, context.Canceled) || result.Concluded() || missing == nil || result.Bundle.Profiles[0].Models != nil {
		t.Errorf("got %+v, %v; the file: %v", result.Model, err, missing)
	}
}

func TestNoiseIsRarelyAGainOverShapes(t *testing.T) {
	random, claimed := rand.New(rand.NewPCG(1, 0)), 0
	for range 1000 {
		gains := slices.Repeat([]float64{1}, 100)
		for i := range 30 {
			gains[i] = math.Exp(0.1 * random.NormFloat64())
		}
		if overShapes(gains).Faster() {
			claimed++
		}
	}
	if claimed < 10 || claimed > 40 {
		t.Errorf("%d of 1000 intervals lie above 1, want about 25", claimed)
	}
}

func TestModelShareGrowsWithTheProblems(t *testing.T) {
	share := func(count, size int, budget time.Duration) float64 {
		var problems []profiles.Problem
		for i := range count {
			problems = append(problems, profiles.Problem{M: size, N: size, K: 1 + size + i})
		}
		r, err := newRun(warm(problems...), Options{Budget: budget})
		if err != nil {
			t.Fatal(err)
		}
		return r.modelShare()
	}
	none, handful, some, many := share(0, 0, time.Second), share(5, 100, 5*time.Second), share(24, 100, time.Minute), share(1000, 100, time.Minute)
	if none != 1 || handful != 0 || some <= 0 || many <= some || many > mostModelShare {
		t.Errorf("the shares are %v, %v, %v and %v", none, handful, some, many)
	}
	if ruled := share(100, 2, time.Minute); ruled != 0 && heuristicOf(profiles.Problem{M: 2, N: 2, K: 2}).KC == 0 {
		t.Errorf("problems that follow a rule give a model %v", ruled)
	}
}

// departing returns a quick problem for which a model departs from the heuristic.
func departing(t *testing.T, model profiles.Model) profiles.Problem {
	for size := 40; size < 400; size++ {
		if p := (profiles.Problem{M: size, N: 1 + size*7%150, K: 90}); chooses(model, p) != heuristicOf(p) {
			return p
		}
	}
	t.Fatal("the model never departs")
	return profiles.Problem{}
}

func TestEntryMustBeatTheModel(t *testing.T) {
	p := departing(t, oneModel)
	for _, c := range []struct {
		name            string
		modelled, other float64 // the heuristic takes 10
		want            Verdict
		entry           bool
		gain            float64
	}{
		{"the search ties with the model", 8, 8, NoGain, false, 1.25},
		{"the search beats the model", 8, 5, Tuned, true, 2},
		{"the model loses", 12, 12, Pinned, true, 1},
		{"the search beats a model that loses", 12, 8, Tuned, true, 1.25},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := patient(t)
			storeModel(t, o.Path, oneModel, plans.Digest())
			stored, _ := savedModel(t, o.Path)
			times := map[profiles.Plan]float64{heuristicOf(p): 10, chooses(stored, p): c.modelled}
			plant(t, func(plan profiles.Plan, _ profiles.CacheState) float64 {
				if micros, known := times[plan]; known {
					return micros
				}
				return c.other
			})
			result := mustTune(t, warm(p), o)
			got := result.Outcomes[0]
			entry, _ := result.Bundle.For(profiles.ThisCPU()).Lookup(p, 1)
			if got.Verdict != c.want || (entry.Plan != nil) != c.entry || got.ByModel == c.entry || math.Abs(result.Gain.Ratio-c.gain) > 1e-9 {
				t.Fatalf("got %+v, and the entry %+v", got, entry)
			}
			engine := kernels.NewEngine(kernels.Config{Threads: 1})
			if err := engine.Use(result.Bundle, profiles.Exact); err != nil {
				t.Fatal(err)
			}
			if plan := engine.Explain(p).Plan; plan != *got.Plan || (plan == heuristicOf(p)) != (c.want == Pinned) {
				t.Errorf("a program gets %v, and the outcome has %v", plan, got.Plan)
			}
		})
	}
}

func TestPinStaysUntilTheModelWins(t *testing.T) {
	c := contest{heuristic: basePlan, winner: basePlan, stored: &basePlan, modelled: &newPlan}
	for seconds, want := range map[float64]Verdict{1: Pinned, 0.8: Removed} {
		if got, _ := steady(c, speeds{"base": {1, 1}, "new": {seconds, 1}}).rule(); got != want {
			t.Errorf("with the model at %v of the heuristic's time it is %s, want %s", seconds, got, want)
		}
	}
}

func TestStoredPlanGivesWayToAFasterModel(t *testing.T) {
	c := contest{heuristic: basePlan, winner: basePlan, stored: &oldPlan, modelled: &newPlan}
	for seconds, want := range map[float64]Verdict{0.8: Kept, 0.6: Removed} {
		if got, _ := steady(c, speeds{"base": {1, 1}, "old": {0.8, 1}, "new": {seconds, 1}}).rule(); got != want {
			t.Errorf("with the model at %v of the heuristic's time it is %s, want %s", seconds, got, want)
		}
	}
}

func TestFindingsFollowTheCosts(t *testing.T) {
	next := testDraw(t, workload.Workload{})
	slow := profiles.Model{Costs: map[string]float64{"hand-off": 5e5}, CacheBytes: [3]int{1: 128 << 10}}
	slow.Measured.Cache = profiles.ColdWeights
	f := findingsOf(slow, 2, next)
	if f.Heuristic.SecondThread == 0 || f.Model.SecondThread < 2*f.Heuristic.SecondThread || f.Model.CacheBytes[1] != 128<<10 ||
		f.Model.LargeKernel == "" || f.Parts[0].Name != "threads" || f.Parts[0].Ratio < 2 {
		t.Errorf("got %+v", f)
	}
}

func TestModelsTrialsAreMarked(t *testing.T) {
	var trials []Trial
	r := &run{Options: Options{Threads: 1, Trial: func(trial Trial) { trials = append(trials, trial) }}}
	p, f := departing(t, oneModel), plantModel(t, oneModel, 0)
	if _, _, err := r.fit(t.Context(), profiles.Model{}, time.Second, nil); err != nil {
		t.Fatal(err)
	}
	f.Trial(p, heuristicOf(p), profiles.Warm, 1)
	times, err := r.timeShape(t.Context(), warm(p).Items[0], heuristicOf(p), chooses(oneModel, p))
	if err != nil || len(times) != 2 || len(trials) != 1+2*shapeRounds {
		t.Fatalf("got %v, %v and %d trials", times, err, len(trials))
	}
	for i, trial := range trials {
		if !trial.Learning || trial.Confirming != (i > 0) || trial.Problem != p {
			t.Errorf("trial %d is %+v", i, trial)
		}
	}
}

func TestOneBadShapeDoesNotRaiseTheMarginOverManyGains(t *testing.T) {
	bad := hearing{predicted: 1.3, fitted: 0.2, lost: true}
	heard := append(slices.Repeat([]hearing{{predicted: 1.1, fitted: 1.1}}, 10), bad)
	if got := saferMargin(heard, 0.04); got != 0.04 {
		t.Errorf("beside ten gains the margin rises to %v", got)
	}
	if got := saferMargin(heard[9:], 0.04); got < 0.3 {
		t.Errorf("beside one gain the margin is %v, which lets the loss through", got)
	}
}
