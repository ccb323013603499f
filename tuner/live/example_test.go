package live_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/tuner/live"
)

// A server tunes the default engine for as long as it runs. With AUTOTUNE_PROFILE naming the same
// file, its next run starts from what this one learned.
func Example() {
	folder, err := os.MkdirTemp("", "server")
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	tuner, err := live.Start(ctx, nil, live.Options{Path: filepath.Join(folder, "live.json")})
	if err != nil {
		log.Fatal(err)
	}

	const n = 64
	ones, out := make([]float32, n*n), make([]float32, n*n)
	for i := range ones {
		ones[i] = 1
	}
	for range 1000 { // the program's own work, which need not change
		kernels.MatMul(kernels.Dense(n, n, out), kernels.Dense(n, n, ones), kernels.Dense(n, n, ones))
	}
	for _, change := range kernels.Default().Status().Live {
		log.Print(change)
	}

	stop()
	fmt.Println(out[0], tuner.Wait(), os.RemoveAll(folder))
	// Output: 64 <nil> <nil>
}
