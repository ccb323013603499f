// Package cliff sweeps a product's speed along one or two axes, finds where it falls, and says why.
//
// A sweep has three stages. The survey runs every point in interleaved rounds, and corrects each
// sample by how slow the machine was just before and after it. Wherever neighbours then differ,
// the two are run again in pairs, and only a loss of 10% or more on those fresh runs is a cliff.
// Last, experiments change one thing at a time at both points: the values, the strides, the
// profile, the threads, the size's remainder by the tile, the plan, the cache state. The change that closes the
// gap names the cause, and if none closes half of it the cause is unknown.
//
// A [Study] starts from a workload. It sweeps the sizes that vary in it, and ranks cliffs by the time that they cost it.
//
// The subject is this module's kernels, with any part of their plan pinned, or any gonum BLAS.
package cliff

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/probe"
)

// Options describes a sweep.
type Options struct {
	// Problem is the product to vary. Sizes that an axis sets may be left zero.
	Problem profiles.Problem
	// Strides are the row strides of a MatMul's A, B and C, in elements; 0 means dense rows.
	Strides [3]int
	// Vary holds one or two axes as NAME=VALUES. The names are m, n, k, two of them as in m+n, size (all three),
	// stride (of all operands, in elements), threads (the limit), callers, kc, mc, nc, kernel and values.
	// The values are a list of numbers and ranges, such as "8,960:1088:8,2048:8192:x2"; for kernel,
	// of micro-kernels; for values, of "normal" and "subnormal". Those two also take "all".
	Vary []string
	// Pin fixes parts of the plan, in the words of [profiles.Plan.Set]: "kc=256 pack-b=off". An axis
	// overrides the part that it varies.
	Pin string
	// LoadProfile gives each of the sweep's engines the profile whose plans are swept. If it is nil,
	// [kernels.Engine.LoadDefault] does. One that does nothing leaves the heuristic alone.
	LoadProfile func(*kernels.Engine) error
	// BLAS, if not nil, is swept in place of the kernels. Its threads are limited by changing
	// GOMAXPROCS during each sample.
	BLAS measure.BLAS

	Cache profiles.CacheState
	// Threads is the thread limit; 0 means all that the process may use.
	Threads int
	// Rounds is how many samples the survey takes of each point; 0 means 15.
	Rounds int
	// Budget bounds the time of the whole sweep; 0 means a minute.
	Budget time.Duration
	// Progress, if not nil, is told the stage under way and the share of the sweep that is done.
	Progress func(stage string, done float64)
}

// A Sweep is ready to run.
type Sweep struct {
	options Options
	cpus    int                     // that the process may use
	trials  []trial                 // by point; zero where no legal plan has the pinned parts
	blank   Result                  // all that is known before measuring
	engines map[int]*kernels.Engine // by thread limit; they only choose plans
}

// New checks the options and works out the points, at most 10,000, without running any.
func New(o Options) (*Sweep, error) {
	s := &Sweep{cpus: kernels.NewEngine(kernels.Config{}).Threads(), blank: Result{CPU: profiles.ThisCPU(), Cache: o.Cache}}
	o.Threads = cmp.Or(o.Threads, s.cpus)
	o.Rounds = cmp.Or(o.Rounds, 15)
	o.Budget = cmp.Or(o.Budget, time.Minute)
	s.options, s.engines = o, map[int]*kernels.Engine{}
	if err := s.parseAxes(); err != nil {
		return nil, err
	}
	if err := s.checkOptions(); err != nil {
		return nil, err
	}
	if err := s.layOutPoints(); err != nil {
		return nil, err
	}
	if warnings := s.fitAxes(); warnings != nil {
		s.blank.Warnings = warnings
		if err := s.layOutPoints(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Sweep) parseAxes() error {
	if n := len(s.options.Vary); n != 1 && n != 2 {
		return fmt.Errorf("a sweep varies one or two things, not %d", n)
	}
	var names []string
	p := s.options.Problem
	p.M, p.N, p.K = cmp.Or(p.M, 32), cmp.Or(p.N, 32), cmp.Or(p.K, 32)
	for _, k := range probe.Kernels(plans.Host()) {
		if plans.Check(p, plans.Host(), profiles.Plan{Kernel: k.Name, KC: 1, MC: 1, NC: 1, Threads: 1}) == nil {
			names = append(names, k.Name)
		}
	}
	for _, text := range s.options.Vary {
		axis, err := parseAxis(text, names)
		if err != nil {
			return fmt.Errorf("vary %q: %w", text, err)
		}
		s.blank.Axes = append(s.blank.Axes, axis)
	}
	return nil
}

func (s *Sweep) varies(names ...string) bool {
	return slices.ContainsFunc(s.blank.Axes, func(a Axis) bool { return slices.Contains(names, a.Name) })
}

func (s *Sweep) checkOptions() error {
	o, axes := s.options, s.blank.Axes
	switch {
	case o.Threads < 0 || o.Threads > maxWidth || o.Rounds < 0 || o.Budget < 0:
		return fmt.Errorf("threads, rounds and budget must not be negative, nor threads above %d", maxWidth)
	case len(axes) == 2 && axes[0].overlaps(axes[1]):
		return fmt.Errorf("%s and %s vary the same thing", axes[0].Name, axes[1].Name)
	case s.points() > maxPoints:
		return fmt.Errorf("the sweep has %d points, and the limit is %d", s.points(), maxPoints)
	case o.Problem.Op.Elementwise():
		return fmt.Errorf("only products can be swept, not %v", o.Problem.Op)
	case o.Problem.Op == profiles.BatchMatMul && o.BLAS != nil:
		return errors.New("BLAS does not take a batch")
	case o.Strides != [3]int{} && s.varies("stride"):
		return errors.New("the strides are both given and varied")
	case o.Problem.Op == profiles.Weights && (o.BLAS != nil || s.varies("stride")):
		return errors.New("stored weights have no stride to vary, and BLAS does not take them")
	case o.BLAS != nil && (o.Pin != "" || o.LoadProfile != nil || s.varies("kc", "mc", "nc", "kernel")):
		return errors.New("a BLAS implementation has no profile, and no plan to pin or vary")
	}
	return new(profiles.Plan).Set(o.Pin)
}
