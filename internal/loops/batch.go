package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

// batchCallWork is the most multiply-adds of small products between two chances to yield.
const batchCallWork = 4 << 20

// moved returns the i-th product of the batch that p starts.
func (p *product) moved(i int, steps Steps) product {
	q := *p
	q.A.Data, q.B.Data, q.C.Data = unsafe.Add(p.A.Data, i*steps.A), unsafe.Add(p.B.Data, i*steps.B), unsafe.Add(p.C.Data, i*steps.C)
	return q
}

// multiplyBatch gives each thread whole products, or else has the threads share each product in turn.
func (c *Call) multiplyBatch(first *product, count int, steps Steps) {
	alone := c.alone()
	switch {
	case c.small != nil && alone:
		c.smallProducts(first, count, steps, pool.Thread{})
		return
	case c.Threads > 1 && c.Split != profiles.SplitBatch:
		for i := range count {
			c.multiply(new(first.moved(i, steps)), alone)
		}
		return
	}
	r := runner{Plan: &c.Plan}
	if c.areas.CallerBytes > 0 {
		buffer := scratch.Take(c.class, c.areas.CallerBytes)
		defer buffer.Return()
		r.thread.Scratch = buffer.Bytes
	}
	s := newShared(c)
	s.product, s.count, s.steps = *first, count, steps
	if s.openCopies(&r); alone || s.job.Skip(c.skips) {
		(*products)(s).run(0, count, r.thread)
	} else {
		s.job.Work = (*products)(s)
		s.job.Run(r.thread.Scratch)
	}
	s.recycle()
}

// products is the work of a split over a batch.
type products shared

func (s *products) Do(task int, t pool.Thread) {
	first, count := share(task, s.job.Tasks, s.count, 1)
	s.run(first, count, t)
}

func (s *products) run(first, count int, t pool.Thread) {
	if s.call.small != nil {
		s.call.smallProducts(new(s.product.moved(first, s.steps)), count, s.steps, t)
		return
	}
	r := (*shared)(s).runner(t)
	for i := range count {
		r.rectangle(new(s.product.moved(first+i, s.steps)))
	}
}

func (c *Call) smallProducts(first *product, count int, steps Steps, t pool.Thread) {
	most := batchCallWork / max(first.M*first.N*first.K, 1<<10)
	for i := 0; i < count; i += most {
		c.small.Run(c.route, new(c.smallArgs(new(first.moved(i, steps)))), min(most, count-i), steps)
		t.Yield()
	}
}
