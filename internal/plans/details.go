package plans

import (
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// refine changes one detail of a plan after another, and keeps each change that gains. One that does not
// apply is undone by fitting, and so costs no prediction.
func (s *shortlist) refine(c *candidate) {
	p := schedule.Swapped(s.problem, c.plan.Swap)
	s.refinePacking(c, &p)
	m, n, k := float64(p.M), float64(p.N), float64(p.K)
	elements := (m*k + k*n + m*n) * float64(max(p.Batch, 1))
	staysInL2 := s.StateOf(s.problem) == profiles.Warm && elements < float64(s.l2/2)
	if !staysInL2 {
		s.refineBlocks(c, &p)
		s.refinePrefetching(c)
	}
}

// refinePacking reconsiders each copy. One pays only for an operand that several tiles read.
func (s *shortlist) refinePacking(c *candidate, p *profiles.Problem) {
	k := c.kernel
	reusesA, reusesB := p.N > k.Cols, p.M > k.Rows

	plan := c.plan
	plan.PackA = !plan.PackA && reusesA
	s.try(c, plan)

	plan = c.plan
	plan.Share = !plan.Share
	s.try(c, plan)
	if k.Form != micro.Outer {
		return
	}

	if p.TransA && reusesA { // a copy that keeps the columns contiguous needs no transpose
		plan = c.plan
		plan.PackA, plan.ColumnsA = true, true
		s.try(c, plan)
	}

	plan = c.plan
	plan.PackB = !plan.PackB && reusesB
	s.try(c, plan)

	plan = c.plan
	plan.KC = s.otherDepth(c, p)
	s.try(c, plan)
}

// otherDepth returns the other KC that is worth weighing. A narrow block of B leaves room for depth.
func (s *shortlist) otherDepth(c *candidate, p *profiles.Problem) int {
	const otherCarriedDepth, mostDeepening = 32, 16
	chain := c.kernel.Chain()
	if c.plan.KC < chain {
		return otherCarriedDepth
	}
	var sched schedule.Schedule
	sched.Derive(&s.problem, &c.plan, c.kernel, profiles.Strides{}, s.ways)
	width := min(c.plan.NC, schedule.CeilDiv(p.N, sched.Grid.Across))
	return evenBlock(p.K, min(s.l2/2/width, mostDeepening*c.plan.KC), chain)
}

// refineBlocks tries other shapes of block, for operands that come from beyond L2.
func (s *shortlist) refineBlocks(c *candidate, p *profiles.Problem) {
	k := c.kernel
	if k.Form != micro.Outer {
		return
	}
	if plan := c.plan; plan.NC >= 4*k.Cols { // a narrower block leaves room in L2 for what passes through
		plan.NC = evenBlock(p.N, plan.NC/2, k.Cols)
		s.try(c, plan)
	}
	if plan := c.plan; plan.KC < k.Chain() { // the hardware prefetches longer rows better
		plan.NC = evenBlock(p.N, 4*plan.NC, k.Cols)
		s.try(c, plan)
	}
	if plan := c.plan; plan.NC < p.N && plan.PackA { // a tall block of A in L3 is packed only once
		plan.RowsFirst = true
		plan.MC = evenBlock(p.M, s.l3/8/plan.KC, k.Rows)
		s.try(c, plan)
	}
}

// refinePrefetching switches each kind of prefetching in turn.
func (s *shortlist) refinePrefetching(c *candidate) {
	plan := c.plan
	if c.kernel.Form != micro.Panels && c.kernel.Winograd == nil {
		plan.Prefetch = rowPrefetch - plan.Prefetch
		s.try(c, plan)
	}

	plan = c.plan
	plan.Lookahead = !plan.Lookahead
	s.try(c, plan)

	plan = c.plan
	plan.PrefetchA = 2 * rowPrefetch
	s.try(c, plan)

	// The model takes misses on C to overlap the arithmetic. At the end of a quick tile of weights, they do not.
	p := &s.problem
	cOutgrowsL2 := p.M > s.l2/2/p.N
	if p.Op != profiles.Weights || !cOutgrowsL2 {
		plan = c.plan
		plan.NoPrefetchC = true
		s.try(c, plan)
	}
}
