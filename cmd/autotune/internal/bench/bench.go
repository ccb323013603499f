// Package bench takes the measurements of "autotune bench", "ukernel" and "info".
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// Heuristic names the heuristic's own plan in [Options.Against].
const Heuristic = "heuristic"

// Options says how to time a workload.
type Options struct {
	// Engine configures the engines that run the problems.
	Engine kernels.Config
	// LoadProfile, if not nil, gives the engine its profile.
	LoadProfile func(*kernels.Engine) error
	// Iterations is the samples for each problem. 0 takes 21, or fewer of a long call.
	Iterations int
	// Budget, if not 0, bounds the wall time. Problems take fewer samples so as to fit in it.
	Budget time.Duration
	// Against, if not empty, has a baseline timed beside the plans in use. Each element is [Heuristic],
	// or changes to the heuristic's plan for [profiles.Plan.Set]. A problem takes the first legal one.
	Against []string
	Extras  Extras
	// Estimate, if not nil, is told roughly how long the benchmark will take, before it starts.
	Estimate func(time.Duration)
	// Progress, if not nil, is told the fraction done and what is being timed.
	Progress func(fraction float64, doing string)
}

// Extras are what a benchmark does beyond timing its problems.
type Extras struct {
	// CopyBytes, if not zero, has a memory copy of this size timed as well.
	CopyBytes int
	// Means asks for means beside the medians.
	Means bool
	// Verify checks every element of a product with quantised weights against float32 weights.
	Verify bool
}

// SuiteExtras holds the extras of the suites that mirror another project's benchmark.
var SuiteExtras = map[string]Extras{
	"whisper": {CopyBytes: 1 << 30, Means: true},
	"llama":   {Verify: true},
}

// Result is a timed workload.
type Result struct {
	Workload   workload.Workload
	CPU        profiles.CPU
	Threads    int
	PinWorkers bool
	NoSpin     bool
	Means      bool
	// Profile says which profile was in use.
	Profile kernels.Status
	// CopyBytes and Copy are the size and times of the memory copy, if there was one.
	CopyBytes int
	Copy      measure.Times
	Rows      []Row
	Noise     measure.Noise
}

// Row is one timed item of a workload.
type Row struct {
	workload.Item
	// Plan is the plan in use, and Tuned says that it came from the profile: from its cost model if
	// ByModel is set, and else from an entry.
	Plan           profiles.Plan
	Tuned, ByModel bool
	// Predicted is the seconds that the cost model in use, or else the heuristic, expects of the plan in the
	// row's cache state. It is 0 for a plan that follows a rule.
	Predicted float64
	Times     measure.Times
	Floor     measure.Floor
	// Verified says that every element was checked against float32 weights.
	Verified bool
	// Baseline is nil unless the row was compared with one.
	Baseline *Baseline
}

// Baseline is a plan that was timed beside the one in use.
type Baseline struct {
	Plan  profiles.Plan
	Times measure.Times
	// Gain is that of the plan in use over this one, at 95% confidence.
	Gain paired.Gain
}

// Gain returns the geometric mean of the gains over baselines, and how many rows have one.
func (b Result) Gain() (paired.Gain, int) {
	var gains []paired.Gain
	for _, row := range b.Rows {
		if row.Baseline != nil {
			gains = append(gains, row.Baseline.Gain)
		}
	}
	if gains == nil {
		return paired.Gain{}, 0
	}
	return paired.GeoMean(gains), len(gains)
}

// Complete reports whether every item of the workload was timed.
func (b Result) Complete() bool { return len(b.Rows) == len(b.Workload.Items) }

// Total returns the seconds of all rows: each one's median times its count.
func (b Result) Total() float64 {
	total := 0.0
	for _, row := range b.Rows {
		total += float64(row.Count) * row.Times.Median()
	}
	return total
}

