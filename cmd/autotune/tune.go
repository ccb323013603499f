package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/autotune/autotune/cmd/autotune/internal/report"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/profiles/profilestore"
	"github.com/autotune/autotune/search"
	"github.com/autotune/autotune/search/tpe"
	"github.com/autotune/autotune/tuner"
)

const tuneDetails = `
With a COMMAND, it runs your program, tries plans on its real calls, and saves those that win there. The
program needs only to import kernels or gonumblas; go run, go test -bench and wrapper scripts work too.
A command that ends is run again and again until the budget is spent, so it must be safe to repeat. One
that outlives the budget is asked to stop and then killed, with its children. It gets no input, its
output is hidden, and -t sets its GOMAXPROCS.

With --workload or --shape, it times those problems on operands of its own, and fits a cost model of this
CPU for all others. With neither, it takes common shapes and drawn ones.

Sizes that vary are tuned as ranges. A plan or a model is saved only once it has beaten the heuristic on
fresh runs. The file's other plans stay, and a second run goes on from the first one's.`

// A tuning is one run of the subcommand, once its flags have been read.
type tuning struct {
	*invocation
	options    tuner.Options
	target     report.Target
	trialsPath string
	// printsProfile says that the profile goes to standard output, in place of a file.
	asJSON, printsProfile bool
}

func runTune(ctx context.Context, c *invocation) error {
	c.details = tuneDetails
	source := c.workloadFlags()
	cache := c.cacheFlag()
	threads := c.threadsFlag()
	budget := c.budgetFlag(tuner.DefaultBudget)
	output := c.outputFlag("add the plans and any cost model to `FILE`, or print the profile if it is - (default: the user's store)")
	profile := c.flags.String("profile", "", "the same as -o `FILE`")
	rounds, strategy := c.iterationsFlag(0), c.strategyFlag()
	c.flags.Lookup("iterations").Usage = "confirm a winner on `N` fresh rounds in all, at least 6 (default: 12 to 384, by the length of a call)"
	trials, asJSON := c.flags.String("trials", "", "write every measurement to `FILE`, as CSV"), c.jsonFlag()
	command, err := c.parseWithCommand()
	if err != nil {
		return err
	}
	path := cmp.Or(*output, *profile)
	switch {
	case *profile != "" && *output != "":
		return usagef("give -o or --profile, not both")
	case isOff(path):
		return usagef("the profile to add to cannot be off; -o - saves nothing")
	case *trials == "-":
		return usagef("--trials takes a file, not standard output")
	case path == "-" && *asJSON:
		return usagef("-o - and --json both want standard output")
	case path != "-":
		c.noteThreads(*threads)
	}

	t := &tuning{invocation: c, trialsPath: *trials, asJSON: *asJSON, printsProfile: path == "-"}
	t.target, err = targetOf(path)
	if err != nil {
		return err
	}
	inputs := source.files()
	if err := cmp.Or(spareInputs("-o", t.target.Path, inputs), spareInputs("--trials", *trials, append(inputs, t.target.Path))); err != nil {
		return err
	}
	t.options = tuner.Options{Budget: *budget, Threads: *threads, Rounds: *rounds, Strategy: *strategy, Path: t.target.Path}
	if command != nil {
		return t.program(ctx, command)
	}
	return t.workload(ctx, source, cache)
}

// targetOf returns where the value of -o has the profile saved.
func targetOf(path string) (target report.Target, err error) {
	target = report.Target{Path: path, Override: os.Getenv("AUTOTUNE_PROFILE")}
	switch path {
	case "-":
		target.Path = ""
	case "":
		target.Store = true
		target.Path, err = profilestore.DefaultPath()
	}
	return target, err
}

func (t *tuning) program(ctx context.Context, command []string) error {
	for _, name := range []string{"workload", "shape", "type", "trans", "batch", "channels", "cache", "iterations", "fast-math"} {
		if t.flags.Changed(name) {
			return usagef("--%s does not apply to a command, which is tuned on its own calls", name)
		}
	}
	defer holdSecondInterrupt(ctx)()
	var result *tuner.ProgramResult
	err := t.watch(func(o tuner.Options) (err error) {
		result, err = tuner.TuneProgram(ctx, command, o)
		return err
	})
	if result == nil {
		return err
	}
	if result.Unsaved {
		err = errors.Join(err, t.rescue(result.Bundle))
	}
	if t.asJSON {
		return errors.Join(err, report.ProgramJSON(t.stdout, result, t.target))
	}
	return errors.Join(err, t.print(result.Bundle, func(w io.Writer) error { return report.Program(w, result, t.target) }))
}

