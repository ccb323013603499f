package audit

import (
	"strings"
	"testing"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

func TestCheckNotesWhatIsOutOfDate(t *testing.T) {
	cpu := profiles.CPU{Arch: "arm64", Features: []string{"asimd"}}
	for name, c := range map[string]struct {
		entries  int
		baseline func(today profiles.Plan) string
		notes    int
		last     string
	}{
		"current":       {3, profiles.Plan.String, 0, ""},
		"another plan":  {2, func(p profiles.Plan) string { p.KC /= 2; return p.String() }, 2, "out of date: autotune v0.1.5 measured it against f32-neon"},
		"a lost kernel": {30, func(profiles.Plan) string { return "old-plan" }, 11, "30 of 30 entries are out of date"},
		"first release": {3, func(profiles.Plan) string { return "" }, 1, "an earlier release wrote 3 of 3 entries"},
	} {
		b := new(profiles.Bundle)
		for i := range c.entries {
			p := profiles.Problem{M: 500 + i, N: 500, K: 500}
			b.For(cpu).Put(profiles.Entry{Problem: p, ThreadLimit: 1 + i%2*3, Measured: profiles.Measurement{
				Baseline: c.baseline(plans.Heuristic(p, cpu, 1+i%2*3)), Release: "v0.1.5",
			}})
		}
		fit := Check(b, Machine{CPU: cpu, Threads: 1, runs: cpu}, profiles.Exact)
		if len(fit.Failures) > 0 || len(fit.Notes) != c.notes || c.notes > 0 && !strings.Contains(fit.Notes[c.notes-1], c.last) {
			t.Errorf("%s: failures %q, notes %q", name, fit.Failures, fit.Notes)
		}
	}
}

// The heuristic is asked about whatever problem a file holds, even one that no call can make.
func TestCheckTakesAnyProblem(t *testing.T) {
	cpu := profiles.CPU{Arch: "amd64", Features: []string{"avx2", "f16c", "fma"}}
	baseline := plans.Heuristic(profiles.Problem{M: 99, N: 99, K: 99, TransA: true}, cpu, 1).String()
	b := new(profiles.Bundle)
	for op := range profiles.BatchMatMul + 1 {
		for elements := range profiles.MXFP4 + 1 {
			for _, n := range []int{1, 33, 1<<31 - 1} {
				b.For(cpu).Put(profiles.Entry{
					Problem: profiles.Problem{Op: op, Type: elements, M: n, N: n, K: n, TransA: true}, ThreadLimit: 1 << 14,
					Measured: profiles.Measurement{Baseline: baseline},
				})
			}
		}
	}
	if fit := Check(b, Machine{CPU: cpu, Threads: 1, runs: cpu}, profiles.Exact); len(fit.Failures) > 0 {
		t.Errorf("entries without plans failed: %q", fit.Failures)
	}
}
