package plans

import (
	"cmp"
	"math"
	"slices"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// Weighs reports whether a legal plan's kernel is one that the model has costs for.
func (m *Model) Weighs(plan profiles.Plan) bool {
	k := micro.Lookup(plan.Kernel)
	return !followsRule(k) && slices.Contains(*m.listOf(k), k)
}

// Seconds returns the time of a fitted plan, or +Inf if the model has no costs for its kernel.
func (m *Model) Seconds(p profiles.Problem, plan profiles.Plan, state profiles.CacheState) float64 {
	if !m.Weighs(plan) {
		return math.Inf(1)
	}
	return m.time(&p, micro.Lookup(plan.Kernel), &plan, state, nil) / 1e9
}

// RoughSeconds returns about how long a problem takes on one thread, whatever its plan, for weighing it against others.
func (m *Model) RoughSeconds(p profiles.Problem) float64 {
	if plan := m.Choose(p, 1); m.Weighs(plan) {
		return m.Seconds(p, plan, m.StateOf(p))
	}
	lanes := float64(m.vectorBytes / 4)
	return (m.costs[assemblyCall] + schedule.Work(p)/lanes*m.costs[multiplyAdd]) / 1e9
}

// Counts returns how often a legal plan does each of the [Terms], or nil if its kernel follows a rule.
func (m *Model) Counts(p profiles.Problem, plan profiles.Plan, state profiles.CacheState) []float64 {
	k := micro.Lookup(plan.Kernel)
	plan, err := fit(&p, &m.cpu, plan)
	if err != nil || followsRule(k) {
		return nil
	}
	counts := new([termCount]float64)
	m.time(&p, k, &plan, state, counts)
	return counts[:]
}

// Combine returns the time of a call from that of each [Category], and how much it grows with each. The
// micro-kernel takes as long as the slower of its computing and its memory traffic, and longer where they are level.
func Combine(times [Categories]float64) (total float64, slopes [Categories]float64) {
	compute, memory := times[Compute], times[Memory]
	kernel := math.Sqrt(compute*compute+memory*memory) + math.SmallestNonzeroFloat32
	return kernel + times[Serial], [Categories]float64{Compute: compute / kernel, Memory: memory / kernel, Serial: 1}
}

// A Part is some of a call's time.
type Part struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
}

// Predict returns the time of a legal plan, and its parts, the largest first. It returns 0 for a kernel
// that follows a rule.
func (m *Model) Predict(p profiles.Problem, plan profiles.Plan, state profiles.CacheState) (seconds float64, parts []Part) {
	counts, terms := m.Counts(p, plan, state), Terms()
	if counts == nil {
		return 0, nil
	}
	var times [Categories]float64
	for i, count := range counts {
		times[terms[i].Category] += count * m.costs[i] / 1e9
	}
	seconds, slopes := Combine(times)
	for i, count := range counts {
		if count == 0 {
			continue
		}
		at := slices.IndexFunc(parts, func(part Part) bool { return part.Name == terms[i].Part })
		if at < 0 {
			at = len(parts)
			parts = append(parts, Part{Name: terms[i].Part})
		}
		parts[at].Seconds += count * m.costs[i] / 1e9 * slopes[terms[i].Category]
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return seconds, parts
}
