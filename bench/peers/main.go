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
)

type options struct {
	workload, profile, chart, isa string
	folders                       folders
	only, libraries               []string
	threads, complexSizes         []int
	rounds                        int
	turn                          time.Duration
	cold                          bool

	draw    int
	seed    uint64
	flops   string
	formats []string
	list    bool
}

func main() {
	if name := os.Getenv(workerVariable); name != "" {
		serve(name)
		return
	}
	var o options
	flags := o.flags()
	_ = flags.Parse(os.Args[1:]) // It exits on an error.
	if err := o.validate(flags); err != nil {
		fmt.Fprintln(os.Stderr, "peers:", err)
		os.Exit(2)
	}
	if err := run(context.Background(), o, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "peers:", err)
		os.Exit(1)
	}
}

func (o *options) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("peers", pflag.ExitOnError)
	flags.StringVar(&o.workload, "workload", "", "built-in suite or `file` of problems")
	flags.IntVar(&o.draw, "draw", 0, "in place of a workload, draw this `number` of random shapes")
	flags.Uint64Var(&o.seed, "seed", 1, "`seed` of the draw")
	flags.StringVar(&o.flops, "flops", "2e4:4e8", "`range` of a drawn shape's operations")
	flags.StringSliceVar(&o.formats, "formats", nil, "draw products with weights in these `formats`, not dense ones")
	flags.BoolVar(&o.list, "list", false, "print the drawn shapes as a shape list, and time nothing")
	flags.IntSliceVar(&o.complexSizes, "complex", nil, "also time complex64 and complex128 squares of these `sizes`")
	flags.StringSliceVar(&o.only, "only", nil, "time only the problems whose label contains one of these `texts`")
	flags.StringSliceVar(&o.libraries, "libs", nil, "time only these `libraries`: "+strings.Join(namesOf(libraries), ", "))
	flags.IntSliceVarP(&o.threads, "threads", "t", []int{1, 2}, "thread `limits`")
	flags.IntVarP(&o.rounds, "iterations", "i", 15, "number of `rounds`")
	flags.DurationVar(&o.turn, "turn", 5*time.Millisecond, "least `time` of a timed run of calls")
	flags.BoolVar(&o.cold, "cold", false, "evict the operands from the caches before each call; this leaves out stored weights")
	flags.StringVar(&o.isa, "isa", "", "hold every library to this instruction `set`: avx2")
	flags.StringVar(&o.profile, "profile", os.Getenv("AUTOTUNE_PROFILE"), "profile `path` (default: the user's store)")
	flags.StringVar(&o.folders.BLAS, "blas", "", "`folder` with OpenBLAS, BLIS, MKL, oneDNN and libxsmm")
	flags.StringVar(&o.folders.AOCL, "aocl", "", "`path` of the shared library of AOCL-BLAS, which --libs must then name")
	flags.StringVar(&o.folders.IK, "ik", "", "`path` of the libggml.so of ik_llama.cpp, which --libs must then name")
	flags.StringVar(&o.folders.GGML, "ggml", "", "`folder` with libggml-base.so and libggml-cpu*.so")
	flags.StringVarP(&o.chart, "output", "o", "", "also draw the ratios in this SVG `file`")
	return flags
}

func (o options) validate(flags *pflag.FlagSet) error {
	for _, name := range []string{"seed", "flops", "formats", "list"} {
		if flags.Changed(name) && o.draw == 0 {
			return fmt.Errorf("--%s needs --draw", name)
		}
	}
	if _, err := o.drawOptions(); err != nil {
		return err
	}
	for _, name := range o.libraries {
		if libraryNamed(name) == nil {
			return fmt.Errorf("unknown library %q (want %s)", name, strings.Join(namesOf(libraries), ", "))
		}
	}
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.workload == "" && o.draw == 0 && len(o.complexSizes) == 0:
		return errors.New("give --workload, --draw or --complex")
	case o.draw < 0:
		return errors.New("--draw must be at least 1")
	case o.workload != "" && o.draw != 0:
		return errors.New("give --workload or --draw, not both")
	case o.list && len(o.complexSizes) > 0:
		return errors.New("a shape list cannot hold --complex")
	case o.rounds < 1:
		return errors.New("--iterations must be at least 1")
	case o.turn <= 0 || o.turn > time.Minute:
		return errors.New("--turn must be more than 0 and at most 1m")
	case o.isa != "" && !o.heldToAVX2():
		return fmt.Errorf("unknown --isa %q (want avx2)", o.isa)
	case o.heldToAVX2() && !hasAVX2():
		return errors.New("--isa avx2: this CPU has no AVX2")
	case o.heldToAVX2() && o.folders.IK != "":
		return errors.New("--isa avx2 cannot hold " + ikLlama + ", which runs as it was built")
	case len(o.threads) == 0 || slices.Min(o.threads) < 1 || slices.Max(o.threads) > runtime.NumCPU():
		return fmt.Errorf("--threads must be from 1 to %d", runtime.NumCPU())
	case slices.ContainsFunc(o.complexSizes, func(n int) bool { return n < 1 || n > 8192 }):
		return errors.New("--complex must be from 1 to 8192")
	}
	return nil
}

func (o options) heldToAVX2() bool { return strings.EqualFold(o.isa, "avx2") }

func run(ctx context.Context, o options, stdout, progress io.Writer) error {
	// Workers die with the thread that started them, so that thread has to last.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	jobs, err := o.jobs()
	if err != nil {
		return err
	}
	if o.list {
		_, err := io.WriteString(stdout, shapeList(jobs))
		return err
	}
	mem, err := newArena(jobs)
	if err != nil {
		return err
	}
	defer mem.close()

	var tables []table
	for _, limit := range o.threads {
		t, err := timeJobs(ctx, o, jobs, mem, limit, progress)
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
