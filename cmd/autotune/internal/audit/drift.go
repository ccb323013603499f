package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
)

// longestGap is the time between two visits to a problem, if the budget allows.
const longestGap = 150 * time.Millisecond

// Drift is what the plans and cost models gain over the heuristic now.
type Drift struct {
	Models []ModelTrial `json:"models,omitempty"`
	Trials []Trial      `json:"trials"`
	// Unused counts plans that do not serve under the thread limit, and Unreached those past the budget.
	Unused    int `json:"unused"`
	Unreached int `json:"unreached"`
	// Gain is the geometric mean over the trials.
	Gain     paired.Gain `json:"gain"`
	Failures []string    `json:"failures"`
}

// Trial is one plan timed against the heuristic, in the cache state that it was tuned for.
type Trial struct {
	Entry profiles.Entry `json:"entry"`
	Gain  paired.Gain    `json:"gain"`
}

// Measure times the cost models and the plans that fit this machine, each under its own thread limit
// if the machine allows that many. Where there are both, the models get at most half of the budget.
func Measure(ctx context.Context, b *profiles.Bundle, m Machine, budget time.Duration, progress func(float64, string)) (Drift, error) {
	t := &track{deadline: time.Now().Add(budget), budget: budget, progress: progress}
	var d Drift
	entries, err := d.inUse(b, m)
	if err != nil {
		return d, err
	}
	profile, _ := b.Match(m.CPU)
	models := modelsInUse(profile, m.Threads)
	for i := range models {
		share := budget / time.Duration(len(models))
		if entries != nil {
			share /= 2
		}
		trial, err := t.timeModel(ctx, &models[i], min(models[i].ThreadLimit, m.Threads), share)
		if err != nil {
			return d, err
		}
		d.Models = append(d.Models, trial)
	}
	if d.Trials, err = t.timeEntries(ctx, entries, m.Threads); err != nil {
		return d, err
	}
	d.Unreached = len(entries) - len(d.Trials)
	d.judge()
	return d, nil
}

// timeEntries visits the entries by turns, so that each one's visits are spread over the run. It admits
// the quickest first, so that a short budget covers as many as it can.
func (t *track) timeEntries(ctx context.Context, entries []profiles.Entry, threads int) (trials []Trial, err error) {
	type entryRace struct {
		race
		entry profiles.Entry
	}
	var waiting, admitted []*entryRace
	for _, e := range entries {
		limit := min(e.ThreadLimit, threads)
		r := &entryRace{race{
			label: e.Label(), problem: e.Problem, cache: e.Measured.Cache, limit: limit,
			heuristic: plans.Heuristic(e.Problem, plans.Host(), limit), plan: *e.Plan,
		}, e}
		if err := t.estimate(ctx, &r.race); err != nil {
			return nil, err
		}
		r.cost.Call = max(r.cost.Call, e.Measured.HeuristicSeconds)
		waiting = append(waiting, r)
	}
	slices.SortStableFunc(waiting, func(a, b *entryRace) int { return cmp.Compare(a.seconds(leastRounds), b.seconds(leastRounds)) })

	owed := 0.0 // seconds, for the later visits of those admitted
	for i, r := range waiting {
		left := time.Until(t.deadline).Seconds() - owed
		if leastVisits*r.seconds(leastRounds) > left {
			break
		}
		// Half shares, because the plans still to come are slower.
		r.fit(left / float64(2*(len(waiting)-i)*leastVisits))
		seconds, err := t.visit(ctx, &r.race)
		if err != nil {
			return nil, err
		}
		if leastVisits*seconds > left { // it stays, since a plan that is this slow must not pass unjudged
			seconds, r.rounds = seconds*leastRounds/float64(r.rounds), leastRounds
		}
		admitted, owed = append(admitted, r), owed+(leastVisits-1)*seconds
	}
	if admitted == nil {
		return nil, nil
	}
	pause := min(longestGap, time.Until(t.deadline)/leastVisits) - time.Duration(owed/(leastVisits-1)*float64(time.Second))
	for range leastVisits - 1 {
		time.Sleep(pause)
		for _, r := range admitted {
			if _, err := t.visit(ctx, &r.race); err != nil {
				return nil, err
			}
		}
	}
	for _, r := range admitted {
		trials = append(trials, Trial{r.entry, r.visits.Gain(0, 1, confidence)})
	}
	return trials, nil
}

// inUse returns the entries whose plans a program here could get, and counts the others.
func (d *Drift) inUse(b *profiles.Bundle, m Machine) ([]profiles.Entry, error) {
	engine := kernels.NewEngine(kernels.Config{Threads: m.Threads})
	defer engine.Close()
	if err := engine.Use(b, profiles.Similar); err != nil {
		return nil, err
	}
	profile, _ := b.Match(m.CPU)
	var entries []profiles.Entry
	for _, e := range profile.Entries {
		// An entry that pins the heuristic's plan claims no gain.
		if e.Plan == nil || *e.Plan == plans.Heuristic(e.Problem, plans.Host(), e.ThreadLimit) && e.Measured.Gain == 1 {
			continue
		}
		if x := engine.Explain(e.Problem); e.ThreadLimit <= m.Threads || x.Tuned && x.Plan == *e.Plan {
			entries = append(entries, e)
		} else {
			d.Unused++
		}
	}
	return entries, nil
}

// judge fails a plan or cost model that clearly loses, and plans that together show no gain. One plan
// whose small gain is lost in the noise does not fail the rest.
func (d *Drift) judge() {
	var gains []paired.Gain
	for _, t := range d.Trials {
		gains = append(gains, t.Gain)
		if t.Gain.Slower() {
			d.Failures = append(d.Failures, t.Entry.Label()+": the plan is slower than the heuristic")
		}
	}
	switch {
	case gains != nil:
		if d.Gain = paired.GeoMean(gains); !d.Gain.Faster() {
			d.Failures = append(d.Failures, "the plans together show no measurable gain")
		}
	case d.Unreached > 0:
		d.Failures = []string{"the budget is too short to measure any plan"}
	case d.Unused > 0 && d.Models == nil:
		d.Failures = []string{"no plan serves under this thread limit"}
	}
	for _, t := range d.Models {
		if t.Timed > 0 && t.Gain.Slower() {
			d.Failures = append(d.Failures, profiles.Model{ThreadLimit: t.ThreadLimit}.Label()+": its plans are slower than the heuristic's")
		}
	}
}
