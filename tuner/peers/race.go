//go:build linux && cgo

package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/autotune/autotune/tuner/measure"
)

// An entry is one library's way of running a job at one thread count.
type entry struct {
	*process
	method int
	name   string
	first  float64       // the seconds that the checked call took
	times  measure.Times // one a round, until the entry leaves
}

// compete times every job at one thread limit.
func compete(ctx context.Context, o options, jobs []job, mem *arena, limit int, progress io.Writer) (table, error) {
	t := table{limit: limit, rounds: o.rounds, libraries: o.chosen(jobs)}
	var processes []*process
	defer func() {
		for _, p := range processes {
			p.kill()
		}
	}()
	for _, l := range t.libraries {
		for _, threads := range l.threadCounts(limit) {
			for _, setting := range l.settings(o.heldToAVX2()) {
				p, err := startProcess(l, threads, setting, o, mem)
				if err != nil {
					return t, err
				}
				processes = append(processes, p)
			}
		}
	}

	limits := measure.Limits{Probe: 2 * o.turn}
	for i, j := range jobs {
		entries, err := enter(j, mem.operands(j), processes)
		if err == nil {
			err = race(entries, o.rounds, o.turn)
		}
		if err != nil {
			return t, fmt.Errorf("%v: %w", j, err)
		}
		r := row{job: j, entries: entries}
		if err := r.compareWithLimits(ctx, &limits, limit); err != nil {
			return t, err
		}
		if j.streams() { // Its share of the bandwidth is shown, so measure that beside it.
			if err := t.measureLimits(ctx, &limits); err != nil {
				return t, err
			}
		}
		t.rows = append(t.rows, r)
		fmt.Fprintf(progress, "%d/%d %v\n", i+1, len(jobs), j)
	}
	return t, t.measureLimits(ctx, &limits)
}

// enter fills the operands and returns the entries for a job, once each has given the right result.
func enter(j job, o operands, processes []*process) ([]*entry, error) {
	if err := j.fill(o); err != nil {
		return nil, err
	}
	samples, err := j.samples(o)
	if err != nil {
		return nil, err
	}
	var entries []*entry
	for _, p := range processes {
		if !p.library.runs(j) {
			continue
		}
		r, err := p.ask(request{Prepare: &j})
		if err != nil {
			return nil, err
		}
		for i, name := range r.Methods {
			o.poison()
			call, err := p.ask(request{Method: i})
			if err != nil {
				return nil, err
			}
			if err := j.check(o.c, samples); err != nil {
				return nil, fmt.Errorf("%s (%s) is wrong: %w", p.library.name, name, err)
			}
			entries = append(entries, &entry{process: p, method: i, name: name, first: call.Seconds})
		}
	}
	return entries, nil
}

// race gives the entries their turns, in a new order each round.
func race(entries []*entry, rounds int, turn time.Duration) error {
	rng := rand.New(rand.NewPCG(5, 6))
	running := starters(entries, turn)
	for round := 1; round <= rounds; round++ {
		rng.Shuffle(len(running), func(a, b int) { running[a], running[b] = running[b], running[a] })
		for _, e := range running {
			r, err := e.ask(request{Method: e.method, Turn: true})
			if err != nil {
				return err
			}
			e.times = append(e.times, r.Seconds)
		}
		running = dropLosers(running, round)
	}
	return nil
}

// starters returns the entries that are worth a turn. A peer in Go has nothing to set up on its first
// call, so if that was long and far behind another peer's, it stands as its only time.
func starters(entries []*entry, turn time.Duration) (running []*entry) {
	fastest := math.Inf(1)
	for _, e := range entries {
		if !e.library.ours {
			fastest = min(fastest, e.first)
		}
	}
	for _, e := range entries {
		if !e.library.ours && !e.library.native && e.first > max(longCall*turn.Seconds(), margin(1)*fastest) {
			e.times = measure.Times{e.first}
		} else {
			running = append(running, e)
		}
	}
	return running
}

// margin is how far behind a peer may be after so many rounds. It starts wide, because one turn can
// be disturbed.
func margin(rounds int) float64 { return max(1+3/float64(rounds*rounds), 1.15) }

// dropLosers removes the peers whose best time is far behind the typical time of the fastest peer.
func dropLosers(running []*entry, rounds int) []*entry {
	fastest := math.Inf(1)
	for _, e := range running {
		if !e.library.ours {
			fastest = min(fastest, e.times.Median())
		}
	}
	return slices.DeleteFunc(running, func(e *entry) bool {
		return !e.library.ours && slices.Min(e.times) > margin(rounds)*fastest
	})
}
