package tuner

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search"
	"github.com/autotune/autotune/tuner/internal/race"
	"github.com/autotune/autotune/tuner/learn"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// These tests run all of Tune on the real kernels, but with times that they make up.

// plant makes a call take so many microseconds.
func plant(t *testing.T, micros func(Trial) float64) {
	measured, probed := timePlans, isBusy
	t.Cleanup(func() { timePlans, isBusy = measured, probed })
	isBusy = func(context.Context, int) bool { return false }
	timePlans = func(v *measure.Visit, ctx context.Context, o measure.Options, cache profiles.CacheState, plans ...profiles.Plan) ([]measure.Times, error) {
		times := make([]measure.Times, len(plans))
		for i, plan := range plans {
			trial := Trial{Problem: v.Problem(), Plan: plan, Cache: cache, Confirming: o.LeastRounds > 0}
			times[i] = slices.Repeat(measure.Times{1e-6 * micros(trial)}, o.Rounds)
		}
		return times, ctx.Err()
	}
}

var roomy = profiles.Problem{M: 100, N: 100, K: 100}

func heuristicOf(p profiles.Problem) profiles.Plan { return plans.Heuristic(p, plans.Host(), 1) }

// allButTheHeuristic makes every other plan a quarter faster.
func allButTheHeuristic(t Trial) float64 {
	if t.Plan == heuristicOf(t.Problem) {
		return 10
	}
	return 8
}

// patient has a budget that no test reaches, and a strategy that soon runs out of plans.
func patient(t *testing.T) Options {
	return Options{Budget: time.Hour, Threads: 1, Rounds: 6, Strategy: search.Descent, Path: filepath.Join(t.TempDir(), "profile.json")}
}

func workloadOf(problems ...profiles.Problem) (w workload.Workload) {
	for _, p := range problems {
		w.Items = append(w.Items, workload.Item{Problem: p, Count: 1, Cache: profiles.Warm})
	}
	return w
}

