package pool

import (
	"sync/atomic"
	"time"
)

// Rouse leaves so many threads' workers spinning, as a run of threaded calls would, unless one takes
// milliseconds to arrive. It is for timing: otherwise a plan's time would depend on what ran before it.
func Rouse(threads int, o Options) {
	fromWaking.until.Store(0)
	for i := range crewOf(o.Pin) {
		crewOf(o.Pin)[i].fromShortJobs.until.Store(0)
	}
	m := &muster{threads: int32(threads)}
	(&Job{Work: m, Threads: threads, Tasks: threads, Options: o}).Run(nil)
}

// A muster is a job whose tasks wait for each other.
type muster struct {
	threads int32
	present atomic.Int32
}

func (m *muster) Do(int, Thread) {
	m.present.Add(1)
	if _, ok := spinUntil(2*time.Millisecond, func() bool { return m.present.Load() >= m.threads }); !ok {
		m.present.Store(m.threads)
	}
}
