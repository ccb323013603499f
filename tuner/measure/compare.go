package measure

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
)

// Confidence is that of the intervals that tuning and benchmarks state.
const Confidence = 0.95

const (
	// A comparison has mostVisits, or as few as [LeastVisits] once it has taken enoughTime. How long it is
	// never depends on what it shows: looking until a gain appears would find one.
	mostVisits = 16
	enoughTime = 500 * time.Millisecond
	// A visit has mostRounds, or as few as two once it has taken visitTime for each plan.
	mostRounds = 16
	visitTime  = 2 * time.Millisecond
	// Visits are from leastGap to about mostGap apart, so that they see a shared host in several moods.
	leastGap, mostGap = 10 * time.Millisecond, 250 * time.Millisecond
	// ComparisonPauses is the most time that [Compare] waits between visits.
	ComparisonPauses = mostVisits * leastGap

	// ShortSample is how long a batch of warm calls lasts when plans are compared. Many short samples
	// tell more than a few long ones, since fewer of them are disturbed.
	ShortSample = 100 * time.Microsecond
)

// A Timer is [Visit.Time], or something that wraps it.
type Timer func(v *Visit, ctx context.Context, o Options, cache profiles.CacheState, plans ...profiles.Plan) ([]Times, error)

// A Comparison times plans of one problem against the first of them, the baseline.
type Comparison struct {
	Problem profiles.Problem
	Setup   Setup
	Threads int
	Plans   []profiles.Plan
	// States are the cache states to compare them in.
	States []profiles.CacheState
	// Rounds, if not 0, is their number on all visits together.
	Rounds int
	// Timer, if not nil, takes the samples.
	Timer Timer

	// Visits holds the times in each of the states.
	Visits []Visits
	spent  time.Duration
}

// Compare visits the comparisons by turns until they are complete. It takes them in groups, from the
// first, so if ctx ends only one group is cut short.
func Compare(ctx context.Context, comparisons ...*Comparison) error {
	var group []*Comparison
	for len(comparisons)+len(group) > 0 {
		start, admit := time.Now(), len(group) == 0
		for i := 0; i < len(group) || admit && len(comparisons) > 0 && time.Since(start) < mostGap; i++ {
			if i == len(group) {
				group, comparisons = append(group, comparisons[0]), comparisons[1:]
			}
			if err := group[i].Visit(ctx); err != nil {
				return err
			}
		}
		if group = slices.DeleteFunc(group, (*Comparison).complete); len(group) > 0 {
			time.Sleep(leastGap - time.Since(start))
		}
	}
	return nil
}

// Visited returns the number of visits so far.
func (c *Comparison) Visited() int {
	if c.Visits == nil {
		return 0
	}
	return len(c.Visits[0])
}

func (c *Comparison) complete() bool {
	if c.Rounds > 0 {
		return c.Visited() == min(c.Rounds, mostVisits)
	}
	return c.Visited() == mostVisits || c.Visited() >= LeastVisits && c.spent >= enoughTime
}

// Visit adds one visit. The first also checks the plans' results.
func (c *Comparison) Visit(ctx context.Context) error {
	start, timer := time.Now(), c.Timer
	if timer == nil {
		timer = (*Visit).Time
	}
	v, err := NewVisit(c.Problem, c.Setup, c.Threads)
	if err = cmp.Or(ctx.Err(), err); err == nil && c.Visits == nil {
		err, c.Visits = v.CheckPlans(c.Threads, c.Plans...), make([]Visits, len(c.States))
	}
	o := Options{Rounds: mostRounds, LeastRounds: 2, Budget: time.Duration(len(c.Plans)) * visitTime, Sample: ShortSample}
	if visits := min(c.Rounds, mostVisits); visits > 0 {
		o.Rounds, o.Budget = (c.Rounds+c.Visited())/visits, 0
	}
	times := make([][]Times, len(c.States))
	for i := 0; i < len(times) && err == nil; i++ {
		times[i], err = timer(v, ctx, o, c.States[i], c.Plans...)
	}
	if err != nil {
		return err
	}
	for i := range times {
		c.Visits[i] = append(c.Visits[i], times[i])
	}
	c.spent += time.Since(start)
	return nil
}

// Gains returns a plan's gain over the baseline in each of the states. It needs a visit.
func (c *Comparison) Gains(plan int) (gains []paired.Gain) {
	for i, visits := range c.Visits {
		doubt := usualDoubt
		if max(c.Plans[0].Threads, c.Plans[plan].Threads) > 1 { // the host moves the workers within minutes
			doubt += usualDoubt
		}
		if c.States[i] == profiles.Cold { // a program's operands go cold in other ways than by eviction
			doubt += usualDoubt
		}
		gains = append(gains, paired.Lasting(visits.ratios(0, plan), Confidence, doubt))
	}
	return gains
}
