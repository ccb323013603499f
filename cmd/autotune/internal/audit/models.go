package audit

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// ModelTrial is a cost model timed against the heuristic, on shapes that were drawn for the purpose.
type ModelTrial struct {
	ThreadLimit int `json:"thread_limit"`
	// Of Drawn shapes, the model gave Departures another plan than the heuristic's, and of those Timed were timed.
	Drawn      int `json:"drawn"`
	Departures int `json:"departures"`
	Timed      int `json:"timed"`
	// Unreached says that the budget left too few timed for an interval.
	Unreached bool `json:"unreached"`
	// Gain is over the timed shapes, and its interval comes from their spread.
	Gain paired.Gain `json:"gain,omitzero"`
}

// modelsInUse returns those that a program could get under this thread limit or a lower one.
func modelsInUse(p *profiles.Profile, threads int) []profiles.Model {
	if last := slices.IndexFunc(p.Models, func(m profiles.Model) bool { return m.ThreadLimit >= threads }); last >= 0 {
		return p.Models[:last+1]
	}
	return p.Models
}

// drawShapes returns new dense and weights problems, in a random order.
func drawShapes() ([]workload.Item, error) {
	o := workload.DrawOptions{Seed: rand.Uint64(), Count: 150, MinOps: 1e5, MaxOps: 4e8}
	dense, err := workload.Draw(o)
	if err != nil {
		return nil, err
	}
	o.Count, o.Formats = 50, []profiles.Type{profiles.F16, profiles.BF16, profiles.Q8_0, profiles.Q4_0, profiles.Q4_K}
	weights, err := workload.Draw(o)
	items := slices.Concat(dense.Items, weights.Items)
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items, err
}

// timeModel pays one visit to each shape on which the model departs, for as long as its share lasts.
// Another shape tells more of a model than another visit would.
func (t *track) timeModel(ctx context.Context, stored *profiles.Model, limit int, share time.Duration) (ModelTrial, error) {
	end := time.Now().Add(share)
	items, err := drawShapes()
	trial := ModelTrial{ThreadLimit: stored.ThreadLimit, Drawn: len(items)}
	if err != nil {
		return trial, err
	}
	model := plans.NewModel(stored, plans.Host())
	var visits measure.Visits
	for _, item := range items {
		p := item.Problem
		plan, departs := model.Decide(p, limit)
		if !departs {
			continue
		}
		trial.Departures++
		r := &race{
			label: fmt.Sprintf("%s, on %v", stored.Label(), p), problem: p, cache: item.Cache, limit: limit,
			heuristic: plans.Heuristic(p, plans.Host(), limit), plan: plan, rounds: 2 * leastRounds,
		}
		if err := t.estimate(ctx, r); err != nil {
			return trial, err
		}
		if r.seconds(r.rounds) > min(time.Until(end), share/leastVisits).Seconds() {
			continue
		}
		if _, err := t.visit(ctx, r); err != nil {
			return trial, err
		}
		visits = append(visits, r.visits...)
	}
	trial.Timed, trial.Unreached = len(visits), len(visits) < min(trial.Departures, leastVisits)
	if visits != nil {
		trial.Gain = visits.Gain(0, 1, confidence)
	}
	return trial, nil
}
