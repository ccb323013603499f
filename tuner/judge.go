package tuner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

const (
	// A verdict takes leastShapes in the model's own cache state, and a third as many in the opposite one.
	leastShapes = 24
	// shapeRounds is how often each plan of a shape is timed. More shapes tell more than more rounds.
	shapeRounds = 4
	// badLoss is the ratio that no shape should fall below.
	badLoss = 1 / 1.05
)

// mostShapes ends a sample, since the shapes on which no model departs take no time. Tests lower it.
var mostShapes = 2000

// A judge times a fitted cost model against the heuristic, and any stored one, on shapes that are new to it.
type judge struct {
	*run
	next   func() workload.Item
	met    map[profiles.Problem]bool
	fitted profiles.Model
	stored *plans.Model // nil if there is none, or if it beat another heuristic than today's
}

// A hearing is what came of one shape. The gains are over the heuristic, and exactly 1 for its own plan.
type hearing struct {
	fitted, stored float64
	// predicted is the gain that the fitted model expected, or 0 if it did not depart.
	predicted float64
	// lost says that the fitted model's gain was below badLoss, and again on a second visit.
	lost bool
}

// hear spends so much time on fresh shapes, and records the evidence and the verdict. It may raise the margin.
func (j *judge) hear(ctx context.Context, within time.Duration, o *ModelOutcome) error {
	end := time.Now().Add(within)
	own, err := j.sample(ctx, within/4, false)
	if err != nil {
		return err
	}
	if margin := saferMargin(own, j.fitted.Margin); margin > j.fitted.Margin {
		j.fitted.Margin, own = margin, nil // the margin is fitted on these shapes now
	}
	other, err := j.sample(ctx, within/4, true)
	if err != nil {
		return err
	}
	more, err := j.sample(ctx, time.Until(end)*19/20, false)
	if own = append(own, more...); err != nil || len(own) < leastShapes || len(other) < leastShapes/3 {
		return err
	}

	var fitted, stored, overStored, there []float64
	for _, h := range other {
		there = append(there, h.fitted)
	}
	for _, h := range own {
		fitted, stored, overStored = append(fitted, h.fitted), append(stored, h.stored), append(overStored, h.fitted/h.stored)
		if h.predicted > 0 {
			o.Departures++
		}
		if h.lost {
			o.Losses++
		}
	}
	o.Gain, o.Opposite, o.Judged, o.Margin = overShapes(fitted), overShapes(there), len(own), j.fitted.Margin
	switch o.Verdict = Tuned; {
	case !o.Gain.Faster():
		o.Verdict = NoGain
	case plainLoss(o.Opposite) || o.Opposite.Ratio < likelyLoss:
		o.Verdict = LosesOpposite
	}
	if j.stored == nil {
		return nil
	}
	switch o.Stored = overShapes(stored); {
	case o.Verdict == Tuned && overShapes(overStored).Faster():
	case plainLoss(o.Stored) && o.Verdict != Tuned:
		o.Verdict = Removed
	case !plainLoss(o.Stored):
		o.Verdict = Kept
	}
	return nil
}

// plainLoss reports whether a whole interval shows a loss as large as the least gain that counts.
func plainLoss(g paired.Gain) bool { return g.High < 1/leastGain }

// sample hears shapes for a time, in the model's cache state or in the opposite one.
func (j *judge) sample(ctx context.Context, within time.Duration, inOpposite bool) (heard []hearing, _ error) {
	timed, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	model := plans.NewModel(&j.fitted, plans.Host())
	// A workload of small sizes has few neighbours, so the shapes that are met again count towards an end too.
	for tries := 0; len(heard) < mostShapes && tries < 10*mostShapes && timed.Err() == nil; tries++ {
		item := j.next()
		if j.met[item.Problem] {
			continue
		}
		if j.met[item.Problem] = true; inOpposite {
			item.Cache = opposite(item.Cache)
		}
		switch h, err := j.hearShape(timed, model, item, !inOpposite); {
		case err == nil:
			heard = append(heard, h)
		case !errors.Is(err, context.DeadlineExceeded):
			return nil, err
		}
	}
	return heard, ctx.Err()
}

