// Package callstest simulates a program at the far side of a board, on the clock of testing/synctest.
// Its calls take the time that a test says, and compute nothing.
package callstest

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/internal/trials"
	"github.com/autotune/autotune/profiles"
)

// A Program makes one call after another.
type Program struct {
	Board       *trials.Board
	ThreadLimit int
	// Next returns the shape of each call in turn.
	Next func() profiles.Shape
	// Own, if not nil, returns the plan of a call that no trial takes. Otherwise that is the heuristic's.
	Own func(profiles.Shape) profiles.Plan
	// Slowdown returns a call's time as a multiple of the heuristic's. It is asked only about other plans.
	Slowdown func(profiles.Problem, profiles.Plan) float64
	// Between is the program's own time after each call, as a multiple of the call's under the heuristic.
	Between float64
	// Noise is the standard deviation of the logarithm of a time, and Demand as in [trials.Sample].
	Noise  float64
	Demand float32
	Rand   *rand.Rand

	// Calls counts them all, and OnTrial those that a trial took, by their plans. Spent is their seconds, and Ideal
	// those that they would have taken without trials, both free of noise.
	Calls        int
	OnTrial      map[profiles.Plan]int
	Spent, Ideal float64

	heuristics map[profiles.Problem]profiles.Plan
}

// Heuristic returns its plan for a problem.
func (p *Program) Heuristic(problem profiles.Problem) profiles.Plan {
	if p.heuristics == nil {
		p.heuristics = map[profiles.Problem]profiles.Plan{}
	}
	if _, known := p.heuristics[problem]; !known {
		p.heuristics[problem] = plans.Heuristic(problem, plans.Host(), p.ThreadLimit)
	}
	return p.heuristics[problem]
}

// Run makes calls for a time.
func (p *Program) Run(length time.Duration) {
	if p.OnTrial == nil {
		p.OnTrial = map[profiles.Plan]int{}
	}
	for end := time.Now().Add(length); time.Now().Before(end); p.Calls++ {
		p.call(p.Next())
	}
}

func (p *Program) call(shape profiles.Shape) {
	problem := shape.Problem
	plan := p.Heuristic(problem)
	if p.Own != nil {
		plan = p.Own(shape)
	}
	p.Ideal += p.seconds(problem, plan)

	sample := trials.Sample{Shape: shape, ThreadLimit: int32(p.ThreadLimit), Demand: p.Demand}
	timed := false
	if orders := p.Board.Orders(); orders != nil {
		var ordered *profiles.Plan
		ordered, timed = p.Board.Pick(orders, orders.Find(shape, p.ThreadLimit), schedule.Work(problem), &sample)
		if ordered != nil {
			var legal bool
			plan, legal = plans.FitUnder(problem, *ordered, p.ThreadLimit)
			if !legal {
				plan = p.Heuristic(problem)
			}
			p.OnTrial[plan]++
		}
	}
	seconds := p.seconds(problem, plan)
	p.Spent += seconds

	// The machine drifts, and now and then stalls.
	noise := math.Exp(p.Noise * (p.Rand.NormFloat64() + 2*math.Sin(p.Spent)))
	if p.Calls%101 == 0 {
		noise *= 1 + 40*p.Noise
	}
	sample.Took = time.Duration(noise * seconds * 1e9)
	time.Sleep(sample.Took)
	if timed {
		p.Board.Report(sample, time.Now())
	}
	time.Sleep(time.Duration(p.Between * p.seconds(problem, p.Heuristic(problem)) * 1e9))
}

func (p *Program) seconds(problem profiles.Problem, plan profiles.Plan) float64 {
	const multipliesPerSecond = 25e9
	seconds := schedule.Work(problem) / multipliesPerSecond
	if plan == p.Heuristic(problem) {
		return seconds
	}
	return seconds * p.Slowdown(problem, plan)
}
