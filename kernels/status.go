package kernels

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/profiles"
)

// Origin says where an engine looked for its profile.
type Origin = engine.Origin

// The origins.
const (
	FromVariable = engine.FromVariable // "AUTOTUNE_PROFILE"
	FromProgram  = engine.FromProgram  // "program"
	FromStore    = engine.FromStore    // "store"
	FromNowhere  = engine.FromNowhere  // "none"
	TurnedOff    = engine.TurnedOff    // "off": AUTOTUNE_PROFILE asks for the heuristic alone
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
	// Of those, Ranges serve a range of sizes.
	Plans  int `json:"plans"`
	Ranges int `json:"ranges"`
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
	settings := (*engine.Engine)(e).Settings()
	p, limit := settings.Profile, e.Threads()
	s := Status{
		Origin: p.Origin, Match: p.Match, Sources: slices.Clone(p.Sources), CPU: p.CPU,
		Plans: p.Plans, Ranges: p.Ranges, Rejected: p.RejectedUnder(limit), ThreadLimit: limit,
	}
	s.TunedCalls, s.HeuristicCalls = (*engine.Engine)(e).Calls()
	if m := p.ModelFor(limit); m != nil {
		s.ModelThreadLimit = m.Stored.ThreadLimit
	}
	for _, o := range settings.OverridesInForce(limit) {
		s.Live = append(s.Live, fmt.Sprintf("%v: %s, %s", o.Entry.Range(), o.Entry.Choice(), o.Reason))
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
		slog.Int("ranges", s.Ranges),
		slog.Int("model_thread_limit", s.ModelThreadLimit),
		slog.Int("rejected", len(s.Rejected)),
		slog.Any("reasons", s.Rejected[:min(len(s.Rejected), 10)]),
		slog.Int("thread_limit", s.ThreadLimit),
		slog.Uint64("tuned_calls", s.TunedCalls),
		slog.Uint64("heuristic_calls", s.HeuristicCalls),
		slog.Int("live", len(s.Live)),
	)
}
