package calls

import (
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/internal/trials"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/internal/race"
)

const (
	// A confirmation takes its pairs on leastVisits, each in a batch of its own, so that it sees the machine in
	// several moods. A visit has visitPairs, or for a range with many shapes up to mostVisitPairs.
	leastVisits                = 8
	visitPairs, mostVisitPairs = 8, 48
	// partPairs is the fewest that can tell that a plan loses in a part of its range.
	partPairs = 8
	// mostPairs bounds those that are kept of one plan.
	mostPairs = 4096
	// doubt is the share of a gain by which the next run of a program may differ.
	doubt = 0.25
)

// A task is the search of one range. It is racing, confirming its leader, or between the two.
type task struct {
	group
	search *race.Search
	// stored says that the profile had a plan for the range.
	stored bool

	// trial is what the program has been told to do. Its ID is 0 if that is nothing.
	trial trials.Trial
	// opening is the first call of a pair whose second is yet to come.
	opening trials.Sample

	race *race.Race
	// exhausted says that no plan is left to propose.
	exhausted bool
	// lastWin is the number of races when the leader last changed, and nextConfirmation that at which it is
	// next due to meet the heuristic.
	lastWin, nextConfirmation int

	// pairs are fresh ones of the heuristic and the plan confirming, and visit those of the visit under way.
	confirming   profiles.Plan
	pairs, visit []race.Pair
	// visitsLeft is 0 unless a confirmation is under way.
	visitsLeft int
	// entries are those of the last plan that was confirmed.
	entries []profiles.Entry

	// The rest is for a ration. lost is the seconds that the task's trials have cost the program, and
	// callSeconds the time of one call.
	lost, callSeconds float64
	rest              time.Duration
	restsUntil        time.Time
}

// pair takes a call of the task's trial. If that ends a pair, it returns the two times.
func (t *task) pair(s *trials.Sample) (race.Pair, bool) {
	opening := t.opening
	t.opening = *s
	if opening.Trial != s.Trial || opening.Turn^1 != s.Turn {
		return race.Pair{}, false
	}
	leader, challenger := &opening, s
	if opening.ByChallenger {
		leader, challenger = s, &opening
	}
	// A coarse clock may not have moved.
	pair := race.Pair{Shape: challenger.Shape, Baseline: max(leader.Took, 1).Seconds(), Challenger: max(challenger.Took, 1).Seconds()}
	// Neighbouring calls can differ in size. The coin makes the error of this scaling fall on both sides alike.
	pair.Baseline *= schedule.Work(challenger.Shape.Problem) / schedule.Work(leader.Shape.Problem)
	return pair, true
}

// add counts a pair towards the race or the confirmation.
func (t *task) add(challenger profiles.Plan, pair race.Pair) {
	t.callSeconds = pair.Baseline
	switch {
	case t.race != nil:
		t.race.Add(challenger, pair)
	case len(t.visit) < mostVisitPairs:
		t.visit = append(t.visit, pair)
	}
}

// judge moves the task on by the pairs that have come, and reports whether its entries have changed.
func (t *task) judge(board *trials.Board) (changed bool) {
	if board.Spent(&t.trial) {
		t.trial.ID = 0
	}
	switch {
	case t.race != nil && t.race.Judge():
		t.trial.ID = 0
		if t.race.Over() {
			t.endRace()
		}
	case t.visitsLeft > 0 && len(t.visit) >= t.pairsInVisit():
		t.keepVisit()
		t.visitsLeft--
		if t.visitsLeft == 0 {
			t.trial.ID = 0
			return t.conclude()
		}
	}
	return false
}

func (t *task) endRace() {
	if _, won := t.race.Winner(); won {
		t.race.Promote()
		t.lastWin = t.search.Races
	}
	t.race = nil
}

func (t *task) pairsInVisit() int { return min(max(t.shapes/2, visitPairs), mostVisitPairs) }

