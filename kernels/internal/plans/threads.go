package plans

import (
	"math"

	"github.com/autotune/autotune/kernels/internal/micro"
	"github.com/autotune/autotune/profiles"
)

const (
	// ThreadWork is the least work, as Work counts it, that can pay for a thread: about 1 µs.
	ThreadWork = 54 << 10
	// taskWork is the least that pays for one more task.
	taskWork  = 768 << 10
	mostTasks = 8
	// offerWork is what the caller loses for each worker that it hands the call to.
	offerWork = 4 << 10
	// ownPacking is the number of rows or columns from which a task's own packing hardly counts.
	ownPacking = 256
	// fullDepth is the depth from which writing C is a small part of the work.
	fullDepth = 256
)

// shareWork chooses the threads, and the split that makes them repeat the least of each other's
// work. Several tasks a thread let the others make up for a slow one.
func (s *sketch) shareWork(limit int) {
	p, k := s.problem, s.kernel
	work := min(Work(p), 1<<40)
	if k.Form == micro.Elementwise {
		work /= 4 // a short one finds its values in the caller's cache, and must not drag them out
	}
	// So short a call has its operands in the nearest caches, where moving them costs half of what Work counts.
	brief := work / 2
	if p.Op == profiles.MatMul {
		brief = max(brief, float64(p.M)*float64(p.N)*float64(p.K)*float64(s.size/4))
	}
	s.Threads = max(int(min(float64(limit), brief/ThreadWork, math.Sqrt(work/offerWork), maxThreads)), 1)
	s.Tasks = 1
	if s.Threads == 1 {
		return
	}
	tasks := min(int(work/taskWork)/s.Threads, mostTasks)
	if k.Form == micro.Elementwise {
		s.Tasks = max(tasks, 1)
		return
	}
	if tasks == mostTasks && s.Threads < 4 {
		s.Tasks = 2 // a long call pays a little so as not to wait for half of it on a slow core
	}
	leastRows, leastCols := s.leastTask()
	down, across := float64(p.M)/float64(leastRows), float64(p.N)/float64(leastCols)
	if p.Op == profiles.MatMul && p.K < fullDepth {
		// Threads that share the rows of a shallow C fight over its lines, and B is cheap to read twice.
		down = float64(p.M) / float64(max(leastRows*p.K/fullDepth, k.Rows))
	}
	threads, leastChains := float64(s.Threads), 2
	if p.M > 4*s.Threads*k.Rows {
		leastChains = 4
	}
	smallC := across < 2*threads && (p.M <= k.Rows || max(p.M, p.N) <= 128) || 2*down*across < threads
	switch {
	case k.Form == micro.Dot:
		s.Split = profiles.SplitM
	case smallC && !s.Swap && splitsDepth(p, k) && p.K >= leastChains*s.Threads*k.Chain():
		s.Split = profiles.SplitK
	case max(down, across) < threads && s.Threads > 3:
		s.Split, s.Threads, tasks = profiles.SplitMN, s.gridThreads(), 1
	case down > across:
		s.Split, tasks = profiles.SplitM, min(tasks, p.M/leastRows/s.Threads)
	default:
		s.Split, tasks = profiles.SplitN, min(tasks, p.N/leastCols/s.Threads)
	}
	s.Tasks = max(tasks, s.Tasks)
}

// gridThreads returns the most threads that make a grid of nearly square tasks, each at least one
// tile wide and two tall.
func (s *sketch) gridThreads() int {
	p, k := s.problem, s.kernel
	mostDown, mostAcross := max(p.M/(2*k.Rows), 1), ceilDiv(p.N, k.Cols)
	square := math.Round(math.Sqrt(float64(s.Threads) * float64(p.N) / float64(p.M)))
	across := min(max(int(min(square, float64(s.Threads))), 1), mostAcross)
	down := min(s.Threads/across, mostDown)
	return down * min(s.Threads/down, mostAcross)
}

// leastTask returns the height and the width below which a task runs much slower than the whole.
func (s *sketch) leastTask() (rows, cols int) {
	k := s.kernel
	// Four lines of C will do for a row at full depth. The shallower the product, the more of its
	// time is that of writing C, which then wants longer rows.
	const rowBytes = 256
	depth := min(max(s.problem.K, fullDepth/16), fullDepth)
	rows, cols = 6*k.Rows, max(k.Cols, rowBytes/s.size*fullDepth/depth)
	if s.PackB || k.Form == micro.Panels {
		rows = ownPacking
	}
	switch {
	case s.KC < k.Chain():
		const blockBytes = 64 << 10 // of B, to make up for starting its streams anew
		cols = max(blockBytes/s.KC, 2*narrowRow) / s.size
	case micro.Quantised(s.problem.Type):
		cols = 8 * ownPacking // rounding A is slower than copying it, and the products are faster
	case s.PackA || s.problem.BF16Input:
		cols = max(cols, ownPacking)
	case s.exceeds(s.problem.M, s.problem.K, s.l2/2):
		cols *= 2 // every task reads all of A from afar
	}
	return rows, cols
}
