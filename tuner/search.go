package tuner

import (
	"context"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

// search looks for a job's best plan, and queues it for confirmation. The two take about so many
// seconds together. A job that proves too slow for the time that is left is dropped.
func (r *run) search(ctx context.Context, j *job, seconds float64) error {
	start, c := time.Now(), r.newConfirmation(j)
	plans := len(c.plans())
	fits := func() bool {
		c.left = r.itinerary(j, plans, min(confirmShare*seconds, r.left()))
		return c.left.seconds() <= r.left()
	}
	if !fits() {
		return nil
	}
	if err := r.ledger.saveBefore(duration(seconds)); err != nil {
		return err
	}
	size, _ := j.sizeToSearch(seconds - c.left.seconds())
	b, err := r.bench(j, size, c.heuristic)
	if err != nil {
		return err
	}
	// The estimate may be far off, so correct it before relying on it to end in time.
	times, err := b.time(ctx, 3, j.Cache, false, b.reference)
	if err != nil {
		return err
	}
	if j.cost.Call = times[0].Median() * volume(j.Problem) / volume(size); !fits() {
		j.Verdict = TooSlow
		return nil
	}
	// A job that turns out slower than it seemed borrows from the later ones, so as to search at all.
	searching := max(seconds-time.Since(start).Seconds()-c.left.seconds(), seconds/4)
	c.winner = r.explore(ctx, j, b, startOf(r.model, j.Problem, r.Threads), min(searching, r.left()-c.left.seconds()))
	if j.Wrong = b.wrong; ctx.Err() != nil {
		return ctx.Err()
	}
	if size != j.Problem {
		j.Reduced = &size
		if b, err = r.bench(j, j.Problem, c.heuristic); err != nil {
			return err
		}
	}
	c.dropWrongPlans(b)
	r.pending = append(r.pending, c)
	return nil
}

// newConfirmation returns a job's contest as it is before the search.
func (r *run) newConfirmation(j *job) *confirmation {
	heuristic, entry := plans.Heuristic(j.Problem, plans.Host(), r.Threads), r.ledger.stored(j.Problem)
	c := &confirmation{job: j, entry: entry, contest: contest{heuristic: heuristic, winner: heuristic}}
	if chosen := r.unlisted.Explain(j.Problem).Plan; chosen != heuristic {
		c.modelled = &chosen
	}
	c.foreign = entry.Plan != nil && (entry.Plan.Threads > r.Threads || plans.Check(j.Problem, plans.Host(), *entry.Plan) != nil)
	if !c.foreign {
		c.stored, c.outdated = entry.Plan, entry.Measured.Baseline != "" && entry.Measured.Baseline != heuristic.String()
	}
	return c
}

// dropWrongPlans checks the contest's plans on a bench of the problem's own size.
func (c *confirmation) dropWrongPlans(b *bench) {
	b.wrong = c.Wrong
	if !b.right(c.winner) {
		c.winner = c.heuristic
	}
	if c.stored != nil && !b.right(*c.stored) {
		c.stored = nil
	}
	c.modelWrong = c.modelled != nil && !b.right(*c.modelled)
	c.Wrong = b.wrong
}

// bench returns a bench for j's problem, or for a reduced one, with the heuristic's plan as its reference.
func (r *run) bench(j *job, p profiles.Problem, heuristic profiles.Plan) (*bench, error) {
	setup := j.setup()
	if p != j.Problem {
		setup.StrideA, setup.StrideB, setup.StrideC = 0, 0, 0
		heuristic, _ = plans.Fit(p, plans.Host(), heuristic)
	}
	b, err := newBench(p, setup, r.Threads, r.Trial)
	if err != nil {
		return nil, err
	}
	return b, b.setReference(heuristic)
}
