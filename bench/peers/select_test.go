//go:build linux && cgo

package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func parse(t *testing.T, args string) (options, error) {
	t.Helper()
	var o options
	flags := o.flags()
	if err := flags.Parse(strings.Fields("-t 1 " + args)); err != nil {
		t.Fatal(err)
	}
	return o, o.validate(flags)
}

func TestListHoldsTheDrawnShapes(t *testing.T) {
	for _, args := range []string{"--flops 16:6e4", "--formats Q4_0,f32"} {
		o, err := parse(t, "--draw 30 --seed 5 --list "+args)
		if err != nil {
			t.Fatal(err)
		}
		var list strings.Builder
		if err := run(t.Context(), o, &list, io.Discard); err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(t.TempDir(), "drawn.csv")
		if err := os.WriteFile(path, []byte(list.String()), 0o600); err != nil {
			t.Fatal(err)
		}
		drawn, _ := o.jobs()
		listed, err := options{workload: path}.jobs()
		if err != nil || len(drawn) != 30 || !slices.Equal(listed, drawn) {
			t.Errorf("%s: drew %v, and the list holds %v (%v)", args, drawn, listed, err)
		}
	}
}

func TestWrongUsageNamesItsCause(t *testing.T) {
	for args, want := range map[string]string{
		"":                            "give --workload",
		"--workload general --seed 3": "--seed needs --draw",
		"--workload general --draw 3": "not both",
		"--draw -1":                   "--draw must",
		"--draw 3 --flops 1e6":        "LEAST:MOST",
		"--draw 3 --flops 9:1":        "LEAST:MOST",
		"--draw 3 --flops NaN:1":      "LEAST:MOST",
		"--draw 3 --formats q9":       "q9",
		"--draw 3 --list --complex 4": "--complex",
		"--draw 3 --turn 0":           "--turn",
		"--draw 3 --isa sse":          "want avx2",
		"--draw 3 --libs eigen":       "eigen",
	} {
		if _, err := parse(t, args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", args, err, want)
		}
	}
}

func TestEveryLibraryCanBeHeldToAVX2(t *testing.T) {
	for _, l := range libraries {
		// gonum has no AVX-512 code, and --isa refuses ik_llama.cpp.
		if l.name != "gonum" && l.name != ikLlama && slices.Contains(l.settings(true), ownChoice) {
			t.Errorf("%s chooses its own kernels", l.name)
		}
	}
}

func TestShapeListsLoad(t *testing.T) {
	paths, _ := filepath.Glob("shapes/*.csv")
	if len(paths) == 0 {
		t.Fatal("no shape lists")
	}
	for _, path := range paths {
		o := options{workload: path}
		items, _ := o.items()
		if jobs, err := o.jobs(); err != nil || len(jobs) != len(items) {
			t.Errorf("%s: %d jobs of %d problems (%v)", path, len(jobs), len(items), err)
		}
	}
}
