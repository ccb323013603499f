package loops

import (
	"sync"

	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

// alone reports whether the caller should do all of this call itself.
func (c *Call) alone() bool { return c.Plan.Threads == 1 || !c.Long && c.options.HelpWouldBeLate() }

// multiply computes one product, on the plan's threads unless alone is set.
func (c *Call) multiply(p *product, alone bool) {
	caller := runner{Call: c}
	if bytes := c.areas.CallerBytes + p.Aside.bytes(); bytes > 0 {
		buffer := scratch.Take(c.class, bytes)
		defer buffer.Return()
		caller.thread.Scratch = buffer.Bytes
	}
	if alone {
		caller.withoutHelp(p)
		return
	}
	t := newTeam(c)
	t.product = *p
	t.job.Scratch += p.Aside.bytes()
	switch {
	case t.job.Skip(c.skips):
		caller.withoutHelp(p)
	case c.Plan.Split == profiles.SplitK:
		t.splitK(&caller)
	case c.Plan.Share:
		t.splitCInRounds(&caller)
	default:
		t.splitC(&caller)
	}
	t.recycle()
}

// withoutHelp computes a whole product on the calling thread. With Winograd's identity the blocks decide which
// elements fall back to the plain tiles, so for the sake of the bits it keeps to the tasks.
func (r *runner) withoutHelp(p *product) {
	if r.Kernel.Winograd == nil || !r.SplitsC() {
		r.rectangle(p)
		return
	}
	for task := range r.Grid.Tasks {
		r.task(p, task)
	}
}

// task computes one rectangle of a split over C.
func (r *runner) task(whole *product, task int) {
	i, j, m, n := r.Grid.Rectangle(task, whole.M, whole.N)
	if m > 0 && n > 0 {
		r.rectangle(new(whole.part(i, j, m, n)))
	}
}

// A team is what the threads of one call have in common. Each way to split the work is a type of its own with
// the same fields, so that the pool can call it without an allocation.
type team struct {
	call    *Call
	product product
	copies  copies
	// count and steps describe a batch.
	count int
	steps Steps
	// partials holds one M×N matrix for each chain of a split along K, one below the other.
	partials Matrix
	job      pool.Job
}

var teams = sync.Pool{New: func() any { return new(team) }}

func newTeam(c *Call) *team {
	t := teams.Get().(*team)
	t.call = c
	t.job.Options = c.options
	t.job.Threads = c.Plan.Threads
	t.job.Tasks = c.Grid.Tasks
	t.job.Long = c.Long
	t.job.Class = c.class
	t.job.Scratch = c.areas.ThreadBytes
	return t
}

// recycle lets go of the operands. It is not deferred: after a panic the team is left to the garbage collector.
func (t *team) recycle() {
	t.product = product{}
	t.partials = Matrix{}
	t.copies = copies{}
	teams.Put(t)
}

func (t *team) runner(thread pool.Thread) runner {
	r := runner{Call: t.call, thread: thread}
	if r.Plan.Share {
		r.copies = &t.copies
	}
	return r
}

// rectangles is the work of a split over C.
type rectangles team

func (t *team) splitC(caller *runner) {
	t.job.Work = (*rectangles)(t)
	t.job.Run(caller.thread.Scratch)
}

// splitCInRounds is splitC for as much depth at a time as the shared copies hold.
func (t *team) splitCInRounds(caller *runner) {
	whole, round := t.product, &t.product
	for pc := 0; pc < whole.K; pc += round.K {
		round.takeDepth(&whole, pc, caller.areas.RoundDepth)
		t.openCopies(caller)
		t.splitC(caller)
		round.Beta = caller.one
	}
}

func (t *rectangles) Do(task int, thread pool.Thread) {
	r := (*team)(t).runner(thread)
	r.task(&t.product, task)
}
