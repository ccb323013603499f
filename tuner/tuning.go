package tuner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/internal/race"
	"github.com/autotune/autotune/tuner/learn"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// A tuning is the state of one call of Tune.
type tuning struct {
	Options
	deadline time.Time
	// tasks are the workload's problems. Of those, waiting have had no race yet, and started have.
	tasks, waiting, started []*task
	// searches are those of the started tasks.
	searches []*race.Search
	// draws says that drawn shapes follow the waiting ones.
	draws bool
	// problems counts those that have been timed, and firstPass is the time that their first races took.
	problems  int
	firstPass time.Duration

	regression *learn.Regression
	fitted     profiles.Model
	model      *plans.Model // of fitted
	// races counts them all, and fittedOn those that the model knows of.
	races, fittedOn int

	arena  measure.Arena
	limits measure.Limits
	store  *store
	result Result
}

func newTuning(w workload.Workload, o Options) (r *tuning, err error) {
	r = &tuning{Options: o, draws: len(w.Items) == 0, result: Result{ThreadLimit: o.Threads}}
	if r.draws {
		w, err = workload.Load(workload.General, workload.Options{})
		if err != nil {
			return nil, err
		}
		if o.Cache != nil {
			w.SetCache(*o.Cache)
		}
	}
	r.tasks, r.result.Outcomes, err = tasksOf(w)
	if err != nil {
		return nil, err
	}
	r.store, err = openStore(o.Path, w)
	return r, err
}

// survey measures the machine, and queues the tasks by estimates from that, since running them all
// could already take more than the budget.
func (r *tuning) survey(ctx context.Context) error {
	r.noticeLoad(ctx)
	var err error
	needs := make([]float64, len(r.tasks))
	for i, t := range r.tasks {
		t.cost, err = r.limits.Estimate(ctx, t.item.Problem, measure.SetupOf(*t.item), t.Cache, r.Threads)
		if err != nil {
			return err
		}
		entry := r.storedEntry(t)
		t.searched = entry.Measured.Date
		t.storedToo = entry.Plan != nil
		needs[i] = r.leastSeconds(t)
	}
	r.result.Needs = needsOf(needs)
	r.waiting = slices.SortedFunc(slices.Values(r.tasks), func(a, b *task) int {
		return cmp.Or(a.searched.Compare(b.searched), cmp.Compare(b.weight(), a.weight()))
	})

	r.fitted = profiles.Model{ThreadLimit: r.Threads, Measured: profiles.Measurement{Cache: profiles.Cold}}
	if !r.draws || r.Cache != nil {
		heaviest := slices.MaxFunc(r.tasks, func(a, b *task) int { return cmp.Compare(a.weight(), b.weight()) })
		r.fitted.Measured.Cache = heaviest.Cache
	}
	if stored := r.store.model(r.Threads); stored != nil {
		r.fitted.Costs = stored.Costs
	}
	r.regression = learn.NewRegression(r.fitted, plans.Host())
	r.model = plans.NewModel(&r.fitted, plans.Host())
	return nil
}

// noticeLoad reports whether other work competes for the cores, or has done so earlier in the run. Fewer threads
// then win, and would be slower on the quiet machine.
func (r *tuning) noticeLoad(ctx context.Context) bool {
	r.result.Busy = r.result.Busy || isBusy(context.WithoutCancel(ctx), r.Threads)
	return r.result.Busy
}

// isBusy is a variable so that tests can plant a load.
var isBusy = func(ctx context.Context, threads int) bool {
	noise, err := measure.ProbeNoise(ctx, threads)
	return err == nil && noise.Busy()
}

// timePlans is where all of the tuner's times come from. Tests plant gains in it.
var timePlans measure.Timer = (*measure.Visit).Time

// timer returns a timer that reports its samples to Options.Trial.
func (r *tuning) timer(confirming bool) measure.Timer {
	return func(v *measure.Visit, ctx context.Context, o measure.Options, cache profiles.CacheState, plans ...profiles.Plan) ([]measure.Times, error) {
		times, err := timePlans(v, ctx, o, cache, plans...)
		if r.Progress != nil {
			r.Progress()
		}
		if r.Trial == nil {
			return times, err
		}
		for round := range times[0] {
			for i, plan := range plans {
				r.Trial(Trial{Problem: v.Problem(), Plan: plan, Cache: cache, Confirming: confirming, Seconds: times[i][round]})
			}
		}
		return times, err
	}
}

// setup returns the fused steps of a task, and where its operands lie.
func (r *tuning) setup(t *task) measure.Setup {
	s := measure.SetupOf(*t.item)
	s.Arena = &r.arena
	return s
}

func (r *tuning) heuristic(p profiles.Problem) profiles.Plan {
	return plans.Heuristic(p, plans.Host(), r.Threads)
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
