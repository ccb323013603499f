package loops

import "github.com/autotune/autotune/internal/micro"

// With Lookahead, the tiles of each block share the fetching of the next one, so that the memory
// system works while the FMA units do.

// burstLines is the most lines of a region that a burst fetches. A sliver of a block has few bursts,
// and leaves the rest of the next one unfetched.
const burstLines = 128

// lookAhead has the block at (ic, jc, pc) fetch those that follow it, if the plan says so.
func (r *runner) lookAhead(p *product, b *block, ic, jc, pc int) {
	if !r.Lookahead {
		return
	}
	next, nextJC, nextPC := b.args.Upcoming, jc, pc+r.KC
	if nextPC >= p.K {
		nextJC, nextPC = jc+r.NC, 0
	}
	more := nextJC < p.N
	if ic == 0 { // all the blocks of rows share the fetching of B
		if next.B = (micro.Region{}); more {
			next.B = region(p.B.from(nextPC, nextJC), min(r.KC, p.K-nextPC), min(r.NC, p.N-nextJC), r.burstsIn(p.M, b))
		}
	}
	switch ic += r.MC; {
	case ic < p.M:
		next.A = region(p.A.from(ic, pc), min(r.MC, p.M-ic), min(r.KC, p.K-pc), r.burstsIn(b.m, b))
	case more && (p.M > r.MC || nextPC != pc):
		next.A = region(p.A.from(0, nextPC), min(r.MC, p.M), min(r.KC, p.K-nextPC), r.burstsIn(b.m, b))
	default:
		next.A = micro.Region{}
	}
}

// burstsIn returns the number of bursts that m rows make with a block's B.
func (r *runner) burstsIn(m int, b *block) int {
	tiles := int64(ceilDiv(m, r.kernel.Rows)) * int64(ceilDiv(b.n, r.kernel.Cols))
	return int(min(tiles*int64(ceilDiv(b.k, micro.BurstSteps)), 1<<30))
}

// region returns m×n elements, to be fetched in the order of memory over so many bursts.
func region(x Grid, m, n, bursts int) micro.Region {
	if x.Col > x.Row {
		x, m, n = x.transposed(), n, m
	}
	if n*x.Col+lineBytes > x.Row { // the rows are as good as one
		m, n = 1, ceilDiv((m-1)*x.Row, x.Col)+n
	}
	width := ceilDiv(n*x.Col+int((uintptr(x.Data)|uintptr(x.Row))%lineBytes), lineBytes)
	return micro.Region{
		Next: uintptr(x.Data), Left: width, Width: width, Gap: x.Row - width*lineBytes,
		PerBurst: min(ceilDiv(m*width, bursts), burstLines),
	}
}
