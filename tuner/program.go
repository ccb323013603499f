package tuner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/trials"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/internal/calls"
	"github.com/autotune/autotune/tuner/internal/command"
	"github.com/autotune/autotune/tuner/internal/race"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// The time from a program's first call to the end of the budget goes to the search, to confirming its winners,
// and the rest to measuring the whole program with and without them.
const searchShare, confirmShare = 0.65, 0.15

// mostStopTime is how long a command has to end, once it is asked to.
const mostStopTime = 2 * time.Second

// mostEmptyRuns in a row without a call end the tuning, as when a command caches its result.
const mostEmptyRuns = 20

// ProgramResult is what [TuneProgram] found.
type ProgramResult struct {
	// Bundle, Backup and Unsaved are as in [Result].
	Bundle  *profiles.Bundle `json:"-"`
	Backup  string           `json:"backup,omitempty"`
	Unsaved bool             `json:"unsaved,omitempty"`
	// Gain is that of the whole program over the heuristic, from its start to its exit, and ProductGain that of
	// its products alone. Both are zero if they were not measured: if there was no plan to measure, if the run
	// was cut short, or if the program ended it with other work than it had done before.
	Gain        paired.Gain `json:"gain,omitzero"`
	ProductGain paired.Gain `json:"product_gain,omitzero"`
	// Withdrawn says that the plans made the whole program slower, whichever run found them. So the
	// profile now leaves its calls to the heuristic.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// ProductShare is the share of the program's time that is in products, and Covered the share of that time
	// for which the profile has plans.
	ProductShare float64 `json:"product_share"`
	Covered      float64 `json:"covered_share"`
	// Ranges has the entries with those plans, from the one that wins the most time.
	Ranges []RangeOutcome `json:"ranges"`

	// Searched counts the ranges that were searched, Tried the plans, Calls the timed calls and Runs those of the command.
	Searched int `json:"ranges_searched"`
	Tried    int `json:"plans_tried"`
	Calls    int `json:"calls"`
	Runs     int `json:"runs"`
	// LeftOut, if not empty, says why some program that the command ran could not be tuned.
	LeftOut string `json:"left_out,omitempty"`
	// LoadsNoProfile says that some of its calls were on an engine that had never looked for a profile.
	LoadsNoProfile bool `json:"loads_no_profile,omitempty"`
	// Busy says that other work competed for the cores at the start, so that no thread count was changed.
	Busy bool `json:"busy,omitempty"`
	// Seconds is the wall time taken, and Interrupted says that the context ended the run.
	Seconds     float64 `json:"seconds"`
	Interrupted bool    `json:"interrupted,omitempty"`
}

// A RangeOutcome is an entry that serves a program.
type RangeOutcome struct {
	Entry profiles.Entry `json:"entry"`
	// Heuristic is the plan that it beat at its largest sizes.
	Heuristic profiles.Plan `json:"heuristic"`
	// Share is the share of the time in products that its calls take, and Won the share of that time which it saves.
	Share float64 `json:"share"`
	Won   float64 `json:"won"`
}

// TuneProgram runs a command, tries plans on the calls that it makes, and confirms the winners there. The command
// is a program that uses package kernels, or anything that starts one and passes on its environment.
//
// A command that ends is run again until the budget is spent. One that outlives the budget is asked to stop and
// then killed, with its children. Its input is empty, and its output is shown only in the error if it fails.
// Options.Threads, if not 0, becomes its GOMAXPROCS. Options.Rounds and Options.Cache are not used.
//
// If ctx ends or the command fails, TuneProgram returns what it has confirmed so far with the error.
// The result is nil if the program made no call.
func TuneProgram(ctx context.Context, args []string, o Options) (result *ProgramResult, err error) {
	start := time.Now()
	if len(args) == 0 || o.Budget < 0 || o.Threads < 0 {
		return nil, errors.New("there must be a command, and the budget and thread limit must not be negative")
	}
	o.Budget = cmp.Or(o.Budget, DefaultBudget)
	store, err := openStore(o.Path, workload.Workload{})
	if err != nil {
		return nil, err
	}
	runner, err := command.New(args, o.Threads)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, runner.Close()) }()

	stopTime := min(mostStopTime, o.Budget/20)
	p := &programTuning{runner: runner, store: store, progress: o.Progress, stopTime: stopTime, deadline: start.Add(o.Budget - stopTime - o.Budget/100)}
	options := p.searchOptions(o)
	options.Busy = isBusy(ctx, cmp.Or(o.Threads, runtime.GOMAXPROCS(0))) // later, the program is a load itself
	p.search = calls.New(runner.Board, options)
	err = p.tune(ctx)
	cutShort := runner.Running()
	if cutShort {
		p.search.Exited(runner.IdleUntil(time.Now()))
	}
	runner.Stop(stopTime)
	findings := p.search.Conclude()
	if p.search.Calls() == 0 {
		return nil, cmp.Or(err, runner.WhyNoCalls(cutShort))
	}
	err = errors.Join(err, p.keep(findings), store.save())
	result = p.result()
	result.Seconds, result.Interrupted = time.Since(start).Seconds(), ctx.Err() != nil
	return result, err
}

