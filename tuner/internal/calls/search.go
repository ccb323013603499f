// Package calls runs the search of package race on a program's own calls. It serves "autotune tune -- COMMAND",
// which takes every call, and live tuning, which has a ration.
//
// All ranges are on trial at once. Within one, consecutive calls make a pair, and a coin gives one of the two to
// the leader and the other to a challenger. Each call is timed where it stands, so nothing has to be guessed about
// the state of the caches. About ten times a second, [Search.Step] collects the timings, judges the heats that
// are complete, and posts the next challengers.
package calls

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/trials"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search"
	"github.com/autotune/autotune/tuner/internal/race"
)

const (
	// A range is searched if it has leastShare of the time in products, and is among the mostTasks heaviest.
	leastShare = 0.0005
	mostTasks  = 256
	// The calls are grouped again once an eighth of them are new, or any are and regroupSteps have passed.
	regroupSteps = 20
	// loadSamples is about how many decide whether the program's own goroutines fill the cores.
	loadSamples = 256
)

// Options says how to search.
type Options struct {
	// Stored returns the plan that a profile has for a call, if it has one. The search starts from that.
	Stored func(shape profiles.Shape, threadLimit int) (profiles.Plan, bool)
	// Model returns the cost model that proposes plans under a thread limit.
	Model func(threadLimit int) *plans.Model
	// Strategy, if not nil, proposes all plans.
	Strategy search.Strategy
	// Busy says that other work competes for the cores. Each range's threads then stay as they are, and so does a
	// stored plan that has other threads than the heuristic's.
	Busy bool
	// Ration, if not 0, is the share of the time in products that trials may lose.
	Ration float64
	// Timed, if not nil, is called for each call that a trial has timed.
	Timed func(p profiles.Problem, plan profiles.Plan, confirming bool, seconds float64)
}

// A Search tunes the ranges of the program at the other side of a board.
type Search struct {
	Options
	board *trials.Board

	usage usage
	clock clock
	// crowded is the share of recent calls that found the cores full.
	crowded        float64
	ration         ration
	loadsNoProfile bool

	tasks    []*task // from the heaviest
	byTrial  map[uint32]*task
	steps    int
	grouped  int // the step at which the calls were last grouped
	tried    int // plans, by tasks that are gone
	closing  bool
	whole    *wholeTrial
	isPosted bool // says that the board has today's trials
}

// A Finding is what should take the place of all that a profile has for a range.
type Finding struct {
	Range       profiles.Range
	ThreadLimit int
	// Entries has ones without a plan where the heuristic has won sizes back. It may be empty.
	Entries []profiles.Entry
}

// New returns a search that has yet to take its first step.
func New(board *trials.Board, o Options) *Search {
	return &Search{Options: o, board: board, usage: usage{uses: map[call]*use{}, stored: o.Stored}, ration: ration{share: o.Ration}}
}

// Step collects the timings so far and posts the next trials. It returns what it has newly confirmed.
func (s *Search) Step() ([]Finding, error) {
	defer s.ration.chargeSince(time.Now())
	s.steps++
	s.board.Collect(s.take)
	if s.whole != nil {
		return nil, nil
	}
	var findings []Finding
	for _, t := range s.tasks {
		running := t.trial.ID
		if t.judge(s.board) {
			findings = t.report(findings)
		}
		s.isPosted = s.isPosted && t.trial.ID == running
	}
	manyNew := s.usage.ungrouped > len(s.usage.uses)/8
	if !s.closing && (manyNew || s.steps-s.grouped >= regroupSteps) {
		findings = append(findings, s.regroup()...)
	}
	for _, t := range s.ration.inTurn(s.tasks) {
		if t.trial.ID == 0 && s.ration.allows() && s.prepare(t, &findings) {
			s.startTrial(t)
		}
	}
	return findings, s.post()
}

