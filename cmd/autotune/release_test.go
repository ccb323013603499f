package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/probe"
)

// These tests list what users' scripts rely on. Nothing may leave the lists.

func wantSuccess(t *testing.T, line string) {
	t.Helper()
	var stderr strings.Builder
	if status := run(t.Context(), strings.Fields(line), io.Discard, &stderr); status != 0 {
		t.Errorf("%s: status %d: %s", line, status, &stderr)
	}
}

// Flags are read in order, so --help is reached only if those before it take their values.
func TestReleasedFlagsAreTaken(t *testing.T) {
	const (
		threads  = " -t 1 --threads 1"
		shape    = " --shape 8x8x8 --type f32 --trans NT --profile p.json" + threads
		workload = " --workload general --batch 1,4,128 --channels 100" + shape
		output   = " -o x.json --output x.json"
		rounds   = " -i 7 --iterations 7" + output
		timing   = " --cache cold --cache cold-weights --cache warm --budget 90s" + rounds
		strategy = " --strategy default --strategy descent --strategy exhaustive --strategy random --strategy tpe"
	)
	for _, line := range []string{
		"info --json" + threads,
		"tune --json --trials t.csv" + strategy + workload + timing,
		"bench --json --against heuristic --against kc=256,pack-a --pin-workers --no-spin" + workload + timing,
		"explain --json" + workload,
		"check --json --profile p.json --machines fleet --exact --measure --budget 90s" + threads,
		"merge" + output,
		"diff --json",
		"sweep --json --vary n=8,16 --pin kc=256 --gonum" + shape + timing,
		"ukernel --json --kernel f32-avx2-6x16 --type f32 --kc 64 --mc 24 --nc 48 -e --events" + rounds,
	} {
		wantSuccess(t, line+" --help")
	}
	if run(t.Context(), []string{"bench", "--budget", "soon", "--help"}, io.Discard, io.Discard) == 0 {
		t.Error("--help hides a bad flag, so this test shows nothing")
	}
}

func TestReleasedSuitesAndTypesAreKnown(t *testing.T) {
	for suite := range strings.FieldsSeq("general gemma llama whisper whisper-tiny whisper-base whisper-small whisper-medium whisper-large") {
		wantSuccess(t, "explain --profile off --workload "+suite)
	}
	for typ := range strings.FieldsSeq("f32 f64 f32+weights f16 bf16 sfp q8_0 q4_0 q4_1 q5_0 q5_1 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs mxfp4") {
		wantSuccess(t, "explain --profile off --shape 1x64x256 --type "+typ)
	}
}

func TestReleasedJSONKeys(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "release"),
		Setup: func(env *testscript.Env) error {
			cpu, err := json.Marshal(profiles.ThisCPU())
			env.Setenv("CPU", string(cpu))
			env.Setenv("KERNEL", probe.Kernels(plans.Host())[slices.IndexFunc(probe.Kernels(plans.Host()), servesSquares)].Name)
			env.Setenv("AUTOTUNE_PROFILE", "off")
			env.Setenv("GODEBUG", os.Getenv("GODEBUG")) // it may hide features of the CPU
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status, "expand": expand, "keys": keys},
	})
}

func servesSquares(k probe.Kernel) bool {
	plan := profiles.Plan{Kernel: k.Name, KC: 1, MC: 1, NC: 1, Threads: 1}
	return plans.Check(profiles.Problem{M: 256, N: 256, K: 256}, plans.Host(), plan) == nil
}

// keys is the script command "keys PATH KEY...", which wants those keys in the JSON just printed, under
// a path such as "." or ".results[].gain".
func keys(ts *testscript.TestScript, _ bool, args []string) {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	paths := pathsIn("", value)
	for _, key := range args[1:] {
		if path := strings.TrimSuffix(args[0], ".") + "." + key; !slices.Contains(paths, path) {
			ts.Fatalf("the JSON lacks %s", path)
		}
	}
}

func pathsIn(path string, value any) []string {
	paths := []string{path}
	switch value := value.(type) {
	case map[string]any:
		for name, child := range value {
			paths = append(paths, pathsIn(path+"."+name, child)...)
		}
	case []any:
		for _, child := range value {
			paths = append(paths, pathsIn(path+"[]", child)...)
		}
	}
	return paths
}
