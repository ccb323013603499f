package schedule_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

var avx2 = profiles.CPU{Arch: "amd64", Features: []string{"avx2", "f16c", "fma"}}

// derive returns the schedule of the heuristic's plan with some changes.
func derive(t *testing.T, p profiles.Problem, changes string) (s schedule.Schedule) {
	t.Helper()
	plan := plans.Heuristic(p, avx2, 1)
	if changes != "" {
		plan = profiles.Plan{Kernel: "f32-avx2-6x16", Threads: 1}
		if err := plan.Set("kc=256 mc=96 nc=256 " + changes); err != nil {
			t.Fatal(err)
		}
	}
	plan, ok := plans.Fit(p, avx2, plan)
	if !ok {
		t.Fatal(plans.Check(p, avx2, plan))
	}
	s.Derive(&p, &plan, micro.Lookup(plan.Kernel), profiles.Strides{}, 8)
	return s
}

func TestSummaries(t *testing.T) {
	square := profiles.Problem{M: 600, N: 600, K: 600}
	for _, c := range []struct {
		problem      profiles.Problem
		changes      string
		route, tasks string
		copies       []string
	}{
		{square, "pack-b", "by columns", "1", []string{"B packed"}},
		{square, "rows-first pack-a", "by rows", "1", []string{"A packed"}},
		{square, "swap", "by columns, swapped", "1", []string{"A packed", "C staged"}},
		{square, "threads=2 split=m pack-b share", "by columns", "2, each of up to 300x600 of C", []string{"B packed once for all tasks"}},
		{profiles.Problem{M: 30, N: 30, K: 2048}, "threads=4 split=k", "by columns", "4, each of a depth of up to 512", nil},
		{profiles.Problem{M: 30, N: 900, K: 900}, "kc=16", "carrying", "1", []string{"sums carried"}},
		{profiles.Problem{M: 1, N: 900, K: 900}, "kc=8", "shallow", "1", []string{"sums carried"}},
		{profiles.Problem{M: 900, N: 900, K: 2}, "nc=512", "straight", "1", nil},
		{profiles.Problem{M: 900, N: 1, K: 900, TransB: true}, "", "by dots", "1", nil},
		{profiles.Problem{M: 4, N: 8, K: 4}, "", "small, in one call", "1", nil},
	} {
		s := derive(t, c.problem, c.changes)
		if got := s.Summary(); got.Route != c.route || got.Tasks != c.tasks || !slices.Equal(got.Copies, c.copies) {
			t.Errorf("%v, %q: got %+v, want %q, %q and %q", c.problem, c.changes, got, c.route, c.copies, c.tasks)
		}
	}
}

func TestTasksCoverCOnceAndNoneExceedsTheLargest(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		p := profiles.Problem{M: 7 + r.IntN(400), N: 17 + r.IntN(400), K: 300}
		changes := []string{"threads=2 split=n tasks=3", "threads=3 split=m", "threads=6 split=mn", "threads=8 split=mn across=2 pack-b share"}
		s := derive(t, p, changes[r.IntN(len(changes))])
		largest, covered := s.LargestTask(), make([]int, p.M*p.N)
		for task := range s.Grid.Tasks {
			row, col, rows, cols := s.Grid.Rectangle(task, p.M, p.N)
			if rows > largest.M || cols > largest.N {
				t.Fatalf("%v, %v: a task has %dx%d, and the largest %+v", p, s.Plan, rows, cols, largest)
			}
			for i := range rows * cols {
				covered[(row+i/cols)*p.N+col+i%cols]++
			}
		}
		if slices.Min(covered) != 1 || slices.Max(covered) != 1 {
			t.Fatalf("%v, %v: elements are covered from %d to %d times", p, s.Plan, slices.Min(covered), slices.Max(covered))
		}
	}
}