// hearShape times the distinct plans that a shape gets. With recheck, it looks twice at a bad loss.
func (j *judge) hearShape(ctx context.Context, model *plans.Model, item workload.Item, recheck bool) (hearing, error) {
	p, h := item.Problem, hearing{fitted: 1, stored: 1}
	list := []profiles.Plan{plans.Heuristic(p, plans.Host(), j.Threads)}
	place := func(m *plans.Model) int {
		if m == nil {
			return 0
		}
		plan := m.Choose(p, j.Threads)
		if !slices.Contains(list, plan) {
			list = append(list, plan)
		}
		return slices.Index(list, plan)
	}
	fitted, stored := place(model), place(j.stored)
	if len(list) == 1 {
		return h, nil
	}
	times, err := timeShape(j.run, ctx, item, list...)
	if err != nil {
		return h, err
	}
	if h.fitted, h.stored = measure.Ratio(times[0], times[fitted]), measure.Ratio(times[0], times[stored]); fitted == 0 {
		return h, nil
	}
	usual, _ := model.Predict(p, list[0], item.Cache)
	chosen, _ := model.Predict(p, list[fitted], item.Cache)
	if h.predicted = usual / chosen; recheck && h.fitted < badLoss {
		// The first time stands in the mean: to replace only the bad ones would flatter the model.
		times, err = timeShape(j.run, ctx, item, list[0], list[fitted])
		h.lost = err == nil && measure.Ratio(times[0], times[1]) < badLoss
	}
	return h, nil
}

// timeShape is where a judge's times come from. Tests plant gains in it.
var timeShape = (*run).timeShape

// timeShape times plans on fresh operands, once each has given the result of the first.
func (r *run) timeShape(ctx context.Context, item workload.Item, plans ...profiles.Plan) ([]measure.Times, error) {
	var trial func(Trial)
	if r.Trial != nil {
		trial = func(t Trial) { t.Learning = true; r.Trial(t) }
	}
	b, err := newBench(item.Problem, measure.SetupOf(item), r.Threads, trial)
	if err != nil {
		return nil, err
	}
	if err := b.setReference(plans[0]); err != nil {
		return nil, err
	}
	for _, plan := range plans {
		if !b.right(plan) {
			return nil, fmt.Errorf("%v: the plan %q gave a wrong result; the kernels or this machine are at fault", item.Problem, plan)
		}
	}
	return b.time(ctx, shapeRounds, item.Cache, true, plans...)
}

// overShapes returns the geometric mean of the gains of shapes, with an interval from their spread.
// Most shapes may have exactly 1, so no median would do.
func overShapes(gains []float64) paired.Gain {
	logs := make([]float64, len(gains))
	for i, gain := range gains {
		logs[i] = math.Log(gain)
	}
	mean, deviation := stat.MeanStdDev(logs, nil)
	n := float64(len(logs))
	margin := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile((1+confidence)/2) * stat.StdErr(deviation, n)
	return paired.Gain{Ratio: math.Exp(mean), Low: math.Exp(mean - margin), High: math.Exp(mean + margin)}
}

// saferMargin returns the margin, no less than the given one, that would have served the shapes best
// if a bad loss weighs twice what a gain of its size does. No shape counts for more than a quarter
// either way, or one whose worker came late would cost all the others their gains.
func saferMargin(heard []hearing, margin float64) float64 {
	const lossWeight, mostChange = 2, 1.25
	worth := func(margin float64) float64 {
		return sum(heard, func(h hearing) float64 {
			change := math.Log(min(max(h.fitted, 1/mostChange), mostChange))
			switch {
			case h.predicted <= 1+margin:
				return 0
			case h.lost:
				return lossWeight * change
			}
			return change
		})
	}
	for _, h := range heard {
		if higher := min(h.predicted*leastGain-1, 1); h.lost && higher > margin && worth(higher) > worth(margin) {
			margin = higher
		}
	}
	return margin
}