// A programTuning is the state of one call of TuneProgram.
type programTuning struct {
	runner   *command.Runner
	search   *calls.Search
	store    *store
	deadline time.Time
	stopTime time.Duration
	lastSave time.Time
	progress func()
	// emptyRuns counts the latest runs that made no call, and earlierCalls the calls before those.
	emptyRuns, earlierCalls int

	gain, productGain paired.Gain
	withdrawn         bool
}

func (p *programTuning) searchOptions(o Options) calls.Options {
	options := calls.Options{
		Strategy: o.Strategy,
		Stored: func(shape profiles.Shape, limit int) (profiles.Plan, bool) {
			plan := p.store.entry(shape, limit).Plan
			return *cmp.Or(plan, &race.Heuristic), plan != nil
		},
		Model: func(limit int) *plans.Model { return plans.NewModel(p.store.model(limit), plans.Host()) },
	}
	if o.Trial != nil {
		options.Timed = func(problem profiles.Problem, plan profiles.Plan, confirming bool, seconds float64) {
			o.Trial(Trial{Problem: problem, Plan: plan, InProgram: true, Confirming: confirming, Seconds: seconds})
		}
	}
	return options
}

// tune goes through the phases. A build or a long start takes its time from all of them alike.
func (p *programTuning) tune(ctx context.Context) error {
	p.lastSave = time.Now()
	err := p.runUntil(ctx, func() bool { return p.search.Calls() > 0 })
	if err != nil || p.search.Calls() == 0 {
		return err
	}
	start, length := time.Now(), time.Until(p.deadline).Seconds()
	past := func(share float64) bool { return time.Since(start).Seconds() >= share*length }

	if err := p.runUntil(ctx, func() bool { return past(searchShare) }); err != nil {
		return err
	}
	if err := p.keep(p.search.StartClosing()); err != nil {
		return err
	}
	if err := p.runUntil(ctx, func() bool { return past(searchShare + confirmShare) }); err != nil {
		return err
	}
	if err := cmp.Or(p.keep(p.search.Conclude()), p.store.save()); err != nil {
		return err
	}
	return p.measureWhole(ctx)
}

// measureWhole compares the program with the profile and without, and takes back plans that slow it down.
func (p *programTuning) measureWhole(ctx context.Context) error {
	serving := p.search.Serving(p.store.profile)
	if !slices.ContainsFunc(serving, func(s calls.Served) bool { return s.Entry.Plan != nil }) {
		return nil
	}
	if err := p.search.StartWhole(serving, time.Until(p.deadline)); err != nil {
		return err
	}
	if err := p.runUntil(ctx, func() bool { return false }); err != nil {
		return err
	}
	p.gain, p.productGain = p.search.WholeGains()
	if p.gain == (paired.Gain{}) || !p.gain.Slower() {
		return nil
	}
	withdrawal := p.search.Withdrawal(serving)
	p.withdrawn = withdrawal != nil
	return p.keep(withdrawal)
}

