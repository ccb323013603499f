package calls

import (
	"math"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/internal/trials"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/internal/race"
)

// The gain from end to end is more than the calls' own: a plan also decides which core's cache holds the result
// for what comes next, and whether a worker is still awake. So the whole program takes turns, a stretch of calls
// at a time, with all the entries and with none, and each call is charged the time since the one before it.

const (
	// reach is how far into the program's own code a plan can make itself felt. The rest of a longer gap between
	// calls is a pause, which would only add noise to the side that it happens to fall on.
	reach = time.Millisecond
	// A stretch has stretchCalls, so that most calls follow one of their own side. That takes crowdedStretchCalls
	// if calls overlap. It has fewer if there would otherwise be less than leastStretches.
	stretchCalls, crowdedStretchCalls = 16, 256
	leastStretches                    = 200
	// The trial is cut into at least so many periods, and the spread of their gains gives the interval.
	leastPeriods = 10
	// leastRatios is the fewest that give one.
	leastRatios = 6
	// leastLikeness is the share of its time in products that the trial must spend as the whole run has.
	leastLikeness = 2.0 / 3
	// wholeDoubt is the share of the gain by which another run may differ, since the host moves the workers.
	wholeDoubt = 0.25
)

// A clock divides the program's time.
type clock struct {
	// products is the seconds in calls, between those within reach of a call, and paused the rest.
	products, between, paused float64
	calls                     int
}

func (c *clock) add(s *trials.Sample) {
	inProduct, between, paused := divide(s)
	c.products += inProduct.Seconds()
	c.between += between.Seconds()
	c.paused += paused.Seconds()
	c.calls++
}

// divide splits the time since the end of the call before a sample's.
func divide(s *trials.Sample) (inProduct, between, paused time.Duration) {
	inProduct = min(s.Took, s.Elapsed)
	gap := s.Elapsed - inProduct
	between = min(gap, reach)
	return inProduct, between, gap - between
}

func (c *clock) total() float64 { return c.products + c.between + c.paused }

// Exited collects the last calls of a program that has ended or is about to be stopped, and counts the time since those.
func (s *Search) Exited(idle time.Duration) {
	s.board.Collect(s.take)
	s.clock.paused += idle.Seconds()
}

// Calls returns the number that have been timed.
func (s *Search) Calls() int { return s.clock.calls }

// ProductShare returns the share of the program's time that is in products.
func (s *Search) ProductShare() float64 { return s.clock.products / s.clock.total() }

// A wholeTrial adds up the times of both sides, for each period and range.
type wholeTrial struct {
	// A period has so many stretches. That doubles whenever the periods have grown to twice their number.
	stretches uint64
	periods   []sums
}

// sums has the untuned side and the tuned side of each range.
type sums map[groupKey][2]sum

func (s sums) add(group groupKey, side int, more sum) {
	sides := s[group]
	sides[side].work += more.work
	sides[side].inProducts += more.inProducts
	sides[side].elapsed += more.elapsed
	s[group] = sides
}

type sum struct{ work, inProducts, elapsed float64 }

// StartWhole has the program take turns between some entries, in the order of precedence, and the heuristic.
// The trial should last for about a length of time, in which [Search.Step] only collects.
func (s *Search) StartWhole(serving []Served, length time.Duration) error {
	stretch := stretchCalls
	if s.crowded > 0.5 {
		stretch = crowdedStretchCalls
	}
	expected := float64(s.clock.calls) / s.clock.total() * length.Seconds()
	orders := trials.Orders{Stretch: min(max(int(expected/leastStretches), 1), stretch)}
	for _, served := range serving {
		e := served.Entry
		trial := trials.Trial{Range: e.Range(), ThreadLimit: e.ThreadLimit, Challengers: []profiles.Plan{race.Heuristic}}
		if e.Plan != nil {
			trial.Challengers[0] = *e.Plan
		}
		orders.Trials = append(orders.Trials, trial)
	}
	s.whole = &wholeTrial{stretches: trials.RoundCalls}
	return s.board.Post(orders)
}

func (w *wholeTrial) add(s *trials.Sample, group groupKey) {
	if !s.Stretched {
		return
	}
	for s.Turn/w.stretches >= 2*leastPeriods {
		w.mergePeriods()
	}
	period := int(s.Turn / w.stretches)
	for len(w.periods) <= period {
		w.periods = append(w.periods, sums{})
	}
	side := 0
	if s.ByChallenger {
		side = 1
	}
	inProduct, between, _ := divide(s)
	w.periods[period].add(group, side, sum{
		work: schedule.Work(s.Shape.Problem), inProducts: inProduct.Seconds(), elapsed: (inProduct + between).Seconds(),
	})
}

// mergePeriods makes one of every two.
func (w *wholeTrial) mergePeriods() {
	var merged []sums
	for two := range slices.Chunk(w.periods, 2) {
		both := sums{}
		for _, period := range two {
			for group, sides := range period {
				both.add(group, 0, sides[0])
				both.add(group, 1, sides[1])
			}
		}
		merged = append(merged, both)
	}
	w.periods = merged
	w.stretches *= 2
}

// WholeGains returns what the trial of [Search.StartWhole] has shown: the gain of the whole program from its start
// to its exit, and that of its products alone. Both are zero if the program made too few calls to tell, or
// did other work in the trial than before it.
func (s *Search) WholeGains() (endToEnd, products paired.Gain) {
	elapsed := s.whole.ratios(func(side sum) float64 { return side.elapsed })
	inProducts := s.whole.ratios(func(side sum) float64 { return side.inProducts })
	if min(len(elapsed), len(inProducts)) < leastRatios || s.likeness() < leastLikeness {
		return paired.Gain{}, paired.Gain{}
	}
	paused := s.clock.paused / s.clock.total()
	withPauses := func(gain float64) float64 { return 1 / (paused + (1-paused)/gain) }
	for i, ratio := range elapsed {
		elapsed[i] = withPauses(ratio)
	}
	return paired.Lasting(elapsed, paired.Confidence, wholeDoubt), paired.Lasting(inProducts, paired.Confidence, wholeDoubt)
}

// likeness returns how far the trial's time in products is divided among the ranges as the whole run's is, from 0 to 1.
func (s *Search) likeness() (overlap float64) {
	inRun, inTrial := map[groupKey]float64{}, map[groupKey]float64{}
	for _, use := range s.usage.uses {
		inRun[use.group] += use.seconds / s.usage.seconds
	}
	var trialSeconds float64
	for _, period := range s.whole.periods {
		for group, sides := range period {
			seconds := sides[0].inProducts + sides[1].inProducts
			inTrial[group] += seconds
			trialSeconds += seconds
		}
	}
	for group, seconds := range inTrial {
		overlap += min(seconds/trialSeconds, inRun[group])
	}
	return overlap
}

// ratios returns each period's untuned seconds over its tuned seconds. The sides do not get quite the same calls,
// so each range's time for a unit of work is applied to the work that both sides did in it.
func (w *wholeTrial) ratios(seconds func(sum) float64) (ratios []float64) {
	for _, sums := range w.periods {
		var untuned, tuned float64
		for _, sides := range sums {
			if sides[0].work == 0 || sides[1].work == 0 {
				continue
			}
			work := sides[0].work + sides[1].work
			untuned += work * seconds(sides[0]) / sides[0].work
			tuned += work * seconds(sides[1]) / sides[1].work
		}
		if ratio := untuned / tuned; ratio > 0 && !math.IsInf(ratio, 1) {
			ratios = append(ratios, ratio)
		}
	}
	return ratios
}
