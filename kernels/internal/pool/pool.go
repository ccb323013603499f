// Package pool runs the tasks of a call on several threads.
//
// The caller always works itself, and only offers its job to idle workers: it never waits for one
// to start, and withdraws the offer if it finishes first. Each thread begins with its own range of
// tasks, which keeps repeated calls in the same caches, and then takes what the others have not
// reached, so a slow core holds up at most one task.
//
// The workers are shared by the whole process. They stay away when threaded calls already fill
// the processors, spin briefly between jobs, park, and exit after a second without work.
package pool

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/autotune/autotune/kernels/internal/scratch"
)

// Work is what a job does.
type Work interface {
	// Do runs one task.
	Do(task int, t Thread)
}

// Options say how a job may use the workers.
type Options struct {
	// Processors is how many threads the whole process can run at once.
	Processors int
	// Pin binds each worker to a core. NoSpin makes threads park as soon as they have to wait.
	Pin, NoSpin bool
}

// A Job is a set of tasks. It can be run again once Run has returned.
type Job struct {
	Work           Work
	Threads, Tasks int
	// Long says that the job outlasts the waking of a worker.
	Long bool
	// Class and Scratch describe the buffer that each worker needs.
	Class   scratch.Class
	Scratch int
	Options

	queues []queue
	asked  int // no worker beyond the first so many has been offered the job
	// unhelped counts the runs in a row that no worker joined, and skipped the calls since the last run.
	unhelped, skipped int
	done              chan struct{} // nil, and the job gets no help, until it runs outside a bubble
	_                 cpu.CacheLinePad
	joined            atomic.Int32
	// pending counts the workers that have been offered the job and have not left it, plus asleep
	// while the caller is blocked on done.
	pending  atomic.Int32
	panicked atomic.Pointer[any]
}

const asleep = 1 << 30

// A queue is a range of tasks.
type queue struct {
	next atomic.Int32
	end  int32
	_    cpu.CacheLinePad
}

// A Thread is the caller or a worker, while it takes part in a job.
type Thread struct {
	Scratch []byte
	worker  *worker
	job     *Job
}

// busy counts the callers inside Run and the workers they have asked for help.
var busy struct {
	_ cpu.CacheLinePad
	atomic.Int32
	_ cpu.CacheLinePad
}

// lastAlone is about when a short call last found no worker spinning.
var lastAlone struct {
	_ cpu.CacheLinePad
	atomic.Int64
	_ cpu.CacheLinePad
}

// HelpWouldBeLate reports whether a short call would be over before a worker arrived, so needs no job.
// One that follows closely on another does wake the workers, for the sake of those to come.
func (o Options) HelpWouldBeLate() bool {
	if crew := crewOf(o.Pin); o.NoSpin || len(crew) > 0 && crew[0].job.Load() == nil {
		return false
	}
	t := now()
	since := t - time.Duration(lastAlone.Load())
	if since > leastSpin/2 { // so many callers seldom write the line
		lastAlone.Store(int64(t))
	}
	return since > 2*leastSpin
}

// Skip reports whether a short call should do without this job, and without the cost of asking for
// help, because help has not come for a while. It skips at most so many calls between two runs.
func (j *Job) Skip(most int) bool {
	j.skipped++
	return j.skipped <= min(j.unhelped/8, most)
}

// Run does every task and returns when all threads have left. The caller's tasks get own as their
// scratch memory. If a task panics, so does Run.
func (j *Job) Run(own []byte) {
	j.deal()
	busy.Add(1)
	j.recruit()
	defer j.finish(j.clock())
	j.drain(0, Thread{Scratch: own})
}

// deal gives each thread an equal range of the tasks.
func (j *Job) deal() {
	if cap(j.queues) < j.Threads {
		j.queues = make([]queue, j.Threads)
	}
	if j.done == nil && !inBubble() {
		j.done = make(chan struct{}, 1)
	}
	j.queues = j.queues[:j.Threads]
	for i := range j.queues {
		j.queues[i].next.Store(int32(i * j.Tasks / j.Threads))
		j.queues[i].end = int32((i + 1) * j.Tasks / j.Threads)
	}
	j.joined.Store(0)
	j.asked = 0
}

// recruit offers the job to as many idle workers as it lacks and the processors have room for.
func (j *Job) recruit() {
	wanted := int32(min(j.Threads-1-int(j.pending.Load()), j.Processors-int(busy.Load())))
	if wanted <= 0 || j.done == nil {
		return
	}
	busy.Add(wanted)
	j.pending.Add(wanted)
	crew := crewOf(j.Pin)
	for i := 0; i < min(len(crew), j.Processors-1) && wanted > 0; i++ {
		if crew[i].offer(j) {
			wanted, j.asked = wanted-1, max(j.asked, i+1)
		}
	}
	if wanted > 0 {
		busy.Add(-wanted)
		j.pending.Add(-wanted)
	}
}

// drain does tasks until none is left. In a long job, a worker leaves when callers need its
// processor, and the caller asks for help again when there is room.
func (j *Job) drain(home int, t Thread) {
	for i := range j.queues {
		for q := &j.queues[(home+i)%len(j.queues)]; q.next.Load() < q.end; {
			switch {
			case !j.Long:
			case t.worker == nil:
				j.recruit()
			case int(busy.Load()) > j.Processors:
				return
			}
			if task := q.next.Add(1) - 1; task < q.end {
				j.Work.Do(int(task), t)
			}
		}
	}
}

// finish waits for the workers, even if the caller is panicking, since they write the caller's memory.
func (j *Job) finish(start time.Duration) {
	for i := range j.asked {
		if w := &crewOf(j.Pin)[i]; w.job.Load() == j && w.job.CompareAndSwap(j, nil) {
			busy.Add(-1)
			j.pending.Add(-1)
		}
	}
	if !spinUntil(j.patience(start), func() bool { return j.pending.Load() == 0 }) {
		if j.pending.Add(asleep) != asleep {
			<-j.done
		}
		j.pending.Store(0)
	}
	busy.Add(-1)
	j.unhelped, j.skipped = min(j.unhelped+1, 1<<10), 0
	if j.joined.Load() > 0 {
		j.unhelped = 0
	}
	if value := j.panicked.Load(); value != nil {
		j.panicked.Store(nil)
		panic(*value)
	}
}

// Yield lets other goroutines run on a worker's processor if it has held it for a while. Long
// tasks call it often, so that short requests need not wait for the scheduler's 10 ms. The caller
// keeps its own processor, and a worker stops yielding once the caller waits for it.
func (t Thread) Yield() {
	if t.worker != nil && t.job.Long && t.job.pending.Load() < asleep {
		t.worker.yield()
	}
}

// Dismiss makes the parked workers exit now.
func Dismiss() {
	for _, crew := range [][]worker{floating, pinned} {
		for i := range crew {
			if w := &crew[i]; w.job.CompareAndSwap(parked, absent) {
				w.wake <- false
			}
		}
	}
}
