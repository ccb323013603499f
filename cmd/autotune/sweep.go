package main

import (
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/blas/gonum"

	"github.com/autotune/autotune/cmd/autotune/internal/report"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/tuner/cliff"
)

const sweepDetails = `
Example: autotune sweep --vary n=960:1088:8 --shape 256x1024x256 -o report.html

An axis is one of m, n, k, size (all three; needs no --shape), stride, threads, callers, kc, mc
and nc, with a list of numbers and ranges: 8,16 or 1:300 or 960:1088:8 or 64:4096:x2. Or it is
kernel=NAME,NAME or kernel=all, or values=normal,subnormal.

The parts of a plan are kernel, kc, mc, nc, prefetch, prefetch-a, threads, split, tasks and across,
and the switches pack-a, columns-a, pack-b, swap, down, rows-first, no-prefetch-c, lookahead and share,
which are on or off. A kernel named *-small has no blocks and packs nothing; pin another to vary those.`

var sweepFormats = map[string]func(io.Writer, *report.Sweep) error{
	".html": report.SweepHTML,
	".svg":  report.SweepSVG,
	".csv":  report.SweepCSV,
	".json": report.SweepJSON,
}

func runSweep(ctx context.Context, c *invocation) error {
	c.details = sweepDetails
	var options cliff.Options
	c.flags.StringArrayVar(&options.Vary, "vary", nil, "an axis, as `NAME=VALUES`; give one or two")
	problem := c.problemFlags()
	c.flags.Func("pin", "fix `PARTS` of the plan, such as kc=256,pack-b=off, or a whole plan as explain prints it", func(text string) error {
		options.Pin = strings.TrimSpace(options.Pin + " " + text)
		return nil
	})
	stock := c.flags.Bool("gonum", false, "sweep stock gonum in place of these kernels")
	threads, cache, profile := c.threadsFlag(), c.cacheFlag(), c.profileFlag()
	rounds, budget := c.iterationsFlag(15), c.budgetFlag(time.Minute)
	output, asJSON := c.outputFlag("also write `FILE`: .html, .svg, .csv or .json"), c.jsonFlag()
	if err := c.parse(); err != nil {
		return err
	}
	if options.Vary == nil {
		return usagef("missing --vary")
	}
	if *stock && problem.fastMath {
		return usagef("--fast-math does not apply to stock gonum")
	}
	if len(problem.shapes) > 1 {
		return usagef("a sweep takes one --shape; give other sizes with --vary")
	}
	save, err := prepareOutput(*output, profile.files(), sweepFormats)
	if err != nil {
		return err
	}
	shapes := problem.shapes // as given
	if shapes == nil && slices.ContainsFunc(options.Vary, regexp.MustCompile(`(?i)^\s*size\s*=`).MatchString) {
		problem.shapes = []string{anyShape}
	}
	w, err := problem.load()
	if err != nil {
		return err
	}
	item := &w.Items[0]
	if item.Scale || item.Bias || item.ReLU {
		return usagef("--type %s: a sweep times the bare product, with nothing fused", problem.typ)
	}
	cache.apply(&w)
	options.Problem = item.Problem
	options.Cache = item.Cache
	options.Strides = [3]int{item.StrideA, item.StrideB, item.StrideC}
	options.Threads, options.Rounds, options.Budget = *threads, *rounds, *budget
	if *stock {
		options.BLAS = gonum.Implementation{}
	}
	if profile.path != "" {
		// Report a bad profile as a failure, so that whatever New refuses is wrong usage.
		if err := profile.load(kernels.NewEngine(kernels.Config{})); err != nil {
			return err
		}
		options.LoadProfile = profile.load
	}
	progress := report.NewProgress(c.stderr, "sweep:")
	options.Progress = func(stage string, done float64) { progress.Set(done, stage) }
	sweep, err := cliff.New(options)
	if err != nil {
		return usageError{err}
	}
	result, err := sweep.Run(ctx)
	progress.Close()
	if result == nil {
		return err
	}
	found := report.NewSweep(result, options, func(vary []string) string { return sweepCommand(c, vary, shapes, options) })
	show := report.SweepText
	if *asJSON {
		show = report.SweepJSON
	}
	return errors.Join(err, show(c.stdout, found), save(found))
}

// sweepCommand returns the command line of a sweep with other axes.
func sweepCommand(c *invocation, vary, shapes []string, options cliff.Options) string {
	words := []string{"autotune sweep"}
	for _, axis := range vary {
		words = append(words, "--vary", axis)
	}
	for _, shape := range shapes {
		words = append(words, "--shape", shellWord(shape))
	}
	for _, name := range []string{"type", "trans", "threads", "profile"} {
		if flag := c.flags.Lookup(name); flag.Changed {
			words = append(words, "--"+name, shellWord(flag.Value.String()))
		}
	}
	words = append(words, "--cache", options.Cache.String())
	if options.Pin != "" {
		words = append(words, "--pin", shellWord(options.Pin))
	}
	if options.Problem.FastMath {
		words = append(words, "--fast-math")
	}
	if options.BLAS != nil {
		words = append(words, "--gonum")
	}
	return strings.Join(words, " ")
}

// shellWord quotes text if a POSIX shell would not take it as it is.
func shellWord(text string) string {
	if regexp.MustCompile(`^[\w./,=:+-]+$`).MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
