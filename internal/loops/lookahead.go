package loops

import (
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
)

// With Lookahead, the tiles of each block take turns at fetching the next one, so that the memory
// system works while the FMA units do.

// burstLines is the most lines of a region that a burst fetches. A sliver of a block has few bursts,
// and leaves the rest of the next one unfetched.
const burstLines = 128

// lookAhead has the block at (ic, jc, pc) fetch those that follow it, if the plan says so.
func (r *runner) lookAhead(p *product, b *block, ic, jc, pc int) {
	plan := &r.Plan
	if !plan.Lookahead {
		return
	}
	nextJC, nextPC := jc, pc+plan.KC
	if nextPC >= p.K {
		nextJC, nextPC = jc+plan.NC, 0
	}
	moreOfB := nextJC < p.N
	nextDepth := min(plan.KC, p.K-nextPC)

	next := b.args.Upcoming
	switch {
	case ic > 0: // all the blocks of rows go on fetching the same block of B
	case moreOfB:
		next.B = region(p.B.from(nextPC, nextJC), nextDepth, min(plan.NC, p.N-nextJC), r.burstsIn(p.M, b))
	default:
		next.B = micro.Region{}
	}

	oneBlockOfA := p.M <= plan.MC && nextPC == pc
	switch nextIC := ic + plan.MC; {
	case nextIC < p.M:
		next.A = region(p.A.from(nextIC, pc), min(plan.MC, p.M-nextIC), min(plan.KC, p.K-pc), r.burstsIn(b.m, b))
	case moreOfB && !oneBlockOfA:
		next.A = region(p.A.from(0, nextPC), min(plan.MC, p.M), nextDepth, r.burstsIn(b.m, b))
	default:
		next.A = micro.Region{}
	}
}

// burstsIn returns the number of bursts that m rows make with a block's B.
func (r *runner) burstsIn(m int, b *block) int {
	tiles := int64(schedule.CeilDiv(m, r.Kernel.Rows)) * int64(schedule.CeilDiv(b.n, r.Kernel.Cols))
	return int(min(tiles*int64(schedule.CeilDiv(b.k, micro.BurstSteps)), 1<<30))
}

// region returns m×n elements, to be fetched in the order of memory over so many bursts.
func region(x Matrix, m, n, bursts int) micro.Region {
	if x.Col > x.Row {
		x = x.transposed()
		m, n = n, m
	}
	if n*x.Col+lineBytes > x.Row { // the rows are as good as one
		n += ((m-1)*x.Row + x.Col - 1) / x.Col
		m = 1
	}
	misalignment := int((uintptr(x.Data) | uintptr(x.Row)) % lineBytes)
	lines := schedule.CeilDiv(n*x.Col+misalignment, lineBytes)
	return micro.Region{
		Next: uintptr(x.Data), Left: lines, Width: lines, Gap: x.Row - lines*lineBytes,
		PerBurst: min(schedule.CeilDiv(m*lines, bursts), burstLines),
	}
}
