package pool

import (
	"sync/atomic"
	"time"
)

// Together returns a function that runs work on so many threads at the same moment, and leaves the
// workers spinning. It is for timing: otherwise a plan's time would depend on what ran before it. If a
// worker takes milliseconds to arrive, the caller does its part.
func Together(threads int, o Options, work func(thread int)) func() {
	b := &barrier{threads: int32(threads), work: work}
	job := &Job{Work: b, Threads: threads, Tasks: threads, Options: o}
	return func() {
		fromWaking.until.Store(0)
		for i := range workersOf(o.Pin) {
			workersOf(o.Pin)[i].fromShortJobs.until.Store(0)
		}
		b.present.Store(0)
		job.Run(nil)
	}
}

// A barrier is a job whose tasks wait for each other before they start.
type barrier struct {
	threads int32
	present atomic.Int32
	work    func(thread int)
}

func (b *barrier) Do(task int, _ Thread) {
	b.present.Add(1)
	if _, ok := spinUntil(2*time.Millisecond, func() bool { return b.present.Load() >= b.threads }); !ok {
		b.present.Store(b.threads)
	}
	b.work(task)
}
