// Timings records how long plans take on drawn problems, for the tests of the cost model and of its fitting. Record
// anew when kernels change their speed, or the heuristic comes to choose plans that the recording lacks.
//
//	go run ./bench/timings | gzip -9n >tuner/learn/testdata/timings.json.gz
package main

import (
	"context"
	"encoding/json"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/learn"
	"github.com/autotune/autotune/tuner/measure"
)

const problems, plansEach, rounds = 400, 12, 8

// A group is plans of one problem, timed side by side on one thread.
type group struct {
	Problem profiles.Problem
	Cache   profiles.CacheState
	Plans   []profiles.Plan
	Seconds []float64
}

func main() {
	recording := struct {
		CPU    profiles.CPU
		Groups []group
	}{CPU: plans.Host()}
	arena := new(measure.Arena)
	for len(recording.Groups) < problems {
		p := learn.Draw().Problem
		if schedule.IsSmall(p.M, p.N, p.K) {
			continue
		}
		g := group{Problem: p, Cache: plans.NewModel(nil, plans.Host()).StateOf(p), Plans: drawPlans(p)}
		visit, err := measure.NewVisit(p, measure.Setup{Arena: arena}, 1)
		if err != nil {
			log.Fatal(err)
		}
		times, err := visit.Time(context.Background(), measure.Options{Rounds: rounds, Sample: 100 * time.Microsecond}, g.Cache, g.Plans...)
		if err != nil {
			log.Fatal(err)
		}
		for _, t := range times {
			g.Seconds = append(g.Seconds, t.Median())
		}
		recording.Groups = append(recording.Groups, g)
	}
	if err := json.NewEncoder(os.Stdout).Encode(recording); err != nil {
		log.Fatal(err)
	}
}

// drawPlans returns the heuristic's plan, and others that are a few random moves from it.
func drawPlans(p profiles.Problem) []profiles.Plan {
	const mostMoves, attempts = 4, 100
	drawn := []profiles.Plan{plans.Heuristic(p, plans.Host(), 1)}
	space := plans.NewSpace(p, plans.Host(), 1, drawn[0])
	for range attempts {
		point := space.Point(drawn[0])
		for range 1 + rand.IntN(mostMoves) {
			axis := rand.IntN(len(point))
			point[axis] = rand.IntN(space.Axes[axis].Len)
		}
		plan, ok := space.Plan(point)
		if ok && len(drawn) < plansEach && !slices.Contains(drawn, plan) {
			drawn = append(drawn, plan)
		}
	}
	return drawn
}
