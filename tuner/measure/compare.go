package measure

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
)

const (
	// A comparison has mostVisits, or as few as [LeastVisits] once it has taken enoughTime. How long it is
	// never depends on what it shows: looking until a gain appears would find one.
	mostVisits = 16
	enoughTime = 500 * time.Millisecond
	// VisitsOfShape is how many in a row go to each of several shapes, which may come to more than mostVisits.
	VisitsOfShape = 2
	// A visit has mostRounds, or as few as two once it has taken visitTime for each plan.
	mostRounds = 16
	visitTime  = 2 * time.Millisecond
	// Visits are from leastGap to about mostGap apart, so that they see a shared host in several moods.
	leastGap, mostGap = 10 * time.Millisecond, 250 * time.Millisecond
	// ComparisonPauses is the most time that [Compare] waits between visits.
	ComparisonPauses = 2 * mostVisits * leastGap

	// ShortSample is how long a batch of warm calls lasts when plans are compared. Many short samples
	// tell more than a few long ones, since fewer of them are disturbed.
	ShortSample = 100 * time.Microsecond
)

// A Timer is [Visit.Time], or something that wraps it.
type Timer func(v *Visit, ctx context.Context, o Options, cache profiles.CacheState, plans ...profiles.Plan) ([]Times, error)

// A Comparison times plans against the first of them, the baseline, on one shape or on several of a range.
type Comparison struct {
	// Shapes are visited in turn, and their strides take the place of the setup's.
	Shapes  []profiles.Shape
	Setup   Setup
	Threads int
	// Plans are fitted to each shape. The heuristic's stands in for one that cannot run it, such as the zero plan.
	Plans []profiles.Plan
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
		group = slices.DeleteFunc(group, (*Comparison).complete)
		if len(group) > 0 {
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

// ShapeOf returns the shape of a visit, counted from 0.
func (c *Comparison) ShapeOf(visit int) profiles.Shape {
	return c.Shapes[visit/VisitsOfShape%len(c.Shapes)]
}

// visitsFor returns the most visits of a comparison with so many shapes and rounds.
func visitsFor(shapes, rounds int) int {
	visits := max(mostVisits, VisitsOfShape*shapes)
	if rounds > 0 {
		return min(rounds, visits)
	}
	return visits
}

func (c *Comparison) complete() bool {
	visited := c.Visited()
	endsShape := len(c.Shapes) == 1 || visited%VisitsOfShape == 0
	longEnough := c.Rounds == 0 && visited >= LeastVisits && endsShape && c.spent >= enoughTime
	return longEnough || visited == visitsFor(len(c.Shapes), c.Rounds)
}

// Visit adds one visit. The first to each shape also checks the plans' results.
func (c *Comparison) Visit(ctx context.Context) error {
	start, timer := time.Now(), c.Timer
	if timer == nil {
		timer = (*Visit).Time
	}
	visited := c.Visited()
	shape := c.ShapeOf(visited)
	v, err := NewVisit(shape.Problem, c.Setup.WithStrides(shape.Strides), c.Threads)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	fitted := make([]profiles.Plan, len(c.Plans))
	for i, plan := range c.Plans {
		fitted[i] = plans.FitOrHeuristic(shape.Problem, plan, c.Threads)
	}
	if visited%VisitsOfShape == 0 && visited < VisitsOfShape*len(c.Shapes) {
		err = v.CheckPlans(c.Threads, fitted...)
	}
	if c.Visits == nil {
		c.Visits = make([]Visits, len(c.States))
	}
	o := Options{Rounds: mostRounds, LeastRounds: 2, Budget: time.Duration(len(c.Plans)) * visitTime, Sample: ShortSample}
	if c.Rounds > 0 {
		o.Rounds, o.Budget = (c.Rounds+visited)/visitsFor(len(c.Shapes), c.Rounds), 0
	}
	times := make([][]Times, len(c.States))
	for i := 0; i < len(times) && err == nil; i++ {
		times[i], err = timer(v, ctx, o, c.States[i], fitted...)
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
	for state, visits := range c.Visits {
		gains = append(gains, paired.Lasting(visits.ratios(0, plan), paired.Confidence, c.Doubt(plan, state)))
	}
	return gains
}

// Doubt returns the share of a plan's gain in a state by which another comparison may differ from all the visits.
func (c *Comparison) Doubt(plan, state int) float64 {
	threadsOf := func(plan int) int { return plans.FitOrHeuristic(c.Shapes[0].Problem, c.Plans[plan], c.Threads).Threads }
	doubt := usualDoubt
	if max(threadsOf(0), threadsOf(plan)) > 1 { // the host moves the workers within minutes
		doubt += usualDoubt
	}
	if c.States[state] == profiles.Cold { // the memory system is shared with other work
		doubt += usualDoubt
	}
	return doubt
}

// InProgram widens the interval of a gain, so that it holds what a program measures. A program lays out its operands
// in one way where visits try many, and they go cold in other ways than by eviction. Either can take a gain
// away or double it, so the interval of a plan that has won may reach below 1.
func InProgram(gain paired.Gain, state profiles.CacheState) paired.Gain {
	if state == profiles.Warm {
		return gain.Widened(0.03, 0)
	}
	return gain.Widened(0.05, 0.5)
}
