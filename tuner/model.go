package tuner

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/learn"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/release"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/workload"
)

const (
	// The part of the budget that a workload gives to a cost model grows with its problems towards
	// mostModelShare, and is half of that at halfShareProblems.
	mostModelShare    = 0.75
	halfShareProblems = 16
	// leastModelTime is the shortest that is worth taking from a workload's searches.
	leastModelTime = 3 * time.Second
	// judgingShare is the part of a model's time that goes to shapes that it was not fitted on.
	judgingShare = 0.2
)

// fitModel is where cost models come from. Tests plant their own.
var fitModel = learn.Learn

// modelShare returns the part of the budget that goes to a cost model.
func (r *run) modelShare() float64 {
	if len(r.jobs) == 0 {
		return 1
	}
	// A problem whose plan follows a rule has nothing to teach, and nothing to gain.
	heuristic, weighed := plans.NewModel(nil, plans.Host()), 0.0
	for _, j := range r.jobs {
		if heuristic.Ranked(j.Problem, 1) != nil {
			weighed++
		}
		if weighed == 32*halfShareProblems {
			break
		}
	}
	share := mostModelShare * weighed / (weighed + halfShareProblems)
	if share*r.Budget.Seconds() < leastModelTime.Seconds() {
		return 0
	}
	return share
}

// modelState returns the cache state for a model to choose in: the one that most of the time is in.
func (r *run) modelState() profiles.CacheState {
	if len(r.jobs) == 0 && r.Cache != nil {
		return *r.Cache
	}
	seconds := map[profiles.CacheState]float64{}
	for _, j := range r.jobs {
		// A model for cold weights takes dense products to be warm.
		switch stored := j.Problem.Op == profiles.Weights; {
		case j.Problem.Op.Elementwise():
		case !stored && j.Cache == profiles.Warm:
			seconds[profiles.Warm] += j.weight()
			seconds[profiles.ColdWeights] += j.weight()
		case !stored:
			seconds[profiles.Cold] += j.weight()
		default:
			seconds[j.Cache] += j.weight()
		}
	}
	state := profiles.ColdWeights
	for _, other := range []profiles.CacheState{profiles.Cold, profiles.Warm} {
		if seconds[other] > seconds[state] {
			state = other
		}
	}
	return state
}

// learn fits a cost model, judges it on other shapes and saves it if it wins, in a share of the time left.
func (r *run) learn(ctx context.Context, share float64) error {
	start, outcome := time.Now(), &ModelOutcome{Verdict: NotReached, Cache: r.modelState()}
	end := start.Add(duration(share * time.Until(r.deadline).Seconds()))
	r.result.Model = outcome
	defer func() { outcome.Seconds = time.Since(start).Seconds() }()

	next, err := r.newDraw(ctx, outcome.Cache, rand.Uint64())
	if err != nil {
		return err
	}
	j := &judge{run: r, next: next, met: map[profiles.Problem]bool{}}
	stored, found := r.ledger.storedModel()
	var prior profiles.Model
	if found && stored.Measured.Baseline == plans.Digest() {
		prior, j.stored = stored, plans.NewModel(&stored, plans.Host())
	}
	prior.Measured = profiles.Measurement{Cache: outcome.Cache}
	j.fitted, outcome.Fitted, err = r.fit(ctx, prior, duration((1-judgingShare)*time.Until(end).Seconds()), func() workload.Item {
		item := next()
		j.met[item.Problem] = true
		return item
	})
	if err != nil || outcome.Fitted == 0 {
		return err
	}
	if err := j.hear(ctx, time.Until(end), outcome); err != nil || outcome.Verdict == NotReached {
		return err
	}

	described := j.fitted
	switch own := found && stored.ThreadLimit == r.Threads; {
	case outcome.Verdict == Tuned:
		g := outcome.Gain
		j.fitted.Measured = profiles.Measurement{
			Cache: outcome.Cache, Gain: g.Ratio, Low: g.Low, High: g.High, Pairs: outcome.Judged,
			Date: time.Now(), Baseline: plans.Digest(), Release: release.Version(),
		}
		err = r.ledger.replaceModel(stored, &j.fitted)
	case own && (j.stored == nil || outcome.Verdict == Removed):
		outcome.Verdict, err = Removed, r.ledger.replaceModel(stored, nil)
	default:
		if outcome.Verdict == Removed { // it is another thread limit's, under which it may gain
			outcome.Verdict = NoGain
		}
		if outcome.Verdict == Kept {
			described = stored
		}
		err = r.ledger.write(func(*profiles.Profile) {}) // whoever asked for a file gets one
	}
	outcome.Findings = findingsOf(described, r.Threads, next)
	return err
}

// fit returns a cost model, and the number of shapes that it was fitted on.
func (r *run) fit(ctx context.Context, start profiles.Model, budget time.Duration, next func() workload.Item) (profiles.Model, int, error) {
	o := learn.Options{Next: next, Threads: r.Threads, Budget: max(1, budget), Start: start}
	if r.Trial != nil {
		o.Trial = func(p profiles.Problem, plan profiles.Plan, cache profiles.CacheState, seconds float64) {
			r.Trial(Trial{Problem: p, Plan: plan, Cache: cache, Learning: true, Seconds: seconds})
		}
	}
	return fitModel(ctx, o)
}

// useModel has the searches start from the profile's cost model, and their winners meet its choices.
func (r *run) useModel() error {
	var models profiles.Bundle
	models.For(profiles.ThisCPU()).Models = slices.Clone(r.ledger.profile().Models)
	if stored, found := r.ledger.storedModel(); found {
		r.model = plans.NewModel(&stored, plans.Host())
	}
	r.unlisted = kernels.NewEngine(kernels.Config{Threads: r.Threads})
	return r.unlisted.Use(&models, profiles.Exact)
}

// startOf returns the plan that a problem's search starts from: the best that a model knows, however
// small the gain that it predicts.
func startOf(model *plans.Model, p profiles.Problem, threads int) profiles.Plan {
	if model != nil {
		if ranked := model.Ranked(p, threads); ranked != nil {
			return ranked[0].Plan
		}
	}
	return plans.Heuristic(p, plans.Host(), threads)
}
