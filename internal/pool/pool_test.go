package pool

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autotune/autotune/internal/scratch"
)

type workFunc func(task int, t Thread)

func (f workFunc) Do(task int, t Thread) { f(task, t) }

// eventually waits for a condition. Its deadline only keeps a failure from hanging.
func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for range 20_000 {
		if condition() {
			return
		}
		time.Sleep(time.Millisecond)
	}
	t.Errorf("gave up waiting until %s", what)
}

// wantNoneBusy waits, since a worker that holds no task may leave after Run has returned.
func wantNoneBusy(t *testing.T) {
	t.Helper()
	eventually(t, "no thread counts as busy", func() bool { return busy.Load() == 0 })
}

func needWorker(t *testing.T) {
	t.Helper()
	if len(floating) == 0 {
		t.Skip("one processor has no workers")
	}
}

// pairJob returns a job of two tasks that start together, one on the caller and one on a worker.
func pairJob(t *testing.T, options Options, onCaller, onWorker func()) *Job {
	t.Helper()
	needWorker(t)
	wantNoneBusy(t)
	var started atomic.Int32
	options.Processors = 2
	return &Job{Threads: 2, Tasks: 2, Long: true, Options: options, Work: workFunc(func(_ int, thread Thread) {
		started.Add(1)
		eventually(t, "both tasks run", func() bool { return started.Load()%2 == 0 })
		if thread.worker == nil {
			onCaller()
		} else {
			onWorker()
		}
	})}
}

func nothing() {}

func TestEachTaskRunsOnceWithinBounds(t *testing.T) {
	jobs := 2000
	if testing.Short() {
		jobs = 400
	}
	for _, callers := range []int{1, 16} {
		var group sync.WaitGroup
		for id := range callers {
			group.Go(func() {
				r, job := rand.New(rand.NewPCG(1, uint64(id))), new(Job)
				for i := 0; i < jobs/callers && !t.Failed(); i++ {
					runRandomJob(t, r, job)
				}
			})
		}
		group.Wait()
		wantNoneBusy(t)
	}
}

func runRandomJob(t *testing.T, r *rand.Rand, job *Job) {
	job.Threads, job.Tasks, job.Long, job.Scratch = 1+r.IntN(6+len(floating)), r.IntN(40+len(floating)), r.IntN(2) == 0, 1+r.IntN(100)
	job.Options = Options{Processors: 1 + r.IntN(32+len(floating)), Pin: r.IntN(8) == 0, NoSpin: r.IntN(2) == 0}
	runs := make([]int, job.Tasks) // not atomic, so the race detector checks that Run waits
	var inside atomic.Int32
	job.Work = workFunc(func(task int, thread Thread) {
		defer inside.Add(-1)
		if n := int(inside.Add(1)); n > min(job.Threads, job.Processors) || len(thread.Scratch) < job.Scratch {
			t.Errorf("%d threads, one with %d bytes; want at most %d of %d, with %d", n, len(thread.Scratch), job.Threads, job.Processors, job.Scratch)
			return
		}
		thread.Scratch[0] = byte(task)
		thread.Yield()
		if runtime.Gosched(); thread.Scratch[0] != byte(task) {
			t.Error("two threads share scratch memory")
		}
		runs[task]++
	})
	job.Run(make([]byte, job.Scratch))
	for task, n := range runs {
		if n != 1 {
			t.Errorf("task %d of %d on %d threads ran %d times", task, job.Tasks, job.Threads, n)
		}
	}
}

func TestStuckThreadHoldsUpOneTask(t *testing.T) {
	needWorker(t)
	threads := len(floating) + 1
	tasks := 5 * threads
	for _, stuck := range []int{0, 5, tasks - 5} { // the first tasks of the caller and of workers
		var done atomic.Int32
		wantNoneBusy(t)
		job := Job{Threads: threads, Tasks: tasks, Long: true, Options: Options{Processors: threads}, Work: workFunc(func(task int, _ Thread) {
			if task == stuck {
				eventually(t, "the other threads have done the rest", func() bool { return int(done.Load()) == tasks-1 })
			}
			done.Add(1)
		})}
		job.Run(nil)
	}
}

func panicOf(job *Job) (value any) {
	defer func() { value = recover() }()
	job.Run(nil)
	return nil
}

func TestWorkersPanicSurfacesInTheCaller(t *testing.T) {
	for _, options := range []Options{{}, {NoSpin: true}, {Pin: true}} {
		fail := true
		job := pairJob(t, options, nothing, func() {
			if fail {
				panic("from the worker")
			}
		})
		if got := panicOf(job); got != "from the worker" {
			t.Errorf("%+v: got panic %v", options, got)
		}
		fail = false
		wantNoneBusy(t)
		if got := panicOf(job); got != nil {
			t.Errorf("%+v: the next run panics with %v", options, got)
		}
	}
}