func mustTune(t *testing.T, w workload.Workload, o Options) *Result {
	t.Helper()
	result, err := Tune(t.Context(), w, o)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func saved(t *testing.T, path string) *profiles.Profile {
	t.Helper()
	bundle, err := profiles.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return bundle.For(profiles.ThisCPU())
}

func explain(t *testing.T, path string, p profiles.Problem) kernels.Explanation {
	t.Helper()
	engine := kernels.NewEngine(kernels.Config{Threads: 1})
	if err := engine.Load(path, profiles.Exact); err != nil {
		t.Fatal(err)
	}
	return engine.Explain(p)
}

func TestALoadDecidesNoThreadCount(t *testing.T) {
	large := profiles.Problem{M: 300, N: 300, K: 300}
	if kernels.NewEngine(kernels.Config{Threads: 2}).Explain(large).Plan.Threads < 2 {
		t.Skip("it needs two cores")
	}
	for name, quietProbes := range map[string]int{"from the start": 0, "from later on": 1, "never": 100} {
		plant(t, func(trial Trial) float64 { return 100 * float64(trial.Plan.Threads) })
		probes := 0
		isBusy = func(context.Context, int) bool {
			probes++
			return probes > quietProbes
		}
		o := patient(t)
		o.Threads = 2
		result := mustTune(t, workloadOf(large), o)
		entry, _ := result.Bundle.For(profiles.ThisCPU()).Lookup(profiles.Shape{Problem: large}, 2)
		if dropped := entry.Plan != nil && entry.Plan.Threads == 1; dropped != (name == "never") || result.Busy == dropped {
			t.Errorf("busy %s: the plan is %v, and Busy is %v", name, entry.Plan, result.Busy)
		}
	}
}

func TestPlantedGainReachesAProgram(t *testing.T) {
	plant(t, allButTheHeuristic)
	small, batch := profiles.Problem{M: 8, N: 8, K: 8}, profiles.Problem{Op: profiles.BatchMatMul, M: 40, N: 40, K: 40, Batch: 3}
	weights := profiles.Problem{Op: profiles.Weights, Type: profiles.Q4_0, M: 20, N: 128, K: 64, TransB: true}
	o, w := patient(t), workloadOf(roomy, small, batch, weights)
	w.Name, w.Notes = "list", []string{"Left out one."}
	for range 2 { // the second run starts from the stored plans
		result := mustTune(t, w, o)
		if result.Count(Tuned) != 4 || math.Abs(result.Gain.Ratio-1.25) > 1e-9 || result.Model != nil {
			t.Fatalf("got %+v", result)
		}
		for _, outcome := range result.Outcomes {
			x := explain(t, o.Path, outcome.Problem)
			if m := x.Entry.Measured; !x.Tuned || x.Plan != *outcome.Plan || math.Abs(m.Gain-1.25) > 1e-9 || m.Low >= m.Gain || m.Pairs != o.Rounds ||
				m.Cache != profiles.Warm || m.HeuristicSeconds != 10e-6 || m.PlanSeconds != 8e-6 ||
				m.Baseline != heuristicOf(outcome.Problem).String() || m.Release == "" {
				t.Errorf("a program gets %v, %+v; want %v", x.Plan, m, outcome.Plan)
			}
		}
		if notes := saved(t, o.Path).Notes; !slices.Equal(notes, []string{"list: Left out one."}) {
			t.Errorf("the notes are %q", notes)
		}
	}

	plant(t, func(Trial) float64 { return 10 })
	if result := mustTune(t, w, o); result.Count(NoGain) != 4 || explain(t, o.Path, roomy).Tuned {
		t.Errorf("stored plans that no longer gain give %+v", result)
	}
}

func TestARangeIsSearchedOnceAndCutWhereItsPlanLoses(t *testing.T) {
	withRows := func(m int) profiles.Problem { return profiles.Problem{M: m, N: 100, K: 100} }
	plant(t, func(t Trial) float64 {
		switch m := t.Problem.M; {
		case t.Plan.Prefetch != 16:
			return 10
		case t.Confirming && (m == 13 || m == 64): // a race that drew one of these first would drop the plan
			return 11
		}
		return 8
	})
	o := patient(t)
	o.Rounds = 24
	result := mustTune(t, workloadOf(withRows(9), withRows(10), withRows(15), withRows(20), withRows(40), withRows(64)), o)
	if len(result.Outcomes) != 3 || result.Count(Tuned) != 3 || result.Gain.Ratio <= 1.05 || result.Gain.Ratio >= 1.2 {
		t.Fatalf("got %+v", result)
	}
	for m, want := range map[int]bool{8: false, 9: true, 12: true, 13: false, 14: true, 16: true, 17: true, 25: true, 32: true, 33: true, 64: false, 65: false} {
		if x := explain(t, o.Path, withRows(m)); x.Tuned != want || want && x.Plan.Prefetch != 16 {
			t.Errorf("%d rows get %v: %s", m, x.Plan, x.Reason)
		}
	}
}

func TestAPlanForPaddedRowsDoesNotServeDenseOnes(t *testing.T) {
	plant(t, allButTheHeuristic)
	o, w := patient(t), workloadOf(roomy)
	w.Items[0].StrideC = 101
	mustTune(t, w, o)
	if padded, _ := saved(t, o.Path).Lookup(w.Items[0].Shape(), 1); padded.Plan == nil || explain(t, o.Path, roomy).Tuned {
		t.Errorf("the profile has %+v", saved(t, o.Path).Entries)
	}
}

func TestASecondThreadMustPayForADistantCore(t *testing.T) {
	if kernels.Default().Status().ThreadLimit < 2 {
		t.Skip("it takes two processors")
	}
	for micros, want := range map[float64]Verdict{2: NoGain, 20: Tuned} {
		plant(t, func(t Trial) float64 { return micros / float64(t.Plan.Threads) })
		o := patient(t)
		o.Threads = 2
		if got := mustTune(t, workloadOf(profiles.Problem{M: 24, N: 64, K: 32}), o).Outcomes[0]; got.Verdict != want {
			t.Errorf("a call of %g µs that two threads halve gives %+v, want %s", micros, got, want)
		}
	}
}

func TestCuttingTheRowsOfCMustPayForADistantCore(t *testing.T) {
	if kernels.Default().Status().ThreadLimit < 2 {
		t.Skip("it takes two processors")
	}
	tall := profiles.Problem{M: 2000, N: 90, K: 16}
	for micros, want := range map[float64]Verdict{100: NoGain, 10_000: Tuned} {
		plant(t, func(t Trial) float64 {
			if t.Plan.Threads > 1 && t.Plan.Split == profiles.SplitN && !t.Plan.Swap {
				return 0.8 * micros
			}
			return micros
		})
		o := patient(t)
		o.Threads = 2
		if got := mustTune(t, workloadOf(tall), o).Outcomes[0]; got.Verdict != want {
			t.Errorf("a call of %g µs that gains a fifth by cutting its rows gives %+v, want %s", micros, got, want)
		}
	}
}

func TestGainThatDoesNotLastIsNotSaved(t *testing.T) {
	o, confirming := patient(t), 0
	o.Trial = func(t Trial) {
		if t.Confirming && t.Cache == profiles.Warm {
			confirming++
		}
	}
	plant(t, func(t Trial) float64 {
		if confirming/2%3 == 1 && t.Plan != heuristicOf(roomy) { // on one visit in three
			return 11
		}
		return allButTheHeuristic(t)
	})
	result := mustTune(t, workloadOf(roomy), o)
	if x := explain(t, o.Path, roomy); result.Count(NoGain) != 1 || x.Tuned || x.Entry == nil || result.Gain != noGain {
		t.Errorf("got %+v and %+v", result, x)
	}
}

func TestNoiseAloneRemovesNoStoredPlan(t *testing.T) {
	o, w, samples := patient(t), workloadOf(roomy), 0
	w.SetCache(profiles.Warm)
	plant(t, allButTheHeuristic)
	stored := *mustTune(t, w, o).Outcomes[0].Plan
	plant(t, func(t Trial) float64 {
		if t.Plan != stored {
			return 10
		}
		samples++
		return []float64{5, 8, 13}[samples%3]
	})
	if result, x := mustTune(t, w, o), explain(t, o.Path, roomy); result.Count(Tuned) != 1 || x.Plan != stored || x.Entry.Measured.Gain != 1.25 {
		t.Errorf("got %+v and %+v", result, x)
	}
}

func TestTurnThatRunsOutOfTimeStillLeadsToAConfirmation(t *testing.T) {
	plant(t, allButTheHeuristic)
	r, err := newTuning(workloadOf(roomy), Options{Budget: time.Hour, Threads: 1, Rounds: 6})
	if err := cmp.Or(err, r.survey(t.Context())); err != nil {
		t.Fatal(err)
	}
	task := r.tasks[0]
	for _, turn := range []struct {
		within time.Duration
		want   Verdict
	}{{0, NotReached}, {time.Hour, Tuned}} {
		if err := cmp.Or(r.search(t.Context(), task, turn.within), r.confirm(t.Context())); err != nil || task.Verdict != turn.want {
			t.Errorf("a turn of %v ends as %v: %v", turn.within, task.Verdict, err)
		}
	}
}

func TestOppositeStateCountsOnlyIfTheStateIsUnknown(t *testing.T) {
	// Flipping pack-a gains most but loses when cold; any other change gains a little in both states.
	flipped := func(plan profiles.Plan) bool { return plan.PackA != heuristicOf(roomy).PackA }
	plant(t, func(t Trial) float64 {
		if flipped(t.Plan) {
			return map[profiles.CacheState]float64{profiles.Warm: 5, profiles.Cold: 11}[t.Cache]
		}
		return allButTheHeuristic(t)
	})
	w := workloadOf(roomy)
	if o := mustTune(t, w, patient(t)).Outcomes[0]; o.Verdict != Tuned || flipped(*o.Plan) || math.Abs(o.Opposite.Ratio-1.25) > 1e-9 {
		t.Errorf("an unknown state gets %+v", o)
	}
	w.SetCache(profiles.Warm)
	if o := mustTune(t, w, patient(t)).Outcomes[0]; o.Verdict != Tuned || !flipped(*o.Plan) {
		t.Errorf("a named state gets %+v", o)
	}
}

func TestSearchClimbsThroughSeveralChanges(t *testing.T) {
	start := heuristicOf(roomy)
	plant(t, func(t Trial) float64 {
		micros := 16.0
		for _, changed := range []bool{t.Plan.PackA != start.PackA, t.Plan.Swap != start.Swap, t.Plan.Prefetch == 32} {
			if changed {
				micros /= 2
			}
		}
		return micros
	})
	r, err := newTuning(workloadOf(roomy), Options{Budget: time.Hour, Threads: 1})
	if err := cmp.Or(err, r.survey(t.Context())); err != nil {
		t.Fatal(err)
	}
	task := r.tasks[0]
	for turns := 0; task.progress == nil || task.search.LeaderCost() > 0.126; turns++ {
		if err := r.search(t.Context(), task, time.Hour); err != nil || turns == 500 {
			t.Fatalf("after %d turns the leader is %v: %v", turns, task.search.Leader, err)
		}
	}
}

// On a machine where transposing, copying and tiles cost far more than the defaults say, a model must
// learn that from the search alone.
func TestModelIsFittedOnTheSearchAndSavedIfItWins(t *testing.T) {
	truth := plans.NewModel(&profiles.Model{Costs: map[string]float64{"transpose-vector": 40, "broadcast": 1, "tile": 300}}, plans.Host())
	var problems []profiles.Problem
	for i := range leastProblems {
		problems = append(problems, profiles.Problem{M: 20 + 7*i, N: 300 - 8*i, K: 20 + 37*i%100, TransA: i%8 >= 4, TransB: i%2 == 0, Type: profiles.Type(i / 2 % 2)})
	}
	defer func(most int) { learn.MostShapes = most }(learn.MostShapes)
	learn.MostShapes = 100
	o := patient(t)
	for _, want := range []Verdict{Tuned, NoGain} {
		plant(t, func(t Trial) float64 {
			if want == NoGain && !slices.Contains(problems, t.Problem) { // what it learns fails on unseen shapes
				return 18 - allButTheHeuristic(t)
			}
			return min(1e6*truth.Seconds(t.Problem, t.Plan, t.Cache), 1e5)
		})
		w := workloadOf(problems...)
		w.SetCache(profiles.Warm)
		result := mustTune(t, w, o)
		if m := result.Model; m == nil || m.Verdict != want || m.Fitted != len(problems) || m.Departures == 0 {
			t.Fatalf("got %+v, want %v", m, want)
		}
		if models := saved(t, o.Path).Models; (len(models) == 1) != (want == Tuned) {
			t.Fatalf("%v leaves the models %+v", want, models)
		}
	}
}

func TestRefitStartsFromTheStoredCosts(t *testing.T) {
	stored := profiles.Model{ThreadLimit: 1, Costs: map[string]float64{"tile": 300}}
	r, err := newTuning(workloadOf(roomy), patient(t))
	if err != nil {
		t.Fatal(err)
	}
	r.store.profile.PutModel(stored)
	if err := r.survey(t.Context()); err != nil {
		t.Fatal(err)
	}
	if r.refit(); r.fitted.Costs["tile"] != 300 {
		t.Errorf("got %+v, want %+v", r.fitted, stored)
	}
}

func TestInterruptConfirmsTheLeadersAndTheRestGoesFirst(t *testing.T) {
	plant(t, allButTheHeuristic)
	light := profiles.Problem{M: 50, N: 50, K: 50}
	o, samples := patient(t), 0
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.Trial = func(t Trial) {
		if t.Cache == profiles.Cold { // a challenger has won its race
			samples++
		} else if samples > 0 {
			cancel()
		}
	}
	result, err := Tune(ctx, workloadOf(roomy), o)
	if !errors.Is(err, context.Canceled) || !result.Interrupted || !explain(t, o.Path, roomy).Tuned {
		t.Fatalf("got %+v, %v", result, err)
	}

	var first []profiles.Problem
	o.Trial = func(t Trial) { first = append(first, t.Problem) }
	if mustTune(t, workloadOf(roomy, light), o); first[0] != light {
		t.Errorf("the second run starts with %v", first[0])
	}
}

func TestLongWorkloadStartsWithItsHeaviestProblem(t *testing.T) {
	var w workload.Workload
	for i := range 20_000 {
		w.Items = append(w.Items, workload.Item{Problem: profiles.Problem{M: 1 + i%200, N: 1 + i/200, K: 2}, Count: 1}) // all small, so none are grouped
	}
	w.Items[777].Count = 1e9
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o := patient(t)
	o.Trial = func(trial Trial) {
		if cancel(); trial.Problem != w.Items[777].Problem {
			t.Errorf("it starts with %v", trial.Problem)
		}
	}
	plant(t, allButTheHeuristic) // so the first race needs a second heat, which the interrupt prevents
	if result, _ := Tune(ctx, w, o); result.Count(NotReached) != len(w.Items) || result.Concluded() || result.Needs.All <= result.Needs.One {
		t.Errorf("%d are not reached, and it needs %+v", result.Count(NotReached), result.Needs)
	}
}

func TestTurnsGoWhereTimeCanBeWon(t *testing.T) {
	newTask := func(count, call, floor float64) *task {
		return &task{
			Outcome: &Outcome{Tried: 1, Floor: measure.Floor{Seconds: floor}}, item: new(workload.Item), count: count, cost: measure.Estimate{Call: call},
			progress: &progress{search: new(race.Search), spent: time.Second},
		}
	}
	rare, nearLimit, far := newTask(1, 1e-3, 0.5e-3), newTask(100, 1e-3, 0.9e-3), newTask(100, 1e-3, 0.5e-3)
	r, end := &tuning{started: []*task{rare, nearLimit, far}}, time.Now().Add(time.Hour)
	for _, want := range []*task{far, nearLimit, rare} {
		if got, _ := r.pick(end, 0); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		want.spent *= 100
	}
	if got, _ := r.pick(end, time.Hour); got != nil {
		t.Error("a run of few problems leaves no time free")
	}
	rare.search.Leader.Threads = 1
	if got, _ := r.pick(time.Now().Add(time.Millisecond), 0); got != nil {
		t.Error("the search goes on in the time that confirming needs")
	}
}

func TestSlowProblemIsSearchedAtAReducedSize(t *testing.T) {
	whole := profiles.Problem{M: 4100, N: 4096, K: 11008}
	p := reduced(whole, 0.01)
	if share := p.Flops() / whole.Flops(); share > 0.01 || share < 0.004 || p.M%256 != 4 || p.N%256 != 0 {
		t.Errorf("got %v", p)
	}
	if reduced(whole, 1) != whole || reduced(roomy, 0) != roomy {
		t.Error("a problem that is quick enough was reduced")
	}
	if thin := (profiles.Problem{M: 3000, N: 15, K: 3000, TransB: true}); !schedule.SumsByDots(reduced(thin, 0)) {
		t.Errorf("%v is reduced to %v, which needs another form of kernel", thin, reduced(thin, 0))
	}
	want := heuristicOf(whole)
	want.KC = 4096
	baseline, _ := plans.Fit(p, plans.Host(), want)
	task := task{samples: []profiles.Shape{{Problem: whole}}, progress: &progress{search: &race.Search{Baseline: baseline, Leader: baseline}}}
	if got, _ := task.wholeLeader(want); baseline.KC >= want.KC || got.KC != want.KC {
		t.Errorf("%v, cut to %v, comes back as %v", want, baseline, got)
	}
}

func TestAModelFileIsCoveredAtEveryNumberOfRows(t *testing.T) {
	const path = "workload/testdata/tiny.gguf"
	w, err := workload.Load(path, workload.Options{EveryRow: true})
	if err != nil {
		t.Fatal(err)
	}
	_, outcomes, err := tasksOf(w)
	if err != nil || len(outcomes) > 100 {
		t.Fatalf("got %d ranges, %v", len(outcomes), err)
	}
	for rows := 1; rows <= 512; rows++ {
		pass, _ := workload.Load(path, workload.Options{Batches: []int{rows}})
		for _, item := range pass.Items {
			if !slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Contains(item.Shape()) }) {
				t.Fatalf("no range holds %v", item.Problem)
			}
		}
	}
}