// take counts one sample.
func (s *Search) take(sample *trials.Sample) {
	use, seconds := s.usage.add(sample)
	if use == nil {
		return
	}
	s.ration.earn(seconds)
	s.clock.add(sample)
	s.loadsNoProfile = s.loadsNoProfile || sample.LoadsNoProfile
	full := 0.0
	if sample.Demand >= 1 && sample.ThreadLimit > 1 { // under a limit of one there is no thread to take
		full = 1
	}
	s.crowded += (full - s.crowded) / float64(min(s.clock.calls, loadSamples))
	if s.whole != nil {
		s.whole.add(sample, use.group)
		return
	}

	t := s.byTrial[sample.Trial]
	if t == nil {
		return
	}
	challenger := *t.trial.Challenger(sample.Turn)
	if s.Timed != nil {
		plan := t.trial.Leader
		if sample.ByChallenger {
			plan = challenger
		}
		p := sample.Shape.Problem
		s.Timed(p, plans.FitOrHeuristic(p, plan, t.key.threadLimit), t.race == nil, sample.Took.Seconds())
	}
	if pair, complete := t.pair(sample); complete {
		s.ration.chargePair(t, pair, sample.Demand)
		t.add(challenger, pair)
	}
}

// regroup gives each of the heaviest ranges a task. One that had a task keeps it. It returns findings that
// take back the entries for exact sizes that have turned out to vary, since those would come before their range's.
func (s *Search) regroup() (findings []Finding) {
	s.grouped = s.steps
	if s.ration.isLimited() && s.usage.seconds > recentSeconds {
		s.usage.fade()
	}
	earlier := map[groupKey]*task{}
	for _, t := range s.tasks {
		earlier[t.key] = t
	}
	s.tasks = nil
	for _, g := range s.usage.groups() {
		t := earlier[g.key]
		if len(s.tasks) == mostTasks || t == nil && g.seconds < leastShare*s.usage.seconds {
			continue
		}
		loadCouldDecide := func(plan profiles.Plan) bool { return s.loadCouldDecide(g.heaviest, plan, g.key.threadLimit) }
		if slices.ContainsFunc(g.storedPlans, loadCouldDecide) {
			continue
		}
		if t == nil {
			t = s.newTask(g)
		}
		delete(earlier, g.key)
		t.group = g
		s.tasks = append(s.tasks, t)
	}
	for _, t := range earlier {
		s.tried += t.search.Tried()
		s.isPosted = false
		inRange := func(other *task) bool {
			return other.key.threadLimit == t.key.threadLimit && other.extent.Covers(t.extent)
		}
		if t.entries != nil && !t.stored && t.extent.Exact() && slices.ContainsFunc(s.tasks, inRange) {
			findings = append(findings, Finding{Range: t.extent, ThreadLimit: t.key.threadLimit})
		}
	}
	return findings
}

// loadCouldDecide reports whether other work on the machine could decide between a plan and the heuristic.
func (s *Search) loadCouldDecide(shape profiles.Shape, plan profiles.Plan, limit int) bool {
	p := shape.Problem
	return s.Busy && plans.FitOrHeuristic(p, plan, limit).Threads != plans.Heuristic(p, plans.Host(), limit).Threads
}

func (s *Search) newTask(g group) *task {
	p, limit := g.extent.Largest().Problem, g.key.threadLimit
	t := &task{group: g, nextConfirmation: 1, callSeconds: g.seconds / float64(g.shapes)}
	t.search = race.NewSearch(p, g.extent.Exact(), limit, plans.Heuristic(p, plans.Host(), limit))
	if plan, found := s.Stored(g.heaviest, limit); found {
		t.search.StartFrom(plan)
		t.stored = true
	}
	return t
}

// prepare gives an idle task a confirmation or a race, and reports whether the task has work for the program.
func (s *Search) prepare(t *task, findings *[]Finding) bool {
	if t.race != nil || t.visitsLeft > 0 {
		return true
	}
	t.search.Grow(t.extent.Largest().Problem, t.extent.Exact())
	if untimed := t.search.Untimed(t.storedPlans); untimed != nil && !s.closing {
		t.stored = true
		t.race = t.search.NewRace(untimed, race.Long)
		return true
	}
	if t.search.Leader == race.Heuristic && t.keepHeuristic() {
		*findings = t.report(*findings)
	}
	if s.closing {
		return false
	}
	if t.confirmationDue() {
		t.startConfirmation(leastVisits)
		return true
	}
	if t.exhausted || s.ration.rests(t) {
		return false
	}
	challengers := t.search.Propose(s.proposer(t))
	t.exhausted = challengers == nil
	if !t.exhausted {
		t.race = t.search.NewRace(challengers, race.Long)
	}
	return !t.exhausted
}