// holdSecondInterrupt keeps Ctrl-C from killing the tuner for a while after ctx has ended, in which it stops the
// command. It returns a function that lets go at once.
func holdSecondInterrupt(ctx context.Context) (release func()) {
	const stopping = 3 * time.Second
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	release = func() { signal.Stop(interrupts) }
	context.AfterFunc(ctx, func() { time.AfterFunc(stopping, release) })
	return release
}

func (t *tuning) workload(ctx context.Context, source *workloadFlags, cache *cacheFlag) error {
	source.options.EveryRow = true
	w, err := source.loadToRun(ctx)
	if err != nil {
		return err
	}
	cache.apply(&w)
	if cache.given {
		t.options.Cache = &cache.state
	}
	general := !source.given() && !source.problem.fastMath // with that flag, the general suite is a workload like any other
	if general {
		w.Name, w.Items = "", nil
	}
	var result *tuner.Result
	err = t.watch(func(o tuner.Options) (err error) {
		result, err = tuner.Tune(ctx, w, o)
		return err
	})
	if result == nil {
		return err
	}
	if result.Unsaved {
		err = errors.Join(err, t.rescue(result.Bundle))
	}
	if err == nil && !result.Concluded() {
		err = errors.New(report.NothingTuned(result))
	}
	tuned := report.Workload{Result: result, General: general, Notes: w.Notes}
	switch {
	case t.asJSON:
		return errors.Join(err, report.TuningJSON(t.stdout, tuned, t.target))
	case t.printsProfile && !result.Concluded():
		return err
	}
	return errors.Join(err, t.print(result.Bundle, func(w io.Writer) error { return report.Tuning(w, tuned, t.target) }))
}

// rescue keeps a profile that could not be saved: in a temporary file or, failing that, on standard error.
func (t *tuning) rescue(bundle *profiles.Bundle) error {
	data, err := bundle.Encode()
	if err != nil {
		return err
	}
	file, err := os.CreateTemp("", "autotune-profile-*.json")
	if err == nil {
		_, err = file.Write(data)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		_, err = fmt.Fprintf(t.stderr, "The profile could not be saved, so here it is:\n%s", data)
		return err
	}
	_, err = fmt.Fprintf(t.stderr, "The profile was kept in %s instead. Add it to yours with autotune merge.\n", file.Name())
	return err
}

var strategies = map[string]search.Strategy{
	"descent": search.Descent, "exhaustive": search.Exhaustive, "random": search.Random, "tpe": tpe.Propose,
}

func (c *invocation) strategyFlag() *search.Strategy {
	names := strings.Join(append([]string{"default"}, slices.Sorted(maps.Keys(strategies))...), ", ")
	strategy := new(search.Strategy)
	c.flags.Func("strategy", "propose plans by `STRATEGY`: "+names+"; the default mixes the cost model, random moves and tpe", func(name string) error {
		*strategy = strategies[strings.ToLower(name)]
		if *strategy == nil && !strings.EqualFold(name, "default") {
			return errors.New("want one of " + names)
		}
		return nil
	})
	return strategy
}

// watch runs the tuner under a progress bar, and logs its trials to a file if one is named.
func (t *tuning) watch(tune func(tuner.Options) error) (err error) {
	var file *os.File
	var log *report.TrialLog
	if t.trialsPath != "" {
		file, err = openOutput(t.trialsPath)
		if err != nil {
			return err
		}
		defer func() {
			if log != nil {
				err = errors.Join(err, log.Flush())
			}
			err = errors.Join(err, file.Close())
		}()
	}
	progress := report.NewProgress(t.stderr, "tuning")
	defer progress.Close()
	start, options := time.Now(), t.options
	options.Progress = func() { progress.Set(float64(time.Since(start))/float64(options.Budget), "") }
	if file != nil {
		options.Trial = func(trial tuner.Trial) {
			if log == nil { // only now, so that a run which cannot start spares the last one's trials
				_ = file.Truncate(0) // a pipe refuses, and holds nothing
				log = report.NewTrialLog(file)
			}
			log.Add(trial)
		}
	}
	return tune(options)
}

// print prints the summary or, with -o -, the profile. The summary then goes only to a terminal, because logs
// mix both streams.
func (t *tuning) print(bundle *profiles.Bundle, summary func(io.Writer) error) error {
	if !t.printsProfile {
		return summary(t.stdout)
	}
	data, err := bundle.Encode()
	if err != nil {
		return err
	}
	if _, err := t.stdout.Write(data); err != nil {
		return err
	}
	if report.IsTerminal(t.stdout) || report.IsTerminal(t.stderr) {
		return summary(t.stderr)
	}
	return nil
}
