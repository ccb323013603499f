package pool

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/internal/scratch"
)

const (
	exitAfter  = time.Second
	yieldAfter = 250 * time.Microsecond
)

// A worker's offered is nil while it spins, an offer, or one of these states.
var absent, parked, working = new(run), new(run), new(run)

type worker struct {
	offered atomic.Pointer[run]
	// fromShortJobs makes room for goroutines that wait for a processor.
	fromShortJobs rest
	_             cpu.CacheLinePad
	// wake gets one message from the caller that ends a park. It has room for it, since the worker
	// may be descheduled before it listens.
	wake chan struct{}
	// exit ends a park that has lasted since parkedAt.
	exit      *time.Timer
	parkedAt  atomic.Int64
	core      int // 0 if not pinned
	lastYield time.Duration
	patience  time.Duration // how long to spin for the next job
	credit    credit
	_         cpu.CacheLinePad
}

// fromWaking keeps short jobs from waking workers after one has used up its credit. Each waking
// lends more, so they would otherwise spin on, by turns, between calls that give them little to do.
var fromWaking rest

var floating, pinned = newWorkers(false), newWorkers(true)

func newWorkers(pin bool) []worker {
	workers := make([]worker, max(runtime.NumCPU(), runtime.GOMAXPROCS(0))-1)
	for i := range workers {
		workers[i].offered.Store(absent)
		workers[i].wake = make(chan struct{}, 1)
		workers[i].exit = time.NewTimer(exitAfter)
		workers[i].exit.Stop()
		if pin {
			workers[i].core = i + 1
		}
	}
	return workers
}

func workersOf(pin bool) []worker {
	if pin {
		return pinned
	}
	return floating
}

func (w *worker) spins() bool { return w.offered.Load() == nil }

func (w *worker) hasParkedFor(d time.Duration) bool {
	return w.offered.Load() == parked && now()-time.Duration(w.parkedAt.Load()) >= d
}

// offer reports whether the worker was idle and now has r on offer.
func (w *worker) offer(r *run) bool {
	if !r.long && w.fromShortJobs.lasts() {
		return false
	}
	if w.offered.CompareAndSwap(nil, r) {
		return true
	}
	state := w.offered.Load()
	asleep := state == parked || state == absent && !inBubble()
	if !asleep {
		return false
	}
	mayWake := r.long || r.NoSpin || !fromWaking.lasts()
	if !mayWake || !w.offered.CompareAndSwap(state, r) {
		return false
	}
	w.patience = r.patience(r.clock()) // in case the job is over when it arrives
	if state == absent {
		go w.serve()
	} else {
		w.wake <- struct{}{}
	}
	return true
}

func (w *worker) serve() {
	debug.SetPanicOnFault(true) // a bad operand is the caller's to handle
	if w.core > 0 {
		runtime.LockOSThread() // for good: the thread ends with the goroutine, and its affinity too
		_ = quota.Pin(w.core)  // where pinning is not possible, the worker floats
	}
	w.credit.lend(now())
	retired := false
	defer func() {
		if !retired { // a task has called runtime.Goexit
			go w.serve()
		}
	}()
	for {
		parks := !w.await() && w.offered.CompareAndSwap(nil, parked)
		if parks && !w.park() {
			retired = true
			return
		}
		if r := w.offered.Load(); r != nil && w.offered.CompareAndSwap(r, working) {
			w.help(r)
			w.credit.earn(now())
			w.yield()
		}
	}
}

// await spins for an offer, and lets other goroutines have the processor now and then.
func (w *worker) await() bool {
	for {
		longest := min(w.patience, w.credit.left, yieldAfter)
		spun, ok := spinUntil(longest, func() bool { return !w.spins() })
		w.patience -= spun
		w.credit.spend(spun)
		switch {
		case ok:
			return true
		case w.credit.left == 0:
			fromWaking.begin()
			return false
		case w.patience <= 0:
			return false
		}
		w.yield()
	}
}

// park blocks, and reports whether the worker should go on.
func (w *worker) park() bool {
	w.parkedAt.Store(int64(now()))
	w.exit.Reset(exitAfter)
	select {
	case <-w.wake:
	case <-w.exit.C:
		if w.offered.CompareAndSwap(parked, absent) {
			return false
		}
		<-w.wake
	}
	w.credit.lend(now())
	return true
}

func (w *worker) help(r *run) {
	start := r.clock()
	defer func() {
		w.patience = r.patience(start)
		w.offered.Store(nil)
		r.admit(-1)
	}()
	t := Thread{worker: w, run: r}
	if r.scratch > 0 {
		buffer := scratch.TryTake(r.class, r.scratch)
		if buffer == nil {
			return
		}
		defer buffer.Return()
		t.Scratch = buffer.Bytes
	}
	r.drain(int(r.joined.Add(1)), t)
}

func (w *worker) yield() {
	if w.core != 0 || now()-w.lastYield < yieldAfter {
		return
	}
	runtime.Gosched()
	w.lastYield = now()
	// Goroutines that are queued on other processors move only to one that goes idle. One worker is
	// enough to make room for them, and asking takes the scheduler's lock.
	if w == &floating[0] && goroutinesWait() {
		w.patience = 0
		w.fromShortJobs.begin()
	}
}

var runnable = []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}

// goroutinesWait reports whether any goroutine waits for a processor. Only the first worker calls it.
func goroutinesWait() bool {
	metrics.Read(runnable)
	return runnable[0].Value.Uint64() > 0
}
