package profiles

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// Bundle is the content of a profile file: the profiles of one CPU or of many.
// The zero value is empty and ready to use.
type Bundle struct {
	Profiles []*Profile
}

// Profile holds one CPU's cost models and best plans.
type Profile struct {
	CPU CPU
	// Entries is sorted by range and thread limit, and holds each pair once; [Profile.Put] keeps it so.
	Entries []Entry
	// Models is sorted by thread limit, and holds at most one for each; [Profile.PutModel] keeps it so.
	Models []Model
	// Notes say what tuning left out of its workloads, a sentence each. Reading, merging and writing
	// sort them, drop repeats, and keep 64 of up to 500 characters.
	Notes []string
	// PassedOver lists the entries and models that lost to another for the same key when a file or a
	// folder was read. It is not written.
	PassedOver []string
}

// Entry is the outcome of tuning one problem, or a range of sizes, under one thread limit.
type Entry struct {
	// Problem, UpTo and Strides say which calls it serves, as the fields of [Range] do.
	Problem     Problem      `json:"problem"`
	UpTo        Sizes        `json:"up_to,omitzero"`
	Strides     StrideRanges `json:"strides,omitzero"`
	ThreadLimit int          `json:"thread_limit"`
	// Plan is nil if the search found no measurable gain, so that the heuristic stands.
	Plan     *Plan       `json:"plan"`
	Measured Measurement `json:"measured"`
	// Source is the file that the entry was read from. It is not written.
	Source string `json:"-"`
}

// Measurement is the evidence behind an entry or a cost model.
type Measurement struct {
	Cache CacheState `json:"cache"`
	// Gain is the heuristic's time over the plan's; Low and High bound its confidence interval.
	// All are zero in an entry without a plan.
	Gain float64 `json:"gain,omitempty"`
	Low  float64 `json:"low,omitempty"`
	High float64 `json:"high,omitempty"`
	// OppositeGain is the gain in the opposite cache state. It is measured only if the state was a guess.
	OppositeGain float64 `json:"opposite_gain,omitempty"`
	// HeuristicSeconds and PlanSeconds are the median times of a call, over Pairs interleaved pairs.
	HeuristicSeconds float64 `json:"heuristic_seconds,omitempty"`
	PlanSeconds      float64 `json:"plan_seconds,omitempty"`
	Pairs            int     `json:"pairs,omitempty"`
	// Date decides between entries for the same problem: see [Merge].
	Date time.Time `json:"date,omitzero"`
	// Baseline is what was beaten: for an entry the heuristic's plan for its largest sizes, as [Plan.String]
	// gives it, and for a cost model a digest of the heuristic. Release is the version of autotune that measured it.
	Baseline string `json:"baseline,omitempty"`
	Release  string `json:"release,omitempty"`
	// UnderLoad says that the times are of a running program's own calls.
	UnderLoad bool `json:"under_load,omitempty"`
}

// For returns the profile of exactly this CPU, adding an empty one if the bundle has none.
func (b *Bundle) For(cpu CPU) *Profile {
	i := slices.IndexFunc(b.Profiles, func(p *Profile) bool { return p.CPU.identity() == cpu.identity() })
	if i >= 0 {
		return b.Profiles[i]
	}
	p := &Profile{CPU: cpu}
	b.Profiles = append(b.Profiles, p)
	return p
}

// NewEntry returns an entry for a range, as yet without a plan.
func NewEntry(r Range, threadLimit int) Entry {
	return Entry{Problem: r.Problem, UpTo: r.UpTo, Strides: r.Strides, ThreadLimit: threadLimit}
}

// Range returns the shapes that the entry serves.
func (e Entry) Range() Range { return Range{Problem: e.Problem, UpTo: e.UpTo, Strides: e.Strides} }

// ComparePrecedence orders entries by which of them serves a shape that they share: one for exact sizes
// before one for a range, and then the one that was measured later.
func ComparePrecedence(a, b Entry) int {
	return cmp.Or(
		compareBools(!a.Range().Exact(), !b.Range().Exact()),
		b.Measured.Date.Compare(a.Measured.Date),
		cmp.Compare(b.Measured.Low, a.Measured.Low),
		compareKeys(a, b))
}

// Lookup returns the entry that serves a shape, of those that were tuned under exactly this thread limit.
func (p *Profile) Lookup(shape Shape, threadLimit int) (first Entry, found bool) {
	for _, e := range p.Entries {
		if e.ThreadLimit != threadLimit || !e.Range().Contains(shape) {
			continue
		}
		if !found || ComparePrecedence(e, first) < 0 {
			first, found = e, true
		}
	}
	return first, found
}

// Find returns the entry for exactly this range and thread limit.
func (p *Profile) Find(r Range, threadLimit int) (Entry, bool) {
	i, found := slices.BinarySearchFunc(p.Entries, NewEntry(r, threadLimit), compareKeys)
	if !found {
		return Entry{}, false
	}
	return p.Entries[i], true
}

// Put adds an entry in place of any for the same range and thread limit. It rounds the
// measurements to five digits and the date to a second, which is all that a reader wants.
func (p *Profile) Put(e Entry) {
	e.Measured = e.Measured.rounded()
	p.Entries = put(p.Entries, e, compareKeys)
}

// Replace puts the entries from tuning a range in place of all that are [Entry.ReplacedBy] it.
func (p *Profile) Replace(tuned Range, threadLimit int, entries ...Entry) {
	p.Entries = slices.DeleteFunc(p.Entries, func(old Entry) bool { return old.ReplacedBy(tuned, threadLimit) })
	for _, e := range entries {
		p.Put(e)
	}
}

// ReplacedBy reports whether tuning a range measures again all that the entry is for. A plan for exact sizes
// outlasts the tuning of a wider range. An entry that names no strides counts as one for dense rows.
func (e Entry) ReplacedBy(tuned Range, threadLimit int) bool {
	own := e.Range()
	if e.ThreadLimit != threadLimit || e.Plan != nil && own.Exact() && !tuned.Exact() {
		return false
	}
	if own.Strides == (StrideRanges{}) && tuned.Strides != own.Strides {
		own.Strides = RangeOf(Shape{}).Strides
	}
	return tuned.Covers(own)
}

// put adds an item to a sorted list, in place of any with the same key.
func put[T any](sorted []T, item T, compare func(a, b T) int) []T {
	i, found := slices.BinarySearchFunc(sorted, item, compare)
	if !found {
		return slices.Insert(sorted, i, item)
	}
	sorted[i] = item
	return sorted
}

func (m Measurement) rounded() Measurement {
	for _, x := range []*float64{&m.Gain, &m.Low, &m.High, &m.OppositeGain, &m.HeuristicSeconds, &m.PlanSeconds} {
		*x = fiveDigits(*x)
	}
	m.Date = m.Date.UTC().Truncate(time.Second)
	return m
}

func fiveDigits(x float64) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 5, 64), 64)
	return x
}

// Label names the entry by its key, such as "f32 64x64x64 NN, thread limit 2".
func (e Entry) Label() string { return fmt.Sprintf("%v, thread limit %d", e.Range(), e.ThreadLimit) }

// compareKeys orders entries by range, then by thread limit.
func compareKeys(a, b Entry) int {
	return cmp.Or(compareRanges(a.Range(), b.Range()), cmp.Compare(a.ThreadLimit, b.ThreadLimit))
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
