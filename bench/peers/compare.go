//go:build linux && cgo

package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
)

// A candidate is one library's way of running a job at one thread count.
type candidate struct {
	*process
	method int
	name   string
	first  float64       // the seconds that the checked call took
	times  measure.Times // one a round, until the candidate leaves
}

// timeJobs times every job at one thread limit.
func timeJobs(ctx context.Context, o options, jobs []job, mem *arena, limit int, progress io.Writer) (table, error) {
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
		candidates, err := candidatesFor(j, mem.operands(j), processes)
		if err == nil {
			err = timeRounds(ctx, candidates, o.rounds, o.turn)
		}
		if err != nil {
			return t, fmt.Errorf("%v: %w", j, err)
		}
		r := row{job: j, candidates: candidates}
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

// candidatesFor fills the operands and returns the candidates for a job, once each has given the right result.
func candidatesFor(j job, o operands, processes []*process) ([]*candidate, error) {
	if err := j.fill(o); err != nil {
		return nil, err
	}
	samples, err := j.samples(o)
	if err != nil {
		return nil, err
	}
	var candidates []*candidate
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
			candidates = append(candidates, &candidate{process: p, method: i, name: name, first: call.Seconds})
		}
	}
	return candidates, nil
}

// timeRounds gives the candidates their turns, and drops the slow ones after each round.
func timeRounds(ctx context.Context, candidates []*candidate, rounds int, turn time.Duration) error {
	running, done := worthTiming(candidates, turn), 0
	take := func(i int) (float64, error) {
		c := candidates[i]
		if !slices.Contains(running, c) {
			return 0, nil
		}
		r, err := c.ask(request{Method: c.method, Turn: true})
		c.times = append(c.times, r.Seconds)
		return r.Seconds, err
	}
	_, err := paired.Sample(ctx, len(candidates), take, func([][]float64) bool {
		done++
		running = dropSlow(running, done)
		return done < rounds
	})
	return err
}

// worthTiming returns the candidates that are worth a turn. A peer in Go has nothing to set up on its first
// call, so if that was long and far behind another peer's, it stands as its only time.
func worthTiming(candidates []*candidate, turn time.Duration) (running []*candidate) {
	fastest := math.Inf(1)
	for _, c := range candidates {
		if !c.library.ours {
			fastest = min(fastest, c.first)
		}
	}
	for _, c := range candidates {
		if !c.library.ours && !c.library.native && c.first > max(longCall*turn.Seconds(), margin(1)*fastest) {
			c.times = measure.Times{c.first}
		} else {
			running = append(running, c)
		}
	}
	return running
}

// margin is how far behind a peer may be after so many rounds. It starts wide, because one turn can
// be disturbed.
func margin(rounds int) float64 { return max(1+3/float64(rounds*rounds), 1.15) }

// dropSlow removes the peers whose best time is far behind the typical time of the fastest peer.
func dropSlow(running []*candidate, rounds int) []*candidate {
	fastest := math.Inf(1)
	for _, c := range running {
		if !c.library.ours {
			fastest = min(fastest, c.times.Median())
		}
	}
	return slices.DeleteFunc(running, func(c *candidate) bool {
		return !c.library.ours && slices.Min(c.times) > margin(rounds)*fastest
	})
}
