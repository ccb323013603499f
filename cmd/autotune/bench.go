package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/autotune/autotune/cmd/autotune/internal/bench"
	"github.com/autotune/autotune/cmd/autotune/internal/report"
	"github.com/autotune/autotune/profiles"
)

const benchDetails = `
Each result is checked before it is timed, and a wrong one exits 1. Without -i, a problem gets 21
samples, or fewer if they would take over a second. Without --workload or --shape it times the
general suite.

  autotune bench --shape 64x64x64 --cache warm
  autotune bench --workload gemma -o gemma.csv
  autotune bench --workload drawn:7:200 -o predictions.svg
  autotune bench --against heuristic
  autotune bench --against 'kc=256 mc=144 pack-a pack-b'`

var benchFormats = map[string]func(io.Writer, bench.Result) error{
	".csv":  report.BenchCSV,
	".json": report.BenchJSON,
	".svg":  report.BenchSVG,
	".txt":  report.BenchGo,
}

func runBench(ctx context.Context, c *invocation) error {
	c.details = benchDetails
	var options bench.Options
	source, cache, threads := c.workloadFlags(), c.cacheFlag(), c.threadsFlag()
	iterations, budget, profile := c.iterationsFlag(0), c.budgetFlag(0), c.profileFlag()
	c.flags.Func("against", "also time this `PLAN`, interleaved, and give the gain over it: heuristic, a plan as explain "+
		"prints it, or changes to the heuristic's; if repeated, each problem takes the first that is legal", func(text string) error {
		if strings.EqualFold(text, bench.Heuristic) {
			options.Against = append(options.Against, bench.Heuristic)
			return nil
		}
		options.Against = append(options.Against, text)
		return new(profiles.Plan).Set(text)
	})
	c.flags.BoolVar(&options.Engine.PinWorkers, "pin-workers", false, "bind each worker to a core")
	c.flags.BoolVar(&options.Engine.NoSpin, "no-spin", false, "park idle workers at once, without spinning first")
	output := c.outputFlag("also write every iteration to `FILE`: .csv, .json, or .txt for the Go benchmark format; " +
		"or, to a .svg, a plot of predicted against measured time")
	asJSON := c.jsonFlag()
	if err := c.parse(); err != nil {
		return err
	}
	w, err := source.loadToRun(ctx)
	if err != nil {
		return err
	}
	save, err := prepareOutput(*output, append(source.files(), profile.files()...), benchFormats)
	if err != nil {
		return err
	}
	cache.apply(&w)
	c.noteThreads(*threads)

	progress := report.NewProgress(c.stderr, "timing")
	options.Engine.Threads, options.Iterations, options.Progress = *threads, *iterations, progress.Set
	options.Budget = *budget
	options.LoadProfile = profile.load
	options.Extras = bench.SuiteExtras[w.Name]
	options.Estimate = func(d time.Duration) {
		if d >= 3*time.Second {
			fmt.Fprintf(c.stderr, "This will take about %v.\n", d.Round(time.Second))
		}
	}
	result, err := bench.Run(ctx, w, options)
	progress.Close()
	if len(result.Rows) == 0 && len(result.Copy) == 0 && err != nil {
		return err
	}
	show := report.Bench
	if *asJSON {
		show = report.BenchJSON
	}
	return errors.Join(err, show(c.stdout, result), save(result))
}
