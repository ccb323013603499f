package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

// TestDeployScripts runs scripts whose profiles must match the machine. The command "expand FILE..."
// fills in $CPU, $SIMILAR_CPU, the heuristic's $DIGEST, and $KERNEL, which is a kernel for float32 products.
func TestDeployScripts(t *testing.T) {
	similar := profiles.ThisCPU()
	similar.L3.Bytes += 1 << 20
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "deploy"),
		Setup: func(env *testscript.Env) error {
			for name, cpu := range map[string]profiles.CPU{"CPU": profiles.ThisCPU(), "SIMILAR_CPU": similar} {
				text, err := json.Marshal(cpu)
				if err != nil {
					return err
				}
				env.Setenv(name, string(text))
			}
			env.Setenv("KERNEL", plans.Heuristic(profiles.Problem{M: 96, N: 192, K: 600}, plans.Host(), 1).Kernel)
			env.Setenv("DIGEST", plans.Digest())
			env.Setenv("GODEBUG", os.Getenv("GODEBUG")) // it may hide features of the CPU
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status, "expand": expand},
	})
}

func expand(ts *testscript.TestScript, _ bool, files []string) {
	for _, name := range files {
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(os.Expand(ts.ReadFile(name), ts.Getenv)), 0o644))
	}
}
