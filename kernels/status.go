package kernels

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"

	"github.com/autotune/autotune/profiles"
)

// Origin says where an engine looked for its profile.
type Origin string

// The origins.
const (
	FromVariable Origin = "AUTOTUNE_PROFILE"
	FromProgram  Origin = "program"
	FromStore    Origin = "store"
	FromNowhere  Origin = "none"
	TurnedOff    Origin = "off" // AUTOTUNE_PROFILE asks for the heuristic alone
)

// Status says which profile an engine uses and how much it is used. It is a [slog.LogValuer].
type Status struct {
	Origin Origin `json:"origin"`
	// Match is [profiles.NoMatch] if no profile is in use.
	Match profiles.Match `json:"match"`
	// Sources lists the files that the entries in use came from, and CPU names the one they were tuned on.
	Sources []string `json:"sources"`
	CPU     string   `json:"cpu"`
	// Plans counts the plans that can run here, whatever thread limit they were tuned under.
	Plans int `json:"plans"`
	// Rejected says what was passed over and why: files, profiles, plans and fields.
	Rejected    []string `json:"rejected"`
	ThreadLimit int      `json:"thread_limit"`
	// TunedCalls and HeuristicCalls count the engine's calls so far by the plan that they got.
	TunedCalls     uint64 `json:"tuned_calls"`
	HeuristicCalls uint64 `json:"heuristic_calls"`
}

// Status returns the engine's status now.
func (e *Engine) Status() Status {
	b := cmp.Or(e.book(), new(planBook))
	tuned, heuristic := e.calls()
	s := Status{
		Origin: cmp.Or(b.origin, FromNowhere), Match: b.match, Sources: slices.Clone(b.sources), CPU: b.cpu,
		Plans: b.plans, Rejected: slices.Clone(b.rejected), ThreadLimit: e.Threads(),
		TunedCalls: tuned, HeuristicCalls: heuristic,
	}
	if b.plans > 0 && !b.servesUnder(s.ThreadLimit) {
		s.Rejected = slices.Insert(s.Rejected, 0,
			fmt.Sprintf("every plan: none was tuned under thread limit %d, and none holds under it", s.ThreadLimit))
	}
	return s
}

// LogValue returns the status as a group, with the first ten reasons for rejection.
func (s Status) LogValue() slog.Value {
	return slog.GroupValue(
		slog.String("origin", string(s.Origin)),
		slog.String("match", s.Match.String()),
		slog.Any("sources", s.Sources),
		slog.String("cpu", s.CPU),
		slog.Int("plans", s.Plans),
		slog.Int("rejected", len(s.Rejected)),
		slog.Any("reasons", s.Rejected[:min(len(s.Rejected), 10)]),
		slog.Int("thread_limit", s.ThreadLimit),
		slog.Uint64("tuned_calls", s.TunedCalls),
		slog.Uint64("heuristic_calls", s.HeuristicCalls),
	)
}

// Explanation says which plan a call gets, and why.
type Explanation struct {
	Plan profiles.Plan `json:"plan"`
	// Tuned says that the plan comes from the profile.
	Tuned  bool   `json:"tuned"`
	Reason string `json:"reason"`
	// Entry is the profile's entry for the problem, under this thread limit or another, or nil.
	Entry *profiles.Entry `json:"entry"`
}

var reasons = [...]string{
	noProfile:            "no profile is in use",
	notTuned:             "the profile has no usable entry for this problem",
	noGain:               "tuning found no measurable gain",
	otherLimit:           "what was measured under another thread limit does not hold under this one",
	tunedHere:            "tuned for this problem and thread limit",
	tunedUnderOtherLimit: "tuned under another thread limit, which changes neither this plan nor the heuristic that it beat",
}

// Explain returns the plan that a call would get now. It runs nothing and counts no call,
// but panics as the call would if [Config.Plan] cannot run the problem. A problem that is empty, or
// that no call has, gets only a reason. [profiles.Problem.Dense] describes a call on dense operands.
func (e *Engine) Explain(p profiles.Problem) Explanation {
	if min(p.M, p.N, p.K) < 1 {
		return Explanation{Reason: "an empty problem needs no plan"}
	}
	if !isCallable(p) {
		return Explanation{Reason: errNoSuchCall.Error()}
	}
	book, limit := e.book(), e.Threads()
	plan, tuned := e.planFor(book, p, limit)
	if e.config.Plan != nil {
		return Explanation{Plan: plan, Reason: "the engine runs the plan that it was given"}
	}
	_, entry, why := book.decide(p, limit)
	x := Explanation{Plan: plan, Tuned: tuned, Reason: reasons[why]}
	if entry != nil {
		x.Entry = new(*entry)
		if entry.Plan != nil {
			x.Entry.Plan = new(*entry.Plan)
		}
	}
	return x
}

// describe names an entry and its file.
func describe(e *profiles.Entry) string {
	if e.Source == "" {
		return e.Label()
	}
	return fmt.Sprintf("%s: %s", e.Source, e.Label())
}
