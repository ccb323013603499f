package tuner

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/workload"
)

func TestTwoRunsKeepEachOthersPlans(t *testing.T) {
	path := filepath.Join(t.TempDir(), "profile.json")
	open := func() *ledger {
		l, err := openLedger(path, 1, workload.Workload{})
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	entry := func(m int, gain float64) profiles.Entry {
		e := profiles.Entry{Problem: profiles.Problem{M: m, N: 1, K: 1}, ThreadLimit: 1}
		if gain > 0 {
			e.Plan = &profiles.Plan{Kernel: "any", Threads: 1, Prefetch: int(gain)}
			e.Measured = profiles.Measurement{Gain: gain, Low: gain, High: gain}
		}
		return e
	}
	put := func(l *ledger, from, to profiles.Entry) {
		if err := l.put(from, to); err != nil {
			t.Fatal(err)
		}
	}
	first, second := open(), open()
	for m := 1; m <= 4; m++ {
		put(first, profiles.Entry{}, entry(m, 3))
	}
	put(second, profiles.Entry{}, entry(1, 0))
	put(second, profiles.Entry{}, entry(2, 2))
	put(second, profiles.Entry{}, entry(3, 4))
	put(second, entry(4, 3), entry(4, 0)) // this run saw the plan lose
	put(second, profiles.Entry{}, entry(5, 2))

	// Neither run has ended, and yet the file has their plans.
	saved := open()
	for m, want := range map[int]float64{1: 3, 2: 3, 3: 4, 4: 0, 5: 2} {
		if got := saved.stored(entry(m, 0).Problem); !samePlan(got.Plan, entry(m, want).Plan) {
			t.Errorf("problem %d has the plan with gain %v, want %v", m, got.Measured.Gain, want)
		}
	}
}

func TestPlanOutlivesAFailedSave(t *testing.T) {
	path := filepath.Join(t.TempDir(), "profile.json")
	l, err := openLedger(path, 1, workload.Workload{})
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		t.Fatal(err)
	}
	if l.put(profiles.Entry{}, profiles.Entry{Problem: small, ThreadLimit: 1, Plan: &newPlan}) == nil {
		t.Fatal("saved to a folder")
	}
	if err := l.save(); err != nil {
		t.Errorf("the failure is reported twice: %v", err)
	}
	if got := l.stored(small).Plan; !samePlan(got, &newPlan) {
		t.Errorf("the bundle has the plan %v", got)
	}
}

func TestNotesReplaceThoseOfTheSameWorkload(t *testing.T) {
	bundle := new(profiles.Bundle)
	for _, w := range []workload.Workload{
		{Name: "old/a.gguf", Notes: []string{"Left out 3."}}, {Name: "b.csv", Notes: []string{"Left out 1."}},
		{Notes: []string{"No name."}}, {Notes: []string{"No name."}}, {Name: "new/a.gguf", Notes: []string{"Left out 2."}},
	} {
		l, _ := openLedger("", 1, w)
		l.annotate(bundle)
	}
	want := []string{"b.csv: Left out 1.", "No name.", "a.gguf: Left out 2."}
	if got := bundle.For(profiles.ThisCPU()).Notes; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
