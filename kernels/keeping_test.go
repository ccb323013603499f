package kernels_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

func TestRetriedLoadsDoNotGrowTheStatusForEver(t *testing.T) {
	e, folder := serialEngine(), t.TempDir()
	for i := range 1010 {
		if e.Load(filepath.Join(folder, fmt.Sprint(i)), profiles.Similar) == nil {
			t.Fatal("a missing file was loaded")
		}
	}
	if got := len(e.Status().Rejected); got != 1000 {
		t.Errorf("the status keeps %d reasons, want 1000", got)
	}
}

func TestEngineKeepsThePlanThatItWasGiven(t *testing.T) {
	p := squareProblem(100)
	plan := plainPlan(kernelsFor(p)[0])
	e := kernels.NewEngine(kernels.Config{Plan: &plan})
	want := e.Explain(p).Plan
	plan.PackA = !want.PackA
	if got := e.Explain(p).Plan; got != want {
		t.Errorf("the caller's edit changed the plan from %v to %v", want, got)
	}
}
