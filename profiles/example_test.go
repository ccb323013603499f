package profiles_test

import (
	"embed"
	"fmt"
	"log"
	"log/slog"
	"testing"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

//go:embed example/*.json
var embedded embed.FS

// A program can carry its profiles in its binary, from the directive
//
//	//go:embed example/*.json
//	var embedded embed.FS
func ExampleLoadFS() {
	bundle, err := profiles.LoadFS(embedded, "example")
	if err != nil {
		log.Fatal(err)
	}

	// On kernels.Default(), the profile would serve kernels.MatMul and gonumblas too.
	engine := kernels.NewEngine(kernels.Config{})
	defer engine.Close()
	if err := engine.Use(bundle, profiles.Similar); err != nil {
		slog.Warn("not tuned for this machine, so the heuristic serves", "error", err)
	}

	a, out := kernels.Dense(2, 2, []float32{1, 2, 3, 4}), make([]float32, 4)
	kernels.Gemm(engine, 1, a, a, 0, kernels.Dense(2, 2, out))
	fmt.Println(out)
	slog.Info("matmul", "profile", engine.Status())
	// Output: [7 10 15 22]
}

func TestExampleProfileRunsOnItsCPU(t *testing.T) {
	bundle, err := profiles.LoadFS(embedded, "example")
	must(t, err)
	count := 0
	for _, p := range bundle.Profiles {
		if len(p.PassedOver) > 0 {
			t.Errorf("passed over: %q", p.PassedOver)
		}
		for _, e := range p.Entries {
			if e.Plan != nil {
				count++
				must(t, plans.Check(e.Problem, p.CPU, *e.Plan))
			}
		}
	}
	if count == 0 {
		t.Error("the example has no plan")
	}
}
