//go:build linux && cgo

package main

import (
	"encoding/gob"
	"errors"
	"io"
	"log"
	"os"
	"runtime"
	"time"

	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/probe"
)

// workerVariable names the library that a child process is to run.
const workerVariable = "PEERS_WORKER"

// A worker reads a setup and then requests from its standard input, and answers each with a reply.
type (
	setup struct {
		Folders folders
		Threads int
		Turn    time.Duration // the least time of a batch of calls
	}
	request struct {
		Prepare *job // if set, get ready for this job and reply with Methods
		Method  int  // otherwise run this method,
		Turn    bool // once, or for a turn
	}
	reply struct {
		Methods []string
		Seconds float64 // a call
		Error   string
	}
)

// The descriptors that a worker inherits. Standard output is left to libraries that print.
const (
	arenaFile = 3 + iota
	replyFile
)

// longCall is the length, in turns, of a call so long that warming up makes no difference.
const longCall = 20

type worker struct {
	least    time.Duration
	mem      *arena
	prepare  preparer
	methods  []method
	batches  []int // calls, by method
	operands operands
	cold     bool
	// wake leaves our workers spinning, as the peers' threads always are.
	wake func()
}

func serve(name string) {
	in, out := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.NewFile(replyFile, "replies"))
	var w worker
	var r reply
	err := w.start(libraryNamed(name), in)
	for !errors.Is(err, io.EOF) {
		if err != nil {
			r.Error = err.Error()
		}
		if err := out.Encode(r); err != nil {
			log.Fatal(err)
		}
		r, err = w.answer(in)
	}
}

func (w *worker) start(l *library, in *gob.Decoder) (err error) {
	var s setup
	if err := in.Decode(&s); err != nil {
		return err
	}
	if l.native {
		runtime.LockOSThread() // OpenMP keeps a team for each calling thread.
	}
	w.mem, err = mapArena(os.NewFile(arenaFile, "operands"))
	if err != nil {
		return err
	}
	if s.Threads == 1 { // All single threads run on one core, since cores differ in what disturbs them.
		if err := quota.Pin(0); err != nil {
			return err
		}
	}
	w.least, w.wake = s.Turn, func() {}
	if l.ours && s.Threads > 1 {
		w.wake = pool.Together(s.Threads, pool.Options{Processors: s.Threads}, func(int) {})
	}
	w.prepare, err = l.open(s)
	return err
}

func (w *worker) answer(in *gob.Decoder) (r reply, err error) {
	var q request
	if err := in.Decode(&q); err != nil {
		return r, err
	}
	switch {
	case q.Prepare != nil:
		w.operands, w.cold = w.mem.operands(*q.Prepare), q.Prepare.Cold
		w.methods, err = w.prepare(*q.Prepare, w.operands)
		w.batches = w.batches[:0]
		for _, m := range w.methods {
			r.Methods = append(r.Methods, m.name)
			w.batches = append(w.batches, 1)
		}
		runtime.GC() // Not during a turn.
	case q.Turn && w.cold:
		r.Seconds = w.coldTurn(w.methods[q.Method])
	case q.Turn:
		r.Seconds = turn(w.methods[q.Method], &w.batches[q.Method], w.least)
	default:
		r.Seconds = w.methods[q.Method].time(1).Seconds()
	}
	return r, err
}

// turn warms the caches and wakes the library's threads with a batch, which it lengthens if need be,
// and then returns the seconds a call takes in another.
func turn(m method, calls *int, least time.Duration) float64 {
	took := m.time(*calls)
	for took < least {
		*calls += int(float64(*calls)*min(least.Seconds()/took.Seconds()-0.8, 100)) + 1
		took = m.time(*calls)
	}
	if *calls > 1 || took < longCall*least {
		took = m.time(*calls)
	}
	return took.Seconds() / float64(*calls)
}

// coldTurn returns the median seconds of single calls on evicted operands, after one that wakes the threads.
func (w *worker) coldTurn(m method) float64 {
	var times measure.Times
	m.run(1)
	for start := time.Now(); times == nil || time.Since(start) < w.least; {
		probe.Evict(w.operands.a, w.operands.b, w.operands.c)
		w.wake()
		times = append(times, m.time(1).Seconds())
	}
	return times.Median()
}

func (m method) time(calls int) time.Duration {
	start := time.Now()
	m.run(calls)
	return time.Since(start)
}
