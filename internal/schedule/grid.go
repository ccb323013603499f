package schedule

import (
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/profiles"
)

// A Grid says how a call is cut into tasks, which any thread may take. Tasks of C are numbered down each column:
//
//	      ◀─ Across ─▶
//	  ▲   ┌─────┬─────┐
//	Down  │  0  │  2  │
//	  │   ├─────┼─────┤
//	  ▼   │  1  │  3  │
//	      └─────┴─────┘
//
// A split along K has all of C in each task. So has one along the batch, unless it has more tasks than products.
// Each product is then cut into Down tasks.
type Grid struct {
	Tasks        int
	Down, Across int
	// Cuts fall on multiples of these numbers of rows and of columns.
	RowGrain, ColGrain int
}

// leastTiles is how many a task must span before it is cut at whole tiles. In a smaller one, balance matters more than edges.
const leastTiles = 16

func (s *Schedule) deriveGrid() {
	p, plan, k := &s.Problem, &s.Plan, s.Tiling.Kernel
	g := &s.Grid
	*g = Grid{Tasks: 1, Down: 1, Across: 1, RowGrain: 1, ColGrain: 1}
	if plan.Threads <= 1 {
		return
	}
	g.Tasks = plan.Threads * plan.Tasks
	if plan.Split == profiles.SplitBatch && g.Tasks > p.Batch {
		g.Down = CeilDiv(g.Tasks, p.Batch)
		g.Tasks = p.Batch * g.Down
	}
	if !s.SplitsC() {
		return
	}
	g.Across = across(p.M, p.N, plan)
	g.Down = g.Tasks / g.Across
	if s.Route == Elementwise {
		g.ColGrain = micro.Granule
		return
	}
	if p.M >= leastTiles*g.Down*k.Rows {
		g.RowGrain = k.Rows
	}
	switch {
	case p.N >= leastTiles*g.Across*k.Cols || s.SharesB:
		g.ColGrain = k.Cols
	case p.Op == profiles.Weights:
		g.ColGrain = micro.PanelCols
	default:
		g.ColGrain = k.Unit
	}
}

// SplitsC reports whether the tasks are rectangles of C.
func (s *Schedule) SplitsC() bool {
	return s.Plan.Threads > 1 && s.Plan.Split != profiles.SplitK && s.Plan.Split != profiles.SplitBatch
}

// CutsRowsOfC reports whether neighbouring parts of the caller's rows of C go to different tasks, which then
// write the same cache lines.
func (s *Schedule) CutsRowsOfC() bool {
	if s.Plan.Swap {
		return s.Grid.Down > 1
	}
	return s.Grid.Across > 1
}

// across returns how many of a fitted plan's tasks lie side by side in a C of m rows and n columns.
func across(m, n int, plan *profiles.Plan) int {
	tasks := plan.Threads * plan.Tasks
	switch {
	case plan.Split == profiles.SplitN:
		return tasks
	case plan.Split == profiles.SplitM:
		return 1
	case plan.Across > 0:
		return plan.Across
	}
	// Square tasks pack the least for their area.
	best := 1
	for across := 2; across <= tasks; across++ {
		squarer := float64(across*best)*float64(m) <= float64(tasks)*float64(n)
		if tasks%across == 0 && squarer {
			best = across
		}
	}
	return best
}

// Rectangle returns a task's part of a C of m rows and n columns, which may be empty.
func (g *Grid) Rectangle(task, m, n int) (row, col, rows, cols int) {
	row, rows = Part(task%g.Down, g.Down, m, g.RowGrain)
	col, cols = Part(task/g.Down, g.Across, n, g.ColGrain)
	return row, col, rows, cols
}

// Part returns the i-th of n nearly equal parts of a total, cut at multiples of a grain.
func Part(i, n, total, grain int) (start, length int) {
	grains := int64(CeilDiv(total, grain))
	start = int(grains*int64(i)/int64(n)) * grain
	end := min(int(grains*int64(i+1)/int64(n))*grain, total)
	return start, end - start
}

// A Task is the size of one: so many products, each of M rows, N columns and a depth of K.
type Task struct{ M, N, K, Products int }

// LargestTask returns a size that no task exceeds.
func (s *Schedule) LargestTask() Task {
	p, g := &s.Problem, &s.Grid
	largestPart := func(parts, total, grain int) int {
		return int(min(int64(CeilDiv(CeilDiv(total, grain), parts))*int64(grain), int64(total)))
	}
	task := Task{M: p.M, N: p.N, K: p.K, Products: max(p.Batch, 1)}
	switch {
	case g.Tasks == 1:
	case s.Plan.Split == profiles.SplitBatch:
		task.Products = largestPart(g.Tasks, p.Batch, 1)
		task.M = largestPart(g.Down, p.M, 1)
	case s.Plan.Split == profiles.SplitK:
		task.K = largestPart(g.Tasks, p.K, s.Tiling.Kernel.Chain())
	default:
		task.M = largestPart(g.Down, p.M, g.RowGrain)
		task.N = largestPart(g.Across, p.N, g.ColGrain)
	}
	return task
}
