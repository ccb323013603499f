package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/autotune/autotune/cmd/autotune/internal/bench"
	"github.com/autotune/autotune/cmd/autotune/internal/report"
	"github.com/autotune/autotune/tuner/probe"
	"github.com/autotune/autotune/tuner/workload"
)

func runUkernel(ctx context.Context, c *invocation) error {
	c.details = "A call runs the micro-kernel over one MC×NC block of depth KC, on packed operands, on one thread."
	const largest = 1 << 16
	config := bench.MicroOptions{KC: 256, MC: 96, NC: 192}
	names := c.flags.StringSlice("kernel", nil, "the `NAMES` of the micro-kernels, such as f32-avx2-6x16 (default: all that this CPU runs)")
	typ := c.flags.String("type", "", "time only the micro-kernels of this `TYPE`: f32, f64 or a weight format")
	c.flags.Var(countFlag{&config.KC, largest}, "kc", "make the block `N` deep")
	c.flags.Var(countFlag{&config.MC, largest}, "mc", "give the block `N` rows")
	c.flags.Var(countFlag{&config.NC, largest}, "nc", "give the block `N` columns")
	c.flags.BoolVarP(&config.Counters, "events", "e", false, "add hardware counters (Linux)")
	iterations := c.iterationsFlag(21)
	output := c.outputFlag("also write `FILE`: .json")
	asJSON := c.jsonFlag()
	if err := c.parse(); err != nil {
		return err
	}
	save, err := prepareOutput(*output, nil, map[string]func(io.Writer, any) error{".json": report.JSON})
	if err != nil {
		return err
	}
	config.Kernels, err = microKernels(*names, *typ)
	if err != nil {
		return usageError{err}
	}
	config.Iterations = *iterations
	result, err := bench.MicroKernels(ctx, config)
	if err != nil {
		return err
	}
	if *asJSON {
		return errors.Join(report.JSON(c.stdout, result), save(result))
	}
	return errors.Join(report.MicroKernels(c.stdout, result), save(result))
}

// microKernels returns the kernels that --kernel and --type leave.
func microKernels(names []string, typ string) ([]probe.Kernel, error) {
	chosen, err := bench.ChooseKernels(names)
	if err != nil || typ == "" {
		return chosen, err
	}
	shape, err := workload.ParseShape(anyShape, typ, "")
	if err != nil {
		return nil, err
	}
	chosen = slices.DeleteFunc(chosen, func(k probe.Kernel) bool { return k.Type != shape.Problem.Type || shape.Problem.Op.Elementwise() })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no micro-kernel to time is of type %s", typ)
	}
	return chosen, nil
}
