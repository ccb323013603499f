package main

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/profiles/profilestore"
)

func TestExplainFindsTheEntryOfARecordedCallWithAliasingStrides(t *testing.T) {
	record, profile := filepath.Join(t.TempDir(), "calls.rec"), filepath.Join(t.TempDir(), "p.json")
	p := profiles.Problem{M: 200, N: 8, K: 300, Aliased: true}
	r, err := engine.OpenRecorder(record)
	if err != nil {
		t.Fatal(err)
	}
	_, err = profilestore.Update(profile, func(b *profiles.Bundle) {
		b.For(profiles.ThisCPU()).Put(profiles.Entry{Problem: p, ThreadLimit: 1, Plan: new(plans.Heuristic(p, plans.Host(), 1))})
	})
	if err := errors.Join(err, r.Add(p, 1024, 8, 8), r.Close()); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	status := run(t.Context(), []string{"explain", "--workload", record, "--profile", profile, "-t", "1"}, &out, &out)
	if text := out.String(); status != 0 || !strings.Contains(text, "f32 200x8x300 NN aliased") || !strings.Contains(text, "tuned for this problem") {
		t.Errorf("status %d, and\n%s", status, text)
	}
}
