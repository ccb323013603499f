package profiles

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
)

// Conflict is a pair of entries with different plans for one CPU, problem and thread limit.
type Conflict struct {
	CPU     CPU   `json:"cpu"`
	Kept    Entry `json:"kept"`
	Dropped Entry `json:"dropped"`
}

// String names both plans and their files.
func (c Conflict) String() string {
	return fmt.Sprintf("%s on %s: kept %s from %s, dropped %s from %s", c.Kept.Label(), c.CPU.Name(),
		c.Kept.choice(), c.Kept.Source, c.Dropped.choice(), c.Dropped.Source)
}

// choice returns the entry's plan as text, or "the heuristic" if it has none.
func (e Entry) choice() string {
	if e.Plan == nil {
		return "the heuristic"
	}
	return e.Plan.String()
}

// Merge returns one bundle with a profile for each CPU in the given ones, which it leaves alone.
// Of entries for the same problem and thread limit it keeps the latest, and among those the one with
// the highest assured gain. The result does not depend on the order of the bundles.
func Merge(bundles ...*Bundle) (*Bundle, []Conflict) {
	merged := new(Bundle)
	var all []*Profile
	for _, b := range bundles {
		all = append(all, b.Profiles...)
		merged.PassedOver = append(merged.PassedOver, b.PassedOver...)
		for name, text := range b.unknown {
			merged.unknown.Add(name, text)
		}
	}
	// Machines of one identity may differ in brand or topology; the first to sort describes them all.
	slices.SortFunc(all, func(p, q *Profile) int {
		a, _ := p.cpuText.Marshal(p.CPU)
		b, _ := q.cpuText.Marshal(q.CPU)
		return cmp.Or(cmp.Compare(p.CPU.Name(), q.CPU.Name()), cmp.Compare(len(b), len(a)), bytes.Compare(a, b))
	})
	byIdentity := map[identity]*Profile{}
	for _, p := range all {
		into := byIdentity[p.CPU.identity()]
		if into == nil {
			into = &Profile{CPU: p.CPU, cpuText: p.cpuText}
			byIdentity[p.CPU.identity()] = into
			merged.Profiles = append(merged.Profiles, into)
		}
		into.absorb(p)
	}
	var conflicts []Conflict
	for _, p := range merged.Profiles {
		conflicts = append(conflicts, p.settle()...)
	}
	return merged, conflicts
}

// combine merges bundles and lists the entries that lost a conflict as passed over.
func combine(bundles ...*Bundle) *Bundle {
	merged, conflicts := Merge(bundles...)
	for _, c := range conflicts {
		p := merged.For(c.CPU)
		p.PassedOver = append(p.PassedOver, "conflict: "+c.String())
	}
	return merged
}

func (p *Profile) absorb(other *Profile) {
	p.Entries = append(p.Entries, other.Entries...)
	p.PassedOver = append(p.PassedOver, other.PassedOver...)
	p.unknownEntries = append(p.unknownEntries, other.unknownEntries...)
	for name, text := range other.unknown {
		p.unknown.Add(name, text)
	}
}

// settle sorts the entries and keeps the best for each key.
func (p *Profile) settle() []Conflict {
	slices.Sort(p.unknownEntries)
	p.unknownEntries = slices.Compact(p.unknownEntries)

	slices.SortFunc(p.Entries, func(a, b Entry) int {
		if order := compareKeys(a, b); order != 0 {
			return order
		}
		return cmp.Or(b.Measured.Date.Compare(a.Measured.Date), cmp.Compare(b.Measured.Low, a.Measured.Low), compareText(a, b))
	})
	var conflicts []Conflict
	kept := p.Entries[:0]
	for _, e := range p.Entries {
		last := len(kept) - 1
		if last < 0 || compareKeys(kept[last], e) != 0 {
			kept = append(kept, e)
		} else if !samePlan(kept[last], e) {
			conflicts = append(conflicts, Conflict{CPU: p.CPU, Kept: kept[last], Dropped: e})
		}
	}
	p.Entries = kept
	return conflicts
}

// compareText puts the longer text first, since that one may carry unknown fields.
func compareText(a, b Entry) int {
	x, _ := a.MarshalJSON() // Encode reports an entry that cannot be written
	y, _ := b.MarshalJSON()
	return cmp.Or(cmp.Compare(len(y), len(x)), bytes.Compare(x, y))
}

func samePlan(a, b Entry) bool {
	if a.Plan == nil || b.Plan == nil {
		return a.Plan == b.Plan
	}
	return *a.Plan == *b.Plan
}
