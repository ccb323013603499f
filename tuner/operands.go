package tuner

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/internal/race"
	"github.com/autotune/autotune/tuner/measure"
)

// This file times a race on operands of the tuner's own.

// sampleRounds is how many a race spends on one size of a range before it draws another: one, and its mirror image.
const sampleRounds = 2

// A sitting is a visit to one of a task's samples, perhaps at a reduced size.
type sitting struct {
	*measure.Visit
	shape     profiles.Shape
	heuristic profiles.Plan
}

func (r *tuning) sitDown(t *task) (*sitting, error) {
	whole := t.samples[rand.IntN(len(t.samples))]
	shape := whole
	if p := reduced(whole.Problem, t.keptWork); p != whole.Problem {
		shape = profiles.Shape{Problem: p} // which the strides may not suit
	}
	visit, err := measure.NewVisit(shape.Problem, r.setup(t).WithStrides(shape.Strides), r.Threads)
	return &sitting{visit, shape, plans.FitOrHeuristic(shape.Problem, r.heuristic(whole.Problem), r.Threads)}, err
}

// time returns some plans of a search as they run the sitting's problem, and their times.
func (r *tuning) time(ctx context.Context, s *sitting, rounds int, state profiles.CacheState, field ...profiles.Plan) ([]profiles.Plan, []measure.Times, error) {
	fitted := make([]profiles.Plan, len(field))
	for i, plan := range field {
		fit, legal := plans.FitUnder(s.shape.Problem, plan, r.Threads)
		if !legal {
			fit = s.heuristic
		}
		fitted[i] = fit
	}
	times, err := r.timer(false)(s.Visit, ctx, measure.Options{Rounds: rounds, Sample: measure.ShortSample}, state, fitted...)
	return fitted, times, err
}

// race runs one between some challengers and a task's leader, and teaches the cost model its timings.
func (r *tuning) race(ctx context.Context, t *task, challengers []profiles.Plan) error {
	heats := race.Long
	if len(t.samples) == 1 {
		heats = race.Short
	}
	contest := t.search.NewRace(challengers, heats)
	weight := 1 / math.Sqrt(float64(1+t.search.Races)) // many problems teach more than one
	var s *sitting
	var leaderSeconds []float64 // of a call like the item's
	for ; !contest.Over(); contest.Judge() {
		running, rounds := contest.Wanted()
		if s == nil || len(t.samples) > 1 {
			var err error
			s, err = r.sitDown(t)
			if err != nil {
				return err
			}
			rounds = min(rounds, sampleRounds)
		}
		fitted, times, err := r.time(ctx, s, rounds, t.Cache, append([]profiles.Plan{t.search.Leader}, running...)...)
		if err != nil {
			return err
		}
		for round, seconds := range times[0] {
			leaderSeconds = append(leaderSeconds, seconds*schedule.Work(t.item.Problem)/schedule.Work(s.shape.Problem))
			for i, plan := range running {
				contest.Add(plan, race.Pair{Shape: s.shape, Baseline: seconds, Challenger: times[1+i][round]})
			}
		}
		if len(t.samples) > 1 && len(running) == len(challengers) {
			r.teach(s, t.Cache, fitted, times, weight)
		}
	}
	t.cost.Call = paired.Median(leaderSeconds)
	r.races++
	if len(t.samples) == 1 {
		r.teachRace(t, s, contest, weight)
	}

	winner, won := contest.Winner()
	if !won {
		return nil
	}
	holds, err := r.holdsInOpposite(ctx, t, s, winner)
	if holds {
		contest.Promote()
	}
	return err
}

// holdsInOpposite reports whether a plan does not lose in the opposite cache state, if the task's is a guess.
// Only such a plan may lead, or the search would climb to one that is refused.
func (r *tuning) holdsInOpposite(ctx context.Context, t *task, s *sitting, plan profiles.Plan) (bool, error) {
	const rounds = 4
	if t.item.CacheKnown || plan == race.Heuristic {
		return true, nil
	}
	state := t.Cache.Opposite()
	fitted, times, err := r.time(ctx, s, rounds, state, race.Heuristic, plan)
	if err != nil {
		return false, err
	}
	r.teach(s, state, fitted, times, 1)
	return race.Holds(measure.Ratio(times[0], times[1])), nil
}

// teach gives the regression the times of plans from the same rounds.
func (r *tuning) teach(s *sitting, state profiles.CacheState, fitted []profiles.Plan, times []measure.Times, weight float64) {
	seconds := make([]float64, len(times))
	for i := range seconds {
		seconds[i] = times[0].Median() / measure.Ratio(times[0], times[i])
	}
	r.regression.Add(s.shape.Problem, state, fitted, seconds, weight)
}

// teachRace gives the regression all the heats of a race on one shape.
func (r *tuning) teachRace(t *task, s *sitting, contest *race.Race, weight float64) {
	leader := t.cost.Call * schedule.Work(s.shape.Problem) / schedule.Work(t.item.Problem)
	fitted, seconds := []profiles.Plan{t.search.Fitted(t.search.Leader)}, []float64{leader}
	challengers, gains := contest.Gains()
	for i, plan := range challengers {
		fitted = append(fitted, t.search.Fitted(plan))
		seconds = append(seconds, leader/gains[i])
	}
	r.regression.Add(s.shape.Problem, t.Cache, fitted, seconds, weight)
}
