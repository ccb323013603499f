package tuner

import (
	"context"
	"errors"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// The tests in this file run all of Tune on the real kernels, but with times that they make up.

// plant makes a call take so many microseconds. It returns the times at which each visit was first timed.
func plant(t *testing.T, micros func(profiles.Plan, profiles.CacheState) float64) map[*measure.Visit]time.Time {
	measured, gap := timePlans, longestGap
	t.Cleanup(func() { timePlans, longestGap = measured, gap })
	longestGap = 0
	visits := map[*measure.Visit]time.Time{}
	timePlans = func(v *measure.Visit, ctx context.Context, o measure.Options, cache profiles.CacheState, plans ...profiles.Plan) ([]measure.Times, error) {
		if _, met := visits[v]; !met {
			visits[v] = time.Now()
		}
		times := make([]measure.Times, len(plans))
		for i, plan := range plans {
			times[i] = slices.Repeat(measure.Times{1e-6 * micros(plan, cache)}, o.Rounds)
		}
		return times, ctx.Err()
	}
	return visits
}

// roomy has many plans.
var roomy = profiles.Problem{M: 100, N: 100, K: 100}

func heuristicOf(p profiles.Problem) profiles.Plan { return plans.Heuristic(p, plans.Host(), 1) }

// allButTheHeuristic makes every other plan of roomy a quarter faster.
func allButTheHeuristic(plan profiles.Plan, _ profiles.CacheState) float64 {
	if plan == heuristicOf(roomy) {
		return 10
	}
	return 8
}

func savedProfile(t *testing.T, path string) (*profiles.Bundle, profiles.Entry) {
	t.Helper()
	bundle, err := profiles.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	entry, _ := bundle.For(profiles.ThisCPU()).Lookup(roomy, 1)
	return bundle, entry
}

func TestPlantedGainReachesAProgram(t *testing.T) {
	visits, o, w := plant(t, allButTheHeuristic), patient(t), warm(roomy)
	longestGap = 5 * time.Millisecond
	w.Name, w.Notes = "list", []string{"Left out one."}
	result, err := Tune(t.Context(), w, o)
	if err != nil {
		t.Fatal(err)
	}
	outcome := result.Outcomes[0]
	if outcome.Verdict != Tuned || math.Abs(result.Gain.Ratio-1.25) > 1e-9 || outcome.Before <= outcome.After {
		t.Fatalf("got %+v, and %v in all", outcome, result.Gain)
	}
	bundle, entry := savedProfile(t, o.Path)
	m := entry.Measured
	if !samePlan(entry.Plan, outcome.Plan) || m.Gain != 1.25 || m.Low >= m.Gain || m.Pairs != o.Rounds || m.Cache != profiles.Warm ||
		m.HeuristicSeconds != 10e-6 || m.PlanSeconds != 8e-6 || m.Baseline != heuristicOf(roomy).String() || m.Release == "" {
		t.Errorf("the file holds %v, %+v", entry.Plan, m)
	}
	if notes := result.Bundle.For(profiles.ThisCPU()).Notes; !slices.Equal(notes, []string{"list: Left out one."}) {
		t.Errorf("the notes are %q", notes)
	}
	engine := kernels.NewEngine(kernels.Config{Threads: 1})
	if err := engine.Use(bundle, profiles.Exact); err != nil {
		t.Fatal(err)
	}
	if got := engine.Explain(roomy); !got.Tuned || got.Plan != *outcome.Plan {
		t.Errorf("a program gets %+v, want %v", got, outcome.Plan)
	}

	starts := slices.SortedFunc(maps.Values(visits), time.Time.Compare)[1:] // after the search's own
	if len(starts) != mostVisits || starts[mostVisits-1].Sub(starts[0]) < (mostVisits-1)*longestGap {
		t.Errorf("the visits were at %v", starts)
	}
	if again, err := Tune(t.Context(), w, o); err != nil || again.Outcomes[0].Verdict != Kept {
		t.Errorf("the second run gives %+v, %v", again, err)
	}
}

func TestGainThatDoesNotLastIsNotSaved(t *testing.T) {
	var visits map[*measure.Visit]time.Time
	for want, loses := range map[Verdict]func(profiles.CacheState) bool{
		NoGain:        func(profiles.CacheState) bool { return len(visits)%3 == 0 },
		LosesOpposite: func(cache profiles.CacheState) bool { return len(visits) > 1 && cache == profiles.Cold },
	} {
		visits = plant(t, func(plan profiles.Plan, cache profiles.CacheState) float64 {
			if plan != heuristicOf(roomy) && loses(cache) {
				return 12
			}
			return allButTheHeuristic(plan, cache)
		})
		o := patient(t)
		result, err := Tune(t.Context(), warm(roomy), o)
		if err != nil {
			t.Fatal(err)
		}
		if _, entry := savedProfile(t, o.Path); result.Outcomes[0].Verdict != want || entry.Plan != nil || entry.Measured.Date.IsZero() {
			t.Errorf("got %s and %+v, want %s and an entry without a plan", result.Outcomes[0].Verdict, entry, want)
		}
	}
}

func TestInterruptKeepsAWinnerWithEnoughVisits(t *testing.T) {
	for complete, want := range map[int]Verdict{measure.LeastVisits - 1: NotReached, measure.LeastVisits: Tuned} {
		ctx, cancel := context.WithCancel(t.Context())
		var visits map[*measure.Visit]time.Time
		visits = plant(t, func(plan profiles.Plan, cache profiles.CacheState) float64 {
			if len(visits) > 1+complete {
				cancel()
			}
			return allButTheHeuristic(plan, cache)
		})
		o := patient(t)
		result, err := Tune(ctx, warm(roomy), o)
		cancel()
		if _, missing := os.Stat(o.Path); !errors.Is(err, context.Canceled) || result.Outcomes[0].Verdict != want || (missing == nil) != (want == Tuned) {
			t.Errorf("after %d visits: %s, %v; the file: %v", complete, result.Outcomes[0].Verdict, err, missing)
		}
	}
}

func TestFailedSaveIsInTheResult(t *testing.T) {
	plant(t, allButTheHeuristic)
	o := patient(t)
	o.Trial = func(Trial) { _ = os.Mkdir(o.Path, 0o700) } // it fails once the folder is there
	result, err := Tune(t.Context(), warm(roomy), o)
	if entry, _ := result.Bundle.For(profiles.ThisCPU()).Lookup(roomy, 1); err == nil || !result.Unsaved || entry.Plan == nil {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestLongWorkloadStartsWithItsHeaviestProblem(t *testing.T) {
	plant(t, allButTheHeuristic)
	w := manyProblems(100_000)
	w.Items[777].Count = 1e12
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o, first := patient(t), profiles.Problem{}
	o.Trial = func(trial Trial) { first = trial.Problem; cancel() }
	result, err := Tune(ctx, w, o)
	if !errors.Is(err, context.Canceled) || first != w.Items[777].Problem || len(result.Outcomes) != len(w.Items) {
		t.Errorf("started with %v of %d: %v", first, len(result.Outcomes), err)
	}
}

func manyProblems(count int) workload.Workload {
	problems := make([]profiles.Problem, count)
	for i := range problems {
		problems[i] = profiles.Problem{M: 1 + i%100, N: 1 + i/100%100, K: 1 + i/10_000}
	}
	return warm(problems...)
}

// BenchmarkTimeToFirstSearch should grow in step with the number of problems.
func BenchmarkTimeToFirstSearch(b *testing.B) {
	for _, count := range []int{10_000, 100_000, 1_000_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			w := manyProblems(count)
			for b.Loop() {
				ctx, cancel := context.WithCancel(b.Context())
				if _, err := Tune(ctx, w, Options{Trial: func(Trial) { cancel() }}); !errors.Is(err, context.Canceled) {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestBatchIsTunedAsOneProblem(t *testing.T) {
	batch := roomy
	batch.Op, batch.Batch, batch.SharedB = profiles.BatchMatMul, 3, true
	plant(t, func(plan profiles.Plan, _ profiles.CacheState) float64 {
		if plan == heuristicOf(batch) {
			return 10
		}
		return 8
	})
	result, err := Tune(t.Context(), warm(batch), patient(t))
	if err != nil {
		t.Fatal(err)
	}
	engine := kernels.NewEngine(kernels.Config{Threads: 1})
	if err := engine.Use(result.Bundle, profiles.Exact); err != nil {
		t.Fatal(err)
	}
	if o, got := result.Outcomes[0], engine.Explain(batch); o.Verdict != Tuned || o.Wrong != nil || got.Plan != *o.Plan {
		t.Errorf("got %+v, and a program gets %+v", o, got)
	}
}
