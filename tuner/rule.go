package tuner

import (
	"slices"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
)

const (
	// confidence is that of every interval.
	confidence = 0.95
	// leastGain is the smallest worth a plan. The whole interval must lie above it.
	leastGain = 1.01
	// likelyLoss is the ratio in the opposite cache state that a new plan must reach. There are so few
	// rounds there that the interval of a plain loser can reach past 1.
	likelyLoss = 0.97
)

// A contest is a search's winner against the heuristic, the cost model's choice and any stored plan.
type contest struct {
	heuristic, winner profiles.Plan
	stored            *profiles.Plan
	// modelled is the cost model's choice, if that departs from the heuristic's. modelWrong says that its result does too.
	modelled   *profiles.Plan
	modelWrong bool
	// outdated says that the stored plan beat another heuristic than today's.
	outdated bool
	// own and opposite hold the times of the plans in the two cache states.
	own, opposite measure.Visits
}

// plans returns those to time. If the winner is the heuristic it meets itself, which still measures
// its speed and the noise.
func (c *contest) plans() []profiles.Plan {
	plans := []profiles.Plan{c.heuristic, c.winner}
	for _, plan := range []*profiles.Plan{c.stored, c.modelled} {
		if plan != nil && !slices.Contains(plans, *plan) {
			plans = append(plans, *plan)
		}
	}
	return plans
}

// open reports whether anything but the heuristic could win.
func (c *contest) open() bool { return c.winner != c.heuristic || len(c.plans()) > 2 }

func (c *contest) place(plan profiles.Plan) int { return slices.Index(c.plans(), plan) }

func (c *contest) gain(v measure.Visits, baseline, candidate profiles.Plan) paired.Gain {
	return v.Gain(c.place(baseline), c.place(candidate), confidence)
}

// detectable returns the smallest gain that would have been kept, given the noise.
func (c *contest) detectable() float64 {
	g := c.own.Gain(0, 1, confidence)
	return leastGain * g.Ratio / g.Low
}

// rule returns the verdict, and the plan of the entry unless the problem needs none.
func (c *contest) rule() (Verdict, *profiles.Plan) {
	verdict := NoGain
	for _, plan := range c.contenders() {
		switch there := c.gain(c.opposite, c.heuristic, plan); {
		case there.Slower():
		case samePlan(&plan, c.stored):
			return Kept, &plan
		case there.Ratio >= likelyLoss:
			return Tuned, &plan
		}
		verdict = LosesOpposite
	}
	switch {
	case c.modelled != nil && !c.modelStands():
		return Pinned, &c.heuristic
	case c.stored != nil:
		return Removed, nil
	}
	return verdict, nil
}

// modelStands reports whether the cost model departs from the heuristic, and may. Once it has lost, it must win.
func (c *contest) modelStands() bool {
	if c.modelled == nil || c.modelWrong {
		return false
	}
	here, there := c.gain(c.own, c.heuristic, *c.modelled), c.gain(c.opposite, c.heuristic, *c.modelled)
	return here.Faster() || !here.Slower() && !there.Slower() && !samePlan(c.stored, &c.heuristic)
}

// contenders returns the plans that pass in the problem's own cache state, in order of precedence.
// A new plan must show a gain, over the cost model too. A stored one that has done so before must only not lose.
func (c *contest) contenders() (plans []profiles.Plan) {
	overModel := func(plan profiles.Plan) paired.Gain {
		if c.modelStands() {
			return c.gain(c.own, *c.modelled, plan)
		}
		return c.gain(c.own, c.heuristic, plan)
	}
	if c.stored != nil && *c.stored != c.heuristic && !overModel(*c.stored).Slower() {
		if g := c.gain(c.own, c.heuristic, *c.stored); worthwhile(g) || !c.outdated && !g.Slower() {
			plans = append(plans, *c.stored)
		}
	}
	if c.winner != c.heuristic && !samePlan(&c.winner, c.stored) && worthwhile(c.gain(c.own, c.heuristic, c.winner)) && worthwhile(overModel(c.winner)) {
		plans = append(plans, c.winner)
		if len(plans) == 2 && worthwhile(c.gain(c.own, *c.stored, c.winner)) {
			slices.Reverse(plans)
		}
	}
	return plans
}

func worthwhile(g paired.Gain) bool { return g.Low >= leastGain }
