package tuner

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/learn"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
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
	// leastGain is the smallest that makes a plan the leader, and mostLoss the largest that it may
	// show in the opposite cache state.
	leastGain, mostLoss = 1.01, 1.02
)

// loop searches, confirms and saves. It cuts the budget into periods, so that a kill loses only one.
func (r *run) loop(ctx context.Context) error {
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
		for ; t != nil; t, within = r.pick(end, validation) {
			if err := r.search(ctx, t, duration(within)); err != nil {
				return err
			}
		}
		if err := r.confirm(ctx); err != nil {
			return err
		}
		if err := cmp.Or(r.validate(ctx, validation), r.store.save()); err != nil {
			return err
		}
	}
}

// pick returns the task to search next and the most seconds for that, or nil once the time until the end is
// needed for confirming. Each has a quick first turn, the heaviest first. Further turns go where the most time
// can be won.
func (r *run) pick(end time.Time, validation time.Duration) (*task, float64) {
	left := (time.Until(end) - measure.ComparisonPauses - validation).Seconds()
	for _, t := range r.started {
		if t.challenged() {
			left -= r.confirmSeconds(t)
		}
	}
	var best *task
	var within float64
	for _, t := range r.started {
		seconds := left
		if !t.challenged() { // it may be after its turn
			seconds -= r.confirmSeconds(t)
		}
		if seconds > 0 && t.priority() > 0 && (best == nil || t.priority() > best.priority()) {
			best, within = t, seconds
		}
	}
	if elapsed := r.Budget - r.deadline.Sub(end); left <= 0 || best != nil && r.firstPass.Seconds() > firstPassShare*elapsed.Seconds() {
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

// search gives a task one turn, and fits the model again whenever the timings have grown by half.
func (r *run) search(ctx context.Context, t *task, within time.Duration) error {
	start, first, races := time.Now(), t.progress == nil, 1
	if first {
		if err := r.begin(ctx, t); err != nil {
			return err
		}
		if r.problems, races = r.problems+1, firstRaces; t.count > 0 {
			r.started = append(r.started, t)
		}
	}
	turn, cancel := context.WithDeadline(ctx, start.Add(within))
	defer cancel()
	for ; races > 0 && !t.exhausted; races-- {
		proposed := r.propose(t)
		if err := r.race(turn, t, proposed); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			break
		} else if err != nil {
			return err
		}
		t.exhausted, t.Tried = proposed == nil, len(t.timed)
		if time.Since(start).Seconds() > firstPassShare*r.Budget.Seconds()/float64(firstRaces*len(r.tasks)) {
			break // or slow problems would keep the others from their first race
		}
	}
	if t.spent += time.Since(start); first {
		r.firstPass += time.Since(start)
	}
	if r.races > 3*r.fittedOn/2+16 {
		r.refit()
	}
	return nil
}

func (r *run) refit() {
	r.fitted, r.fittedOn = r.regression.Fit(), r.races
	r.model = plans.NewModel(&r.fitted, plans.Host())
}

// race times challengers against a task's leader, in heats of 1, 2, 4 and 8 rounds. After each, those that
// are behind drop out, and so does the slower half. One that stays ahead to the end becomes the leader.
func (r *run) race(ctx context.Context, t *task, challengers []profiles.Plan) error {
	v, err := measure.NewVisit(t.problem, r.setup(t, t.problem), r.Threads)
	if err != nil {
		return err
	}
	entered, times := append([]profiles.Plan{t.leader}, challengers...), map[profiles.Plan]measure.Times{}
	gain := func(plan profiles.Plan) float64 {
		return measure.Ratio(times[t.leader][:len(times[plan])], times[plan])
	}
	// The workers may be near now and far later, so a plan carries what it would then lose beyond the leader.
	lead := func(plan profiles.Plan) float64 {
		return 1 / (1/gain(plan) + plans.DistantLoss(t.problem, plan, t.leader)/times[t.leader].Median())
	}
	for heat, least := range []float64{0.97, 1, leastGain, leastGain} {
		field := append([]profiles.Plan{t.leader}, challengers...)
		more, err := r.timer(false)(v, ctx, measure.Options{Rounds: 1 << heat, Sample: measure.ShortSample}, t.Cache, field...)
		if err != nil {
			return err
		}
		for i, plan := range field {
			times[plan] = append(times[plan], more[i]...)
		}
		slices.SortFunc(challengers, func(a, b profiles.Plan) int { return cmp.Compare(lead(b), lead(a)) })
		challengers = slices.DeleteFunc(challengers[:(len(challengers)+1)/2], func(plan profiles.Plan) bool { return lead(plan) < least })
		if len(challengers) == 0 || heat > 0 && lead(challengers[0]) > 1+0.2/float64(heat) { // a clear win needs no more
			break
		}
	}

	call, seconds := times[t.leader].Median(), make([]float64, len(entered))
	for i, plan := range entered {
		seconds[i] = call / gain(plan)
		t.note(plan, t.leaderCost/gain(plan))
	}
	t.cost.Call = call * plans.Work(t.Problem) / plans.Work(t.problem)
	r.races, t.races = r.races+1, t.races+1
	r.regression.Add(t.problem, t.Cache, entered, seconds, 1/math.Sqrt(float64(t.races))) // many problems teach more than one

	if len(challengers) == 0 {
		return nil
	}
	// Only a plan that holds in the opposite cache state may lead, or the search would climb to one that is refused.
	for _, state := range t.item.States()[1:] {
		pair := []profiles.Plan{t.baseline, challengers[0]}
		there, err := r.timer(false)(v, ctx, measure.Options{Rounds: 4, Sample: measure.ShortSample}, state, pair...)
		if err != nil {
			return err
		}
		ratio := measure.Ratio(there[0], there[1])
		if r.regression.Add(t.problem, state, pair, []float64{there[0].Median(), there[0].Median() / ratio}, 1); !holds(ratio) {
			return nil
		}
	}
	t.leader, t.leaderCost = challengers[0], t.leaderCost/gain(challengers[0])
	return nil
}

// holds reports whether a gain in the opposite cache state is no loss that could be told from none.
func holds(gain float64) bool { return gain >= 1/mostLoss }

// winner returns the place of the best of several gains over the heuristic, or -1 if none is sure. Each has
// an element for its own cache state, and may have one for the opposite state.
func winner(gains [][]paired.Gain) (best int) {
	best = -1
	for i, g := range gains {
		if g[0].Faster() && holds(g[len(g)-1].Ratio) && (best < 0 || g[0].Ratio > gains[best][0].Ratio) {
			best = i
		}
	}
	return best
}

// confirm compares each new leader, and any stored plan, with the heuristic on fresh visits.
func (r *run) confirm(ctx context.Context) error {
	var tasks []*task
	var comparisons []*measure.Comparison
	for _, t := range r.started {
		if !t.challenged() {
			if t.Verdict == NotReached && t.races > 0 {
				r.store.put(t.keepHeuristic(r.heuristic(t.Problem), r.Threads, t.cost.Call))
			}
			continue
		}
		c := &measure.Comparison{
			Problem: t.Problem, Setup: r.setup(t, t.Problem), Threads: r.Threads, States: t.item.States(), Timer: r.timer(true),
			Plans: []profiles.Plan{r.heuristic(t.Problem)},
		}
		if r.Rounds > 0 {
			c.Rounds = max(r.Rounds, measure.LeastVisits)
		}
		if leader, legal := t.wholeLeader(c.Plans[0]); legal && leader != c.Plans[0] {
			c.Plans = append(c.Plans, leader)
		}
		if stored := r.storedPlan(t); stored != nil && !slices.Contains(c.Plans, *stored) {
			c.Plans = append(c.Plans, *stored)
		}
		tasks, comparisons = append(tasks, t), append(comparisons, c)
	}
	err := measure.Compare(ctx, comparisons...)
	for i, t := range tasks {
		if c := comparisons[i]; c.Visited() >= measure.LeastVisits {
			t.confirmed = t.leader
			r.store.put(t.conclude(c, r.store.entry(t.Problem)))
			t.storedToo = t.Plan != nil
		}
	}
	return err
}

// validate compares the fitted cost model, and any stored one, with the heuristic on newly drawn shapes.
func (r *run) validate(ctx context.Context, within time.Duration) error {
	if r.problems < leastProblems || within == 0 {
		return nil
	}
	r.refit()
	candidates, models := []profiles.Model{r.fitted}, []*plans.Model{r.model}
	if stored := r.store.model(); stored != nil && stored.ThreadLimit == r.Threads && stored.Measured.Cache == r.fitted.Measured.Cache {
		candidates, models = append(candidates, *stored), append(models, plans.NewModel(stored, plans.Host()))
	}
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	like := measure.Comparison{Setup: measure.Setup{Arena: &r.arena}, Threads: r.Threads, Timer: r.timer(true)}
	results, err := learn.Validate(ctx, like, models...)
	if err == nil && results[0].Gains != nil {
		r.concludeModel(candidates, results)
	}
	return err
}
