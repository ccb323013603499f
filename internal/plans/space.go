package plans

import (
	"slices"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// A Space is the plans worth trying for a problem, laid out around one of them. Several points may give one plan.
type Space struct {
	Axes    []Axis
	problem profiles.Problem
	cpu     profiles.CPU
	centre  profiles.Plan
}

// An Axis is one field of a plan, with the values worth trying.
type Axis struct {
	Name string
	Len  int
	// Ordered says that values with near indices are alike.
	Ordered bool
	set     func(*profiles.Plan, int)
	index   func(*profiles.Plan) int
}

// NewSpace returns the space around a fitted plan, under a thread limit. It offers every field, and leaves
// it to [Fit] to say which values make a difference.
func NewSpace(p profiles.Problem, cpu profiles.CPU, limit int, centre profiles.Plan) *Space {
	type plan = profiles.Plan
	centre = WithBlocks(p, centre)
	centre.Tasks = max(centre.Tasks, 1)
	limit = min(limit, maxThreads)
	if schedule.Work(p) < ThreadWork {
		limit = 1
	}
	s := &Space{problem: p, cpu: cpu, centre: centre}
	switches := []bool{false, true}
	splits := []profiles.Split{profiles.SplitN, profiles.SplitM, profiles.SplitMN, profiles.SplitK, profiles.SplitBatch}

	addAxis(s, limit, "kernel", func(p *plan) *string { return &p.Kernel }, kernelNames(&cpu))
	addSizes(s, limit, "kc", func(p *plan) *int { return &p.KC }, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096)
	addSizes(s, limit, "mc", func(p *plan) *int { return &p.MC }, 12, 24, 48, 96, 192, 384, 768, 3072)
	addSizes(s, limit, "nc", func(p *plan) *int { return &p.NC }, 32, 64, 128, 192, 256, 384, 512, 768, 1536, 6144)
	addAxis(s, limit, "swap", func(p *plan) *bool { return &p.Swap }, switches)
	addAxis(s, limit, "pack-a", func(p *plan) *bool { return &p.PackA }, switches)
	addAxis(s, limit, "columns-a", func(p *plan) *bool { return &p.ColumnsA }, switches)
	addAxis(s, limit, "pack-b", func(p *plan) *bool { return &p.PackB }, switches)
	addAxis(s, limit, "down", func(p *plan) *bool { return &p.Down }, switches)
	addAxis(s, limit, "rows-first", func(p *plan) *bool { return &p.RowsFirst }, switches)
	addSizes(s, limit, "prefetch", func(p *plan) *int { return &p.Prefetch }, 0, 2, 4, 8, 16, 32)
	addSizes(s, limit, "prefetch-a", func(p *plan) *int { return &p.PrefetchA }, 0, 8, 32)
	addAxis(s, limit, "no-prefetch-c", func(p *plan) *bool { return &p.NoPrefetchC }, switches)
	addAxis(s, limit, "lookahead", func(p *plan) *bool { return &p.Lookahead }, switches)
	addSizes(s, limit, "threads", func(p *plan) *int { return &p.Threads }, threadCounts(cpu.Topology, limit)...)
	addAxis(s, limit, "split", func(p *plan) *profiles.Split { return &p.Split }, splits)
	addSizes(s, limit, "tasks", func(p *plan) *int { return &p.Tasks }, 1, 2, 4, 8, 16)
	addAxis(s, limit, "share", func(p *plan) *bool { return &p.Share }, switches)
	if limit > 3 { // with as many columns of tasks as there are caches, those that share one share their B
		addSizes(s, limit, "across", func(p *plan) *int { return &p.Across }, 0, 2, 4, 8, 16)
	}
	return s
}

// Plan returns the fitted plan at a point, and whether it is legal.
func (s *Space) Plan(point []int) (profiles.Plan, bool) {
	plan := s.centre
	for i, a := range s.Axes {
		a.set(&plan, point[i])
	}
	plan, err := fit(&s.problem, &s.cpu, plan)
	return plan, err == nil
}

// Point returns the point that is nearest to a plan.
func (s *Space) Point(plan profiles.Plan) []int {
	point := make([]int, len(s.Axes))
	for i, a := range s.Axes {
		point[i] = a.index(&plan)
	}
	return point
}

// kernelNames leaves out all but the first kernel for small products of each type: another would be timed
// without the plan cache, but serve through it.
func kernelNames(cpu *profiles.CPU) (names []string) {
	for _, k := range micro.Kernels {
		if k.Form != micro.Small || slices.Index(heuristicFor(cpu).kernels[micro.Small][k.Type], k) == 0 {
			names = append(names, k.Name)
		}
	}
	return names
}

// threadCounts returns the powers of two, and the counts that follow the topology.
func threadCounts(t profiles.Topology, limit int) []int {
	counts := []int{limit, t.Cores, t.FastCores, t.Cores / max(t.Sockets, 1), t.LogicalCPUs / max(t.Sockets, 1)}
	for n := 1; n < limit; n *= 2 {
		counts = append(counts, n)
	}
	return slices.DeleteFunc(counts, func(n int) bool { return n < 1 || n > limit })
}

func addAxis[T comparable](s *Space, limit int, name string, field func(*profiles.Plan) *T, values []T) {
	values = distinct(s, limit, field, values)
	if len(values) > 1 {
		s.Axes = append(s.Axes, Axis{
			Name: name, Len: len(values),
			set:   func(plan *profiles.Plan, i int) { *field(plan) = values[i] },
			index: func(plan *profiles.Plan) int { return max(slices.Index(values, *field(plan)), 0) },
		})
	}
}

func addSizes(s *Space, limit int, name string, field func(*profiles.Plan) *int, sizes ...int) {
	sizes = distinct(s, limit, field, sizes)
	slices.Sort(sizes)
	if len(sizes) > 1 {
		s.Axes = append(s.Axes, Axis{
			Name: name, Len: len(sizes), Ordered: true,
			set: func(plan *profiles.Plan, i int) { *field(plan) = sizes[i] },
			index: func(plan *profiles.Plan) int {
				i, _ := slices.BinarySearch(sizes, *field(plan))
				return min(i, len(sizes)-1)
			},
		})
	}
}

// distinct returns the centre's value of a field, and those others that are legal and give another plan:
// in the centre, or once that packs and has threads, which many fields need to have an effect.
func distinct[T comparable](s *Space, limit int, field func(*profiles.Plan) *T, values []T) (kept []T) {
	var seen [][2]profiles.Plan
	for _, value := range append([]T{*field(&s.centre)}, values...) {
		plain, full := s.centre, s.centre
		full.PackA = true
		full.ColumnsA = true
		full.PackB = true
		full.Threads = limit
		*field(&plain), *field(&full) = value, value
		plain, err := fit(&s.problem, &s.cpu, plain)
		full, _ = fit(&s.problem, &s.cpu, full)
		if both := [2]profiles.Plan{plain, full}; err == nil && !slices.Contains(seen, both) {
			seen = append(seen, both)
			kept = append(kept, value)
		}
	}
	return kept
}
