package tuner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/tpe"
	"github.com/autotune/autotune/tuner/internal/race"
	"github.com/autotune/autotune/tuner/learn"
	"github.com/autotune/autotune/tuner/measure"
)

const (
	// leastPeriod is the shortest time between two saves.
	leastPeriod = 30 * time.Second
	// Problems that have had no race yet get at most firstPassShare of the time, and up to firstRaces each.
	firstPassShare, firstRaces = 0.6, 3
	// validationShare is the part of the time in which a cost model meets shapes that it has not seen. One
	// that was fitted on fewer than leastProblems only proposes plans. That time stays free all the same, so
	// that a stall just before the deadline does not cost the run its only confirmation.
	validationShare, leastProblems = 0.05, 32
)

// loop searches, confirms and saves. It cuts the budget into periods, so that a kill loses only one.
func (r *tuning) loop(ctx context.Context) error {
	if err := r.survey(ctx); err != nil {
		return err
	}
	period := max(leastPeriod, r.Budget/10)
	for _, t := range r.waiting {
		if least := duration(r.leastSeconds(t)); least < r.Budget {
			period = max(period, 2*least)
		}
	}
	for periods := max(r.Budget/period, 1); ; periods-- {
		end, validation := r.deadline, time.Duration(0) // periods past the last use up what confirming has left
		if periods > 0 {
			end = time.Now().Add(time.Until(r.deadline) / periods)
			validation = duration(validationShare * time.Until(end).Seconds())
		}
		t, within := r.pick(end, validation)
		if t == nil {
			return nil
		}
		for t != nil {
			if err := r.search(ctx, t, duration(within)); err != nil {
				return err
			}
			t, within = r.pick(end, validation)
		}
		if err := r.confirm(ctx); err != nil {
			return err
		}
		if err := r.validate(ctx, validation); err != nil {
			return err
		}
		_ = r.store.save() // the last save tries again, and reports a failure
	}
}

// pick returns the task to search next and the most seconds for that, or nil once the time until the end is
// needed for confirming. Each has a quick first turn, the heaviest first. Further turns go where the most time
// can be won.
func (r *tuning) pick(end time.Time, validation time.Duration) (*task, float64) {
	left := (time.Until(end) - measure.ComparisonPauses - validation).Seconds()
	for _, t := range r.started {
		if t.challenged() {
			left -= r.confirmSeconds(t)
		}
	}
	best, within := r.mostPromising(left)
	untilEnd := r.Budget - r.deadline.Sub(end)
	firstPassIsOver := r.firstPass.Seconds() > firstPassShare*untilEnd.Seconds()
	if left <= 0 || best != nil && firstPassIsOver {
		return best, within
	}
	if i := slices.IndexFunc(r.waiting, func(t *task) bool { return r.leastSeconds(t) < left }); i >= 0 {
		t := r.waiting[i]
		copy(r.waiting[1:], r.waiting[:i]) // those that are too slow for now keep their turn
		r.waiting = r.waiting[1:]
		return t, left - r.confirmSeconds(t)
	}
	if r.draws {
		return r.drawTask(), left
	}
	return best, within
}

// mostPromising returns the started task where the most time can be won, and how many of the seconds left it may take.
func (r *tuning) mostPromising(left float64) (best *task, within float64) {
	for _, t := range r.started {
		seconds := left
		if !t.challenged() { // it may be after its turn, and then needs confirming
			seconds -= r.confirmSeconds(t)
		}
		if seconds <= 0 || t.priority() <= 0 {
			continue
		}
		if best == nil || t.priority() > best.priority() {
			best, within = t, seconds
		}
	}
	return best, within
}

// search gives a task one turn, and fits the model again whenever the timings have grown by half.
func (r *tuning) search(ctx context.Context, t *task, within time.Duration) error {
	start := time.Now()
	first := t.progress == nil
	races := 1
	if first {
		if err := r.begin(ctx, t); err != nil {
			return err
		}
		r.problems++
		races = firstRaces
		if t.count > 0 {
			r.started = append(r.started, t)
			r.searches = append(r.searches, t.search)
		}
	}
	turn, cancel := context.WithDeadline(ctx, start.Add(within))
	defer cancel()
	fairSeconds := firstPassShare * r.Budget.Seconds() / float64(firstRaces*len(r.tasks))
	for ; races > 0 && !t.exhausted; races-- {
		by := race.Proposer{Model: r.model, Cache: t.Cache, Others: r.searches, Learner: tpe.Propose, Only: r.Strategy, KeepThreads: r.result.Busy}
		proposed := t.search.Propose(by)
		if proposed == nil {
			t.exhausted = true
			break
		}
		err := r.race(turn, t, proposed)
		t.Tried = t.search.Tried()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			break
		}
		if err != nil {
			return err
		}
		if time.Since(start).Seconds() > fairSeconds {
			break // or slow problems would keep the others from their first race
		}
	}
	t.spent += time.Since(start)
	if first {
		r.firstPass += time.Since(start)
	}
	const leastNewRaces = 16
	if r.races-r.fittedOn > r.fittedOn/2+leastNewRaces {
		r.refit()
	}
	return nil
}

func (r *tuning) refit() {
	r.fitted = r.regression.Fit()
	r.fittedOn = r.races
	r.model = plans.NewModel(&r.fitted, plans.Host())
}

// validate compares the fitted cost model, and any stored one, with the heuristic on newly drawn shapes.
func (r *tuning) validate(ctx context.Context, within time.Duration) error {
	if r.problems < leastProblems || within == 0 {
		return nil
	}
	r.refit()
	candidates := []profiles.Model{r.fitted}
	models := []*plans.Model{r.model}
	stored := r.store.model(r.Threads)
	if stored != nil && stored.ThreadLimit == r.Threads && stored.Measured.Cache == r.fitted.Measured.Cache {
		candidates = append(candidates, *stored)
		models = append(models, plans.NewModel(stored, plans.Host()))
	}
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	like := measure.Comparison{Setup: measure.Setup{Arena: &r.arena}, Threads: r.Threads, Timer: r.timer(true)}
	results, err := learn.Validate(ctx, like, models...)
	if err == nil && results[0].Gains != nil && (r.Threads == 1 || !r.noticeLoad(ctx)) {
		r.concludeModel(candidates, results)
	}
	return err
}