// Run checks the result of each item of a workload and times it. With an error, which a wrong
// result is, it returns the rows that it finished.
func Run(ctx context.Context, w workload.Workload, options Options) (Result, error) {
	if options.Budget == 0 {
		return runAll(ctx, w, options)
	}
	ctx, cancel := context.WithTimeout(ctx, options.Budget)
	defer cancel()
	result, err := runAll(ctx, w, options)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the budget of %v ran out after %d of %d problems", options.Budget, len(result.Rows), len(w.Items))
	}
	return result, err
}

func runAll(ctx context.Context, w workload.Workload, options Options) (Result, error) {
	b := &benchmark{Options: options}
	var err error
	b.engine, err = b.newEngine(false)
	if err != nil {
		return Result{}, err
	}
	defer b.engine.Close()
	if slices.ContainsFunc(w.Items, func(item workload.Item) bool { return item.Problem.FastMath }) {
		b.fastEngine, err = b.newEngine(true)
		if err != nil {
			return Result{}, err
		}
		defer b.fastEngine.Close()
	}
	b.model = modelOf(b.engine)
	result := Result{
		Workload: w, CPU: profiles.ThisCPU(), Threads: b.engine.Threads(), Profile: b.engine.Status(),
		PinWorkers: options.Engine.PinWorkers, NoSpin: options.Engine.NoSpin,
		Means: options.Extras.Means, CopyBytes: copySize(options.Extras.CopyBytes),
	}
	jobs, err := b.jobs(ctx, w.Items)
	if err != nil {
		return result, err
	}
	// A copy moves what ReLU does.
	copying := job{item: workload.Item{Problem: profiles.Problem{Op: profiles.ReLU, M: 1, N: result.CopyBytes / 4, K: 1}, Cache: profiles.Warm}}
	if result.CopyBytes > 0 {
		if err := b.estimate(ctx, &copying); err != nil {
			return result, err
		}
	}
	if b.Estimate != nil {
		b.Estimate(time.Duration(min(b.total, cmp.Or(b.Budget.Seconds(), 1e9)) * float64(time.Second)))
	}
	result.Noise, err = measure.ProbeNoise(ctx, result.Threads)
	if err != nil {
		return result, err
	}
	if result.CopyBytes > 0 {
		result.Copy, err = b.timeCopy(ctx, copying, result.CopyBytes)
		if err != nil {
			return result, err
		}
	}
	for _, j := range jobs {
		// A call cannot be interrupted, so one that would overrun the budget must not begin.
		if deadline, ok := ctx.Deadline(); ok && j.least > time.Until(deadline).Seconds() {
			return result, fmt.Errorf("the budget of %v is too short after %d of %d problems: %v alone needs about %.2g s",
				b.Budget, len(result.Rows), len(jobs), j.item.Problem, j.least)
		}
		row, err := b.timeRow(ctx, j)
		if err != nil {
			return result, err
		}
		result.Rows = append(result.Rows, row)
	}
	return result, nil
}

// newEngine returns one that has its profile.
func (b *benchmark) newEngine(fastMath bool) (*kernels.Engine, error) {
	config := b.Engine
	config.FastMath = fastMath
	e := kernels.NewEngine(config)
	if b.LoadProfile == nil {
		return e, nil
	}
	return e, b.LoadProfile(e)
}

// modelOf returns an engine's cost model, which it shows for any problem without an entry, or else the heuristic.
func modelOf(e *kernels.Engine) *plans.Model {
	for n := 1; ; n++ {
		// No range serves a small product, so the search ends soon.
		if x := e.Explain(profiles.Problem{M: 1, N: n, K: 1}); x.Entry == nil {
			return plans.NewModel(x.Model, plans.Host())
		}
	}
}

type benchmark struct {
	Options
	engine      *kernels.Engine
	fastEngine  *kernels.Engine // nil unless some problem has FastMath
	model       *plans.Model
	limits      measure.Limits
	arena       measure.Arena
	done, total float64 // estimated seconds
}

