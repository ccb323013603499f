package schedule

import (
	"fmt"

	"github.com/autotune/autotune/profiles"
)

// A Summary says in words what a plan comes to for one call. The words may change between releases.
type Summary struct {
	// Route is the way through the loops, such as "by columns" or "shallow".
	Route string `json:"route"`
	// Copies lists what passes through scratch memory, under the caller's names for the operands.
	Copies []string `json:"copies"`
	// Tasks says how the work is cut for threads.
	Tasks string `json:"tasks"`
	// ScratchBytes is the scratch memory of the calling thread. A small product borrows what it needs as it goes.
	ScratchBytes int `json:"scratch_bytes"`
}

var routeNames = [...]string{
	ByColumns: "by columns", ByRows: "by rows", ByDots: "by dots", Carrying: "carrying", Shallow: "shallow",
	Straight: "straight", Small: "small", Elementwise: "element-wise",
}

// String returns the route's name, such as "by columns".
func (r Route) String() string { return routeNames[r] }

// Summary describes the schedule.
func (s *Schedule) Summary() Summary {
	route := s.Route.String()
	if s.Route == Small && s.SmallRoute == OneCall {
		route += ", in one call"
	}
	if s.SmallRoute&SmallDots != 0 {
		route += ", by dots"
	}
	if s.Plan.Swap || s.SmallRoute&SmallSwap != 0 {
		route += ", swapped"
	}
	return Summary{Route: route, Copies: s.copies(), Tasks: s.tasks(), ScratchBytes: s.Scratch().CallerBytes}
}

func (s *Schedule) copies() []string {
	copies := []string{}
	add := func(happens bool, words string) {
		if happens {
			copies = append(copies, words)
		}
	}
	a, b := "A", "B"
	if s.Plan.Swap {
		a, b = b, a
	}
	add(s.SmallRoute&(SeveralCalls|SmallDots) != 0, "any operand that the kernel cannot take in place")
	add(s.Problem.HalfB(), "B widened")
	add(s.Plan.PackA && !s.SharesA, a+" packed")
	add(s.SharesA, a+" packed once for all tasks")
	add(s.Plan.PackB && !s.SharesB, b+" packed")
	add(s.SharesB, b+" packed once for all tasks")
	add(s.Tiling.Kernel.Winograd != nil, "both copies scaled")
	add(s.PrefetchesPanels, "the next weights prefetched")
	add(s.Staged, "C staged")
	add(s.StagesLastTiles(), "the last columns of C staged")
	add(s.Route == Carrying || s.Route == Shallow, "sums carried")
	return copies
}

func (s *Schedule) tasks() string {
	g, task := &s.Grid, s.LargestTask()
	if s.Plan.Swap {
		task.M, task.N = task.N, task.M
	}
	switch {
	case g.Tasks == 1:
		return "1"
	case s.Plan.Split == profiles.SplitBatch && g.Down == 1:
		return fmt.Sprintf("%d, each of up to %d products", g.Tasks, task.Products)
	case s.Plan.Split == profiles.SplitK:
		return fmt.Sprintf("%d, each of a depth of up to %d", g.Tasks, task.K)
	}
	return fmt.Sprintf("%d, each of up to %dx%d of C", g.Tasks, task.M, task.N)
}