func (s *Search) proposer(t *task) race.Proposer {
	model := s.Model(t.key.threadLimit)
	by := race.Proposer{Model: model, Cache: model.StateOf(t.search.Problem), Only: s.Strategy}
	// With the cores full, a call that takes another thread ends sooner while the program gets less done.
	by.KeepThreads = s.Busy || s.crowded > 0.5
	for _, other := range s.tasks {
		by.Others = append(by.Others, other.search)
	}
	return by
}

func (s *Search) startTrial(t *task) {
	trial, pairs := t.nextTrial()
	trial.ID = s.board.NewTrial()
	if s.ration.isLimited() {
		trial.Calls = uint64(2 * pairs)
		s.ration.reserve(t, pairs)
	}
	t.trial = trial
	s.isPosted = false
}

// post hands the program the trials under way, unless it has them.
func (s *Search) post() error {
	if s.isPosted {
		return nil
	}
	s.isPosted = true
	var orders trials.Orders
	if s.ration.isLimited() {
		orders.SampleWork = sampleWork
	}
	s.byTrial = map[uint32]*task{}
	for _, t := range s.tasks {
		if t.trial.ID != 0 {
			orders.Trials = append(orders.Trials, t.trial)
			s.byTrial[t.trial.ID] = t
		}
	}
	return s.board.Post(orders)
}

// report adds a task's new entries to some findings, unless those would replace a stored plan that has yet to race.
func (t *task) report(findings []Finding) []Finding {
	if t.search.Untimed(t.storedPlans) != nil {
		return findings
	}
	return append(findings, Finding{t.extent, t.key.threadLimit, t.entries})
}

// StartClosing ends the races. From now on every leader meets the heuristic, until [Search.Conclude].
func (s *Search) StartClosing() []Finding {
	findings := s.regroup()
	s.closing, s.isPosted = true, false
	for _, t := range s.tasks {
		t.race, t.visitsLeft, t.trial.ID = nil, 0, 0
		if t.search.Leader != race.Heuristic {
			t.startConfirmation(math.MaxInt)
		}
	}
	return findings
}

// Conclude ends the confirmations under way with the pairs that they have, and returns what they have confirmed.
func (s *Search) Conclude() (findings []Finding) {
	s.board.Collect(s.take)
	for _, t := range s.tasks {
		if t.visitsLeft == 0 {
			continue
		}
		t.keepVisit()
		t.visitsLeft, t.trial.ID = 0, 0
		if t.conclude() {
			findings = t.report(findings)
		}
	}
	return findings
}

// Withdrawal returns findings that leave the program's calls to the heuristic, in place of the entries that serve
// them. Those keep the sizes that the program does not call.
func (s *Search) Withdrawal(serving []Served) (findings []Finding) {
	for _, served := range serving {
		e := served.Entry
		if e.Plan != nil && !s.loadCouldDecide(served.Called.Largest(), *e.Plan, e.ThreadLimit) {
			heuristic := race.HeuristicEntry(served.Called, e.ThreadLimit)
			findings = append(findings, Finding{served.Called, e.ThreadLimit, []profiles.Entry{heuristic}})
		}
	}
	return findings
}

// LoadsNoProfile reports whether some call was on an engine that had never looked for one.
func (s *Search) LoadsNoProfile() bool { return s.loadsNoProfile }

// Ranges returns how many are being searched.
func (s *Search) Ranges() int { return len(s.tasks) }

// Tried returns the number of plans that have been timed.
func (s *Search) Tried() int {
	tried := s.tried
	for _, t := range s.tasks {
		tried += t.search.Tried()
	}
	return tried
}

// Served is an entry with the calls that it serves.
type Served struct {
	Entry profiles.Entry
	// Called is the smallest range that holds those, and Share their share of the time in products.
	Called profiles.Range
	Share  float64
}

// Serving returns the entries of a profile that serve some call of the program, in the order of precedence.
func (s *Search) Serving(profile *profiles.Profile) (serving []Served) {
	left := usage{uses: maps.Clone(s.usage.uses)}
	for _, e := range slices.SortedFunc(slices.Values(profile.Entries), profiles.ComparePrecedence) {
		shapes, seconds := left.remove(e)
		if seconds == 0 {
			continue
		}
		called := profiles.RangeOf(shapes[0], shapes[1:]...)
		if e.Strides == (profiles.StrideRanges{}) { // which may serve dense and padded rows at once
			called.Strides = e.Strides
		}
		serving = append(serving, Served{Entry: e, Called: called, Share: seconds / s.usage.seconds})
	}
	return serving
}
