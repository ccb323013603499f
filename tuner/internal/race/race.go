package race

import (
	"cmp"
	"math"
	"slices"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
)

// A Pair is the seconds that two plans took on a shape, side by side.
type Pair struct {
	Shape                profiles.Shape
	Baseline, Challenger float64
}

// A Heat ends once each challenger has so many Pairs in all, and drops those whose gain is under Least.
type Heat struct {
	Pairs int
	Least float64
}

// leastGain is the smallest that makes a plan the leader.
const leastGain = 1.01

// The heats of a race. Gains that differ from size to size, and calls amid a program, take more pairs
// to tell apart than one problem does that is timed alone.
var (
	Short = []Heat{{1, 0.97}, {3, 1}, {7, leastGain}, {15, leastGain}}
	Long  = []Heat{{2, 0.95}, {6, 1}, {16, leastGain}, {40, leastGain}}
)

// A Race sets challengers against a search's leader, in heats. After each, those that are behind drop out,
// and so does the slower half. One that stays ahead to the end wins.
type Race struct {
	search *Search
	heats  []Heat
	heat   int
	// entered has all the challengers, and running those that have not dropped out.
	entered, running []*entrant
}

type entrant struct {
	plan profiles.Plan
	// ratios and leaderSeconds have an element for each pair.
	ratios, leaderSeconds []float64
	// gain is over the leader, and lead is that less what distant cores could cost. Both are as of the last heat.
	gain, lead float64
}

// NewRace starts one. The search must have no other under way.
func (s *Search) NewRace(challengers []profiles.Plan, heats []Heat) *Race {
	r := &Race{search: s, heats: heats}
	for _, plan := range challengers {
		r.entered = append(r.entered, &entrant{plan: plan})
	}
	r.running = slices.Clone(r.entered)
	return r
}

// Over reports whether the race needs no more pairs.
func (r *Race) Over() bool { return len(r.running) == 0 || r.heat == len(r.heats) }

// Wanted returns the challengers that lack pairs in this heat, and the most that any lacks.
func (r *Race) Wanted() (challengers []profiles.Plan, pairs int) {
	for _, e := range r.running {
		if lacks := r.heats[r.heat].Pairs - len(e.ratios); lacks > 0 {
			challengers = append(challengers, e.plan)
			pairs = max(pairs, lacks)
		}
	}
	return challengers, pairs
}

// Add takes a pair of the leader and a challenger, unless that has enough for the whole race.
func (r *Race) Add(challenger profiles.Plan, pair Pair) {
	for _, e := range r.running {
		if e.plan == challenger && len(e.ratios) < r.heats[len(r.heats)-1].Pairs {
			e.ratios = append(e.ratios, pair.Baseline/pair.Challenger)
			e.leaderSeconds = append(e.leaderSeconds, pair.Baseline)
		}
	}
}

// Judge ends each heat that has its pairs, and reports whether there was any.
func (r *Race) Judge() (judged bool) {
	for !r.Over() {
		if _, lacking := r.Wanted(); lacking > 0 {
			break
		}
		r.endHeat()
		judged = true
	}
	if judged && r.Over() {
		r.search.Races++
		for _, e := range r.entered {
			r.search.note(e.plan, r.search.leaderCost/e.gain)
		}
	}
	return judged
}

func (r *Race) endHeat() {
	s := r.search
	for _, e := range r.running {
		// The workers may be near now and far later, so a plan carries what it would then lose beyond the leader.
		risk := plans.DistantLoss(s.Problem, s.Fitted(e.plan), s.Fitted(s.Leader)) / paired.Median(e.leaderSeconds)
		e.gain = paired.Centre(e.ratios)
		e.lead = 1 / (1/e.gain + risk)
	}
	slices.SortFunc(r.running, func(a, b *entrant) int { return cmp.Compare(b.lead, a.lead) })
	fasterHalf := r.running[:(len(r.running)+1)/2]
	r.running = slices.DeleteFunc(fasterHalf, func(e *entrant) bool { return e.lead < r.heats[r.heat].Least })

	clearWin := math.Inf(1) // which needs no more heats
	if r.heat > 0 {
		clearWin = 1 + 0.2/float64(r.heat)
	}
	r.heat++
	if len(r.running) > 0 && r.running[0].lead > clearWin {
		r.heat = len(r.heats)
	}
}

// Gains returns the challengers of a race that is over, and the gain of each over the leader.
func (r *Race) Gains() (challengers []profiles.Plan, gains []float64) {
	for _, e := range r.entered {
		challengers = append(challengers, e.plan)
		gains = append(gains, e.gain)
	}
	return challengers, gains
}

// Winner returns the challenger that has beaten the leader in a race that is over, if any has.
func (r *Race) Winner() (profiles.Plan, bool) {
	if len(r.running) == 0 {
		return profiles.Plan{}, false
	}
	return r.running[0].plan, true
}

// Promote makes the winner, which there must be, the leader.
func (r *Race) Promote() {
	r.search.Leader = r.running[0].plan
	r.search.leaderCost /= r.running[0].gain
}
