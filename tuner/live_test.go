package tuner

import (
	"context"
	"flag"
	"math"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// The tests in this file give the figures of docs/search.md and docs/tuning.md. They time the real
// machine, so they run only when asked.
var (
	live        = flag.Int("live", 0, "measure confirmation on this machine, so many `times`")
	suiteBudget = flag.Duration("suites", 0, "measure what tuning buys, with this `budget` for each suite")
	spin        = flag.Duration("spin", 0, "be the busy process of -live for this `long`")
)

// visitAll makes the most visits that a confirmation does, without gaps.
func visitAll(t *testing.T, j *job, threads, rounds int, c contest) *confirmation {
	r := &run{Options: Options{Threads: threads}}
	visited := &confirmation{job: j, contest: c, left: itinerary{visits: mostVisits, rounds: mostVisits * rounds}}
	for range mostVisits {
		if err := r.visit(t.Context(), visited); err != nil {
			t.Fatal(err)
		}
	}
	return visited
}

func TestLiveConfirmation(t *testing.T) {
	for start := time.Now(); time.Since(start) < *spin; {
		runtime.Gosched()
	}
	if *live == 0 {
		t.Skip("takes minutes of a quiet machine; give -live 100")
	}
	const threads = 2
	p := profiles.Problem{M: 72, N: 72, K: 72}
	j := &job{Outcome: &Outcome{Problem: p, Cache: profiles.Warm}, item: new(workload.Item)}
	defer func() { timePlans = (*measure.Visit).Time }()
	// confirmed counts the runs in which a plan of 20 calls is kept over a copy that makes so many.
	confirmed := func(baseCalls int) (count int) {
		timePlans = func(v *measure.Visit, ctx context.Context, o measure.Options, cache profiles.CacheState, _ ...profiles.Plan) ([]measure.Times, error) {
			var subjects []*measure.Subject
			for _, calls := range []int{baseCalls, 20} {
				s := v.Subject(kernels.NewEngine(kernels.Config{Threads: threads}), cache)
				call := s.Run
				s.Run = func() {
					for range calls {
						call()
					}
				}
				subjects = append(subjects, s)
			}
			return measure.Time(ctx, o, subjects...)
		}
		for range *live {
			if _, plan := visitAll(t, j, threads, mostRounds, challenge).rule(); plan != nil {
				count++
			}
		}
		return count
	}
	planted, idle := confirmed(21), confirmed(20)

	busy := exec.CommandContext(t.Context(), os.Args[0], "-test.run=TestLiveConfirmation", "-spin=10m")
	if err := busy.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = busy.Wait() }) // it is killed as the test ends
	beside := confirmed(20)

	t.Logf("of %d runs: %d confirmed the planted gain; %d claimed a false one when idle, and %d beside a busy process", *live, planted, idle, beside)
	if planted < *live*90/100 || max(idle, beside) > *live*5/100 {
		t.Error("want at least 90%, and at most 5%")
	}
}

// TestLivePlacement shows why a gain takes several visits. It measures the ratio of the same two plans
// again and again, by turns on one placement and on a new one, so that drift falls on both alike.
func TestLivePlacement(t *testing.T) {
	if *live == 0 {
		t.Skip("takes minutes of a quiet machine; give -live 20")
	}
	const rounds = 20
	t.Log("| Problem | Cache | Half-width that a sitting states | Deviation over repeats | Over visits |")
	for _, size := range []int{12, 32, 72, 256} {
		for _, cache := range []profiles.CacheState{profiles.Warm, profiles.Cold} {
			p := profiles.Problem{M: size, N: size, K: size}.Dense()
			heuristic := heuristicOf(p)
			other := heuristic
			other.PackA, other.PackB = !other.PackA, !other.PackB
			other, _ = plans.Fit(p, plans.Host(), other)
			sitting := func(b *bench) paired.Gain {
				times, err := b.time(t.Context(), rounds, cache, true, heuristic, other)
				if err != nil {
					t.Fatal(err)
				}
				return paired.Compare(times[0], times[1], confidence)
			}
			var stated, repeats, visits measure.Times
			for fixed := testBench(t, p, 1); len(repeats) < *live; {
				g := sitting(fixed)
				stated, repeats = append(stated, math.Log(g.High/g.Low)/2), append(repeats, math.Log(g.Ratio))
				visits = append(visits, math.Log(sitting(testBench(t, p, 1)).Ratio))
			}
			t.Logf("| %v | %v | %.1f%% | %.1f%% | %.1f%% |", p, cache, 100*stated.Median(), 100*stat.StdDev(repeats, nil), 100*stat.StdDev(visits, nil))
		}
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
			var gains []paired.Gain
			for i, o := range result.Outcomes {
				if o.Plan != nil {
					c := contest{heuristic: plans.Heuristic(o.Problem, plans.Host(), result.ThreadLimit), winner: *o.Plan}
					gains = append(gains, visitAll(t, jobs[i], result.ThreadLimit, 2, c).own.Gain(0, 1, confidence))
				} else if o.Verdict.Searched() {
					gains = append(gains, noGain)
				}
			}
			if len(gains) == 0 {
				t.Fatal("the budget was too short for any problem")
			}
			t.Logf("| `%s` | %d of %d | %v |", name, len(gains), len(jobs), paired.GeoMean(gains))
			if paired.GeoMean(gains).Slower() {
				t.Error("tuned is slower than untuned")
			}
		})
	}
}
