package tuner

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search"
	"github.com/autotune/autotune/tuner/measure"
)

var recordTo = flag.String("record", "", "measure whole spaces for package search's replay, into this `file`")

// A recording is a wholly measured space, as search/replay_test.go reads and explains it.
type recording struct {
	Name    string
	Axes    []search.Axis
	Start   search.Point
	Repeats []int
	Costs   []int
	Noise   []int
}

var recorded = []struct {
	problem profiles.Problem
	threads int
}{
	{profiles.Problem{M: 100, N: 100, K: 100, Type: profiles.F64}, 1},
	{profiles.Problem{M: 128, N: 128, K: 128, TransB: true}, 1},
	{profiles.Problem{M: 18, N: 128, K: 300, Type: profiles.F64}, 1},
	{profiles.Problem{M: 1000, N: 32, K: 27}, 1},
	{profiles.Problem{M: 48, N: 48, K: 256, TransA: true}, 2},
	{profiles.Problem{M: 24, N: 256, K: 512, TransB: true, Op: profiles.Weights, Type: profiles.F16}, 2},
}

func TestRecordSpaces(t *testing.T) {
	if *recordTo == "" {
		t.Skip("takes minutes of a quiet machine; give -record")
	}
	var recordings []recording
	for _, r := range recorded {
		p := r.problem.Dense()
		space := spaceOf(p, startOf(nil, p, r.threads), r.threads)
		plans, repeats := enumerate(space)
		costs, noise := measureAll(t, testBench(t, p, r.threads), plans)
		recordings = append(recordings, recording{
			fmt.Sprintf("%v, -t %d", p, r.threads), space.Axes, space.Start, repeats, permille(costs, slices.Min(costs)), permille(noise, measure.Times(noise).Median()),
		})
		t.Logf("%v: %d points, %d plans; the best is %v", p, len(repeats), len(plans), plans[slices.Index(costs, slices.Min(costs))])
	}
	file, err := os.Create(*recordTo)
	if err != nil {
		t.Fatal(err)
	}
	zip := gzip.NewWriter(file)
	if err := errors.Join(json.NewEncoder(zip).Encode(recordings), zip.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
}

// enumerate returns a space's distinct plans, and for each point how many points ago its plan last
// appeared: 0 if it is new, and -1 if it is illegal.
func enumerate(space search.Space[profiles.Plan]) (plans []profiles.Plan, repeats []int) {
	last, point := map[profiles.Plan]int{}, make(search.Point, len(space.Axes))
	for i, more := 0, true; more; i++ {
		plan, legal := space.Candidate(point)
		switch at, seen := last[plan]; {
		case !legal:
			repeats = append(repeats, -1)
		case seen:
			repeats, last[plan] = append(repeats, i-at), i
		default:
			repeats, last[plan], plans = append(repeats, 0), i, append(plans, plan)
		}
		more = false
		for axis := 0; axis < len(point) && !more; axis++ {
			point[axis] = (point[axis] + 1) % space.Axes[axis].Len
			more = point[axis] != 0
		}
	}
	return plans, repeats
}

// measureAll returns each plan's median time as a multiple of the heuristic's beside it, and a run of
// consecutive times with the plans' own differences divided out. Every plan is timed thrice, and the
// best far more often, because they decide what is within 3% of the optimum.
func measureAll(t *testing.T, b *bench, plans []profiles.Plan) (costs, noise []float64) {
	timeOf := func(plan profiles.Plan) float64 {
		if !b.right(plan) {
			t.Fatalf("%v gives a wrong result", plan)
		}
		times, err := b.time(t.Context(), 1, profiles.Warm, false, plan)
		if err != nil {
			t.Fatal(err)
		}
		return times[0][0]
	}
	type sample struct {
		plan    int
		seconds float64
	}
	var trace []sample
	costs = make([]float64, len(plans))
	ratios, field := make([]measure.Times, len(plans)), rand.Perm(len(plans))
	for _, stage := range []struct{ plans, passes int }{{len(plans), 3}, {1500, 8}, {300, 50}} {
		field = field[:min(len(field), stage.plans)]
		for range stage.passes {
			rand.Shuffle(len(field), func(i, j int) { field[i], field[j] = field[j], field[i] })
			references := measure.Times{timeOf(b.reference), timeOf(b.reference)}
			for group := range slices.Chunk(field, 6) {
				for _, i := range group {
					trace = append(trace, sample{i, timeOf(plans[i])})
				}
				references = append(references[len(references)-2:], timeOf(b.reference))
				for _, s := range trace[len(trace)-len(group):] {
					ratios[s.plan] = append(ratios[s.plan], s.seconds/references.Median())
					costs[s.plan] = ratios[s.plan].Median()
				}
			}
		}
		slices.SortFunc(field, func(i, j int) int { return cmp.Compare(costs[i], costs[j]) })
	}
	for _, s := range trace[len(trace)-20*len(field):] {
		noise = append(noise, s.seconds/costs[s.plan])
	}
	return costs, noise
}

// permille returns the logarithms of values over a base, in thousandths.
func permille(values []float64, base float64) []int {
	rounded := make([]int, len(values))
	for i, v := range values {
		rounded[i] = int(math.Round(1000 * math.Log(v/base)))
	}
	return rounded
}
