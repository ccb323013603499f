package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/autotune/autotune/cmd/autotune/internal/report"
	"github.com/autotune/autotune/internal/profilestore"
	"github.com/autotune/autotune/search"
	"github.com/autotune/autotune/tuner"
	"github.com/autotune/autotune/tuner/workload"
)

func runTune(ctx context.Context, c *invocation) error {
	c.details = `
It searches the plans of the workload's problems, most of all those where the most time can be won, and
fits a cost model of this CPU for all other problems. Without --workload or --shape it takes common
shapes and drawn ones.

A plan or a model is saved only once it has beaten the heuristic on fresh runs. The file's other plans
stay. After an interrupt, run the same command again: it starts with the problems not yet tuned.`
	source, cache, threads, budget := c.workloadFlags(), c.cacheFlag(), c.threadsFlag(), c.budgetFlag(tuner.DefaultBudget)
	output := c.outputFlag("add the cost model and the plans to `FILE`, or print the profile if it is - (default: the user's store)")
	profile := c.flags.String("profile", "", "the same as -o `FILE`")
	rounds, strategy := c.iterationsFlag(0), c.strategyFlag()
	c.flags.Lookup("iterations").Usage = "confirm a winner on `N` fresh rounds in all, at least 6 (default: 12 to 256, by the length of a call)"
	trials, asJSON := c.flags.String("trials", "", "write every measurement to `FILE`, as CSV"), c.jsonFlag()
	if err := c.parse(); err != nil {
		return err
	}
	if *profile != "" && *output != "" {
		return usagef("give -o or --profile, not both")
	}
	switch *output = cmp.Or(*output, *profile); {
	case isOff(*output):
		return usagef("the profile to add to cannot be off; -o - saves nothing")
	case *trials == "-":
		return usagef("--trials takes a file, not standard output")
	case *output != "-":
		c.noteThreads(*threads)
	case *asJSON:
		return usagef("-o - and --json both want standard output")
	}
	w, err := source.loadToRun(ctx)
	if err != nil {
		return err
	}
	cache.apply(&w)
	if !source.given() {
		w.Name, w.Items = "", nil
	}
	target := report.Target{Path: *output, Override: os.Getenv("AUTOTUNE_PROFILE")}
	switch *output {
	case "-":
		target.Path = ""
	case "":
		target.Store = true
		if target.Path, err = profilestore.DefaultPath(); err != nil {
			return err
		}
	}
	inputs := source.files()
	if err := cmp.Or(spareInputs("-o", target.Path, inputs), spareInputs("--trials", *trials, append(inputs, target.Path))); err != nil {
		return err
	}

	options := tuner.Options{Budget: *budget, Threads: *threads, Rounds: *rounds, Strategy: *strategy, Path: target.Path}
	if cache.given {
		options.Cache = &cache.state
	}
	result, err := c.tune(ctx, w, options, *trials)
	if result == nil {
		return err
	}
	if !source.given() {
		w.Notes = []string{"No workload was given, so the general suite stood in for one."}
		if result.Model == nil && result.Concluded() && !result.Interrupted {
			w.Notes = append(w.Notes, "The budget was too short for a cost model, so other shapes gain nothing.")
		}
	}
	if err == nil && !result.Concluded() {
		err = errors.New(report.NothingTuned(result))
	}
	switch {
	case *asJSON:
		err = errors.Join(err, report.TuningJSON(c.stdout, result, w.Notes, target))
	case *output == "-":
		err = errors.Join(err, c.printProfile(result, w.Notes))
	default:
		err = errors.Join(err, report.Tuning(c.stdout, result, w.Notes, target))
	}
	return err
}

func (c *invocation) strategyFlag() *search.Strategy {
	names := strings.Join(append([]string{"default"}, slices.Sorted(maps.Keys(search.Strategies))...), ", ")
	strategy := new(search.Strategy)
	c.flags.Func("strategy", "propose plans by `STRATEGY`: "+names+"; the default mixes the cost model, random moves and tpe", func(name string) error {
		if *strategy = search.Strategies[strings.ToLower(name)]; *strategy == nil && !strings.EqualFold(name, "default") {
			return errors.New("want one of " + names)
		}
		return nil
	})
	return strategy
}

// tune runs the tuner under a progress bar, and logs its trials to a file if one is named.
func (c *invocation) tune(ctx context.Context, w workload.Workload, o tuner.Options, trialsPath string) (result *tuner.Result, err error) {
	var file *os.File
	var log *report.TrialLog
	if trialsPath != "" {
		if file, err = openOutput(trialsPath); err != nil {
			return nil, err
		}
		defer func() {
			if log != nil {
				err = errors.Join(err, log.Flush())
			}
			err = errors.Join(err, file.Close())
		}()
	}
	progress := report.NewProgress(c.stderr, "tuning")
	defer progress.Close()
	start := time.Now()
	o.Trial = func(t tuner.Trial) {
		if file != nil && log == nil { // only now, so that a run which cannot start spares the last one's trials
			_ = file.Truncate(0) // a pipe refuses, and holds nothing
			log = report.NewTrialLog(file)
		}
		if log != nil {
			log.Add(t)
		}
		progress.Set(float64(time.Since(start))/float64(o.Budget), t.Problem.String())
	}
	return tuner.Tune(ctx, w, o)
}

// printProfile prints the profile, and the summary only to a terminal, because logs mix both streams.
func (c *invocation) printProfile(result *tuner.Result, notes []string) error {
	if !result.Concluded() {
		return nil
	}
	data, err := result.Bundle.Encode()
	if err != nil {
		return err
	}
	if _, err := c.stdout.Write(data); err != nil || !report.IsTerminal(c.stdout) && !report.IsTerminal(c.stderr) {
		return err
	}
	return report.Tuning(c.stderr, result, notes, report.Target{})
}
