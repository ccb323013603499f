package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/profiles/profilestore"
	"github.com/autotune/autotune/tuner/workload"
)

// The flags in this file mean the same in every subcommand that takes them.

// anyShape is a shape that suits every type.
const anyShape = "32x32x256"

// problemFlags name problems of one type.
type problemFlags struct {
	shapes     []string
	typ, trans string
	fastMath   bool
}

// problemFlags registers --shape, --type, --trans and --fast-math.
func (c *invocation) problemFlags() *problemFlags {
	f := new(problemFlags)
	c.flags.StringArrayVar(&f.shapes, "shape", nil, "a problem, as `MxNxK`: C[M×N] = A[M×K]·B[K×N]; row strides and a batch may follow, "+
		"as in 64x64x64,lda=80,ldb=80,ldc=80,batch=12,shared_b")
	c.flags.StringVar(&f.typ, "type", "", "the shape's `TYPE`: f32 (the default), f64, a weight format (such as f32+weights, f16, bf16, q8_0 or q4_k), or relu")
	c.flags.StringVar(&f.trans, "trans", "", "which of the shape's A and B are stored transposed: NN (the default), `NT`, TN or TT")
	c.flags.BoolVar(&f.fastMath, "fast-math", false, "take the products to be calls on an engine with FastMath")
	return f
}

// load returns the workload of the shapes, of which one is required.
func (f *problemFlags) load() (all workload.Workload, err error) {
	if f.shapes == nil {
		return all, usagef("missing --shape")
	}
	var names []string
	for _, shape := range f.shapes {
		w, err := workload.FromShape(shape, f.typ, f.trans)
		if err != nil {
			return w, usageError{err}
		}
		all.Items, names = append(all.Items, w.Items...), append(names, w.Name)
		all.Notes = append(all.Notes, w.Notes...)
	}
	all.Notes = slices.Compact(all.Notes)
	all.Name = strings.Join(names, ", ")
	f.applyFastMath(&all)
	return all, nil
}

func (f *problemFlags) applyFastMath(w *workload.Workload) {
	if f.fastMath {
		w.SetFastMath()
	}
}

// workloadFlags name a workload.
type workloadFlags struct {
	name    string
	options workload.Options
	problem *problemFlags
}

// workloadFlags registers --workload, --batch, --channels and the problem flags.
func (c *invocation) workloadFlags() *workloadFlags {
	f := new(workloadFlags)
	c.flags.StringVar(&f.name, "workload", "", "take the problems from `SUITE|FILE`: a shape list, a record file, a model file, or one of the suites "+
		strings.Join(workload.Suites(), ", ")+"; a draw may be given as drawn:SEED:COUNT")
	c.flags.IntSliceVar(&f.options.Batches, "batch", nil, "batch `SIZES`, such as 1,4,128, for a model file or a suite that has them")
	c.flags.Var(countFlag{&f.options.Channels, 1 << 30}, "channels", "give each row of the relu suite `N` channels")
	f.problem = c.problemFlags()
	return f
}

// given reports whether the flags name any problems.
func (f *workloadFlags) given() bool { return f.name != "" || f.problem.shapes != nil }

// check refuses flags that are wrong whatever the workload holds.
func (f *workloadFlags) check() error {
	switch shapes := f.problem.shapes != nil; {
	case !shapes && f.problem.typ+f.problem.trans != "":
		return usagef("--type and --trans describe a --shape, and there is none")
	case shapes && f.name != "":
		return usagef("give --workload or --shape, not both")
	case shapes && (f.options.Batches != nil || f.options.Channels != 0):
		return usagef("--batch and --channels do not apply to a --shape; a batch of products is --shape MxNxK,batch=N")
	case len(f.options.Batches) > 0 && slices.Min(f.options.Batches) < 1:
		return usagef("--batch takes sizes of 1 or more")
	}
	return nil
}

// load returns the workload that the flags name, or else the general one.
func (f *workloadFlags) load(ctx context.Context) (workload.Workload, error) {
	if err := f.check(); err != nil {
		return workload.Workload{}, err
	}
	if f.problem.shapes != nil {
		return f.problem.load()
	}
	// A pipe or a terminal can block the read, which must not hold up an interrupt.
	var w workload.Workload
	done := make(chan error, 1)
	go func() {
		var err error
		w, err = workload.Load(cmp.Or(f.name, workload.General), f.options)
		done <- err
	}()
	select {
	case err := <-done:
		f.problem.applyFastMath(&w)
		return w, err
	case <-ctx.Done():
		return workload.Workload{}, ctx.Err()
	}
}

// loadToRun is load for a subcommand that makes the calls, which a record would count as the program's.
func (f *workloadFlags) loadToRun(ctx context.Context) (workload.Workload, error) {
	if record := os.Getenv("AUTOTUNE_RECORD"); record != "" && f.files() != nil && sameFile(record, f.name) {
		return workload.Workload{}, usagef("AUTOTUNE_RECORD names %s, so this run would add its own calls to it; unset the variable", f.name)
	}
	return f.load(ctx)
}

