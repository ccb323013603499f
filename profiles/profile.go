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
	// Entries is sorted by problem and thread limit, and holds each pair once; [Profile.Put] keeps it so.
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

// Entry is the outcome of tuning one problem under one thread limit.
type Entry struct {
	Problem     Problem `json:"problem"`
	ThreadLimit int     `json:"thread_limit"`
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
	// HeuristicSeconds and PlanSeconds are the median times of a call, over Pairs interleaved pairs.
	HeuristicSeconds float64 `json:"heuristic_seconds,omitempty"`
	PlanSeconds      float64 `json:"plan_seconds,omitempty"`
	Pairs            int     `json:"pairs,omitempty"`
	// Date decides between entries for the same problem: see [Merge].
	Date time.Time `json:"date,omitzero"`
	// Baseline is what was beaten: for an entry the heuristic's plan, as [Plan.String] gives it, and
	// for a cost model a digest of the heuristic. Release is the version of autotune that measured it.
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

// Lookup returns the entry for exactly this problem and thread limit.
func (p *Profile) Lookup(problem Problem, threadLimit int) (Entry, bool) {
	i, found := slices.BinarySearchFunc(p.Entries, Entry{Problem: problem, ThreadLimit: threadLimit}, compareKeys)
	if !found {
		return Entry{}, false
	}
	return p.Entries[i], true
}

// Put adds an entry in place of any for the same problem and thread limit. It rounds the
// measurements to five digits and the date to a second, which is all that a reader wants.
func (p *Profile) Put(e Entry) {
	e.Measured = e.Measured.rounded()
	p.Entries = put(p.Entries, e, compareKeys)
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
	for _, x := range []*float64{&m.Gain, &m.Low, &m.High, &m.HeuristicSeconds, &m.PlanSeconds} {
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
func (e Entry) Label() string { return fmt.Sprintf("%v, thread limit %d", e.Problem, e.ThreadLimit) }

// compareKeys orders entries by problem, then by thread limit.
func compareKeys(a, b Entry) int {
	p, q := a.Problem, b.Problem
	return cmp.Or(
		cmp.Compare(p.Op, q.Op), cmp.Compare(p.Type, q.Type),
		cmp.Compare(p.M, q.M), cmp.Compare(p.N, q.N), cmp.Compare(p.K, q.K),
		compareBools(p.TransA, q.TransA), compareBools(p.TransB, q.TransB),
		compareBools(p.BF16Input, q.BF16Input), compareBools(p.Aliased, q.Aliased),
		cmp.Compare(p.Batch, q.Batch), compareBools(p.SharedA, q.SharedA), compareBools(p.SharedB, q.SharedB),
		cmp.Compare(a.ThreadLimit, b.ThreadLimit))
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
