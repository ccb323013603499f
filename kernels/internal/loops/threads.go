package loops

import (
	"sync"

	"github.com/autotune/autotune/kernels/internal/micro"
	"github.com/autotune/autotune/kernels/internal/pool"
	"github.com/autotune/autotune/kernels/internal/scratch"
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
	default:
		s.splitC(&r)
	}
	s.recycle()
}

// shared is a call as its threads see it.
type shared struct {
	plan    *Plan
	product product
	// across is the number of tasks side by side in C.
	across int
	// partials holds one M×N matrix for each chain of a split along K, one below the other.
	partials Grid
	job      pool.Job
}

var sharedPool = sync.Pool{New: func() any { return new(shared) }}

func newShared(c *Call) *shared {
	s := sharedPool.Get().(*shared)
	s.plan = &c.Plan
	job := &s.job
	job.Options, job.Threads, job.Tasks = c.options, c.Threads, c.Threads*c.Tasks
	job.Long, job.Class, job.Scratch = c.Long, c.class, c.areas.ThreadBytes
	return s
}

// recycle is not deferred: after a panic the job is left to the garbage collector.
func (s *shared) recycle() {
	s.product, s.partials = product{}, Grid{}
	sharedPool.Put(s)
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
	tasks := s.job.Tasks
	switch s.plan.Split {
	case profiles.SplitM:
		s.across = 1
	case profiles.SplitN:
		s.across = tasks
	default:
		// Square tasks pack the least for their area.
		m, n := float64(s.product.M), float64(s.product.N)
		for across := 1; across <= tasks; across++ {
			if tasks%across == 0 && (across == 1 || float64(across*s.across)*m <= float64(tasks)*n) {
				s.across = across
			}
		}
	}
	s.job.Work = (*rectangles)(s)
	s.job.Run(r.thread.Scratch)
}

func (s *rectangles) Do(task int, t pool.Thread) {
	p, kernel, down := &s.product, s.plan.kernel, s.job.Tasks/s.across
	// Small tasks are cut finer than the tile, as balance then matters more than edges.
	rowGrain, colGrain := 1, kernel.Unit
	if s.plan.stored {
		colGrain = micro.PanelCols
	}
	if p.M >= 16*down*kernel.Rows {
		rowGrain = kernel.Rows
	}
	if p.N >= 16*s.across*kernel.Cols {
		colGrain = kernel.Cols
	}
	i, m := share(task%down, down, p.M, rowGrain)
	j, n := share(task/down, s.across, p.N, colGrain)
	if m > 0 && n > 0 {
		r, part := runner{s.plan, t}, p.part(i, j, m, n)
		r.rectangle(&part)
	}
}

// depths is the work of one round of a split along K. The first task adds its chains to C. The
// others set theirs aside, to be added in order afterwards, so the bits are those of one thread.
type depths shared

func (s *shared) splitDepth(r *runner) {
	whole, p, chain := s.product, &s.product, r.chain
	s.job.Work, s.partials = (*depths)(s), r.scratch(r.areas.Partials)
	for pc := 0; pc < whole.K; pc += p.K {
		p.A, p.B, p.K = whole.A.from(0, pc), whole.B.from(pc, 0), min(r.areas.RoundChains*chain, whole.K-pc)
		s.job.Tasks = min(r.Threads*r.Tasks, ceilDiv(p.K, chain))
		s.job.Threads = min(r.Threads, s.job.Tasks)
		s.job.Run(r.thread.Scratch)
		p.Beta = r.one
		// A block of no depth only adds the sums that it is given to C.
		add := block{tiling: &r.tiling, m: p.M, n: p.N, c: p.C, alpha: p.Alpha, beta: p.Beta}
		for _, k := share(0, s.job.Tasks, p.K, chain); k < p.K; k += chain {
			add.carry = s.partials.from(k/chain*p.M, 0)
			add.multiply()
		}
	}
}

func (s *depths) Do(task int, t pool.Thread) {
	r, whole := runner{s.plan, t}, &s.product
	start, length := share(task, s.job.Tasks, whole.K, r.chain)
	p := *whole
	if task == 0 {
		p.K = length
		r.blocks(&p)
		return
	}
	p.Alpha, p.Beta = r.one, 0
	for k := start; k < start+length; k += r.chain {
		p.A, p.B, p.K = whole.A.from(0, k), whole.B.from(k, 0), min(r.chain, whole.K-k)
		p.C = s.partials.from(k/r.chain*p.M, 0)
		r.blocks(&p)
	}
}
