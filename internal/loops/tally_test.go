package loops

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// drawWholeTiles returns a product and a plan for one thread. Its blocks are whole tiles and its sizes whole blocks,
// since the model takes ragged ones at their mean.
func drawWholeTiles(r *rand.Rand) (profiles.Problem, profiles.Plan, bool) {
	coin := func() bool { return r.IntN(2) == 0 }
	k := micro.Kernels[r.IntN(len(micro.Kernels))]
	if k.Type != profiles.F32 || k.Form != micro.Outer || k.Rows < 4 || k.NeedsFastMath() {
		return profiles.Problem{}, profiles.Plan{}, false
	}
	plan := profiles.Plan{
		Kernel: k.Name, Threads: 1,
		MC: k.Rows * 4, NC: k.Cols * (2 + r.IntN(2)), KC: []int{16, 64, k.Chain(), k.Chain()}[r.IntN(4)],
		Swap: coin(), PackA: coin(), PackB: coin(), ColumnsA: coin(), Down: coin(), RowsFirst: coin(),
	}
	seen := profiles.Problem{M: plan.MC * (1 + r.IntN(3)), N: plan.NC * (1 + r.IntN(3)), K: k.Chain() * (1 + r.IntN(2)), TransA: coin(), TransB: coin()}
	p := schedule.Swapped(seen, plan.Swap).Dense()
	if r.IntN(4) == 0 {
		p.Type = profiles.BF16
	}
	plan, ok := plans.Fit(p, plans.Host(), plan)
	return p, plan, ok
}

// modelled returns the events that the cost model counts for a plan.
func modelled(p profiles.Problem, plan profiles.Plan) [events]float64 {
	count := map[string]float64{}
	for i, n := range plans.NewModel(nil, plans.Host()).Counts(p, plan, profiles.Cold) {
		count[plans.Terms()[i].Name] = n
	}
	lanes := float64(micro.Lookup(plan.Kernel).ISA.VectorBytes / 4)
	return [events]float64{
		blockEvent:    count["block"],
		assemblyEvent: count["assembly-call"],
		tileEvent:     count["tile"],
		copyEvent:     lanes*(count["copy-vector"]+count["transpose-vector"]) + count["move-element"],
		widenEvent:    count["decode-value"],
		carryEvent:    lanes * count["carry"],
	}
}

func TestTheCostModelCountsWhatTheLoopsDo(t *testing.T) {
	names := [events]string{"blocks", "calls of assembly", "tiles", "copied elements", "widened values", "carried sums"}
	r := rand.New(rand.NewPCG(1, 2))
	var seen tally
	for cases := 0; cases < 200; {
		p, plan, ok := drawWholeTiles(r)
		if !ok {
			continue
		}
		cases++
		o := newOperands(p)
		call := o.bind(plan, pool.Options{})
		call.tally = new(tally)
		o.multiply(call, o.result())
		for e, want := range modelled(p, plan) {
			got := call.tally[e]
			seen[e] += got
			if math.Abs(float64(got)-want) > 0.5 {
				t.Errorf("%v, %v: the loops have %d %s, and the model %g", p, plan, got, names[e], want)
			}
		}
	}
	for e, count := range seen {
		if count == 0 {
			t.Errorf("no case had any %s", names[e])
		}
	}
}
