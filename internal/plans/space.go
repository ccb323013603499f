package plans

import (
	"slices"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/profiles"
)

// An Axis is one choice that a plan makes.
type Axis struct {
	Name string
	// Len is the number of values, and Start the index of the heuristic's.
	Len, Start int
	// Ordered says that values with near indices are alike.
	Ordered bool
	// Set gives a plan the value with an index.
	Set func(*profiles.Plan, int)
}

// Space returns the choices worth trying for a problem. A point of the space is the heuristic's
// plan with every axis set, and then fitted; several points may give one plan.
func Space(p profiles.Problem, cpu profiles.CPU, limit int) []Axis {
	return SpaceAround(Heuristic(p, cpu, limit), p, cpu, limit)
}

// SpaceAround is [Space] with another fitted plan in the place of the heuristic's.
func SpaceAround(start profiles.Plan, p profiles.Problem, cpu profiles.CPU, limit int) []Axis {
	limit = min(limit, maxThreads)
	s := space{start: start}
	var names []string
	for _, k := range micro.Kernels {
		// A second kernel for small products would be timed on the short way, but serve on the long one.
		if k.ISA.RunsOn(&cpu) && serves(k, p) && (k.ISA != micro.Portable || BestISA(&cpu) == k.ISA) && (k.Form != micro.Small || k.Name == start.Kernel) {
			names = append(names, k.Name)
		}
	}
	addAxis(&s, "kernel", false, names, func(plan *profiles.Plan) *string { return &plan.Kernel })
	if s.start.KC == 0 && isDense(p) && len(names) > 1 { // any other kernel than the small one needs blocks
		set := s.axes[0].Set
		s.axes[0].Set = func(plan *profiles.Plan, i int) {
			set(plan, i)
			plan.KC, plan.MC, plan.NC = maxBlock, maxBlock, maxBlock
		}
	}
	if k := micro.Lookup(s.start.Kernel); k.Form != micro.Elementwise && k.Form != micro.Small {
		s.addBlocking(p, k)
	}
	if limit > 1 && Work(p) >= ThreadWork {
		s.addThreading(p, cpu, limit)
	}
	return s.axes
}

type space struct {
	start profiles.Plan
	axes  []Axis
}

func (s *space) addBlocking(p profiles.Problem, k *micro.Kernel) {
	addSwitch := func(wanted bool, name string, field func(*profiles.Plan) *bool) {
		if wanted {
			addAxis(s, name, false, []bool{false, true}, field)
		}
	}
	m, n, chain := p.M, p.N, k.Chain()
	depths := []int{chain, 2 * chain, 4 * chain, 16 * chain}
	tiled := k.Form != micro.Dot
	dense := isDense(p) && tiled
	// Swapping pays by putting a long M along the vectors, or by reading a transposed B in place.
	swaps := dense && (min(m, n) <= 256 || p.TransB || s.start.Swap)
	if addSwitch(swaps, "swap", func(plan *profiles.Plan) *bool { return &plan.Swap }); swaps || !tiled {
		m, n = max(m, n), max(m, n)
	}
	if dense && min(p.M, p.N) <= maxCarryRows && p.K > 32 {
		depths = append(depths, 4, 8, 16, 32, 64)
	}
	s.addSizes("kc", depths, p.K, func(plan *profiles.Plan) *int { return &plan.KC })
	s.addSizes("mc", []int{24, 48, 96, 192, 768, 3072}, m, func(plan *profiles.Plan) *int { return &plan.MC })
	if tiled {
		s.addSizes("nc", []int{64, 128, 192, 256, 384, 512, 768, 1536, 6144}, n, func(plan *profiles.Plan) *int { return &plan.NC })
	}
	addSwitch(tiled && !micro.Quantised(p.Type) && !p.BF16Input, "pack-a", func(plan *profiles.Plan) *bool { return &plan.PackA })
	addSwitch(dense, "pack-b", func(plan *profiles.Plan) *bool { return &plan.PackB })
	addSwitch(tiled, "down", func(plan *profiles.Plan) *bool { return &plan.Down })
	if Work(p.Single()) < taskWork || k.ISA == micro.Portable { // Go cannot prefetch
		return
	}
	s.addSizes("prefetch", []int{0, 2, 4, 8, 32}, maxPrefetch, func(plan *profiles.Plan) *int { return &plan.Prefetch })
	addSwitch(tiled, "no-prefetch-c", func(plan *profiles.Plan) *bool { return &plan.NoPrefetchC })
	addSwitch(dense, "lookahead", func(plan *profiles.Plan) *bool { return &plan.Lookahead })
	addSwitch(dense, "columns-a", func(plan *profiles.Plan) *bool { return &plan.ColumnsA })
	addSwitch(dense, "rows-first", func(plan *profiles.Plan) *bool { return &plan.RowsFirst })
	if dense {
		s.addSizes("prefetch-a", []int{0, 8, 32}, maxPrefetch, func(plan *profiles.Plan) *int { return &plan.PrefetchA })
	}
}

func (s *space) addThreading(p profiles.Problem, cpu profiles.CPU, limit int) {
	t := cpu.Topology
	counts := []int{limit, t.Cores, t.FastCores, t.Cores / max(t.Sockets, 1), t.LogicalCPUs / max(t.Sockets, 1)}
	for n := 1; n < limit; n *= 2 {
		counts = append(counts, n)
	}
	counts = slices.DeleteFunc(counts, func(n int) bool { return n < 1 || n > limit })
	s.addSizes("threads", counts, limit, func(plan *profiles.Plan) *int { return &plan.Threads })
	s.start.Tasks = max(s.start.Tasks, 1)
	s.addSizes("tasks", []int{1, 2, 4, 8, 16}, maxTasks, func(plan *profiles.Plan) *int { return &plan.Tasks })
	if s.start.KC == 0 {
		return
	}
	splits := []profiles.Split{profiles.SplitN, profiles.SplitM, profiles.SplitMN}
	if splitsDepth(p, micro.Lookup(s.start.Kernel)) {
		splits = append(splits, profiles.SplitK)
	}
	if p.Batch > 1 {
		splits = append(splits, profiles.SplitBatch)
	}
	addAxis(s, "split", false, splits, func(plan *profiles.Plan) *profiles.Split { return &plan.Split })
	addAxis(s, "share", false, []bool{false, true}, func(plan *profiles.Plan) *bool { return &plan.Share })
	if limit > 3 { // with as many columns of tasks as there are caches, those that share one share their B
		s.addSizes("across", []int{0, 2, 4, 8, 16}, limit, func(plan *profiles.Plan) *int { return &plan.Across })
	}
}

// addSizes adds an ordered axis of the sizes and the heuristic's own. Of those that reach the
// dimension, which all act alike, it keeps one.
func (s *space) addSizes(name string, sizes []int, dimension int, field func(*profiles.Plan) *int) {
	own := *field(&s.start)
	sizes = append(sizes, own)
	slices.Sort(sizes)
	sizes = slices.Compact(sizes)
	if i, _ := slices.BinarySearch(sizes, dimension); i < len(sizes) {
		sizes = append(sizes[:i], max(sizes[i], own))
	}
	addAxis(s, name, true, sizes, field)
}

func addAxis[T comparable](s *space, name string, ordered bool, values []T, field func(*profiles.Plan) *T) {
	if len(values) > 1 {
		s.axes = append(s.axes, Axis{
			Name: name, Len: len(values), Start: slices.Index(values, *field(&s.start)), Ordered: ordered,
			Set: func(plan *profiles.Plan, i int) { *field(plan) = values[i] },
		})
	}
}
