package plans

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/autotune/autotune/internal/micro"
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

// A machine is what plans need to know of a CPU, worked out once.
type machine struct {
	cpu   profiles.CPU
	shape cacheShape
	// kernels are those of the best instruction set for each form and type, and any that multiply pairs.
	kernels [micro.Elementwise + 1][mostTypes][]*micro.Kernel
	// vectorBytes is the size of the widest vectors.
	vectorBytes int
}

func newMachine(cpu profiles.CPU) *machine {
	m := &machine{cpu: cpu, shape: shapeOf(&cpu), vectorBytes: BestISA(&cpu).VectorBytes}
	for _, k := range micro.Kernels {
		list := &m.kernels[k.Form][k.Type]
		if !k.ISA.RunsOn(&cpu) || k.ISA == micro.Portable && BestISA(&cpu) != micro.Portable {
			continue
		}
		if n := len(*list); n == 0 || (*list)[n-1].ISA == k.ISA || (*list)[n-1].MultipliesPairs() {
			*list = append(*list, k)
		}
	}
	return m
}

// NewModel prepares a cost model that has passed [profiles.Model.Check] for use on a CPU. Costs that
// it lacks have their defaults, and unknown ones are ignored. For nil it returns the heuristic.
func NewModel(fitted *profiles.Model, cpu profiles.CPU) *Model {
	heuristic := heuristicFor(&cpu)
	if fitted == nil {
		return heuristic
	}
	m := *heuristic
	m.costs, m.margin, m.state, m.heuristic = new(*m.costs), fitted.Margin, fitted.Measured.Cache, heuristic
	for i, t := range Terms() {
		if cost, ok := fitted.Costs[t.Name]; ok && t.Name != "" {
			m.costs[i] = cost
		}
	}
	m.setCaches(fitted.CacheBytes)
	return &m
}

var hostHeuristic = sync.OnceValue(func() *Model { return newHeuristic(Host()) })

func heuristicFor(cpu *profiles.CPU) *Model {
	host := hostHeuristic()
	if h := &host.cpu; h.Arch == cpu.Arch && h.L1 == cpu.L1 && h.L2 == cpu.L2 && h.L3 == cpu.L3 && slices.Equal(h.Features, cpu.Features) {
		return host
	}
	return newHeuristic(*cpu)
}

func newHeuristic(cpu profiles.CPU) *Model {
	m := &Model{
		costs: new([termCount]float64), machine: newMachine(cpu), state: profiles.ColdWeights,
		cacheBytes: [levels]int{32 << 10, 512 << 10, 16 << 20},
	}
	for i, t := range Terms() {
		if m.costs[i] = defaultCosts[t.Name].narrow; m.vectorBytes == lineBytes {
			m.costs[i] = defaultCosts[t.Name].wide
		}
	}
	// Where cores share L2 it is large, and each can count on only a part.
	m.setCaches([levels]int{cpu.L1.Bytes, min(cpu.L2.Bytes, 2<<20), cpu.L3.Bytes})
	return m
}

// setCaches takes the sizes that are not zero, within what any CPU has.
func (m *Model) setCaches(bytes [levels]int) {
	for i, bounds := range [levels][2]int{{8 << 10, 256 << 10}, {64 << 10, 16 << 20}, {1 << 20, 1 << 30}} {
		m.cacheBytes[i] = min(max(cmp.Or(bytes[i], m.cacheBytes[i]), bounds[0]), bounds[1])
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
	if plan, ruled := m.byRule(p, limit); ruled {
		return plan, false
	}
	best := m.cheapest(p, limit, nil)
	if m.heuristic == nil {
		return best.plan, false
	}
	usual, opposite := m.heuristic.cheapest(p, limit, nil), m.StateOf(p).Opposite()
	time := func(c *candidate, state profiles.CacheState) float64 {
		return m.time(&p, c.kernel, &c.plan, state, nil)
	}
	if best.plan != usual.plan && best.time*(1+m.margin)+1e9*DistantLoss(p, best.plan, usual.plan) < time(&usual, m.StateOf(p)) &&
		time(&best, opposite) < time(&usual, opposite)*(1+oppositeSlack) {
		return best.plan, true
	}
	return usual.plan, false
}

// oppositeSlack is the loss in the opposite cache state that a model cannot tell from none.
const oppositeSlack = 0.03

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

// Seconds returns the time of a fitted plan, or +Inf if the model has no costs for its kernel.
func (m *Model) Seconds(p profiles.Problem, plan profiles.Plan, state profiles.CacheState) float64 {
	if !m.Weighs(plan) {
		return math.Inf(1)
	}
	return m.time(&p, micro.Lookup(plan.Kernel), &plan, state, nil) / 1e9
}

// Counts returns how often a legal plan does each of the [Terms], or nil if its kernel follows a rule.
func (m *Model) Counts(p profiles.Problem, plan profiles.Plan, state profiles.CacheState) []float64 {
	k := micro.Lookup(plan.Kernel)
	plan, err := fit(p, &m.cpu, plan)
	if err != nil || k.Form == micro.Small || k.Form == micro.Elementwise {
		return nil
	}
	counts := new([termCount]float64)
	m.time(&p, k, &plan, state, counts)
	return counts[:]
}

// Combine returns the time of a call from that of each [Stage], and how much it grows with each. The
// micro-kernel takes as long as the slower of its arithmetic and its streams, and longer where they are level.
func Combine(stages [3]float64) (total float64, slopes [3]float64) {
	a, s := stages[Arithmetic], stages[Streaming]
	kernel := math.Sqrt(a*a+s*s) + math.SmallestNonzeroFloat32
	return kernel + stages[Serial], [3]float64{a / kernel, s / kernel, 1}
}

// A Part is a share of a call's time.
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
	var stages [3]float64
	for i, count := range counts {
		stages[terms[i].Stage] += count * m.costs[i] / 1e9
	}
	seconds, slopes := Combine(stages)
	for i, count := range counts {
		if count == 0 {
			continue
		}
		at := slices.IndexFunc(parts, func(part Part) bool { return part.Name == terms[i].Part })
		if at < 0 {
			at, parts = len(parts), append(parts, Part{Name: terms[i].Part})
		}
		parts[at].Seconds += count * m.costs[i] / 1e9 * slopes[terms[i].Stage]
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return seconds, parts
}

// SmallKernel returns this machine's kernel for small products of a type, or nil if it has none.
func SmallKernel(t profiles.Type) *micro.Kernel {
	if kernels := hostHeuristic().kernels[micro.Small][t]; kernels != nil {
		return kernels[0]
	}
	return nil
}

// Weighs reports whether a legal plan's kernel is one that the model has costs for.
func (m *Model) Weighs(plan profiles.Plan) bool {
	k := micro.Lookup(plan.Kernel)
	return k.Form != micro.Small && k.Form != micro.Elementwise && slices.Contains(m.kernels[k.Form][k.Type], k)
}
