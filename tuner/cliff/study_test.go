package cliff

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/workload"
)

func TestAStudyRanksCliffsByWhatTheyCost(t *testing.T) {
	var w workload.Workload
	add := func(p profiles.Problem, count int64) {
		w.Items = append(w.Items, workload.Item{Problem: p.Dense(), Count: count})
	}
	for n := 40; n <= 80; n++ {
		add(shape(n, 500, 500), 1)
		add(profiles.Problem{M: n, N: n, K: 100, Op: profiles.BatchMatMul, Batch: 12, TransB: true}, 1)
	}
	add(shape(61, 500, 500), 40)
	add(profiles.Problem{M: 1, N: 99, K: 1, Op: profiles.ReLU}, 1)

	// The deeper cliff is the rarer one, and the workload never meets that at 85.
	costOf := map[int]float64{50: 2, 61: 1.3, 62: 1.3, 85: 3}
	study, err := runStudy(t.Context(), w, Options{Threads: 1}, func(s *Sweep, ctx context.Context) (*Result, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		return s.runStages(ctx, func(t trial) (float64, error) {
			if cost, planted := costOf[t.problem.M]; planted && t.problem.Op == profiles.MatMul {
				return cost, nil
			}
			return 1, nil
		})
	})
	if err != nil || len(study.Sweeps) != 2 || len(study.Cliffs) != 2 {
		t.Fatalf("got %+v, %v", study, err)
	}
	if first, second := study.Sweeps[0].Axes[0].Name, study.Sweeps[1].Axes[0].Name; first != "m" || second != "m+n" {
		t.Errorf("it sweeps along %s and %s", first, second)
	}
	swept, worst := study.Sweeps[0], study.Cliffs[0]
	ends := map[string]bool{swept.Label(worst.Fast): true, swept.Label(worst.Recovers): true}
	if !ends["m=60"] || !ends["m=63"] || swept.Label(study.Cliffs[1].Slow) != "m=50" {
		t.Errorf("the cliffs are %+v", study.Cliffs)
	}
	const rows, lostAt61, lostAt50 = 41*60 + 40*61, 0.3 * (41*61 + 62), 50
	if want := swept.Share * lostAt61 / (rows + lostAt61 + lostAt50); math.Abs(worst.Share-want) > 1e-3 {
		t.Errorf("the worst costs %.4f of the time, want %.4f", worst.Share, want)
	}
}

// plant runs a study on a machine without noise, on which slow says where a product takes half as long again.
func plant(t *testing.T, problems []profiles.Problem, slow func(profiles.Problem) bool) *Study {
	t.Helper()
	var w workload.Workload
	for _, p := range problems {
		w.Items = append(w.Items, workload.Item{Problem: p.Dense(), Count: 1})
	}
	study, err := runStudy(t.Context(), w, Options{Threads: 1}, func(s *Sweep, ctx context.Context) (*Result, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		return s.runStages(ctx, func(t trial) (float64, error) {
			if slow(t.problem) {
				return 1.5, nil
			}
			return 1, nil
		})
	})
	if err != nil {
		t.Fatal(err)
	}
	return study
}

func TestAFixedShapeIsSweptAlongEachSizeAndCountedOnce(t *testing.T) {
	study := plant(t, []profiles.Problem{shape(250, 17, 250)}, func(p profiles.Problem) bool { return p.N == 17 })
	if len(study.Sweeps) != 3 || study.Share != 1 || len(study.Cliffs) != 1 || study.Sweeps[study.Cliffs[0].Sweep].Axes[0].Name != "n" {
		t.Errorf("got %+v", study)
	}
}

func TestAStudyCountsOnlyTheSizesThatItSwept(t *testing.T) {
	var problems []profiles.Problem
	for m := 20; m <= 2000; m += 20 {
		problems = append(problems, shape(m, 48, 32))
	}
	// 256 points reach the fifteen largest sizes, which have 28% of the work.
	if study := plant(t, problems, func(profiles.Problem) bool { return false }); study.Share < 0.2 || study.Share > 0.4 {
		t.Errorf("it claims %.2f of the time", study.Share)
	}
}
