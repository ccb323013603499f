package loops

import (
	"sync"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

// alone reports whether the caller should do all of this call itself.
func (c *Call) alone() bool { return c.Threads == 1 || !c.Long && c.options.HelpWouldBeLate() }

func (c *Call) multiply(p *product, alone bool) {
	r := runner{Plan: &c.Plan}
	if bytes := c.areas.CallerBytes + p.Aside.bytes(); bytes > 0 {
		buffer := scratch.Take(c.class, bytes)
		defer buffer.Return()
		r.thread.Scratch = buffer.Bytes
	}
	if alone {
		r.rectangle(p)
		return
	}
	s := newShared(c)
	s.product = *p
	s.job.Scratch += p.Aside.bytes()
	switch {
	case s.job.Skip(c.skips):
		r.rectangle(p)
	case c.Split == profiles.SplitK:
		s.splitDepth(&r)
	case c.Share:
		s.splitSharing(&r)
	default:
		s.splitC(&r)
	}
	s.recycle()
}

// shared is a call as its threads see it.
type shared struct {
	call    *Call
	product product
	copies  copies
	// count and steps describe a batch.
	count int
	steps Steps
	// across is the number of tasks side by side in C.
	across int
	// partials holds one M×N matrix for each chain of a split along K, one below the other.
	partials Grid
	job      pool.Job
}

var sharedPool = sync.Pool{New: func() any { return new(shared) }}

func newShared(c *Call) *shared {
	s := sharedPool.Get().(*shared)
	s.call = c
	job := &s.job
	job.Options, job.Threads, job.Tasks = c.options, c.Threads, c.Threads*c.Tasks
	job.Long, job.Class, job.Scratch = c.Long, c.class, c.areas.ThreadBytes
	return s
}

// recycle is not deferred: after a panic the job is left to the garbage collector.
func (s *shared) recycle() {
	s.product, s.partials, s.copies = product{}, Grid{}, copies{}
	sharedPool.Put(s)
}

func (s *shared) runner(t pool.Thread) runner {
	r := runner{Plan: &s.call.Plan, thread: t}
	if r.Share {
		r.copies = &s.copies
	}
	return r
}

// share returns the i-th of n nearly equal parts of total, cut at multiples of grain.
func share(i, n, total, grain int) (start, length int) {
	grains := int64(ceilDiv(total, grain))
	start = int(grains*int64(i)/int64(n)) * grain
	return start, min(int(grains*int64(i+1)/int64(n))*grain, total) - start
}

// rectangles is the work of a split over C.
type rectangles shared

func (s *shared) splitC(r *runner) {
	s.across, s.job.Work = plans.Across(s.product.M, s.product.N, &r.Plan.Plan), (*rectangles)(s)
	s.job.Run(r.thread.Scratch)
}

// splitSharing is splitC in rounds of as much depth as the shared copies hold.
func (s *shared) splitSharing(r *runner) {
	whole, p := s.product, &s.product
	for pc := 0; pc < whole.K; pc, p.Beta = pc+p.K, r.one {
		p.A, p.B, p.K = whole.A.from(0, pc), whole.B.from(pc, 0), min(r.areas.RoundDepth, whole.K-pc)
		s.openCopies(r)
		s.splitC(r)
	}
}

func (s *rectangles) Do(task int, t pool.Thread) {
	r := (*shared)(s).runner(t)
	p, kernel, down := &s.product, r.kernel, s.job.Tasks/s.across
	// Small tasks are cut finer than the tile, as balance then matters more than edges.
	rowGrain, colGrain := 1, kernel.Unit
	if r.stored {
		colGrain = micro.PanelCols
	}
	if p.M >= 16*down*kernel.Rows {
		rowGrain = kernel.Rows
	}
	if p.N >= 16*s.across*kernel.Cols || r.areas.SharedB.Lines > 0 {
		colGrain = kernel.Cols
	}
	i, m := share(task%down, down, p.M, rowGrain)
	j, n := share(task/down, s.across, p.N, colGrain)
	if m > 0 && n > 0 {
		r.rectangle(new(p.part(i, j, m, n)))
	}
}

// depths is the work of one round of a split along K. The first task adds its chains to C. The
// others set theirs aside, to be added in order afterwards, so the bits are those of one thread.
type depths shared

func (s *shared) splitDepth(r *runner) {
	whole, p, chain := s.product, &s.product, r.chain
	s.job.Work, s.partials = (*depths)(s), r.scratch(r.areas.Partials)
	// A block of no depth only adds the sums that it is given to C. It needs both as the caller has C.
	add := block{tiling: &r.adder, m: p.M, n: p.N, c: p.C, alpha: p.Alpha, beta: r.one}
	if r.Swap {
		add.m, add.n, add.c = p.N, p.M, p.C.transposed()
	}
	for pc := 0; pc < whole.K; pc, p.Beta = pc+p.K, r.one {
		p.A, p.B, p.K = whole.A.from(0, pc), whole.B.from(pc, 0), min(r.areas.RoundChains*chain, whole.K-pc)
		s.job.Tasks = min(r.Threads*r.Tasks, ceilDiv(p.K, chain))
		s.job.Threads = min(r.Threads, s.job.Tasks)
		s.job.Run(r.thread.Scratch)
		for _, k := share(0, s.job.Tasks, p.K, chain); k < p.K; k += chain {
			add.carry = s.partial(k / chain)
			add.multiply()
		}
	}
}

// partial returns the sums of the i-th chain of a round.
func (s *shared) partial(i int) Grid {
	p := &s.product
	return Grid{unsafe.Add(s.partials.Data, i*p.M*p.N*s.partials.Col), s.partials.Row, s.partials.Col}
}

func (s *depths) Do(task int, t pool.Thread) {
	r, whole := (*shared)(s).runner(t), &s.product
	start, length := share(task, s.job.Tasks, whole.K, r.chain)
	p := *whole
	if task == 0 {
		p.K = length
		r.rectangle(&p)
		return
	}
	p.Alpha, p.Beta = r.one, 0
	for k := start; k < start+length; k += r.chain {
		p.A, p.B, p.K = whole.A.from(0, k), whole.B.from(k, 0), min(r.chain, whole.K-k)
		if p.C = (*shared)(s).partial(k / r.chain); r.Swap {
			p.C = p.C.transposed()
		}
		r.rectangle(&p)
	}
}
