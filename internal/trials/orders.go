// Package trials is how a tuner tries plans on a program's own calls.
//
// The two share a [Board]. The tuner posts [Orders] on it, which say what plans to try for which ranges. The
// program's engines follow those, time their calls, and leave a [Sample] of each for the tuner to collect:
//
//	tuner ── Post ──▶ orders ── Pick ───▶ engine
//	tuner ◀─ Collect ─ samples ◀─ Report ─ engine
//
// Neither waits for the other. For live tuning the board is ordinary memory. For a program that "autotune
// tune" has started it is a mapped file, so no sample is lost when the program exits, and a trial carries on
// in its next run.
package trials

import (
	"slices"

	"github.com/autotune/autotune/profiles"
)

// Orders is all that a tuner wants of a program for the time being. It does not change once it is posted.
type Orders struct {
	// A call belongs to the first of the Trials that takes it.
	Trials []Trial
	// Stretch, if not 0, has all trials change sides together, after so many of the program's calls.
	// Otherwise each trial changes sides by itself, from one of its calls to the next.
	Stretch int
	// SampleWork, if not 0, has one call timed in every so many multiply-adds, besides those of the trials.
	// Otherwise every call is timed.
	SampleWork float64

	// Generation tells these orders from the board's earlier ones.
	Generation uint32 `json:"-"`
}

// A Trial has a range's calls take turns between a leader and its challengers. The zero plan stands
// for the heuristic's, whatever that is for each call.
type Trial struct {
	// ID is from [Board.NewTrial].
	ID          uint32
	Range       profiles.Range
	ThreadLimit int
	Leader      profiles.Plan
	Challengers []profiles.Plan
	// Calls, if not 0, is how many the trial may take.
	Calls uint64
}

// Find returns the place of the trial that takes a call, or -1.
func (o *Orders) Find(shape profiles.Shape, threadLimit int) int {
	return slices.IndexFunc(o.Trials, func(t Trial) bool {
		return t.ThreadLimit == threadLimit && len(t.Challengers) > 0 && t.Range.Contains(shape)
	})
}

// RoundCalls is the length of a round: two pairs of calls, of which the second mirrors the first. So whatever
// favours one place in the program falls on the leader as often as on the challenger.
const RoundCalls = 4

// Challenger returns the plan that meets the leader at a turn. Each has a round, and then the next has.
func (t *Trial) Challenger(turn uint64) *profiles.Plan {
	return &t.Challengers[turn/RoundCalls%uint64(len(t.Challengers))]
}

// challengerServes reports whether a turn is the challenger's. A coin decides which side opens each round. It
// is a hash, so that goroutines and processes agree on it without a word.
func challengerServes(trial uint32, turn uint64) bool {
	const mix = 0x9e3779b97f4a7c15
	coin := (turn/RoundCalls + uint64(trial)<<32) * mix
	coin = (coin ^ coin>>29) * mix
	challengerOpens := coin>>63 == 1
	place := turn % RoundCalls
	return challengerOpens == (place == 0 || place == RoundCalls-1)
}
