package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/learn"
	"github.com/autotune/autotune/tuner/measure"
)

// Drift is what the plans and cost models gain over the heuristic now.
type Drift struct {
	Models []ModelTrial `json:"models,omitempty"`
	Trials []Trial      `json:"trials"`
	// Unused counts plans that do not serve under the thread limit, and Unreached those past the budget.
	Unused    int `json:"unused"`
	Unreached int `json:"unreached"`
	// Gain is the geometric mean over the trials.
	Gain     paired.Gain `json:"gain"`
	Failures []string    `json:"failures"`
}

// Trial is one plan timed against the heuristic, in the cache state that it was tuned for.
type Trial struct {
	Entry profiles.Entry `json:"entry"`
	Gain  paired.Gain    `json:"gain"`
}

// ModelTrial is a cost model timed against the heuristic, on shapes that were drawn for the purpose.
type ModelTrial struct {
	ThreadLimit int `json:"thread_limit"`
	// Of Drawn shapes, the model gave Departures another plan than the heuristic's.
	Drawn      int `json:"drawn"`
	Departures int `json:"departures"`
	// Unreached says that the budget left too few for a Gain, which is their geometric mean.
	Unreached bool        `json:"unreached"`
	Gain      paired.Gain `json:"gain,omitzero"`
}

// Measure times the cost models and the plans that fit this machine, each under its own thread limit
// if the machine allows that many. Where there are both, the models get half of the budget.
func Measure(ctx context.Context, b *profiles.Bundle, m Machine, budget time.Duration, progress func(float64, string)) (d Drift, err error) {
	start := time.Now()
	entries, err := d.inUse(b, m)
	if err != nil {
		return d, err
	}
	like := measure.Comparison{Setup: measure.Setup{Arena: new(measure.Arena)}}
	like.Timer = func(v *measure.Visit, ctx context.Context, o measure.Options, cache profiles.CacheState, plans ...profiles.Plan) ([]measure.Times, error) {
		progress(float64(time.Since(start))/float64(budget), v.Problem().String())
		return v.Time(ctx, o, cache, plans...)
	}
	profile, _ := b.Match(m.CPU)
	models := profile.Models
	if last := slices.IndexFunc(models, func(model profiles.Model) bool { return model.ThreadLimit >= m.Threads }); last >= 0 {
		models = models[:last+1] // no program gets the others under this thread limit or a lower one
	}
	for _, model := range models {
		like.Threads = min(model.ThreadLimit, m.Threads)
		if err := d.measureModel(ctx, like, model, budget/time.Duration(len(models)*min(len(entries)+1, 2))); err != nil {
			return d, err
		}
	}

	// The quickest go first, so that a short budget covers as many as it can.
	slices.SortStableFunc(entries, func(a, b profiles.Entry) int { return cmp.Compare(schedule.Work(a.Problem), schedule.Work(b.Problem)) })
	var comparisons []*measure.Comparison
	for _, e := range entries {
		c := like
		c.Shapes = endsAndMiddle(e.Range())
		c.Threads = min(e.ThreadLimit, m.Threads)
		c.States = []profiles.CacheState{e.Measured.Cache}
		c.Plans = []profiles.Plan{{}, *e.Plan} // the zero plan is the heuristic's at each size
		comparisons = append(comparisons, &c)
	}
	ctx, cancel := context.WithDeadline(ctx, start.Add(budget))
	defer cancel()
	if err := measure.Compare(ctx, comparisons...); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return d, err
	}
	for i, c := range comparisons {
		if c.Visited() >= measure.LeastVisits {
			d.Trials = append(d.Trials, Trial{entries[i], c.Gains(1)[0]})
		}
	}
	d.Unreached = len(entries) - len(d.Trials)
	d.listFailures()
	return d, nil
}

// endsAndMiddle returns the shapes that stand for a range.
func endsAndMiddle(r profiles.Range) []profiles.Shape {
	smallest, largest := r.Smallest(), r.Largest()
	middle := largest.Extents()
	for i, least := range smallest.Extents() {
		middle[i] -= (middle[i] - least) / 2
	}
	return slices.Compact([]profiles.Shape{largest, largest.WithExtents(middle), smallest})
}

func (d *Drift) measureModel(ctx context.Context, like measure.Comparison, model profiles.Model, within time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	results, err := learn.Validate(ctx, like, plans.NewModel(&model, plans.Host()))
	if err != nil {
		return err
	}
	v := results[0]
	trial := ModelTrial{ThreadLimit: model.ThreadLimit, Drawn: v.Shapes, Departures: v.Departures, Unreached: v.Gains == nil}
	if v.Gains != nil {
		trial.Gain = v.Gains[0]
	}
	d.Models = append(d.Models, trial)
	return nil
}

// inUse returns the entries whose plans a program here could get, and counts the others.
func (d *Drift) inUse(b *profiles.Bundle, m Machine) ([]profiles.Entry, error) {
	engine := kernels.NewEngine(kernels.Config{Threads: m.Threads})
	defer engine.Close()
	if err := engine.Use(b, profiles.Similar); err != nil {
		return nil, err
	}
	profile, _ := b.Match(m.CPU)
	var entries []profiles.Entry
	for _, e := range profile.Entries {
		// An entry that pins the heuristic's plan claims no gain.
		if e.Plan == nil || *e.Plan == plans.Heuristic(e.Problem, plans.Host(), e.ThreadLimit) && e.Measured.Gain == 1 {
			continue
		}
		x := engine.ExplainShape(e.Range().Largest())
		if e.ThreadLimit <= m.Threads || x.Tuned && x.Entry.Choice() == e.Choice() {
			entries = append(entries, e)
		} else {
			d.Unused++
		}
	}
	return entries, nil
}

// listFailures fails a plan or cost model that clearly loses, and plans that together show no gain. One plan
// whose small gain is lost in the noise does not fail the rest. One that won on a program's own calls fails nothing, since
// the timing here only imitates their conditions.
func (d *Drift) listFailures() {
	var gains, judged []paired.Gain
	for _, t := range d.Trials {
		gains = append(gains, t.Gain)
		if t.Entry.Measured.UnderLoad {
			continue
		}
		judged = append(judged, t.Gain)
		if t.Gain.Slower() {
			d.Failures = append(d.Failures, t.Entry.Label()+": the plan is slower than the heuristic")
		}
	}
	switch {
	case gains != nil:
		d.Gain = paired.GeoMean(gains)
		if judged != nil && !paired.GeoMean(judged).Faster() {
			d.Failures = append(d.Failures, "the plans together show no measurable gain")
		}
	case d.Unreached > 0:
		d.Failures = []string{"the budget is too short to measure any plan"}
	case d.Unused > 0 && d.Models == nil:
		d.Failures = []string{"no plan serves under this thread limit"}
	}
	for _, t := range d.Models {
		if !t.Unreached && t.Gain.Slower() {
			d.Failures = append(d.Failures, profiles.Model{ThreadLimit: t.ThreadLimit}.Label()+": its plans are slower than the heuristic's")
		}
	}
}
