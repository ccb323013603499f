package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

// moved returns the i-th product of the batch that p starts.
func (p *product) moved(i int, steps Steps) product {
	q := *p
	q.place(unsafe.Add(p.A.Data, i*steps.A), unsafe.Add(p.B.Data, i*steps.B), unsafe.Add(p.C.Data, i*steps.C))
	return q
}

// multiplyBatch gives each thread whole products, or else has the threads divide each product in turn.
func (c *Call) multiplyBatch(first *product, count int, steps Steps) {
	alone := c.alone()
	switch {
	case c.small != nil && alone:
		c.smallProducts(first, count, steps, pool.Thread{})
	case c.Plan.Threads > 1 && c.Plan.Split != profiles.SplitBatch:
		for i := range count {
			c.multiply(new(first.moved(i, steps)), alone)
		}
	default:
		c.splitBatch(first, count, steps, alone)
	}
}

// splitBatch serves one thread too, since its products may share a packed copy.
func (c *Call) splitBatch(first *product, count int, steps Steps, alone bool) {
	caller := runner{Call: c}
	if c.areas.CallerBytes > 0 {
		buffer := scratch.Take(c.class, c.areas.CallerBytes)
		defer buffer.Return()
		caller.thread.Scratch = buffer.Bytes
	}
	t := newTeam(c)
	t.product = *first
	t.count = count
	t.steps = steps
	t.openCopies(&caller)
	if alone || t.job.Skip(c.skips) {
		(*products)(t).withoutHelp(caller.thread)
	} else {
		t.job.Work = (*products)(t)
		t.job.Run(caller.thread.Scratch)
	}
	t.recycle()
}

// products is the work of a split over a batch.
type products team

// withoutHelp keeps to the tasks where those cut products, for the reason that [runner.withoutHelp] gives.
func (t *products) withoutHelp(thread pool.Thread) {
	if t.call.Grid.Down == 1 {
		t.compute(0, t.count, thread)
		return
	}
	for task := range t.job.Tasks {
		t.Do(task, thread)
	}
}

func (t *products) Do(task int, thread pool.Thread) {
	if parts := t.call.Grid.Down; parts > 1 {
		r := (*team)(t).runner(thread)
		r.task(new(t.product.moved(task/parts, t.steps)), task%parts)
		return
	}
	first, count := schedule.Part(task, t.job.Tasks, t.count, 1)
	t.compute(first, count, thread)
}

func (t *products) compute(first, count int, thread pool.Thread) {
	if t.call.small != nil {
		t.call.smallProducts(new(t.product.moved(first, t.steps)), count, t.steps, thread)
		return
	}
	r := (*team)(t).runner(thread)
	for i := range count {
		r.rectangle(new(t.product.moved(first+i, t.steps)))
	}
}

func (c *Call) smallProducts(first *product, count int, steps Steps, thread pool.Thread) {
	// A thread may yield after every yieldWork multiply-adds, counting at least leastWork for a product.
	const yieldWork, leastWork = 4 << 20, 1 << 10
	most := yieldWork / max(first.M*first.N*first.K, leastWork)
	for i := 0; i < count; i += most {
		p := first.moved(i, steps)
		args := micro.SmallArgs{
			A: p.A.Data, ARow: p.A.Row, ACol: p.A.Col,
			B: p.B.Data, BRow: p.B.Row, BCol: p.B.Col,
			C: p.C.Data, CRow: p.C.Row,
			Rows: p.M, Cols: p.N, K: p.K,
			Alpha: p.Alpha, Beta: p.Beta, Scaled: p.Alpha ^ c.one,
		}
		c.small.followBatch(c.SmallRoute, &args, min(most, count-i), steps)
		thread.Yield()
	}
}