// files returns the file that load reads, if any.
func (f *workloadFlags) files() []string {
	if f.name == "" || slices.Contains(workload.Suites(), f.name) {
		return nil
	}
	return []string{f.name}
}

// cacheFlag is a cache state that overrides the workload's if it is given.
type cacheFlag struct {
	state profiles.CacheState
	given bool
}

func (c *invocation) cacheFlag() *cacheFlag {
	f := new(cacheFlag)
	c.flags.Func("cache", "the cache `STATE` for every problem: cold, cold-weights or warm "+
		"(default: the workload's own, else cold, or cold-weights for a weight format)", func(text string) error {
		f.given = true
		return f.state.UnmarshalText([]byte(text))
	})
	return f
}

func (f *cacheFlag) apply(w *workload.Workload) {
	if f.given {
		w.SetCache(f.state)
	}
}

// threadsFlag registers -t. Its value is 0 if it is not given.
func (c *invocation) threadsFlag() *int {
	threads := new(int)
	c.flags.VarP(countFlag{threads, 4096}, "threads", "t", "use at most `N` threads (default: all that the process may use)")
	return threads
}

// noteThreads says on standard error if the value of -t is more than the process may use.
func (c *invocation) noteThreads(threads int) {
	e := kernels.NewEngine(kernels.Config{Threads: threads})
	defer e.Close()
	if e.Threads() < threads {
		fmt.Fprintf(c.stderr, "Note: -t %d is cut to %d, the most threads that this process may use.\n", threads, e.Threads())
	}
}

func (c *invocation) iterationsFlag(iterations int) *int {
	c.flags.VarP(countFlag{&iterations, 1_000_000}, "iterations", "i", "take the median of `N` samples")
	return &iterations
}

func (c *invocation) budgetFlag(budget time.Duration) *time.Duration {
	c.flags.Var((*budgetFlag)(&budget), "budget", "spend at most this wall `TIME`, such as 90s or 5m")
	return &budget
}

// profileFlag is a file, a folder or "off". If it is empty, the profile is the one a program would get.
type profileFlag struct{ path string }

func (c *invocation) profileFlag() *profileFlag {
	f := new(profileFlag)
	c.flags.StringVar(&f.path, "profile", "", "use the profile file or folder at `PATH`, or off for the heuristic alone (default: $AUTOTUNE_PROFILE, else the user's store)")
	return f
}

// load gives an engine the profile.
func (f *profileFlag) load(e *kernels.Engine) error {
	switch {
	case isOff(f.path):
	case f.path == "":
		e.LoadDefault()
	default:
		return e.Load(f.path, profiles.Similar)
	}
	return nil
}

// profilePath returns the path that was named, or else the one that a program would load. It may be "off".
func profilePath(named string) (string, error) {
	if path := cmp.Or(named, strings.TrimSpace(os.Getenv("AUTOTUNE_PROFILE"))); path != "" {
		return path, nil
	}
	return profilestore.DefaultPath()
}

// files returns the files that load may read.
func (f *profileFlag) files() []string {
	path, _ := profilePath(f.path) // without a store there is nothing to read
	files := []string{path}
	entries, _ := os.ReadDir(path) // none unless it is a folder
	for _, entry := range entries {
		if strings.EqualFold(filepath.Ext(entry.Name()), ".json") {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files
}

func isOff(path string) bool { return strings.EqualFold(path, "off") }

// outputFlag registers -o. The usage should name its value as `FILE`.
func (c *invocation) outputFlag(usage string) *string {
	return c.flags.StringP("output", "o", "", usage)
}

func (c *invocation) jsonFlag() *bool { return c.flags.Bool("json", false, "print the result as JSON") }

// countFlag is a whole number from 1 to most.
type countFlag struct {
	value *int
	most  int
}

func (f countFlag) Type() string   { return "int" }
func (f countFlag) String() string { return strconv.Itoa(*f.value) }

func (f countFlag) Set(text string) (err error) {
	*f.value, err = strconv.Atoi(text)
	if err != nil || *f.value < 1 || *f.value > f.most {
		return fmt.Errorf("want a whole number from 1 to %d", f.most)
	}
	return nil
}

// budgetFlag is a positive duration.
type budgetFlag time.Duration

func (f *budgetFlag) Type() string { return "duration" }

func (f *budgetFlag) String() string {
	if *f == 0 {
		return "0" // which pflag knows for no default
	}
	return time.Duration(*f).String()
}

func (f *budgetFlag) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("want a positive time with a unit, such as 90s or 5m")
	}
	*f = budgetFlag(d)
	return nil
}