func (b *benchmark) timeRow(ctx context.Context, j job) (Row, error) {
	p, setup := j.item.Problem, measure.SetupOf(j.item)
	setup.PinWorkers, setup.NoSpin, setup.Arena = b.Engine.PinWorkers, b.Engine.NoSpin, &b.arena
	operands, err := measure.NewOperands(p, setup)
	if err != nil {
		return Row{}, err
	}
	runtime.GC() // now, and not in the middle of a sample
	engine := b.engine
	if p.FastMath {
		engine = b.fastEngine
	}
	subject, why := subjectOf(operands, engine, j.item.Cache), engine.ExplainShape(operands.Shape())
	block, _ := p.Type.Block()
	row := Row{Item: j.item, Plan: why.Plan, Tuned: why.Tuned, ByModel: why.Tuned && why.Model != nil, Verified: b.Extras.Verify && block > 1}
	check := operands.Check
	if row.Verified {
		check = operands.CheckAgainstF32
	}
	if err := check(subject); err != nil {
		return Row{}, err
	}
	if j.baseline == nil {
		row.Times, err = b.time(ctx, j, p.String(), subject)
	} else {
		row.Times, row.Baseline, err = b.compare(ctx, j, setup, why.Plan)
	}
	if err != nil {
		return Row{}, err
	}
	row.Predicted, _ = b.model.Predict(p, why.Plan, j.item.Cache)
	row.Floor, err = b.limits.Floor(ctx, p, j.item.Cache, b.engine.Threads())
	return row, err
}

// subjectOf is a variable because the kernels give no wrong result, which a test needs.
var subjectOf = (*measure.Operands).Subject

// compare times the plan in use against a job's baseline.
func (b *benchmark) compare(ctx context.Context, j job, setup measure.Setup, plan profiles.Plan) (measure.Times, *Baseline, error) {
	defer func() { b.done += j.seconds }()
	c := &measure.Comparison{
		Shapes: []profiles.Shape{j.item.Shape()}, Setup: setup, Threads: b.engine.Threads(), Rounds: j.rounds,
		Plans: []profiles.Plan{*j.baseline, plan}, States: []profiles.CacheState{j.item.Cache},
	}
	if deadline, ok := ctx.Deadline(); ok {
		part := min(1, b.secondsFor(j, deadline)/j.seconds)
		c.Rounds = min(j.rounds, max(leastPairs, int(part*float64(j.rounds))))
	}
	b.progress(j, 0, j.item.Problem.String())
	if err := measure.Compare(ctx, c); err != nil {
		return nil, nil, err
	}
	return c.Visits[0].Times(1), &Baseline{*j.baseline, c.Visits[0].Times(0), c.Gains(1)[0]}, nil
}

func (b *benchmark) timeCopy(ctx context.Context, j job, size int) (measure.Times, error) {
	from, to := make([]byte, size), make([]byte, size)
	for i := 0; i < size; i += 512 {
		from[i], to[i] = 1, 1 // untouched pages all map to one
	}
	return b.time(ctx, j, "memcpy", &measure.Subject{Run: func() { copy(to, from) }, Cache: profiles.Warm})
}

func (b *benchmark) time(ctx context.Context, j job, doing string, subject *measure.Subject) (measure.Times, error) {
	defer func() { b.done += j.seconds }()
	opts := measure.Options{Rounds: j.rounds, Progress: func(rounds int) { b.progress(j, rounds, doing) }}
	if deadline, ok := ctx.Deadline(); ok {
		opts.Budget = max(1, time.Duration(b.secondsFor(j, deadline)*float64(time.Second)))
	}
	b.progress(j, 0, doing)
	times, err := measure.Time(ctx, opts, subject)
	if err != nil {
		return nil, err
	}
	return times[0], nil
}

func (b *benchmark) progress(j job, rounds int, doing string) {
	if b.Progress != nil {
		b.Progress((b.done+j.seconds*float64(rounds)/float64(j.rounds))/b.total, doing)
	}
}

// copySize halves the size of a memory copy until its two buffers take at most half the memory.
func copySize(size int) int {
	for memory := min(measure.MemoryLimit(), debug.SetMemoryLimit(-1)); int64(size) > max(memory/4, 1<<20); {
		size /= 2
	}
	return size
}
