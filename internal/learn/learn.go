// Package learn fits a cost model to this machine.
//
// It times a score of plans of one problem after another, side by side: the model's favourites, its
// also-rans, and random changes to its choice. Only ratios within one problem's timing count in full, so
// the machine's drift cancels, and the evidence of all problems is pooled in a robust regression. The
// model is fitted again as the timings grow, so that later ones test what it has come to believe.
package learn

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// Options says what to learn from.
type Options struct {
	// Next gives the next problem to time, with its cache state.
	Next    func() workload.Item
	Threads int
	// Budget bounds timing and fitting together.
	Budget time.Duration
	// Start holds the costs and cache sizes to start from and to lean on, and the cache state that the
	// model is for. What it lacks has its default.
	Start profiles.Model
	// Trial, if not nil, is called with every measurement, and never during one.
	Trial func(p profiles.Problem, plan profiles.Plan, cache profiles.CacheState, seconds float64)
}

const (
	// oppositeShare is the part of the time spent in the opposite cache state.
	oppositeShare = 0.12
	// sampleLength is that of a batch of warm calls. Many short samples tell more than a few long ones.
	sampleLength = 100 * time.Microsecond
	// hopeless is how many times as slow as its best the model may expect a plan to be, and still time it.
	hopeless = 2
)

// A timing is the seconds of several plans of a problem, measured side by side.
type timing struct {
	Problem profiles.Problem
	Cache   profiles.CacheState
	Plans   []profiles.Plan
	Seconds []float64
}

// Learn returns a fitted model, which has yet to be confirmed, and the number of problems that it timed.
func Learn(ctx context.Context, o Options) (model profiles.Model, shapes int, err error) {
	model, timings, err := learn(ctx, o)
	return model, len(timings), err
}

func learn(ctx context.Context, o Options) (profiles.Model, []timing, error) {
	s := sampler{Options: o, start: time.Now(), random: rand.New(rand.NewPCG(rand.Uint64(), 0))}
	model, fitting := o.Start, o.Budget/100
	for _, share := range []float64{0.15, 0.45, 1} {
		// A fit takes a time in proportion to the timings.
		end := s.start.Add(time.Duration(share*float64(o.Budget)) - 5*fitting/2)
		if err := s.sample(ctx, plans.NewModel(&model, plans.Host()), end); err != nil {
			return model, s.timings, err
		}
		began := time.Now()
		model = fit(s.timings, o.Start, model)
		fitting = time.Since(began)
	}
	model.ThreadLimit = o.Threads
	return model, s.timings, nil
}

// A sampler gathers timings.
type sampler struct {
	Options
	random   *rand.Rand
	timings  []timing
	start    time.Time
	opposite time.Duration // spent in the opposite cache state
}

// sample adds timings until the end, with a model's view of which plans matter.
func (s *sampler) sample(ctx context.Context, model *plans.Model, end time.Time) error {
	timed, cancel := context.WithDeadline(ctx, end)
	defer cancel()
	for timed.Err() == nil {
		item, began := s.Next(), time.Now()
		opposite := s.opposite.Seconds() < oppositeShare*time.Since(s.start).Seconds() && s.random.IntN(4) == 0
		if opposite && item.Cache == profiles.Warm {
			item.Cache = profiles.Cold
		} else if opposite {
			item.Cache = profiles.Warm
		}
		// Half the problems learn of one thread alone, where differences are clearest.
		limit := 1
		if s.Threads > 1 && s.random.IntN(2) == 0 {
			limit = max(s.Threads>>s.random.IntN(2), 2)
		}
		if err := s.time(timed, model, item, limit); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		if opposite {
			s.opposite += time.Since(began)
		}
	}
	return ctx.Err()
}

// time adds the timing of one item, unless it has no plans to choose among.
func (s *sampler) time(ctx context.Context, model *plans.Model, item workload.Item, limit int) error {
	p := item.Problem
	ranked := model.Ranked(p, limit)
	if len(ranked) == 0 {
		return nil
	}
	// Flushing the caches takes milliseconds, so it counts as a long call.
	count, rounds := 18, 4
	if item.Cache != profiles.Warm || ranked[0].Seconds > 1e-3 {
		count, rounds = 9, 2
	} else if ranked[0].Seconds > 2e-4 {
		count, rounds = 14, 3
	}
	t := timing{Problem: p, Cache: item.Cache, Plans: s.plans(model, p, limit, ranked, count)}
	visit, err := measure.NewVisit(p, measure.SetupOf(item), limit)
	if err != nil {
		return err
	}
	runtime.GC() // now, and not in the middle of a sample
	times, err := visit.Time(ctx, measure.Options{Rounds: rounds, Sample: sampleLength}, item.Cache, t.Plans...)
	if err != nil {
		return err
	}
	t.Seconds = steadied(times)
	for i, plan := range t.Plans {
		for j := 0; s.Trial != nil && j < len(times[i]); j++ {
			s.Trial(p, plan, item.Cache, times[i][j])
		}
	}
	s.timings = append(s.timings, t)
	return nil
}

// steadied returns one time for each plan. The machine's speed shifts from round to round, which the other
// plans show; and a disturbance of a single sample only ever adds time.
func steadied(times []measure.Times) (seconds []float64) {
	speeds, ratios := make([]float64, len(times[0])), make([]float64, len(times))
	for round := range speeds {
		for i, t := range times {
			ratios[i] = t[round] / t.Median()
		}
		speeds[round] = median(ratios)
	}
	for _, t := range times {
		levelled := floats.DivTo(make([]float64, len(t)), t, speeds)
		slices.Sort(levelled)
		seconds = append(seconds, levelled[(len(t)-1)/2])
	}
	return seconds
}

// plans returns about count plans that are worth timing.
func (s *sampler) plans(model *plans.Model, p profiles.Problem, limit int, ranked []plans.Prediction, count int) []profiles.Plan {
	cpu, best := plans.Host(), ranked[0]
	list := []profiles.Plan{best.Plan}
	add := func(plan profiles.Plan, seconds float64) {
		if seconds > 0 && seconds < hopeless*best.Seconds && !slices.Contains(list, plan) {
			list = append(list, plan)
		}
	}
	add(plans.Heuristic(p, cpu, limit), best.Seconds)
	for _, i := range s.random.Perm(len(ranked)) {
		if len(list) < count*3/5 {
			add(ranked[i].Plan, ranked[i].Seconds)
		}
	}
	axes := plans.SpaceAround(best.Plan, p, cpu, limit)
	for try := 0; try < 4*count && len(list) < count && len(axes) > 0; try++ {
		plan := best.Plan
		for range 1 + s.random.IntN(3) {
			axis := axes[s.random.IntN(len(axes))]
			axis.Set(&plan, s.random.IntN(axis.Len))
		}
		if plan, legal := plans.Fit(p, cpu, plan); legal && model.Weighs(plan) {
			seconds, _ := model.Predict(p, plan, model.StateOf(p))
			add(plan, seconds)
		}
	}
	return list
}
