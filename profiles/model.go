package profiles

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
)

const maxCost = 1e6 // nanoseconds

// A stored cache size is at least minCacheBytes, and at most maxCacheBytes for its level.
const minCacheBytes = 1 << 10

var maxCacheBytes = [3]int{16 << 20, 256 << 20, math.MaxInt32}

// Model is a cost model: what predicts a plan's time on one CPU, and so chooses the plan of a
// problem that has no entry. It only ranks legal plans, so no value in it can change a result.
type Model struct {
	// ThreadLimit is the most threads that it was fitted and confirmed on.
	ThreadLimit int `json:"thread_limit"`
	// Costs holds, by name, the nanoseconds that one unit of each counted term takes. A term that is
	// missing keeps its default cost.
	Costs map[string]float64 `json:"costs"`
	// CacheBytes has the sizes of the three levels of cache that the costs were fitted with, and 0 for the size that
	// the CPU reports. Only models of format 1 have any others.
	CacheBytes [3]int `json:"cache_bytes,omitzero"`
	// Margin is the model's own error. It departs from the heuristic only where it predicts a gain of
	// more than this, such as 0.02.
	Margin float64 `json:"margin"`
	// Measured is the gain over the heuristic on shapes that it was not fitted on, of which there were Pairs.
	Measured Measurement `json:"measured"`
	// Source is the file that the model was read from. It is not written.
	Source string `json:"-"`
}

// ModelFor returns the model that serves under a thread limit: of those fitted on at least that many
// threads, the one with the fewest.
func (p *Profile) ModelFor(threadLimit int) (Model, bool) {
	i, _ := slices.BinarySearchFunc(p.Models, Model{ThreadLimit: threadLimit}, compareLimits)
	if i == len(p.Models) {
		return Model{}, false
	}
	return p.Models[i], true
}

// PutModel adds a copy of a model in place of any for the same thread limit. It rounds as [Profile.Put] does.
func (p *Profile) PutModel(m Model) {
	m.Costs = maps.Clone(m.Costs)
	for name, cost := range m.Costs {
		m.Costs[name] = fiveDigits(cost)
	}
	m.Margin, m.Measured = fiveDigits(m.Margin), m.Measured.rounded()
	p.Models = put(p.Models, m, compareLimits)
}

func compareLimits(a, b Model) int { return cmp.Compare(a.ThreadLimit, b.ThreadLimit) }

// Label names the model by its key, such as "cost model, thread limit 2".
func (m Model) Label() string { return fmt.Sprintf("cost model, thread limit %d", m.ThreadLimit) }

// SameCosts reports whether two models choose alike: whether their costs, cache sizes and margins are equal.
func (m Model) SameCosts(other Model) bool {
	return maps.Equal(m.Costs, other.Costs) && m.CacheBytes == other.CacheBytes && m.Margin == other.Margin
}

// Check reports the first number or name that is outside the bounds of the format, such as a cost
// that is NaN, negative or over a millisecond.
func (m Model) Check() error {
	err := cmp.Or(within("thread_limit", m.ThreadLimit, 1, maxThreads), within("margin", m.Margin, 0, 1), m.Measured.check())
	for level, size := range m.CacheBytes {
		if size != 0 {
			err = cmp.Or(err, within(fmt.Sprintf("cache_bytes of level %d", level+1), size, minCacheBytes, maxCacheBytes[level]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Costs)) {
		err = cmp.Or(err, checkName("a cost's name", name), within("the cost "+name, m.Costs[name], 0, maxCost))
	}
	if err != nil {
		return err
	}
	text, err := json.Marshal(m)
	if len(text) > maxValueBytes {
		return fmt.Errorf("with its %d costs it is larger than the limit of %d KiB", len(m.Costs), maxValueBytes>>10)
	}
	return err
}
