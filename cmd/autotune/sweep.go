package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/blas/gonum"

	"github.com/autotune/autotune/cmd/autotune/internal/report"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/cliff"
)

const sweepDetails = `
  autotune sweep --workload calls.rec -o report.html
  autotune sweep --vary n=960:1088:8 --shape 256x1024x256 -o report.html

With --workload it finds the sizes that vary, sweeps the products that take the most time, and ranks
their cliffs by what they cost the workload. It then writes only .html and .json.

An axis is one of m, n, k, two of those such as m+n, size (all three; needs no --shape), stride, threads,
callers, kc, mc and nc, with a list of numbers and ranges: 8,16 or 1:300 or 960:1088:8 or 64:4096:x2. Or it is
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

var studyFormats = map[string]func(io.Writer, *report.Study) error{".html": report.StudyHTML, ".json": report.StudyJSON}

// A sweeping is one call of the subcommand, with its flags.
type sweeping struct {
	*invocation
	options cliff.Options
	source  *workloadFlags
	cache   *cacheFlag
	profile *profileFlag
	output  *string
	asJSON  *bool
}

func runSweep(ctx context.Context, c *invocation) error {
	c.details = sweepDetails
	s := &sweeping{invocation: c}
	options := &s.options
	c.flags.StringArrayVar(&options.Vary, "vary", nil, "an axis, as `NAME=VALUES`; give one or two")
	s.source = c.workloadFlags()
	c.flags.Func("pin", "fix `PARTS` of the plan, such as kc=256,pack-b=off, or a whole plan as explain prints it", func(text string) error {
		options.Pin = strings.TrimSpace(options.Pin + " " + text)
		return nil
	})
	stock := c.flags.Bool("gonum", false, "sweep stock gonum in place of these kernels")
	threads := c.threadsFlag()
	s.cache, s.profile = c.cacheFlag(), c.profileFlag()
	rounds, budget := c.iterationsFlag(15), c.budgetFlag(time.Minute)
	s.output, s.asJSON = c.outputFlag("also write `FILE`: .html, .svg, .csv or .json"), c.jsonFlag()
	if err := c.parse(); err != nil {
		return err
	}
	if err := s.source.check(); err != nil && s.source.given() {
		return err
	}
	options.Threads, options.Rounds, options.Budget = *threads, *rounds, *budget
	if *stock && s.source.problem.fastMath {
		return usagef("--fast-math does not apply to stock gonum")
	}
	if *stock {
		options.BLAS = gonum.Implementation{}
	}
	if s.source.name != "" {
		return s.workload(ctx)
	}
	return s.shape(ctx)
}

// start gives the options their profile, and returns the progress that they report to.
func (s *sweeping) start() (*report.Progress, error) {
	if s.profile.path != "" {
		// Report a bad profile as a failure, so that whatever cliff.New refuses is wrong usage.
		if err := s.profile.load(kernels.NewEngine(kernels.Config{})); err != nil {
			return nil, err
		}
		s.options.LoadProfile = s.profile.load
	}
	progress := report.NewProgress(s.stderr, "sweep:")
	s.options.Progress = func(stage string, done float64) { progress.Set(done, stage) }
	return progress, nil
}

func (s *sweeping) workload(ctx context.Context) error {
	for _, name := range []string{"vary", "pin", "gonum"} {
		if s.flags.Changed(name) {
			return usagef("--%s does not apply to a workload, which says itself what to sweep", name)
		}
	}
	save, err := prepareOutput(*s.output, append(s.source.files(), s.profile.files()...), studyFormats)
	if err != nil {
		return err
	}
	s.source.options.EveryRow = true
	w, err := s.source.loadToRun(ctx)
	if err != nil {
		return err
	}
	s.cache.apply(&w)
	progress, err := s.start()
	if err != nil {
		return err
	}
	study, err := cliff.RunStudy(ctx, w, s.options)
	progress.Close()
	if study == nil || len(study.Sweeps) == 0 {
		return cmp.Or(err, errors.New("time ran out before anything was swept"))
	}
	found := report.NewStudy(w.Name, w.Notes, study, s.command)
	show := report.StudyText
	if *s.asJSON {
		show = report.StudyJSON
	}
	return errors.Join(err, show(s.stdout, found), save(found))
}

func (s *sweeping) shape(ctx context.Context) error {
	problem, options := s.source.problem, &s.options
	if options.Vary == nil {
		return usagef("missing --vary or --workload")
	}
	if len(problem.shapes) > 1 {
		return usagef("a sweep takes one --shape; give other sizes with --vary")
	}
	save, err := prepareOutput(*s.output, s.profile.files(), sweepFormats)
	if err != nil {
		return err
	}
	if problem.shapes == nil && slices.ContainsFunc(options.Vary, regexp.MustCompile(`(?i)^\s*size\s*=`).MatchString) {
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
	s.cache.apply(&w)
	options.Problem = item.Problem
	options.Cache = item.Cache
	options.Strides = [3]int{item.StrideA, item.StrideB, item.StrideC}
	progress, err := s.start()
	if err != nil {
		return err
	}
	sweep, err := cliff.New(*options)
	if err != nil {
		return usageError{err}
	}
	result, err := sweep.Run(ctx)
	progress.Close()
	if result == nil {
		return err
	}
	found := report.NewSweep(result, *options, func(vary []string) string { return s.command(*options, vary) })
	show := report.SweepText
	if *s.asJSON {
		show = report.SweepJSON
	}
	return errors.Join(err, show(s.stdout, found), save(found))
}

// command returns the command line of a sweep with other axes.
func (s *sweeping) command(options cliff.Options, vary []string) string {
	words := []string{"autotune sweep"}
	for _, axis := range vary {
		words = append(words, "--vary", axis)
	}
	words = append(words, shapeFlags(profiles.Shape{Problem: options.Problem, Strides: options.Strides})...)
	for _, name := range []string{"threads", "profile"} {
		if flag := s.flags.Lookup(name); flag.Changed {
			words = append(words, "--"+name, shellWord(flag.Value.String()))
		}
	}
	words = append(words, "--cache", options.Cache.String())
	if options.Pin != "" {
		words = append(words, "--pin", shellWord(options.Pin))
	}
	if options.BLAS != nil {
		words = append(words, "--gonum")
	}
	return strings.Join(words, " ")
}

// shapeFlags returns the flags that name a product.
func shapeFlags(shape profiles.Shape) []string {
	p := shape.Problem
	text := fmt.Sprintf("%dx%dx%d%s", p.M, p.N, p.K, strings.ReplaceAll(shape.Strides.Suffix(), " ", ""))
	if p.Batch > 0 {
		text += fmt.Sprint(",batch=", p.Batch)
	}
	if p.SharedA {
		text += ",shared_a"
	}
	if p.SharedB {
		text += ",shared_b"
	}
	typ := p.Type.String()
	switch {
	case p.HalfB():
		typ += "+matrix"
	case p.Op == profiles.Weights && p.Type == profiles.F32:
		typ += "+weights"
	}
	if p.BF16Input {
		typ += "+bf16-input"
	}
	words := []string{"--shape", text}
	if typ != "f32" {
		words = append(words, "--type", typ)
	}
	if p.Op != profiles.Weights && p.Trans() != "NN" {
		words = append(words, "--trans", p.Trans())
	}
	if p.FastMath {
		words = append(words, "--fast-math")
	}
	return words
}

// shellWord quotes text if a POSIX shell would not take it as it is.
func shellWord(text string) string {
	if regexp.MustCompile(`^[\w./,=:+-]+$`).MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
