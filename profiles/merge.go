package profiles

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
)

// Conflict is a pair of entries with different plans for one CPU, range and thread limit, or a
// pair of different cost models for one CPU and thread limit.
type Conflict struct {
	CPU CPU `json:"cpu"`
	// Kept and Dropped are zero in a conflict of models, and KeptModel and DroppedModel nil in one of entries.
	Kept         Entry  `json:"kept,omitzero"`
	Dropped      Entry  `json:"dropped,omitzero"`
	KeptModel    *Model `json:"kept_model,omitempty"`
	DroppedModel *Model `json:"dropped_model,omitempty"`
}

// String names both plans or models, and their files.
func (c Conflict) String() string {
	const format = "%s on %s: kept %s from %s, dropped %s from %s"
	if kept, dropped := c.KeptModel, c.DroppedModel; kept != nil && dropped != nil {
		const dated = "that of 2006-01-02 15:04:05"
		return fmt.Sprintf(format, kept.Label(), c.CPU.Name(),
			kept.Measured.Date.Format(dated), kept.Source, dropped.Measured.Date.Format(dated), dropped.Source)
	}
	return fmt.Sprintf(format, c.Kept.Label(), c.CPU.Name(), c.Kept.Choice(), c.Kept.Source, c.Dropped.Choice(), c.Dropped.Source)
}

// Choice returns the entry's plan as text, or "the heuristic" if it has none.
func (e Entry) Choice() string {
	if e.Plan == nil {
		return "the heuristic"
	}
	return e.Plan.String()
}

// Merge returns one bundle with a profile for each CPU in the given ones, which it leaves alone.
// Of entries for the same range and thread limit, and of models for the same thread limit, it keeps
// the latest, and among those the one with the highest assured gain. Entries whose ranges only overlap all
// stay, and serve in the order of [ComparePrecedence]. It keeps the notes of all.
// The result does not depend on the order of the bundles.
func Merge(bundles ...*Bundle) (*Bundle, []Conflict) {
	merged := new(Bundle)
	var all []*Profile
	for _, b := range bundles {
		all = append(all, b.Profiles...)
	}
	// Machines of one identity may differ in brand or topology; the first to sort describes them all.
	slices.SortFunc(all, func(p, q *Profile) int {
		return cmp.Or(cmp.Compare(p.CPU.Name(), q.CPU.Name()), compareJSON(p.CPU, q.CPU))
	})
	byIdentity := map[identity]*Profile{}
	for _, p := range all {
		into := byIdentity[p.CPU.identity()]
		if into == nil {
			into = &Profile{CPU: p.CPU}
			byIdentity[p.CPU.identity()] = into
			merged.Profiles = append(merged.Profiles, into)
		}
		into.Entries = append(into.Entries, p.Entries...)
		into.Models = append(into.Models, p.Models...)
		into.Notes = append(into.Notes, p.Notes...)
		into.PassedOver = append(into.PassedOver, p.PassedOver...)
	}
	var conflicts []Conflict
	for _, p := range merged.Profiles {
		conflicts = append(conflicts, p.settle()...)
	}
	return merged, conflicts
}

// combine merges bundles and lists what lost a conflict as passed over.
func combine(bundles ...*Bundle) *Bundle {
	merged, conflicts := Merge(bundles...)
	for _, c := range conflicts {
		p := merged.For(c.CPU)
		p.PassedOver = append(p.PassedOver, "conflict: "+c.String())
	}
	return merged
}

// settle sorts the profile's parts and keeps the best for each key.
func (p *Profile) settle() (conflicts []Conflict) {
	p.Notes = tidyNotes(p.Notes)
	p.Models = keepBest(p.Models, compareLimits, func(kept, dropped Model) {
		if !kept.SameCosts(dropped) {
			conflicts = append(conflicts, Conflict{CPU: p.CPU, KeptModel: &kept, DroppedModel: &dropped})
		}
	})
	p.Entries = keepBest(p.Entries, compareKeys, func(kept, dropped Entry) {
		if !reflect.DeepEqual(kept.Plan, dropped.Plan) {
			conflicts = append(conflicts, Conflict{CPU: p.CPU, Kept: kept, Dropped: dropped})
		}
	})
	return conflicts
}

// result is an outcome of tuning: an entry or a model.
type result interface{ evidence() Measurement }

func (e Entry) evidence() Measurement { return e.Measured }
func (m Model) evidence() Measurement { return m.Measured }

// keepBest sorts results by key, keeps the best for each, and calls drop for the others.
func keepBest[R result](results []R, compareKeys func(a, b R) int, drop func(kept, dropped R)) []R {
	slices.SortFunc(results, func(a, b R) int {
		if order := compareKeys(a, b); order != 0 {
			return order
		}
		x, y := a.evidence(), b.evidence()
		return cmp.Or(y.Date.Compare(x.Date), cmp.Compare(y.Low, x.Low), compareJSON(a, b))
	})
	kept := results[:0]
	for _, r := range results {
		if last := len(kept) - 1; last >= 0 && compareKeys(kept[last], r) == 0 {
			drop(kept[last], r)
		} else {
			kept = append(kept, r)
		}
	}
	return kept
}

// compareJSON breaks ties, so that the order of the inputs cannot. The value that says more comes first.
func compareJSON(a, b any) int {
	x, _ := json.Marshal(a) // Encode reports what cannot be written
	y, _ := json.Marshal(b)
	return cmp.Or(cmp.Compare(len(y), len(x)), bytes.Compare(x, y))
}