// runUntil keeps the command running and the search stepping, until a condition holds or the time is up.
func (p *programTuning) runUntil(ctx context.Context, done func() bool) error {
	ticker := time.NewTicker(trials.BatchTime)
	defer ticker.Stop()
	for step := true; ; {
		if step {
			if err := p.step(); err != nil {
				return err
			}
		}
		if done() || time.Now().After(p.deadline) {
			return nil
		}
		exited, err := p.runner.Start()
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
			step = true
		case <-exited:
			if err := p.endRun(); err != nil {
				return err
			}
			step = false
		}
	}
}

func (p *programTuning) step() error {
	if p.progress != nil {
		p.progress()
	}
	p.runner.TrimOutput()
	findings, err := p.search.Step()
	if err != nil {
		return fmt.Errorf("cannot pass plans to the program: %w", err)
	}
	if err := p.keep(findings); err != nil {
		return err
	}
	if time.Since(p.lastSave) < leastPeriod {
		return nil
	}
	p.lastSave = time.Now()
	return p.store.save()
}

// endRun deals with a command that has exited by itself.
func (p *programTuning) endRun() error {
	idle, err := p.runner.Finish(p.stopTime)
	p.search.Exited(idle)
	p.emptyRuns++
	if p.search.Calls() > p.earlierCalls {
		p.emptyRuns, p.earlierCalls = 0, p.search.Calls()
	}
	switch {
	case err != nil:
		return err
	case p.search.Calls() == 0:
		return p.runner.WhyNoCalls(false)
	case p.emptyRuns == mostEmptyRuns:
		return fmt.Errorf("the command multiplied nothing in its last %d runs; give one that does its work every time", mostEmptyRuns)
	}
	return nil
}

func (p *programTuning) keep(findings []calls.Finding) error {
	for _, f := range findings {
		for _, e := range f.Entries {
			if err := checkFastMath(e); err != nil {
				return err
			}
		}
		p.store.put(f.Range, f.ThreadLimit, f.Entries...)
	}
	return nil
}

// checkFastMath checks the results of a plan that rounds in its own way. A program's operands are its own, so this
// makes others, of the entry's largest sizes but no more than a few blocks.
func checkFastMath(e profiles.Entry) error {
	const mostSize = 1024
	if e.Plan == nil || !micro.Lookup(e.Plan.Kernel).NeedsFastMath() {
		return nil
	}
	p := e.Range().Largest().Problem.Single()
	p.M, p.N, p.K = min(p.M, mostSize), min(p.N, mostSize), min(p.K, mostSize)
	p = p.Dense()
	plan, fits := plans.FitUnder(p, *e.Plan, 1)
	if !fits { // that size is thin, so the plan does not serve it
		return nil
	}
	operands, err := measure.NewOperands(p, measure.Setup{})
	if err != nil {
		return err
	}
	return operands.CheckPlans(1, plan)
}

func (p *programTuning) result() *ProgramResult {
	result := &ProgramResult{
		Bundle: p.store.bundle, Backup: p.store.backup, Unsaved: p.store.failed,
		Gain: p.gain, ProductGain: p.productGain, Withdrawn: p.withdrawn,
		ProductShare: p.search.ProductShare(), Ranges: []RangeOutcome{},
		Searched: p.search.Ranges(), Tried: p.search.Tried(), Calls: p.search.Calls(), Runs: p.runner.Runs(),
		LoadsNoProfile: p.search.LoadsNoProfile(), Busy: p.search.Busy,
	}
	if err := p.runner.OtherRelease(); err != nil {
		result.LeftOut = err.Error()
	}
	for _, s := range p.search.Serving(p.store.profile) {
		e := s.Entry
		if e.Plan == nil {
			continue
		}
		result.Covered += s.Share
		result.Ranges = append(result.Ranges, RangeOutcome{
			Entry: e, Heuristic: plans.Heuristic(e.Range().Largest().Problem, plans.Host(), e.ThreadLimit),
			Share: s.Share, Won: s.Share * (1 - 1/max(e.Measured.Gain, 1)),
		})
	}
	slices.SortStableFunc(result.Ranges, func(a, b RangeOutcome) int { return cmp.Compare(b.Won, a.Won) })
	return result
}