func TestPanickingCallerWaitsForTheWorker(t *testing.T) {
	var finished atomic.Bool
	job := pairJob(t, Options{}, func() { panic("from the caller") }, func() {
		time.Sleep(20 * time.Millisecond)
		finished.Store(true)
	})
	if got := panicOf(job); got != "from the caller" || !finished.Load() {
		t.Errorf("panic %v, worker finished %v", got, finished.Load())
	}
	wantNoneBusy(t)
}

// countHelp runs a job whose tasks leave a worker time to arrive, and returns how many of them one took.
func countHelp(job *Job) int32 {
	var helped atomic.Int32
	job.Threads, job.Tasks, job.Long = 2, 10, true
	job.Work = workFunc(func(_ int, thread Thread) {
		if time.Sleep(time.Millisecond); thread.worker != nil {
			helped.Add(1)
		}
	})
	job.Run(nil)
	return helped.Load()
}

func TestWorkersStayAwayWhenCallersFillTheProcessors(t *testing.T) {
	options := Options{Processors: 2}
	other := Job{Threads: 1, Tasks: 1, Options: options, Work: workFunc(func(int, Thread) {
		if n := countHelp(&Job{Options: options}); n > 0 {
			t.Errorf("a worker took %d tasks beside two callers", n)
		}
	})}
	other.Run(nil)
}

func TestWorkerWithoutScratchLeavesTheTasksToTheCaller(t *testing.T) {
	const class = 3
	for buffer := scratch.TryTake(class, 1); buffer != nil; buffer = scratch.TryTake(class, 1) {
		defer buffer.Return()
	}
	if n := countHelp(&Job{Class: class, Scratch: 1, Options: Options{Processors: 2}}); n > 0 {
		t.Errorf("a worker took %d tasks with no scratch memory", n)
	}
}

func TestIdleWorkersParkAndExit(t *testing.T) {
	job := pairJob(t, Options{}, nothing, nothing)
	state := &floating[0].offered
	job.Run(nil)
	eventually(t, "the worker exits by itself", func() bool { return state.Load() == absent })
}

func TestLongJobGetsHelpOnceThereIsRoom(t *testing.T) {
	needWorker(t)
	busy.Add(1) // another caller
	var helped atomic.Bool
	job := Job{Threads: 2, Tasks: 4, Long: true, Options: Options{Processors: 2}, Work: workFunc(func(task int, thread Thread) {
		switch {
		case thread.worker != nil:
			helped.Store(true)
		case task == 0:
			busy.Add(-1)
		default:
			eventually(t, "a worker helps", helped.Load)
		}
	})}
	job.Run(nil)
	wantNoneBusy(t)
}

func TestWorkerThatLeavesFreesItsProcessor(t *testing.T) {
	pairJob(t, Options{}, func() {
		eventually(t, "only the caller counts as busy", func() bool { return busy.Load() == 1 })
	}, nothing).Run(nil)
}

func TestHelpIsLateOnlyAfterAPause(t *testing.T) {
	needWorker(t)
	eventually(t, "no worker spins", func() bool { return floating[0].offered.Load() != nil })
	time.Sleep(3 * leastSpin)
	if (Options{NoSpin: true}).HelpWouldBeLate() || !(Options{}).HelpWouldBeLate() {
		t.Error("after a pause, want help to be late unless the workers never spin")
	}
	eventually(t, "a call follows closely on another", func() bool {
		Options{}.HelpWouldBeLate() // the call before
		return !Options{}.HelpWouldBeLate()
	})
}

func TestUnhelpedJobIsSkippedUntilHelpComes(t *testing.T) {
	job := pairJob(t, Options{}, nothing, nothing)
	pair := job.Work
	job.Work, job.Processors = workFunc(func(int, Thread) {}), 1
	skips := func() (n int) {
		for job.Skip(5) {
			n++
		}
		return n
	}
	for range 100 {
		job.Run(nil)
	}
	if n := skips(); n != 5 {
		t.Errorf("skipped %d calls without help, want 5", n)
	}
	job.Work, job.Processors = pair, 2
	if job.Run(nil); skips() != 0 {
		t.Error("skipped a call after help came")
	}
}

// A bubble waits for every goroutine that it started, and its channels are fatal to use outside.
func TestJobsRunInAndOutOfSynctestBubbles(t *testing.T) {
	job := pairJob(t, Options{NoSpin: true}, nothing, func() { time.Sleep(5 * time.Millisecond) })
	pair := job.Work
	for _, wanted := range []*run{absent, absent, parked} {
		eventually(t, "the worker is idle", func() bool {
			if wanted == absent {
				DismissUnused(0)
			}
			state := floating[0].offered.Load()
			return state == absent || state == wanted
		})
		var runs atomic.Int32
		job.Work = workFunc(func(int, Thread) { runs.Add(1) })
		synctest.Test(t, func(*testing.T) { job.Run(nil) })
		if runs.Load() != 2 {
			t.Errorf("%d of 2 tasks ran in the bubble", runs.Load())
		}
		job.Work = pair
		job.Run(nil) // the caller sleeps until the worker is done
	}
}
