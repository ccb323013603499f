package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/internal/trials"
	"github.com/autotune/autotune/internal/view"
	"github.com/autotune/autotune/profiles"
)

func withRows(m int) profiles.Shape {
	return profiles.Shape{Problem: profiles.Problem{M: m, N: 100, K: 100}}
}

// rangeWinner returns an entry for some shapes, measured on a day, with a marked plan.
func rangeWinner(mark, day int, first profiles.Shape, others ...profiles.Shape) profiles.Entry {
	r := profiles.RangeOf(first, others...)
	e := winner(r.Largest().Problem, 1, mark, 1.5)
	e.Problem, e.UpTo, e.Strides = r.Problem, r.UpTo, r.Strides
	e.Measured.Date = time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)
	return e
}

func TestAnExactEntryComesFirstAndThenTheLaterRange(t *testing.T) {
	profile := profileOf(t,
		rangeWinner(101, 2, withRows(1), withRows(64)),
		rangeWinner(102, 3, withRows(50), withRows(128)),
		rangeWinner(103, 1, withRows(55)))
	for m, mark := range map[int]int{4: 0, 5: 101, 49: 101, 50: 102, 55: 103, 64: 102, 128: 102, 129: 0} { // 4 rows are a small product
		d := profile.choose(withRows(m), 1)
		fit, _ := plans.Fit(withRows(m).Problem, plans.Host(), d.Plan)
		if d.Tuned != (mark > 0) || d.Tuned && d.Plan.Prefetch != mark || fit != d.Plan {
			t.Errorf("%d rows get %v, want the mark %d: %s", m, d.Plan, mark, d.Reason())
		}
	}
	if profile.Plans != 3 || profile.Ranges != 2 {
		t.Errorf("it counts %d plans and %d ranges", profile.Plans, profile.Ranges)
	}
}

func TestARangeServesNoSizeThatItsKernelCannotRun(t *testing.T) {
	withCols := func(n int) profiles.Shape { return profiles.Shape{Problem: profiles.Problem{M: 500, N: n, K: 500}} }
	profile := profileOf(t, rangeWinner(101, 1, withCols(1), withCols(64)))
	for n := 1; n <= 64; n++ {
		if d := profile.choose(withCols(n), 1); d.Tuned == schedule.SumsByDots(withCols(n).Problem) {
			t.Errorf("%d columns get %v: %s", n, d.Plan, d.Reason())
		}
	}
}

func TestAnEntryServesOnlyTheStridesThatItWasMeasuredOn(t *testing.T) {
	p := profiles.Problem{M: 36370, N: 1, K: 2}
	padded, dense := profiles.ShapeOf(p, 0, 0, 2), profiles.Shape{Problem: p}
	for _, tuned := range []profiles.Shape{padded, dense} {
		e := New(Config{Threads: 1})
		e.update(func(s *Settings) { s.Profile = profileOf(t, rangeWinner(101, 1, tuned)) })
		for stride := 1; stride <= 3; stride++ {
			call := Signature{A: view.Stored(p.M, p.K, p.K, false), B: view.Stored(p.K, p.N, p.N, false), C: view.Stored(p.M, p.N, stride, false)}
			want := profiles.ShapeOf(p, 0, 0, stride) == tuned
			d := e.Settings().Choose(profiles.ShapeOf(p, 0, 0, stride), 1)
			if got := e.Dispatch(&call).tuned; got != want || !want && !strings.Contains(d.Reason(), "other strides") {
				t.Errorf("tuned for %v, a stride of %d is tuned: %v, since %s", tuned, stride, got, d.Reason())
			}
		}
	}
}

func TestATrialsPlanRunsOnlyItsOwnCalls(t *testing.T) {
	shape, board, e := withRows(100), trials.NewBoard(), New(Config{Threads: 1})
	heuristic, marked := plans.Heuristic(shape.Problem, plans.Host(), 1), *winner(shape.Problem, 1, 101, 1).Plan
	trial := trials.Trial{ID: board.NewTrial(), Range: profiles.RangeOf(shape), ThreadLimit: 1, Challengers: []profiles.Plan{marked}, Calls: 2}
	if _, err := e.Observe(board); err != nil || board.Post(trials.Orders{Trials: []trials.Trial{trial}}) != nil {
		t.Fatal(err)
	}
	square, served := view.Stored(100, 100, 100, false), map[profiles.Plan]int{}
	for range 10 {
		c := e.Dispatch(&Signature{A: square, B: square, C: square})
		served[c.Call.Plan]++
		c.Done()
	}
	if served[marked] != 1 || served[heuristic] != 9 {
		t.Errorf("the calls got %v", served)
	}
}
