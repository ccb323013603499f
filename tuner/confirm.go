package tuner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/release"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
)

const (
	// confirmShare is the part of a job's time that its confirmation may take.
	confirmShare = 0.4
	mostVisits   = 12
	// mostRounds and oppositeRounds are the most on one visit. In the opposite cache state only a
	// loss is looked for.
	mostRounds     = 16
	oppositeRounds = 2
	// overrun is the factor by which visits may exceed their estimate and still end in time.
	overrun = 1.3
)

// longestGap is the time between two visits to a problem, if the budget allows. Tests shorten it.
var longestGap = 150 * time.Millisecond

// An itinerary says how long a confirmation is. That never depends on what the visits show: looking
// until a gain appears would find one.
type itinerary struct {
	visits       int
	rounds       int // in the problem's own cache state, on all visits together
	visitSeconds float64
}

func (it itinerary) seconds() float64 { return overrun * float64(it.visits) * it.visitSeconds }

// itinerary returns the longest that fits in so many seconds, or else the shortest. Another visit
// tells more than more rounds on one.
func (r *run) itinerary(j *job, plans int, seconds float64) itinerary {
	own, other := j.cost.Round(plans, j.Cache, batchLength), j.cost.Round(plans, opposite(j.Cache), batchLength)
	of := func(visits, rounds int) itinerary {
		each := float64(rounds) / float64(visits)
		return itinerary{visits, rounds, j.cost.SetUp(plans) + each*own + min(each, oppositeRounds)*other}
	}
	if r.Rounds > 0 {
		rounds := max(measure.LeastVisits, r.Rounds)
		return of(min(rounds, mostVisits), rounds)
	}
	best := of(measure.LeastVisits, measure.LeastVisits)
	for rounds := 2 * measure.LeastVisits; rounds <= mostVisits*mostRounds; {
		next := of(min(rounds/2, mostVisits), rounds)
		if next.seconds() > seconds {
			break
		}
		if best, rounds = next, rounds+2; next.visits == mostVisits {
			rounds = next.rounds + 2*mostVisits // so that each visit has an even number
		}
	}
	return best
}

// A confirmation is a job's contest under way.
type confirmation struct {
	*job
	contest
	left itinerary
	due  time.Time // of the next visit

	entry profiles.Entry // that the job started from; zero if none
	// foreign says that this build cannot run the entry's plan. It may be another release's, and stays
	// unless it is beaten.
	foreign bool
}

// gap returns the least time between two visits to a problem.
func (r *run) gap() time.Duration { return min(longestGap, r.Budget/200) }

// owed returns the seconds that the pending visits will take.
func (r *run) owed() float64 {
	return sum(r.pending, func(c *confirmation) float64 { return c.left.seconds() })
}

// confirm makes the visits that fall due within a time, by turns, and saves each contest that ends.
func (r *run) confirm(ctx context.Context, within time.Duration) error {
	for end := time.Now().Add(within); len(r.pending) > 0; {
		c := slices.MinFunc(r.pending, func(a, b *confirmation) int { return a.due.Compare(b.due) })
		if c.due.After(end) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(time.Until(c.due), time.Until(r.deadline)-duration(r.owed()))):
		}
		if err := r.visit(ctx, c); err != nil {
			return err
		}
		if c.left.visits == 0 {
			r.pending = slices.DeleteFunc(r.pending, func(other *confirmation) bool { return other == c })
			if err := r.save(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// visit times a contest's plans once more, in new surroundings.
func (r *run) visit(ctx context.Context, c *confirmation) error {
	start, rounds := time.Now(), c.left.rounds/c.left.visits
	b, err := newBench(c.Problem, c.setup(), r.Threads, r.Trial)
	if err != nil {
		return err
	}
	own, err := b.time(ctx, rounds, c.Cache, true, c.plans()...)
	if err != nil {
		return err
	}
	if c.open() { // otherwise nothing is at stake, and the visits need not wait
		other, err := b.time(ctx, min(rounds, oppositeRounds), opposite(c.Cache), true, c.plans()...)
		if err != nil {
			return err
		}
		c.opposite, c.due = append(c.opposite, other), time.Now().Add(r.gap())
	}
	c.own = append(c.own, own)
	c.left = itinerary{c.left.visits - 1, c.left.rounds - rounds, (c.left.visitSeconds + time.Since(start).Seconds()) / 2}
	return nil
}

// salvage saves the contests that the end of the run cut short, if they have had enough visits.
func (r *run) salvage(ctx context.Context) (err error) {
	for _, c := range r.pending {
		if len(c.own) >= measure.LeastVisits {
			err = errors.Join(err, r.save(ctx, c))
		}
	}
	return err
}

// save rules on a contest, and records that in the outcome and the profile.
func (r *run) save(ctx context.Context, c *confirmation) error {
	if c.Verdict, c.Plan = c.rule(); c.Plan == nil && c.modelled != nil {
		c.Plan, c.ByModel = c.modelled, true
	}
	chosen := *cmp.Or(c.Plan, &c.heuristic)
	before := c.own.Times(0)
	c.Before, c.After, c.Gain, c.Detectable = before.Median(), c.own.Times(c.place(chosen)).Median(), noGain, c.detectable()
	if c.cost.Call = c.Before; chosen != c.heuristic {
		c.Gain = c.gain(c.own, c.heuristic, chosen)
	}

	entry := profiles.Entry{Problem: c.Problem, ThreadLimit: r.Threads}
	entry.Measured = profiles.Measurement{Cache: c.Cache, Baseline: c.heuristic.String(), Release: release.Version()}
	switch m := &entry.Measured; {
	case c.Verdict == Pinned || c.Gain.Faster() && !c.ByModel:
		entry.Plan, m.Gain, m.Low, m.High = c.Plan, c.Gain.Ratio, c.Gain.Low, c.Gain.High
		m.HeuristicSeconds, m.PlanSeconds, m.Pairs = c.Before, c.After, len(before)
	case c.Verdict == Kept || c.foreign:
		entry = c.entry // with the evidence that it was written on
	}
	entry.Measured.Date = time.Now()
	saveErr := r.ledger.put(c.entry, entry)

	var err error
	c.Floor, err = r.limits.Floor(context.WithoutCancel(ctx), c.Problem, c.Cache, r.Threads)
	return errors.Join(saveErr, err)
}
