package pool

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/scratch"
)

func TestWorkerLeavesALongJobWhenCallersNeedItsProcessor(t *testing.T) {
	needWorker(t)
	wantNoneBusy(t)
	var helped atomic.Int32
	job := Job{Threads: 2, Tasks: 10, Long: true, Options: Options{Processors: 2}}
	job.Work = workFunc(func(task int, thread Thread) {
		switch {
		case thread.worker != nil && helped.Add(1) == 1:
			busy.Add(1) // another caller
		case thread.worker == nil && task == 0:
			eventually(t, "the worker has left", func() bool { return helped.Load() > 0 && job.runs[0].helpers.Load() == 0 })
		}
	})
	job.Run(nil)
	if busy.Add(-1); helped.Load() != 1 {
		t.Errorf("the worker did %d tasks, want only the one that it held", helped.Load())
	}
}

func TestWorkerReturnsItsScratchMemory(t *testing.T) {
	job := pairJob(t, Options{}, nothing, nothing)
	job.Class, job.Scratch = 4, 1
	lendable := func() (n int) {
		for buffer := scratch.TryTake(job.Class, 1); buffer != nil; buffer = scratch.TryTake(job.Class, 1) {
			defer buffer.Return()
			n++
		}
		return n
	}
	want := lendable()
	job.Run(nil)
	if wantNoneBusy(t); lendable() != want {
		t.Errorf("%d buffers are free, want %d", lendable(), want)
	}
}

func TestRestingWorkerTakesOnlyLongJobs(t *testing.T) {
	var w worker
	w.fromShortJobs.until.Store(int64(now() + time.Hour))
	if w.offer(&run{}) || !w.offer(&run{long: true}) {
		t.Error("want a short job refused and a long one taken")
	}
}
