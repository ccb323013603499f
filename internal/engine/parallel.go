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
	l.n = n
	l.body = body
	l.job.Work = l
	l.job.Threads = threads
	l.job.Tasks = min(threads*tasksPerThread, n)
	l.job.Long = true // nothing says how long the calls take
	l.job.Options = e.poolOptions(processors)
	l.job.Run(nil)
	l.body = nil
	loopPool.Put(l)
}

func (l *loop) Do(task int, t pool.Thread) {
	each, extra := l.n/l.job.Tasks, l.n%l.job.Tasks
	first := task*each + min(task, extra)
	end := (task+1)*each + min(task+1, extra)
	for i := first; i < end; i++ {
		l.body(i)
	}
	t.Yield()
}
