package live

import (
	"fmt"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/profilestore"
	"github.com/autotune/autotune/internal/release"
	"github.com/autotune/autotune/internal/stats"
	"github.com/autotune/autotune/profiles"
)

const (
	// mostOverrides bounds each layer. Past it the oldest goes.
	mostOverrides  = 256
	saveAgainAfter = time.Minute
)

// found holds the overrides of each pressure. Those for full cores lie over the others, while that lasts.
// Only the tuner's goroutine changes it.
type found [coresFull + 1][]engine.Override

func (l *found) under(c pressure) []engine.Override { return slices.Concat(l[:c+1]...) }

func (l *found) put(c pressure, override engine.Override) {
	layer := slices.DeleteFunc(l[c], func(old engine.Override) bool {
		return old.Entry.Problem == override.Entry.Problem && old.Entry.ThreadLimit == override.Entry.ThreadLimit
	})
	l[c] = append(layer[max(len(layer)+1-mostOverrides, 0):], override)
}

// adopt switches to the challenger of a comparison, given its last confirmation and the side that had
// the heuristic's plans.
func (t *Tuner) adopt(c *comparison, scores [][]float64, baseline int) {
	gain, overHeuristic := t.gain(scores, incumbent), t.gain(scores, baseline)
	measure := "in the speed of its calls"
	if c.byThroughput {
		measure = "in the program's throughput"
	}
	for i, p := range c.problems {
		from, to := c.sides[incumbent][i], c.sides[challenger][i]
		own, now := t.engine.Plans(p, t.load.limit)
		if now != from { // the program has loaded another profile meanwhile
			continue
		}
		entry := profiles.Entry{Problem: p, ThreadLimit: t.load.limit, Measured: profiles.Measurement{
			Date: time.Now(), Baseline: c.sides[heuristic][i].String(), Release: release.Version(), UnderLoad: true,
		}}
		m := &entry.Measured
		if p.Op == profiles.Weights {
			m.Cache = profiles.ColdWeights
		}
		if overHeuristic.Faster() {
			entry.Plan, m.Gain, m.Low, m.High, m.Pairs = &to, overHeuristic.Ratio, overHeuristic.Low, overHeuristic.High, confirmRounds
			if !c.byThroughput {
				m.HeuristicSeconds, m.PlanSeconds = stats.Median(scores[baseline]), stats.Median(scores[challenger])
			}
		}
		reason := fmt.Sprintf("in place of %v, for a gain of %v %s while %v", from, gain, measure, t.load.pressure)
		t.mu.Lock()
		t.found.put(t.load.pressure, engine.Override{Entry: entry, Own: own, Plan: to, Reason: reason})
		t.mu.Unlock()
		t.engine.SetOverrides(t.found.under(t.load.pressure))
		t.log.Info("autotune: live tuning changed a plan", "problem", p.String(), "plan", to.String(), "reason", reason)
	}
	t.save()
}

// Profile returns what has been learned so far, as entries that are marked as measured under load.
// Those for full cores are included if the program has multiplied longer with them full than not.
func (t *Tuner) Profile() *profiles.Bundle {
	bundle := new(profiles.Bundle)
	profile := bundle.For(profiles.ThisCPU())
	t.mu.Lock()
	overrides := t.found.under(t.usage.usual())
	t.mu.Unlock()
	for _, l := range overrides {
		if l.Entry.Plan != nil {
			l.Entry.Plan = new(*l.Entry.Plan)
		}
		profile.Put(l.Entry)
	}
	return bundle
}

// A file is where the profile is saved, and how that last went.
type file struct {
	path  string
	tried time.Time
	err   error
}

// save adds all that has been learned to the file, so one save makes up for any that failed.
func (t *Tuner) save() {
	entries := t.Profile().Profiles[0].Entries
	if t.file.path == "" || len(entries) == 0 {
		return
	}
	backup, err := profilestore.Update(t.file.path, func(b *profiles.Bundle) {
		profile := b.For(profiles.ThisCPU())
		for _, e := range entries {
			if stored, _ := profile.Lookup(e.Problem, e.ThreadLimit); !stored.Measured.Date.After(e.Measured.Date) {
				profile.Put(e)
			}
		}
	})
	if backup != "" {
		t.log.Warn("autotune: live tuning found its profile damaged, and moved it aside", "backup", backup)
	}
	if err != nil && t.file.err == nil {
		t.log.Warn("autotune: live tuning cannot save its profile, and will try again", "error", err)
	}
	t.file.tried, t.file.err = time.Now(), err
}