func TestTasksGroupByProblem(t *testing.T) {
	w := workloadOf(roomy, profiles.Problem{M: 1, N: 1, K: 1}, roomy)
	w.Items[2].Count, w.Items[2].Cache = 5, profiles.Cold
	tasks, outcomes, err := tasksOf(w)
	if err != nil || len(outcomes) != 2 || tasks[0].count != 6 || outcomes[0].Cache != profiles.Cold {
		t.Errorf("got %+v, %v", outcomes, err)
	}
}

func TestTwoRunsKeepEachOthersPlans(t *testing.T) {
	path, other := patient(t).Path, profiles.Problem{M: 1, N: 1, K: 1}
	var stores [3]*store
	for i := range stores {
		stores[i], _ = openStore(path, workload.Workload{})
	}
	for i, e := range []struct {
		problem profiles.Problem
		gain    float64
	}{{roomy, 1.5}, {other, 1.2}, {roomy, 1.1}} {
		stores[i].put(profiles.Range{Problem: e.problem}, 1, profiles.Entry{Problem: e.problem, ThreadLimit: 1, Plan: new(heuristicOf(e.problem)), Measured: profiles.Measurement{Gain: e.gain}})
		if err := stores[i].save(); err != nil {
			t.Fatal(err)
		}
	}
	if entries := saved(t, path).Entries; len(entries) != 2 || entries[0].Measured.Gain != 1.2 || entries[1].Measured.Gain != 1.5 {
		t.Errorf("the file holds %+v", entries)
	}
}

