package pool

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
)

// fullJob returns a job for all the workers, which does nothing but count its tasks.
func fullJob(t *testing.T) (*Job, *atomic.Int32) {
	t.Helper()
	needWorker(t)
	wantNoneBusy(t)
	threads, done := len(floating)+1, new(atomic.Int32)
	work := workFunc(func(int, Thread) { done.Add(1) })
	return &Job{Work: work, Threads: threads, Tasks: threads, Long: true, Options: Options{Processors: threads}}, done
}

func countWorkers(state *run) (n int) {
	for i := range floating {
		if floating[i].offered.Load() == state {
			n++
		}
	}
	return n
}

func dismissAll(t *testing.T) {
	t.Helper()
	eventually(t, "every worker has exited", func() bool {
		DismissUnused(0)
		return countWorkers(absent) == len(floating)
	})
}

// AUTOTUNE_TEST_THREADS lets a run insist on the number of threads that it is meant to reach.
func TestAllWorkersJoin(t *testing.T) {
	job, begun := fullJob(t)
	job.Threads, job.Class, job.Scratch = runtime.GOMAXPROCS(0), 1, 64
	job.Tasks = job.Threads
	if want := os.Getenv("AUTOTUNE_TEST_THREADS"); want != "" && want != strconv.Itoa(job.Threads) {
		t.Fatalf("there are %d threads, want %s", job.Threads, want)
	}
	job.Work = workFunc(func(int, Thread) {
		begun.Add(1)
		eventually(t, "each thread holds a task", func() bool { return int(begun.Load()) == job.Threads })
	})
	for _, pin := range []bool{false, false, true} {
		begun.Store(0)
		job.Pin = pin
		job.Run(nil)
		wantNoneBusy(t)
	}
}

// The tests of descheduled workers play the workers' part themselves, with no goroutine behind them.

func setWorkers(state *run) {
	for i := range floating {
		floating[i].offered.Store(state)
	}
}

func runsToTheEnd(t *testing.T, job *Job) {
	t.Helper()
	var ended atomic.Bool
	go func() {
		job.Run(nil)
		ended.Store(true)
	}()
	if eventually(t, "Run returns", ended.Load); t.Failed() {
		t.FailNow()
	}
}

func TestWorkersDescheduledBeforeAJobDoNotStallIt(t *testing.T) {
	for name, state := range map[string]*run{"spinning": nil, "about to park": parked} {
		job, done := fullJob(t)
		dismissAll(t)
		setWorkers(state)
		runsToTheEnd(t, job)
		if int(done.Load()) != job.Tasks || countWorkers(nil) != len(floating) {
			t.Errorf("%s: %d of %d tasks ran, and %d of %d offers were withdrawn", name, done.Load(), job.Tasks, countWorkers(nil), len(floating))
		}
		for i := 0; i < len(floating) && state == parked; i++ {
			<-floating[i].wake
		}
		setWorkers(absent)
	}
}

func TestWorkersDescheduledWithNoTaskDoNotStallTheCaller(t *testing.T) {
	job, done := fullJob(t)
	dismissAll(t)
	setWorkers(nil)
	defer setWorkers(absent)
	count := job.Work
	job.Work = workFunc(func(int, Thread) { setWorkers(working) }) // they accept, and get no further
	runsToTheEnd(t, job)
	late := job.runs[0]
	if int(late.helpers.Load()) != len(floating) {
		t.Fatalf("%d of %d workers are late", late.helpers.Load(), len(floating))
	}

	// They go on in the middle of the job's next run, whose tasks are not theirs.
	job.Long = false
	job.Work = workFunc(func(task int, thread Thread) {
		if count.Do(task, thread); thread.worker != nil {
			t.Error("a late worker took a task of a later run")
		}
		for i := 0; task == 0 && i < len(floating); i++ {
			floating[i].help(late)
		}
	})
	runsToTheEnd(t, job)
	if wantNoneBusy(t); int(done.Load()) != job.Tasks || job.vacantRun() != late {
		t.Errorf("%d of %d tasks ran, and the job keeps %d runs", done.Load(), job.Tasks, len(job.runs))
	}
}

func TestCallerThatPanicsBeginsNoMoreTasks(t *testing.T) {
	job, done := fullJob(t)
	dismissAll(t)
	setWorkers(nil)
	defer setWorkers(absent)
	count := job.Work
	job.Work = workFunc(func(task int, thread Thread) {
		if count.Do(task, thread); task == 0 {
			floating[0].offered.Store(working)
			panic("from the caller")
		}
	})
	got := panicOf(job)
	if floating[0].help(job.runs[0]); got == nil || done.Load() != 1 {
		t.Errorf("got panic %v after %d tasks, want one task", got, done.Load())
	}
}

func TestOnlyUnusedWorkersAreDismissed(t *testing.T) {
	const grace = 200 * time.Millisecond
	job := pairJob(t, Options{NoSpin: true}, nothing, nothing)
	// A pause of the whole process can make any one try fail.
	var tries []string
	for len(tries) < 5 && !slices.Contains(tries, "") {
		job.Run(nil)
		DismissUnused(grace)
		fault := ""
		for start := now(); now()-start < grace*3/2; job.Run(nil) {
			wantNoneBusy(t)
			if time.Sleep(grace / 50); floating[0].offered.Load() == absent {
				fault = "a worker in use was dismissed"
			}
		}
		DismissUnused(grace)
		if time.Sleep(grace * 3 / 2); floating[0].offered.Load() != absent {
			fault = "an unused worker stayed"
		}
		tries = append(tries, fault)
	}
	if !slices.Contains(tries, "") {
		t.Error(tries)
	}
}
