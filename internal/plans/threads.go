package plans

import (
	"math"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

const (
	// ThreadWork is the least work, as [schedule.Work] counts it, for which a second thread is worth weighing.
	ThreadWork = 32 << 10
	// taskWork is the least work for one more task.
	taskWork = 256 << 10
	// mostWork keeps counts of threads and tasks within an int.
	mostWork = 1 << 40
)

// byRule returns the plan of a problem that has nothing to choose but its threads: ReLU and small products.
func (m *Model) byRule(p *profiles.Problem, limit int) (plan profiles.Plan, ruled bool) {
	// A task has at least taskUnits of the work that is worth a thread, and a thread at most mostTasks.
	const taskUnits, mostTasks = 16, 8
	var kernels []*micro.Kernel
	var unit float64
	switch {
	case p.Op.Elementwise():
		kernels = m.kernels[micro.Elementwise][profiles.F32]
		unit = 16 * ThreadWork // a short one finds its values in the caller's cache, and must not drag them out
	case schedule.IsDense(p) && schedule.IsSmall(p.M, p.N, p.K):
		kernels = m.kernels[micro.Small][p.Type]
		unit = 4 * ThreadWork
	}
	if kernels == nil {
		return plan, false
	}
	units := min(schedule.Work(*p)/unit, 1<<30)
	// Each further thread saves less and costs the same, so their number grows as the root of the work.
	threads := min(units, 2*math.Sqrt(units), float64(limit), maxThreads)
	plan.Kernel = kernels[0].Name
	plan.Threads = max(int(threads), 1)
	plan.Tasks = min(int(units)/taskUnits/plan.Threads, mostTasks)
	fitThreads(p, kernels[0], &plan)
	return plan, true
}

// addThreads gives a candidate the best threads, unless those gain too little to risk a distant core.
func (s *shortlist) addThreads(c *candidate, limit int) {
	alone := *c
	work := min(schedule.Work(s.problem), mostWork)
	c.time = math.Inf(1)
	s.trySplits(c, int(min(float64(limit), work/ThreadWork)))
	s.tryFewerThreads(c)
	s.tryMoreTasks(c, work)
	if alone.time <= c.time+1e9*DistantLoss(s.problem, c.plan, alone.plan) {
		*c = alone
	}
}

// trySplits weighs each way to cut the work among so many threads.
func (s *shortlist) trySplits(c *candidate, threads int) {
	p, k := schedule.Swapped(s.problem, c.plan.Swap), c.kernel
	plan := c.plan
	plan.Threads = threads
	plan.Tasks = 1
	plan.Share = threads > 2
	possible := [...]bool{
		profiles.SplitN:     k.Form != micro.Dot && p.N > k.Unit,
		profiles.SplitM:     p.M > 1,
		profiles.SplitMN:    k.Form != micro.Dot && threads > 3,
		profiles.SplitK:     canSplitK(&p, k),
		profiles.SplitBatch: p.Batch > 1,
	}
	for split := range possible {
		if possible[split] {
			plan.Split = profiles.Split(split)
			s.try(c, plan)
		}
	}
}

// tryFewerThreads halves them for as long as that gains.
func (s *shortlist) tryFewerThreads(c *candidate) {
	plan := c.plan
	for plan.Threads > 3 && plan.Threads == c.plan.Threads {
		plan.Threads /= 2
		s.try(c, plan)
	}
}

// tryMoreTasks cuts the work finer for as long as that gains, so that a slow thread holds up the others less.
func (s *shortlist) tryMoreTasks(c *candidate, work float64) {
	for _, tasks := range [...]int{2, 8} {
		plan := c.plan
		lastStepGained := plan.Tasks >= tasks/4
		if lastStepGained && work >= float64(taskWork*plan.Threads*tasks) {
			plan.Tasks = tasks
			s.try(c, plan)
			if plan.Threads > 3 && plan.Split != profiles.SplitK && plan.Split != profiles.SplitBatch { // or they become slivers
				plan.Split = profiles.SplitMN
				s.try(c, plan)
			}
		}
	}
}
