// Package pool runs the tasks of a call on several threads.
//
// The caller always works itself, and only offers its job to idle workers: it never waits for one
// to start, and withdraws the offer if it finishes first. Each thread begins with its own range of
// tasks, which keeps repeated calls in the same caches, and then takes what the others have not
// reached, so a thread that is slow or descheduled holds up at most the task that it has begun.
//
// The workers are shared by the whole process. They stay away when threaded calls already fill the processors.
// Waking one takes far longer than handing a job to one that spins, so each spins for as long as it has earned by
// working:
//
//	            offer                 no offer in time            a second
//	working ◀────────── spinning ──────────────────────▶ parked ───────────▶ absent
//	        ──────────▶          ◀──────────────────────┴───────────────────────┘
//	          job done                    offer
package pool

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/autotune/autotune/internal/scratch"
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

	// runs has one element, and another for each earlier run that a worker is late to leave.
	runs []*run
	// unhelped counts the runs in a row that no worker joined, and skipped the calls since the last run.
	unhelped, skipped int
}

// A Thread is the caller or a worker, while it takes part in a job.
type Thread struct {
	Scratch []byte
	worker  *worker
	run     *run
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
	workers := workersOf(o.Pin)
	if o.NoSpin || len(workers) > 0 && workers[0].spins() {
		return false
	}
	t := now()
	since := t - time.Duration(lastAlone.Load())
	if since > leastSpin/2 { // so many callers seldom write the line
		lastAlone.Store(int64(t))
	}
	return since > 2*leastSpin || fromWaking.lasts()
}

// Skip reports whether a short call should do without this job, and without the cost of asking for
// help, because help has not come for a while. It skips at most so many calls between two runs.
func (j *Job) Skip(most int) bool {
	const runsPerSkip = 8 // without help, for one more call to be skipped
	j.skipped++
	return j.skipped <= min(j.unhelped/runsPerSkip, most)
}

// Run does every task and returns when all threads have left. The caller's tasks get own as their
// scratch memory. If a task panics, so does Run.
func (j *Job) Run(own []byte) {
	r := j.vacantRun()
	r.deal(j)
	busy.Add(1)
	defer j.finish(r, r.clock())
	r.recruit()
	r.drain(0, Thread{Scratch: own})
}

func (j *Job) vacantRun() *run {
	for _, r := range j.runs {
		if r.helpers.Load() == 0 {
			return r
		}
	}
	j.runs = append(j.runs, new(run))
	return j.runs[len(j.runs)-1]
}

// finish waits for the workers' tasks, even if the caller is panicking, since they write the caller's memory.
func (j *Job) finish(r *run, start time.Duration) {
	r.withdraw()
	// A worker that has left is ready for the next job, so that is worth a short wait.
	_, allLeft := spinUntil(r.patience(start), func() bool { return r.helpers.Load() == 0 })
	if !allLeft {
		r.awaitTasks()
	}
	busy.Add(-1)
	const mostUnhelped = 1 << 10
	j.skipped = 0
	j.unhelped = min(j.unhelped+1, mostUnhelped)
	if r.joined.Load() > 0 {
		j.unhelped = 0
	}
	if value := r.panicked.Load(); value != nil {
		r.panicked.Store(nil)
		panic(*value)
	}
}

// Yield lets other goroutines run on a worker's processor if it has held it for a while. Long
// tasks call it often, so that short requests need not wait for the scheduler's 10 ms. The caller
// keeps its own processor, and a worker stops yielding once the caller waits for it.
func (t Thread) Yield() {
	if t.worker != nil && t.run.long && t.run.owed.Load() <= 0 {
		t.worker.yield()
	}
}

// DismissUnused makes the workers exit that find no work within the grace, from now on.
func DismissUnused(grace time.Duration) {
	if inBubble() { // its clock is not the workers'
		return
	}
	time.AfterFunc(grace, func() {
		for _, workers := range [][]worker{floating, pinned} {
			for i := range workers {
				// Half the grace is for a worker to stop spinning.
				if w := &workers[i]; w.hasParkedFor(grace / 2) {
					w.exit.Reset(0)
				}
			}
		}
	})
}
