package tuner

import (
	"cmp"
	"flag"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/autotune/autotune/kernels/probe"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// The tests in this file give the figures of docs/search.md and docs/tuning.md. They time the real
// machine, so they run only when asked.
var (
	live        = flag.Bool("live", false, "measure how often confirmation is right on this machine")
	suiteBudget = flag.Duration("suites", 0, "measure what tuning buys, with this `budget` for each suite")
	spin        = flag.Duration("spin", 0, "be the busy process of -live for this `long`")
)

func TestLiveConfirmation(t *testing.T) {
	for start := time.Now(); time.Since(start) < *spin; {
		runtime.Gosched()
	}
	if !*live {
		t.Skip("takes a minute of a quiet machine; give -live")
	}
	const runs, seconds = 100, 0.2 // the default budget gives each of 24 problems more
	// confirmed counts the runs in which a plan of 20 calls is kept over a copy that makes so many.
	confirmed := func(p profiles.Problem, threads, calls int) (count int) {
		b := testBench(t, p, threads)
		for range runs {
			clear(b.subjects)
			for _, cache := range []profiles.CacheState{profiles.Warm, profiles.Cold} {
				for plan, calls := range map[profiles.Plan]int{basePlan: calls, newPlan: 20} {
					s := b.subject(b.reference, cache)
					delete(b.subjects, subjectKey{b.reference, cache}) // so that each copy has its own engine
					call := s.Run
					s.Run = func() {
						for range calls {
							call()
						}
					}
					b.subjects[subjectKey{plan, cache}] = s
				}
			}
			r, err := confirm(b.timer(t.Context(), profiles.Warm, 0, seconds), profiles.Warm, basePlan, newPlan, nil)
			if err != nil {
				t.Fatal(err)
			}
			if r.plan != nil {
				count++
			}
		}
		return count
	}
	p := profiles.Problem{M: 72, N: 72, K: 72}
	planted, idle := confirmed(p, 2, 21), confirmed(p, 2, 20)

	busy := exec.CommandContext(t.Context(), os.Args[0], "-test.run=TestLiveConfirmation", "-spin=2m")
	if err := busy.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = busy.Wait() }) // it is killed as the test ends
	beside := confirmed(p, 2, 20)

	t.Logf("of %d runs: %d confirmed the planted gain; %d claimed a false one when idle, and %d beside a busy process", runs, planted, idle, beside)
	if planted < runs*90/100 || max(idle, beside) > runs*5/100 {
		t.Error("want at least 90%, and at most 5%")
	}
}

func TestWhatTuningBuys(t *testing.T) {
	if *suiteBudget == 0 {
		t.Skip("takes minutes of a quiet machine; give -suites")
	}
	for _, name := range []string{workload.General, "whisper", "whisper-tiny", "llama", "gemma", "relu"} {
		t.Run(name, func(t *testing.T) {
			w, err := workload.Load(name, workload.Options{})
			if err != nil {
				t.Fatal(err)
			}
			result, err := Tune(t.Context(), w, Options{Budget: *suiteBudget})
			if err != nil {
				t.Fatal(err)
			}
			jobs, _, _ := jobsOf(w)
			var overHeuristic, overBLIS []paired.Gain
			for i, o := range result.Outcomes {
				if !o.Verdict.Searched() {
					continue
				}
				heuristic := probe.Heuristic(o.Problem, probe.Host(), result.ThreadLimit)
				b, err := newBench(o.Problem, jobs[i].setup(), result.ThreadLimit, heuristic, nil)
				if err != nil {
					t.Fatal(err)
				}
				options := measure.Options{Rounds: min(max(leastPairs, int(0.02/o.Before)), 15)}
				times, err := b.time(t.Context(), options, o.Cache, true, *cmp.Or(o.Plan, &heuristic), heuristic, blisPlan(o.Problem, heuristic))
				if err != nil {
					t.Fatal(err)
				}
				overHeuristic = append(overHeuristic, paired.Compare(times[1], times[0], confidence))
				overBLIS = append(overBLIS, paired.Compare(times[2], times[0], confidence))
			}
			if len(overBLIS) == 0 {
				t.Fatal("the budget was too short for any problem")
			}
			t.Logf("| `%s` | %d of %d | %v | %v |", name, len(overBLIS), len(jobs), paired.GeoMean(overHeuristic), paired.GeoMean(overBLIS))
			if paired.GeoMean(overHeuristic).Slower() {
				t.Error("tuned is slower than untuned")
			}
		})
	}
}

// blisPlan returns the plan with BLIS's constants for Zen 3. It takes the heuristic's threads, and
// its kernel too where BLIS's tile cannot serve.
func blisPlan(p profiles.Problem, heuristic profiles.Plan) profiles.Plan {
	plan := profiles.Plan{
		Kernel: "f32-avx2-6x16", KC: 256, MC: 144, NC: 4080, PackA: true, PackB: true, Down: true,
		Threads: heuristic.Threads, Split: heuristic.Split, Tasks: 1,
	}
	if p.Type == profiles.F64 {
		plan.Kernel, plan.MC = "f64-avx2-6x8", 72
	}
	if probe.Check(p, probe.Host(), plan) != nil {
		plan.Kernel = heuristic.Kernel
	}
	return plan
}
