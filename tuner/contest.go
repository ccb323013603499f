package tuner

import (
	"context"
	"time"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
)

const (
	// confirmShare is the part of a job's time kept for confirmation.
	confirmShare = 0.25
	mostPairs    = 400
	// oppositePairs is the most pairs in the opposite cache state, where only a loss is looked for.
	oppositePairs = 12
	// overrun is the factor by which a confirmation may exceed its estimate and still end in time.
	overrun = 1.3
)

// A contest is a search's winner against the heuristic and any stored plan, which are known to be right.
type contest struct {
	*job
	bench  *bench
	winner profiles.Plan
	stored *profiles.Plan
	entry  profiles.Entry // that the file had; zero if none
	// foreign says that this build cannot run the entry's plan. It may be another release's, and stays unless it is beaten.
	foreign bool
	seconds float64
}

// leastConfirmation estimates the seconds of the shortest confirmation.
func (r *run) leastConfirmation(j *job) float64 {
	own, other := j.cost.Round(2, j.Cache, batchLength), j.cost.Round(2, opposite(j.Cache), batchLength)
	return overrun * (j.cost.SetUp(4) + float64(max(leastPairs, r.Rounds))*own + leastPairs*other)
}

// confirm times a contest afresh, and saves the ruling.
func (r *run) confirm(ctx context.Context, c *contest) error {
	ruling, err := confirm(c.bench.timer(ctx, c.Cache, r.Rounds, c.seconds), c.Cache, c.bench.reference, c.winner, c.stored)
	if err != nil {
		return err
	}
	c.Verdict, c.Plan, c.Detectable, c.Gain = ruling.verdict, ruling.plan, ruling.detectable, noGain
	c.Before, c.After = ruling.before.Median(), ruling.after.Median()
	c.cost.Call = c.Before

	entry := profiles.Entry{Problem: c.Problem, ThreadLimit: r.Threads, Measured: profiles.Measurement{Cache: c.Cache}}
	if c.Plan != nil {
		c.Gain = paired.Compare(ruling.before, ruling.after, confidence)
	}
	switch {
	case c.Gain.Faster():
		entry.Plan, entry.Measured = c.Plan, profiles.Measurement{
			Cache: c.Cache, Gain: c.Gain.Ratio, Low: c.Gain.Low, High: c.Gain.High,
			HeuristicSeconds: c.Before, PlanSeconds: c.After, Pairs: len(ruling.before),
		}
	case c.Plan != nil || c.foreign:
		entry = c.entry // with the evidence that it was written on
	}
	entry.Measured.Date = time.Now()
	if err := r.ledger.put(c.entry, entry); err != nil {
		return err
	}
	c.Floor, err = r.limits.Floor(ctx, c.Problem, c.Cache, r.Threads)
	return err
}

// timer returns a timer that takes about so many seconds, unless the rounds in the own cache state are fixed.
func (b *bench) timer(ctx context.Context, own profiles.CacheState, rounds int, seconds float64) timer {
	return func(cache profiles.CacheState, plans ...profiles.Plan) ([]measure.Times, error) {
		o := measure.Options{Rounds: oppositePairs, LeastRounds: leastPairs, Budget: max(1, duration(seconds/3))}
		if cache == own && rounds > 0 {
			o = measure.Options{Rounds: max(leastPairs, rounds)}
		} else if cache == own {
			o.Rounds = mostPairs
		}
		return b.time(ctx, o, cache, true, plans...)
	}
}
