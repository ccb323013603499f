package pool

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/autotune/autotune/internal/scratch"
)

// A run is one call of [Job.Run] as its threads see it. It is a copy of the job, so the caller can
// go on while a worker that holds no task has yet to leave.
type run struct {
	work    Work
	long    bool
	class   scratch.Class
	scratch int
	Options
	queues []queue
	done   chan struct{} // nil, and the run gets no help, until it is dealt outside a bubble
	_      cpu.CacheLinePad

	// These are the caller's.
	asked int   // no worker beyond the first so many has had the offer
	given int64 // the tasks left to workers, in all runs since the caller last added them to owed
	_     cpu.CacheLinePad

	// helpers counts the workers that have had the offer and have not left.
	helpers, joined atomic.Int32
	panicked        atomic.Pointer[any]
	_               cpu.CacheLinePad

	// owed falls by one for each task that a worker ends. The caller touches it only to sleep: it adds
	// what it has given, and whoever then brings the sum to zero wakes it.
	owed atomic.Int64
	_    cpu.CacheLinePad
}

// A queue is a range of tasks.
type queue struct {
	next atomic.Int32
	end  int32
	_    cpu.CacheLinePad
}

// deal gives each thread an equal range of the tasks.
func (r *run) deal(j *Job) {
	r.work = j.Work
	r.long = j.Long
	r.class = j.Class
	r.scratch = j.Scratch
	r.Options = j.Options
	if cap(r.queues) < j.Threads {
		r.queues = make([]queue, j.Threads)
	}
	if r.done == nil && !inBubble() {
		r.done = make(chan struct{}, 1)
	}
	r.queues = r.queues[:j.Threads]
	for i := range r.queues {
		r.queues[i].next.Store(int32(i * j.Tasks / j.Threads))
		r.queues[i].end = int32((i + 1) * j.Tasks / j.Threads)
	}
	r.asked = 0
	r.given += int64(j.Tasks)
	r.joined.Store(0)
}

// recruit offers the run to as many idle workers as it lacks and the processors have room for.
// It waits for none of them.
func (r *run) recruit() {
	lacking := len(r.queues) - 1 - int(r.helpers.Load())
	room := r.Processors - int(busy.Load())
	wanted := int32(min(lacking, room))
	if wanted <= 0 || r.done == nil {
		return
	}
	r.admit(wanted)
	workers := workersOf(r.Pin)
	for i := 0; i < min(len(workers), r.Processors-1) && wanted > 0; i++ {
		if workers[i].offer(r) {
			wanted--
			r.asked = max(r.asked, i+1)
		}
	}
	if wanted > 0 {
		r.admit(-wanted)
	}
}

// admit counts workers in or out.
func (r *run) admit(workers int32) {
	busy.Add(workers)
	r.helpers.Add(workers)
}

// drain does tasks until none is left. In a long job, a worker leaves when callers need its
// processor, and the caller asks for help again when there is room.
func (r *run) drain(home int, t Thread) {
	isCaller := t.worker == nil
	for i := range r.queues {
		q := &r.queues[(home+i)%len(r.queues)]
		for q.next.Load() < q.end {
			if r.long && isCaller {
				r.recruit()
			}
			if r.long && !isCaller && int(busy.Load()) > r.Processors {
				return
			}
			task := q.next.Add(1) - 1
			if task >= q.end { // another thread took the last
				break
			}
			if isCaller {
				r.given--
				r.work.Do(int(task), t)
			} else {
				r.doForCaller(int(task), t)
			}
		}
	}
}

// doForCaller does a task on a worker, and hands any panic to the caller.
func (r *run) doForCaller(task int, t Thread) {
	returned := false
	defer func() {
		if !returned {
			value := recover()
			if value == nil {
				value = "kernels: a task called runtime.Goexit on a worker"
			}
			r.panicked.Store(&value)
		}
		if r.owed.Add(-1) == 0 {
			r.done <- struct{}{}
		}
	}()
	r.work.Do(task, t)
	returned = true
}

// withdraw takes back the offers that no worker has accepted, and after a panic, the tasks that none has begun.
func (r *run) withdraw() {
	for i := range r.queues {
		if q := &r.queues[i]; q.next.Load() < q.end {
			r.given -= int64(max(q.end-q.next.Swap(q.end), 0))
		}
	}
	for i := range r.asked {
		if w := &workersOf(r.Pin)[i]; w.offered.Load() == r && w.offered.CompareAndSwap(r, nil) {
			r.admit(-1)
		}
	}
}

// awaitTasks sleeps until the tasks that workers hold have ended.
func (r *run) awaitTasks() {
	if r.owed.Add(r.given) != 0 {
		<-r.done
	}
	r.given = 0
}
