package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/schedule"
)

// depths is the work of one round of a split along K. The first task adds its chains to C. The
// others set theirs aside, to be added in order afterwards, so the bits are those of one thread.
type depths team

// splitK goes through K in rounds of as many chains as can be set aside.
func (t *team) splitK(caller *runner) {
	whole, round, chain := t.product, &t.product, caller.chain
	t.job.Work = (*depths)(t)
	t.partials = caller.scratch(caller.areas.Partials)

	// A block of no depth only adds the sums that it is given to C. It needs both as the caller has C.
	add := block{tiler: &caller.adder, m: whole.M, n: whole.N, c: whole.C, alpha: whole.Alpha, beta: caller.one}
	if caller.Plan.Swap {
		add.m, add.n = add.n, add.m
		add.c = add.c.transposed()
	}
	if add.c.Row == add.n*caller.size && add.n < caller.Kernel.Unit { // dense, narrow rows fill vectors only as one
		add.m, add.n = 1, add.m*add.n
	}

	for pc := 0; pc < whole.K; pc += round.K {
		round.takeDepth(&whole, pc, caller.areas.RoundChains*chain)
		t.job.Tasks = min(caller.Grid.Tasks, schedule.CeilDiv(round.K, chain))
		t.job.Threads = min(caller.Plan.Threads, t.job.Tasks)
		t.job.Run(caller.thread.Scratch)

		_, firstTaskDepth := schedule.Part(0, t.job.Tasks, round.K, chain)
		for k := firstTaskDepth; k < round.K; k += chain {
			add.carry = t.partial(k / chain)
			add.multiply()
		}
		round.Beta = caller.one
	}
}

// partial returns the sums of the i-th chain of a round.
func (t *team) partial(i int) Matrix {
	sums := t.partials
	sums.Data = unsafe.Add(sums.Data, i*t.product.M*t.product.N*sums.Col)
	return sums
}

func (t *depths) Do(task int, thread pool.Thread) {
	r, round := (*team)(t).runner(thread), &t.product
	start, length := schedule.Part(task, t.job.Tasks, round.K, r.chain)
	p := *round
	if task == 0 {
		p.K = length
		r.rectangle(&p)
		return
	}
	p.Alpha, p.Beta = r.one, 0
	for k := start; k < start+length; k += r.chain {
		p.takeDepth(round, k, r.chain)
		p.C = (*team)(t).partial(k / r.chain)
		if r.Plan.Swap {
			p.C = p.C.transposed()
		}
		r.rectangle(&p)
	}
}
