package audit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/autotune/autotune/profiles"
)

// Change is a difference between two bundles for one CPU and thread limit: in an entry, or in the cost model.
type Change struct {
	CPU profiles.CPU `json:"cpu"`
	// Before is nil for an added entry, and After for a removed one.
	Before *profiles.Entry `json:"before"`
	After  *profiles.Entry `json:"after"`
	// A change of model has these in their place.
	BeforeModel *profiles.Model `json:"before_model,omitempty"`
	AfterModel  *profiles.Model `json:"after_model,omitempty"`
}

// Kind returns "added", "removed", "changed" (another plan, or other costs) or "remeasured" (the same).
func (c Change) Kind() string {
	switch {
	case c.Before == nil && c.BeforeModel == nil:
		return "added"
	case c.After == nil && c.AfterModel == nil:
		return "removed"
	case c.Before != nil && reflect.DeepEqual(c.Before.Plan, c.After.Plan), c.BeforeModel != nil && c.BeforeModel.SameCosts(*c.AfterModel):
		return "remeasured"
	}
	return "changed"
}

// MovedCosts names the costs that differ between the two models, from the one that moved by the
// greatest factor. Those that only one model has come last.
func (c Change) MovedCosts() []string {
	if c.BeforeModel == nil || c.AfterModel == nil {
		return nil
	}
	before, after := c.BeforeModel.Costs, c.AfterModel.Costs
	moved := map[string]float64{}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after)) {
		old, was := before[name]
		current, is := after[name]
		if was != is {
			moved[name] = -1
		} else if old != current {
			moved[name] = math.Abs(math.Log(current / old))
		}
	}
	return slices.SortedFunc(maps.Keys(moved), func(a, b string) int { return cmp.Or(cmp.Compare(moved[b], moved[a]), cmp.Compare(a, b)) })
}

// Diff lists the models and entries that differ between two bundles, CPU by CPU.
func Diff(before, after *profiles.Bundle) []Change {
	both, _ := profiles.Merge(before, after)
	changes := []Change{} // for JSON, which would spell nil as null
	for _, p := range both.Profiles {
		old, current := exactly(before, p.CPU), exactly(after, p.CPU)
		for _, m := range p.Models {
			if a, b := findModel(old, m), findModel(current, m); differ(a, b) {
				changes = append(changes, Change{CPU: p.CPU, BeforeModel: a, AfterModel: b})
			}
		}
		for _, e := range p.Entries {
			if a, b := findEntry(old, e), findEntry(current, e); differ(a, b) {
				changes = append(changes, Change{CPU: p.CPU, Before: a, After: b})
			}
		}
	}
	return changes
}

// differ compares texts, which include the fields that this release does not know.
func differ(a, b any) bool {
	x, _ := json.Marshal(a) // what was read can be written
	y, _ := json.Marshal(b)
	return !bytes.Equal(x, y)
}

// exactly returns the profile of exactly this CPU, or an empty one.
func exactly(b *profiles.Bundle, cpu profiles.CPU) *profiles.Profile {
	if p, match := b.Match(cpu); match == profiles.Exact {
		return p
	}
	return new(profiles.Profile)
}

func findEntry(p *profiles.Profile, like profiles.Entry) *profiles.Entry {
	if e, found := p.Find(like.Range(), like.ThreadLimit); found {
		return &e
	}
	return nil
}

func findModel(p *profiles.Profile, like profiles.Model) *profiles.Model {
	if m, _ := p.ModelFor(like.ThreadLimit); m.ThreadLimit == like.ThreadLimit {
		return &m
	}
	return nil
}
