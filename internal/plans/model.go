package plans

import (
	"cmp"
	"slices"

	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// Model predicts the time of a plan on one CPU, as counted terms times their costs, and chooses the
// cheapest of a short list of legal plans. With the default costs it is the heuristic.
type Model struct {
	costs *[termCount]float64 // nanoseconds
	// cacheBytes is what each level holds, and perByte its inverse.
	cacheBytes [levels]int
	perByte    [levels]float64
	margin     float64
	state      profiles.CacheState
	*machine
	// heuristic is nil in the heuristic itself.
	heuristic *Model
}

// For each level of cache: the size that it is taken to have if the CPU does not say, and the bounds of any real one.
var cacheSizes = [levels]struct{ usual, least, most int }{
	{usual: 32 << 10, least: 8 << 10, most: 256 << 10},
	{usual: 512 << 10, least: 64 << 10, most: 16 << 20},
	{usual: 16 << 20, least: 1 << 20, most: 1 << 30},
}

// mostOwnL2 is what one core can count on. A larger L2 serves several.
const mostOwnL2 = 2 << 20

// NewModel prepares a cost model that has passed [profiles.Model.Check] for use on a CPU. Costs that
// it lacks have their defaults, and unknown ones are ignored. For nil it returns the heuristic.
func NewModel(fitted *profiles.Model, cpu profiles.CPU) *Model {
	heuristic := heuristicFor(&cpu)
	if fitted == nil {
		return heuristic
	}
	m := *heuristic
	m.heuristic = heuristic
	m.margin = fitted.Margin
	m.state = fitted.Measured.Cache
	m.costs = new(*heuristic.costs)
	for i, t := range Terms() {
		if cost, ok := fitted.Costs[t.Name]; ok && t.Name != "" {
			m.costs[i] = cost
		}
	}
	m.setCaches(fitted.CacheBytes)
	return &m
}

// heuristicFor returns a CPU's heuristic. That of the host is made only once, which changes nothing but the time taken.
func heuristicFor(cpu *profiles.CPU) *Model {
	host := &hostHeuristic().cpu
	sameCaches := host.L1 == cpu.L1 && host.L2 == cpu.L2 && host.L3 == cpu.L3
	if host.SameCores(*cpu) && sameCaches && slices.Equal(host.Features, cpu.Features) {
		return hostHeuristic()
	}
	return newHeuristic(*cpu)
}

func newHeuristic(cpu profiles.CPU) *Model {
	m := &Model{costs: new([termCount]float64), machine: newMachine(cpu), state: profiles.ColdWeights}
	for i, t := range Terms() {
		cost := defaultCostOf(t.Name, &cpu)
		m.costs[i] = cost.narrow
		if m.vectorBytes == schedule.LineBytes {
			m.costs[i] = cost.wide
		}
	}
	m.setCaches([levels]int{cpu.L1.Bytes, min(cpu.L2.Bytes, mostOwnL2), cpu.L3.Bytes})
	return m
}

// setCaches takes the sizes that are not zero.
func (m *Model) setCaches(bytes [levels]int) {
	for i, sizes := range cacheSizes {
		size := cmp.Or(bytes[i], m.cacheBytes[i], sizes.usual)
		m.cacheBytes[i] = min(max(size, sizes.least), sizes.most)
		m.perByte[i] = 1 / float64(m.cacheBytes[i])
	}
}

// Heuristic returns the fitted plan that a problem gets when no profile applies.
func Heuristic(p profiles.Problem, cpu profiles.CPU, limit int) profiles.Plan {
	return heuristicFor(&cpu).Choose(p, limit)
}

// Costs returns the nanoseconds of each of the [Terms].
func (m *Model) Costs() []float64 { return slices.Clone(m.costs[:]) }

// StateOf returns the cache state in which the model chooses a problem's plan. A model for cold
// weights takes the caller's own matrices to be warm, and no model takes the activations of weights to be cold.
func (m *Model) StateOf(p profiles.Problem) profiles.CacheState {
	switch stored := p.Op == profiles.Weights; {
	case m.state == profiles.ColdWeights && !stored:
		return profiles.Warm
	case m.state == profiles.Cold && stored:
		return profiles.ColdWeights
	}
	return m.state
}

// Choose returns a fitted plan for a problem that some call has. A fitted model departs from the heuristic
// only for a gain beyond its margin and its [DistantLoss], and if it expects no greater loss in the opposite cache state.
func (m *Model) Choose(p profiles.Problem, limit int) profiles.Plan {
	plan, _ := m.Decide(p, limit)
	return plan
}

// Decide is [Model.Choose], and also reports whether the plan departs from the heuristic's.
func (m *Model) Decide(p profiles.Problem, limit int) (plan profiles.Plan, departs bool) {
	if plan, ruled := m.byRule(&p, limit); ruled {
		return plan, false
	}
	best := m.cheapest(p, limit, nil)
	if m.heuristic == nil {
		return best.plan, false
	}
	usual := m.heuristic.cheapest(p, limit, nil)
	if best.plan != usual.plan && m.surelyGains(&p, &best, &usual) {
		return best.plan, true
	}
	return usual.plan, false
}

// surelyGains reports whether the model's best plan beats the heuristic's by enough to depart from that.
func (m *Model) surelyGains(p *profiles.Problem, best, usual *candidate) bool {
	const oppositeSlack = 0.03 // the loss in the opposite cache state that a model cannot tell from none
	time := func(c *candidate, state profiles.CacheState) float64 { return m.time(p, c.kernel, &c.plan, state, nil) }
	state := m.StateOf(*p)
	atWorst := best.time*(1+m.margin) + 1e9*DistantLoss(*p, best.plan, usual.plan)
	if atWorst >= time(usual, state) {
		return false
	}
	return time(best, state.Opposite()) < time(usual, state.Opposite())*(1+oppositeSlack)
}

// A Prediction is a plan with the time that a model expects of it.
type Prediction struct {
	Plan    profiles.Plan
	Seconds float64
}

// Ranked returns the plans that the model weighs for a product, the cheapest first. For a small one they
// are those that it would get without the small kernels.
func (m *Model) Ranked(p profiles.Problem, limit int) (ranked []Prediction) {
	if !p.Op.Elementwise() {
		m.cheapest(p, limit, &ranked)
	}
	slices.SortStableFunc(ranked, func(a, b Prediction) int { return cmp.Compare(a.Seconds, b.Seconds) })
	return ranked
}