func (t *task) keepVisit() {
	t.pairs = append(t.pairs, t.visit...)
	t.pairs = t.pairs[max(len(t.pairs)-mostPairs, 0):]
	t.visit = nil
}

// confirmationDue reports whether the leader should meet the heuristic before the next race. Early leaders
// do so soon, so that a run which is cut short has something to save.
func (t *task) confirmationDue() bool {
	s := t.search
	switch {
	case s.Leader == race.Heuristic:
		return false
	case s.Leader != t.confirming:
		return s.Races >= t.nextConfirmation || t.exhausted
	}
	return s.Races >= t.nextConfirmation && !t.extent.Exact() // more pairs may reach more of its sizes
}

// startConfirmation has the leader meet the heuristic on so many visits. Its earlier pairs still count.
func (t *task) startConfirmation(visits int) {
	if t.search.Leader != t.confirming {
		t.confirming = t.search.Leader
		t.pairs, t.visit = nil, nil
	}
	t.race = nil
	t.trial.ID = 0
	t.visitsLeft = visits
	t.nextConfirmation = t.search.Races + t.search.Races/2 + 2
}

// conclude turns the pairs of a confirmation into entries, and reports whether the task has new ones.
func (t *task) conclude() bool {
	limit := t.key.threadLimit
	var won, lost []profiles.Entry
	for _, piece := range race.Pieces(t.pairs, partPairs) {
		gain := race.Gain(piece.Pairs, doubt)
		switch e, legal := piece.Entry(t.confirming, limit, gain); {
		case piece.Loses && t.stored: // or the stored plan, which is no better, could go on serving there
			lost = append(lost, race.HeuristicEntry(piece.Range, limit))
		case legal && !piece.Loses && gain.Faster():
			won = append(won, e)
		}
	}
	if won != nil {
		t.setEntries(append(won, lost...))
		return true
	}
	loses := len(t.pairs) > 0 && race.Gain(t.pairs, doubt).Slower()
	if loses {
		t.search.Leader = race.Heuristic
	}
	earlier := slices.IndexFunc(t.entries, func(e profiles.Entry) bool { return e.Plan != nil && *e.Plan != t.confirming })
	switch {
	case earlier >= 0: // what was confirmed then still stands
		if loses {
			t.search.StartFrom(*t.entries[earlier].Plan)
		}
		return false
	case loses:
		return t.keepHeuristic()
	}
	// A stored plan that has lost to one that does not beat the heuristic is no better than that either.
	beatStored := t.entries == nil && t.search.LeaderCost() < 1 && len(t.pairs) > 0
	return beatStored && t.keepHeuristic()
}

// keepHeuristic takes back any plan that the range has had, and reports whether that changes the task's entries.
func (t *task) keepHeuristic() bool {
	neverHadPlan := !t.stored && t.entries == nil
	takenBack := len(t.entries) == 1 && t.entries[0].Plan == nil && t.entries[0].Range() == t.extent
	if neverHadPlan || takenBack {
		return false
	}
	t.setEntries([]profiles.Entry{race.HeuristicEntry(t.extent, t.key.threadLimit)})
	return true
}

func (t *task) setEntries(entries []profiles.Entry) {
	for i := range entries {
		m := &entries[i].Measured
		m.UnderLoad = true
		m.Cache = plans.NewModel(nil, plans.Host()).StateOf(entries[i].Problem) // the nearest that "check --measure" can set up
	}
	t.entries = entries
}

// nextTrial returns what the program must do for the race or the confirmation under way, and the pairs that takes.
func (t *task) nextTrial() (trials.Trial, int) {
	trial := trials.Trial{Range: t.extent, ThreadLimit: t.key.threadLimit}
	if t.race == nil {
		trial.Leader, trial.Challengers = race.Heuristic, []profiles.Plan{t.confirming}
		return trial, t.pairsInVisit() - len(t.visit)
	}
	challengers, pairs := t.race.Wanted()
	trial.Leader, trial.Challengers = t.search.Leader, challengers
	return trial, len(challengers) * (pairs + pairs%2) // in whole rounds
}
