package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/autotune/autotune/cmd/autotune/internal/audit"
	"github.com/autotune/autotune/cmd/autotune/internal/report"
	"github.com/autotune/autotune/profiles"
)

func runCheck(ctx context.Context, c *invocation) error {
	c.details = `PATH is the same as --profile. The exit status is 1 if a file cannot be read, no profile matches,
or a plan cannot run; with --measure, also if a plan or a cost model is slower than the heuristic,
or the plans together show no gain. What tuning left out, and entries and cost models that beat an
earlier heuristic, are noted and do not fail.`
	flagged := c.flags.String("profile", "", "check the profile file or folder at `PATH` (default: $AUTOTUNE_PROFILE, else the user's store)")
	folder := c.flags.String("machines", "", "check for each 'autotune info --json' output in `FOLDER`, not for this machine")
	exact := c.flags.Bool("exact", false, "fail if the match is only similar")
	remeasure := c.flags.Bool("measure", false, "time the plans, and the cost models on newly drawn shapes, against the heuristic here")
	budget := c.budgetFlag(5 * time.Second)
	threads := c.threadsFlag()
	asJSON := c.jsonFlag()
	switch err := c.parse("[PATH]"); {
	case err != nil:
		return err
	case *flagged != "" && c.flags.NArg() > 0:
		return usagef("give PATH or --profile, not both")
	case *folder != "" && (*remeasure || *threads != 0):
		return usagef("--measure and --threads are for this machine, not for --machines")
	case c.flags.Changed("budget") && !*remeasure:
		return usagef("--budget needs --measure")
	}

	path, err := profilePath(cmp.Or(c.flags.Arg(0), *flagged))
	if err != nil {
		return err
	}
	if isOff(path) {
		return errors.New("the profile is off, so there is nothing to check")
	}
	bundle, err := profiles.Load(path)
	if err != nil {
		return err
	}
	c.noteThreads(*threads)
	machines := []audit.Machine{audit.ThisMachine(*threads)}
	if *folder != "" {
		machines, err = audit.ReadMachines(*folder)
		if err != nil {
			return err
		}
	}
	least := profiles.Similar
	if *exact {
		least = profiles.Exact
	}
	result := checkResult{Profile: path}
	for _, m := range machines {
		result.Machines = append(result.Machines, audit.Check(bundle, m, least))
	}
	if *remeasure && !result.failed() {
		progress := report.NewProgress(c.stderr, "measuring")
		drift, err := audit.Measure(ctx, bundle, machines[0], *budget, progress.Set)
		progress.Close()
		if err != nil {
			return err
		}
		result.Drift = &drift
	}

	if *asJSON {
		err = report.JSON(c.stdout, result)
	} else {
		err = report.Audit(c.stdout, path, result.Machines, result.Drift)
	}
	if err == nil && result.failed() {
		err = errors.New("the check failed")
	}
	return err
}

type checkResult struct {
	Profile  string       `json:"profile"`
	Machines []audit.Fit  `json:"machines"`
	Drift    *audit.Drift `json:"measured,omitempty"`
}

func (r checkResult) failed() bool {
	return r.Drift != nil && len(r.Drift.Failures) > 0 ||
		slices.ContainsFunc(r.Machines, func(f audit.Fit) bool { return len(f.Failures) > 0 })
}
