package calls

import (
	"cmp"
	"slices"
	"time"

	"github.com/autotune/autotune/tuner/internal/race"
)

const (
	// Under a ration, one call is timed in every sampleWork multiply-adds, which take a millisecond or two. The
	// shares of the time are those of about the last recentSeconds in products.
	sampleWork    = 128 << 20
	recentSeconds = 30

	// mostCredit is the seconds that can be saved up for trials.
	mostCredit = 0.05
	// callCost is the most seconds that it takes to give a call another plan and time it.
	callCost = 1e-6
	// usualLoss is the share of a call's time that a pair is expected to lose.
	usualLoss = 0.2

	// After so many races without a new leader a range rests, each time for twice as long.
	fruitlessRaces = 16
	firstRest      = 2 * time.Minute
	longestRest    = time.Hour
)

// A ration keeps what trials cost a program within a share of its time in products. The zero value has no limit.
type ration struct {
	share float64
	// credit is the seconds that trials may still lose, and reserved what those of this step are expected to.
	credit, reserved float64
}

func (r *ration) isLimited() bool { return r.share > 0 }

// earn adds the share of so many seconds in products.
func (r *ration) earn(seconds float64) { r.credit = min(r.credit+r.share*seconds, mostCredit) }

// chargeSince pays for the search's own work in a step.
func (r *ration) chargeSince(start time.Time) {
	const most = 20 * time.Millisecond // any longer was spent descheduled
	r.credit -= min(time.Since(start), most).Seconds()
	r.reserved = 0
}

// chargePair pays for what the slower side of a pair has lost. Noise makes that err on the safe side.
func (r *ration) chargePair(t *task, pair race.Pair, demand float32) {
	lost := pair.Challenger - pair.Baseline
	if t.race == nil { // the heuristic has stood in for the range's best plan
		lost = -lost
	}
	lost = max(lost, 0)/max(float64(demand), 1) + 2*callCost
	r.credit -= lost
	t.lost += lost
}

// inTurn orders tasks so that each gets to lose in proportion to its share of the time.
func (r *ration) inTurn(tasks []*task) []*task {
	if !r.isLimited() {
		return tasks
	}
	return slices.SortedStableFunc(slices.Values(tasks), func(a, b *task) int {
		return cmp.Compare(a.lost*b.seconds, b.lost*a.seconds)
	})
}

// allows reports whether there is credit for another trial.
func (r *ration) allows() bool { return !r.isLimited() || r.credit > r.reserved }

func (r *ration) reserve(t *task, pairs int) {
	r.reserved += float64(pairs) * (usualLoss*t.callSeconds + 2*callCost)
}

// rests reports whether a task should have no race for now.
func (r *ration) rests(t *task) bool {
	if r.isLimited() && t.search.Races-t.lastWin >= fruitlessRaces {
		t.lastWin = t.search.Races
		t.nextConfirmation = 0
		t.rest = min(max(2*t.rest, firstRest), longestRest)
		t.restsUntil = time.Now().Add(t.rest)
	}
	return time.Now().Before(t.restsUntil)
}
