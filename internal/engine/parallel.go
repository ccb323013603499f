package engine

import (
	"sync"

	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/quota"
)

// A loop is the job of one call of Parallel. Each task is a range of its indices.
type loop struct {
	job  pool.Job
	n    int
	body func(i int)
}

var loopPool = sync.Pool{New: func() any { return new(loop) }}

// Parallel is kernels.Parallel.
func (e *Engine) Parallel(n int, body func(i int)) {
	const tasksPerThread = 16 // enough to even out calls that differ in length
	e.current().checkOpen()
	processors := quota.Recent()
	threads := min(e.limit(processors), n)
	if threads <= 1 {
		for i := range n {
			body(i)
		}
		return
	}
	l := loopPool.Get().(*loop)
	l.n, l.body = n, body
	l.job.Work, l.job.Threads, l.job.Tasks = l, threads, min(threads*tasksPerThread, n)
	l.job.Long, l.job.Options = true, e.poolOptions(processors) // nothing says how long the calls take
	l.job.Run(nil)
	l.body = nil
	loopPool.Put(l)
}

func (l *loop) Do(task int, t pool.Thread) {
	each, extra := l.n/l.job.Tasks, l.n%l.job.Tasks
	for i := task*each + min(task, extra); i < (task+1)*each+min(task+1, extra); i++ {
		l.body(i)
	}
	t.Yield()
}
