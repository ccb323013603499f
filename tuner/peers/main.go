//go:build linux && cgo

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/workload"
)

type options struct {
	workload, profile, chart, isa string
	folders                       folders
	only, libraries               []string
	threads, complexSizes         []int
	rounds                        int
	turn                          time.Duration
}

func main() {
	if name := os.Getenv(workerVariable); name != "" {
		serve(name)
		return
	}
	var o options
	pflag.StringVar(&o.workload, "workload", "", "built-in suite or `file` of problems")
	pflag.IntSliceVar(&o.complexSizes, "complex", nil, "also time complex64 and complex128 squares of these `sizes`")
	pflag.StringSliceVar(&o.only, "only", nil, "time only the problems whose label contains one of these `texts`")
	pflag.StringSliceVar(&o.libraries, "libs", nil, "time only these `libraries`: "+strings.Join(namesOf(libraries), ", "))
	pflag.IntSliceVarP(&o.threads, "threads", "t", []int{1, 2}, "thread `limits`")
	pflag.IntVarP(&o.rounds, "iterations", "i", 15, "number of `rounds`")
	pflag.DurationVar(&o.turn, "turn", 5*time.Millisecond, "least `time` of a timed batch of calls")
	pflag.StringVar(&o.isa, "isa", "", "hold every library to this instruction `set`: avx2")
	pflag.StringVar(&o.profile, "profile", os.Getenv("AUTOTUNE_PROFILE"), "profile `path` (default: the user's store)")
	pflag.StringVar(&o.folders.BLAS, "blas", "", "`folder` with OpenBLAS, BLIS, MKL, oneDNN and libxsmm")
	pflag.StringVar(&o.folders.GGML, "ggml", "", "`folder` with libggml-base.so and libggml-cpu*.so")
	pflag.StringVarP(&o.chart, "output", "o", "", "also draw the ratios in this SVG `file`")
	pflag.Parse()

	if err := o.validate(pflag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "peers:", err)
		os.Exit(2)
	}
	if err := run(context.Background(), o, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "peers:", err)
		os.Exit(1)
	}
}

func (o options) validate(args []string) error {
	for _, name := range o.libraries {
		if libraryNamed(name) == nil {
			return fmt.Errorf("unknown library %q (want %s)", name, strings.Join(namesOf(libraries), ", "))
		}
	}
	switch {
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q", args[0])
	case o.workload == "" && len(o.complexSizes) == 0:
		return errors.New("give --workload or --complex")
	case o.rounds < 1:
		return errors.New("--iterations must be at least 1")
	case o.turn <= 0 || o.turn > time.Minute:
		return errors.New("--turn must be more than 0 and at most 1m")
	case o.isa != "" && !o.heldToAVX2():
		return fmt.Errorf("unknown --isa %q (want avx2)", o.isa)
	case o.heldToAVX2() && !hasAVX2():
		return errors.New("--isa avx2: this CPU has no AVX2")
	case len(o.threads) == 0 || slices.Min(o.threads) < 1 || slices.Max(o.threads) > runtime.NumCPU():
		return fmt.Errorf("--threads must be from 1 to %d", runtime.NumCPU())
	case slices.ContainsFunc(o.complexSizes, func(n int) bool { return n < 1 || n > 8192 }):
		return errors.New("--complex must be from 1 to 8192")
	}
	return nil
}

func (o options) heldToAVX2() bool { return strings.EqualFold(o.isa, "avx2") }

// jobs returns the products that the options select.
func (o options) jobs() ([]job, error) {
	var jobs []job
	if o.workload != "" {
		w, err := workload.Load(o.workload, workload.Options{})
		if err != nil {
			return nil, err
		}
		for _, item := range w.Items {
			if p := item.Problem; p.Op == profiles.MatMul || p.Op == profiles.Weights && !p.BF16Input {
				jobs = append(jobs, job{Problem: p.Dense()})
			}
		}
	}
	for _, n := range o.complexSizes {
		for _, t := range []profiles.Type{profiles.F32, profiles.F64} {
			jobs = append(jobs, job{profiles.Problem{M: n, N: n, K: n, Type: t}, true})
		}
	}
	jobs = slices.DeleteFunc(jobs, func(j job) bool {
		matches := func(text string) bool { return strings.Contains(j.String(), text) }
		return len(o.only) > 0 && !slices.ContainsFunc(o.only, matches)
	})
	if len(jobs) == 0 {
		return nil, errors.New("no product of dense matrices, or of float32 activations and weights, is selected")
	}
	return jobs, nil
}

// chosen returns the selected libraries that can run at least one of the jobs.
func (o options) chosen(jobs []job) []*library {
	return slices.DeleteFunc(slices.Clone(libraries), func(l *library) bool {
		named := slices.ContainsFunc(o.libraries, func(name string) bool { return libraryNamed(name) == l })
		byDefault := len(o.libraries) == 0 && !l.onRequest
		return !named && !byDefault || !slices.ContainsFunc(jobs, l.runs)
	})
}

func run(ctx context.Context, o options, stdout, progress io.Writer) error {
	// Workers die with the thread that started them, so that thread has to last.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	jobs, err := o.jobs()
	if err != nil {
		return err
	}
	mem, err := newArena(jobs)
	if err != nil {
		return err
	}
	defer mem.close()

	var tables []table
	for _, limit := range o.threads {
		t, err := compete(ctx, o, jobs, mem, limit, progress)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(stdout, t.markdown()); err != nil {
			return err
		}
		tables = append(tables, t)
	}
	if o.chart == "" {
		return nil
	}
	return os.WriteFile(o.chart, []byte(chart(tables)), 0o644)
}
