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
	// Sources lists the files that the entries and cost models in use came from, and CPU names the one they were tuned on.
	Sources []string `json:"sources"`
	CPU     string   `json:"cpu"`
	// Plans counts the plans that can run here, whatever thread limit they were tuned under.
	Plans int `json:"plans"`
	// ModelThreadLimit is the thread limit of the cost model in use, or 0 if there is none. If it is less
	// than ThreadLimit, the model serves only the problems that the heuristic gives no more threads.
	ModelThreadLimit int `json:"model_thread_limit"`
	// Rejected says what was passed over and why: files, profiles, plans, cost models and fields.
	Rejected    []string `json:"rejected"`
	ThreadLimit int      `json:"thread_limit"`
	// TunedCalls and HeuristicCalls count the engine's calls so far by the plan that they got. A call
	// for which the cost model keeps the heuristic's plan is not tuned.
	TunedCalls     uint64 `json:"tuned_calls"`
	HeuristicCalls uint64 `json:"heuristic_calls"`
	// Live lists the plans that live tuning has put in place of the profile's or the heuristic's, and why.
	Live []string `json:"live,omitempty"`
}

// Status returns the engine's status now.
func (e *Engine) Status() Status {
	b := cmp.Or(e.book(), new(planBook))
	tuned, heuristic := e.calls()
	s := Status{
		Origin: cmp.Or(b.origin, FromNowhere), Match: b.match, Sources: slices.Clone(b.sources), CPU: b.cpu,
		Plans: b.plans, Rejected: slices.Clone(b.rejected), ThreadLimit: e.Threads(),
		TunedCalls: tuned, HeuristicCalls: heuristic, Live: e.liveChanges(e.Threads()),
	}
	if b.plans > 0 && !b.servesUnder(s.ThreadLimit) {
		s.Rejected = slices.Insert(s.Rejected, 0,
			fmt.Sprintf("every plan: none was tuned under thread limit %d, and none holds under it", s.ThreadLimit))
	}
	if m := b.modelFor(s.ThreadLimit); m != nil {
		if s.ModelThreadLimit = m.stored.ThreadLimit; s.ModelThreadLimit < s.ThreadLimit {
			s.Rejected = slices.Insert(s.Rejected, 0, describe(m.stored.Source, m.stored.Label(),
				fmt.Sprintf("under thread limit %d it serves no problem that the heuristic gives more threads than it was fitted on", s.ThreadLimit)))
		}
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
		slog.Int("model_thread_limit", s.ModelThreadLimit),
		slog.Int("rejected", len(s.Rejected)),
		slog.Any("reasons", s.Rejected[:min(len(s.Rejected), 10)]),
		slog.Int("thread_limit", s.ThreadLimit),
		slog.Uint64("tuned_calls", s.TunedCalls),
		slog.Uint64("heuristic_calls", s.HeuristicCalls),
		slog.Int("live", len(s.Live)),
	)
}
