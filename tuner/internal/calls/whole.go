package calls

import (
	"math"
	"time"

	"github.com/autotune/autotune/internal/plans"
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
	// The trial is cut into so many periods, and the spread of their gains gives the interval.
	periods = 12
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

// Exited collects the last calls of a program that has ended, and counts the time from those to its exit.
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
	start  time.Time
	length time.Duration
	sums   [periods]map[groupKey]*[2]sum // untuned, and tuned
}

type sum struct{ work, inProducts, elapsed float64 }

// StartWhole has the program take turns between some entries, in the order of precedence, and the heuristic.
// The trial should last for about a length of time, in which [Search.Step] only collects.
func (s *Search) StartWhole(serving []Share, length time.Duration) error {
	stretch := stretchCalls
	if s.crowded > 0.5 {
		stretch = crowdedStretchCalls
	}
	expected := float64(s.clock.calls) / s.clock.total() * length.Seconds()
	orders := trials.Orders{Stretch: min(max(int(expected/leastStretches), 1), stretch)}
	for _, share := range serving {
		e := share.Entry
		trial := trials.Trial{Range: e.Range(), ThreadLimit: e.ThreadLimit, Challengers: []profiles.Plan{race.Heuristic}}
		if e.Plan != nil {
			trial.Challengers[0] = *e.Plan
		}
		orders.Trials = append(orders.Trials, trial)
	}
	s.whole = &wholeTrial{start: time.Now(), length: length}
	return s.board.Post(orders)
}

func (w *wholeTrial) add(s *trials.Sample, group groupKey) {
	if !s.Stretched {
		return
	}
	period := min(int(periods*time.Since(w.start)/w.length), periods-1)
	if w.sums[period] == nil {
		w.sums[period] = map[groupKey]*[2]sum{}
	}
	if w.sums[period][group] == nil {
		w.sums[period][group] = new([2]sum)
	}
	side := &w.sums[period][group][0]
	if s.ByChallenger {
		side = &w.sums[period][group][1]
	}
	inProduct, between, _ := divide(s)
	side.work += plans.Work(s.Shape.Problem)
	side.inProducts += inProduct.Seconds()
	side.elapsed += (inProduct + between).Seconds()
}

// WholeGains returns what the trial of [Search.StartWhole] has shown: the gain of the whole program from its start
// to its exit, and that of its products alone. Both are zero if the program made too few calls to tell.
func (s *Search) WholeGains() (endToEnd, products paired.Gain) {
	elapsed := s.whole.ratios(func(side sum) float64 { return side.elapsed })
	inProducts := s.whole.ratios(func(side sum) float64 { return side.inProducts })
	if len(elapsed) == 0 || len(inProducts) == 0 {
		return paired.Gain{}, paired.Gain{}
	}
	paused := s.clock.paused / s.clock.total()
	withPauses := func(gain float64) float64 { return 1 / (paused + (1-paused)/gain) }
	for i, ratio := range elapsed {
		elapsed[i] = withPauses(ratio)
	}
	return paired.Lasting(elapsed, paired.Confidence, wholeDoubt), paired.Lasting(inProducts, paired.Confidence, wholeDoubt)
}

// ratios returns each period's untuned seconds over its tuned seconds. The sides do not get quite the same calls,
// so each range's time for a unit of work is applied to the work that both sides did in it.
func (w *wholeTrial) ratios(seconds func(sum) float64) (ratios []float64) {
	for _, sums := range w.sums {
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