func TestFailedSaveIsInTheResult(t *testing.T) {
	plant(t, allButTheHeuristic)
	o := patient(t)
	o.Trial = func(Trial) { _ = os.WriteFile(o.Path, []byte(`{"version": 99}`), 0o600) }
	result, err := Tune(t.Context(), workloadOf(roomy), o)
	if entry, _ := result.Bundle.For(profiles.ThisCPU()).Lookup(profiles.Shape{Problem: roomy}, 1); err == nil || !result.Unsaved || entry.Plan == nil {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestBadOptionsStopBeforeTheSearch(t *testing.T) {
	for i, o := range []Options{{Budget: -1}, {Threads: -1}, {Rounds: -1}, {Path: filepath.Join(os.Args[0], "profile.json")}} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			if result, err := Tune(t.Context(), workloadOf(roomy), o); result != nil || err == nil {
				t.Errorf("%+v gives %+v, %v", o, result, err)
			}
		})
	}
}

func TestRunWithNoTimeGivesAUsableBundle(t *testing.T) {
	result := mustTune(t, workload.Workload{}, Options{Budget: time.Nanosecond})
	if err := kernels.NewEngine(kernels.Config{}).Use(result.Bundle, profiles.Exact); err != nil || result.Concluded() {
		t.Errorf("got %+v, %v", result, err)
	}
}
