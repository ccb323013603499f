package cliff

import (
	"context"
	"math"
	"runtime"
	"sync"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
)

// engineBytes is about what a ready trial holds besides its operands.
const engineBytes = 64 << 10

// A bench times trials in bounded memory.
type bench struct {
	blas measure.BLAS // nil for the kernels
	// arena has room for the largest trial, and so for most others.
	arena *measure.Arena
	// ready holds the trials run lately. It is emptied when their own memory passes room bytes.
	ready      map[trial]readyTrial
	used, room float64
}

type readyTrial struct {
	subject *measure.Subject
	gflop   float64 // done by one run
}

func newBench(blas measure.BLAS, largest trial) (*bench, error) {
	arena := new(measure.Arena)
	_, err := measure.NewOperands(largest.problem, largest.setup(arena))
	// An experiment alternates between three trials, a little larger than the points at most.
	room := min(max(256<<20, 4*largest.memory(nil)), float64(measure.MemoryLimit()))
	return &bench{blas: blas, arena: arena, ready: map[trial]readyTrial{}, room: room}, err
}

// cost takes one sample of a trial and returns its seconds for 10⁹ operations.
func (b *bench) cost(t trial) (float64, error) {
	if b.blas != nil {
		// gonum has no other limit on its threads.
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(t.limit))
	}
	r, ok := b.ready[t]
	if !ok {
		bytes := t.memory(b.arena) + engineBytes
		b.used += bytes
		if b.used > b.room {
			clear(b.ready)
			b.used = bytes
		}
		var err error
		r, err = b.prepare(t)
		if err != nil {
			return 0, err
		}
		b.ready[t] = r
	}
	seconds, err := sample(r.subject)
	return seconds / r.gflop, err
}

func sample(s *measure.Subject) (seconds float64, err error) {
	times, err := measure.Time(context.Background(), measure.Options{}, s)
	if err != nil {
		return 0, err
	}
	return times[0][0], nil
}

func (b *bench) prepare(t trial) (readyTrial, error) {
	gflop := t.problem.Flops() / 1e9
	first, err := b.subject(t, b.arena)
	if t.callers == 0 || err != nil {
		return readyTrial{first, gflop}, err
	}
	subjects := []*measure.Subject{first}
	for len(subjects) < t.callers {
		other, err := b.subject(t, nil) // callers must not share a result
		if err != nil {
			return readyTrial{}, err
		}
		subjects = append(subjects, other)
	}
	// Starting a goroutine on an idle core takes 100 µs, so each caller works for a few milliseconds.
	const burstSeconds = 3e-3
	alone, err := sample(&measure.Subject{Run: first.Run, Cache: profiles.Warm})
	if err != nil {
		return readyTrial{}, err
	}
	burst := int(math.Ceil(burstSeconds / alone))
	all := &measure.Subject{Cache: t.cache}
	all.Prepare = func() {
		for _, s := range subjects {
			if s.Prepare != nil {
				s.Prepare()
			}
		}
	}
	all.Run = func() {
		var callers sync.WaitGroup
		for _, s := range subjects {
			callers.Go(func() {
				for range burst {
					s.Run()
				}
			})
		}
		callers.Wait()
	}
	return readyTrial{all, gflop * float64(burst*t.callers)}, nil
}

func (b *bench) subject(t trial, arena *measure.Arena) (*measure.Subject, error) {
	operands, err := measure.NewOperands(t.problem, t.setup(arena))
	if err != nil {
		return nil, err
	}
	if b.blas != nil {
		return operands.BLASSubject(b.blas, t.cache)
	}
	return operands.Subject(kernels.NewEngine(kernels.Config{Threads: t.limit, Plan: &t.plan, FastMath: operands.Problem().FastMath}), t.cache), nil
}
