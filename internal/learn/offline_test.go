package learn

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/workload"
)

var (
	timingFiles = flag.String("timings", "", "the files of timings to record to or to judge, with commas between")
	recordFor   = flag.Duration("record", 0, "record timings of drawn shapes for this long")
	weightsRate = flag.Float64("weights", 0.1, "the share of recorded shapes that have stored weights")
)

// TestRecordTimings gathers the data on which a change to the model is judged.
func TestRecordTimings(t *testing.T) {
	if *recordFor == 0 {
		t.Skip("give -record and -timings")
	}
	draw := func(o workload.DrawOptions) []workload.Item {
		o.Seed, o.Count = rand.Uint64(), 3000
		w, err := workload.Draw(o)
		if err != nil {
			t.Fatal(err)
		}
		return w.Items
	}
	var formats []profiles.Type
	for f := profiles.F32; f <= profiles.MXFP4; f++ {
		if f != profiles.F64 {
			formats = append(formats, f)
		}
	}
	dense, large := draw(workload.DrawOptions{MinOps: 8e4, MaxOps: 4e8}), draw(workload.DrawOptions{MinOps: 4e8, MaxOps: 2.2e9})
	weights := draw(workload.DrawOptions{MaxOps: 1e9, Formats: formats})
	next := func() workload.Item {
		switch x := rand.Float64(); {
		case x < *weightsRate:
			item := weights[rand.IntN(len(weights))]
			item.Cache, item.Problem.BF16Input = profiles.CacheState(1+rand.IntN(2)), rand.IntN(2) == 0 && !strings.Contains(item.Problem.Type.String(), "_")
			return item
		case x > 0.985:
			return large[rand.IntN(len(large))]
		}
		return dense[rand.IntN(len(dense))]
	}
	start := profiles.Model{Measured: profiles.Measurement{Cache: profiles.ColdWeights}}
	_, timings, err := learn(t.Context(), Options{Next: next, Threads: 2, Budget: *recordFor, Start: start})
	if err != nil {
		t.Fatal(err)
	}
	data, _ := json.Marshal(timings)
	if err := os.WriteFile(*timingFiles, data, 0o644); err != nil {
		t.Fatal(err)
	}
}

// regret returns how much slower than a timing's fastest plan the one is that the model would pick.
func regret(m *plans.Model, t timing) (ratio float64, picked int) {
	least := math.Inf(1)
	for i, plan := range t.Plans {
		if seconds, _ := m.Predict(t.Problem, plan, t.Cache); seconds < least {
			least, picked = seconds, i
		}
	}
	return t.Seconds[picked] / slices.Min(t.Seconds), picked
}

func meanRegret(m *plans.Model, timings []timing) (logs float64) {
	for _, t := range timings {
		ratio, _ := regret(m, t)
		logs += math.Log(ratio)
	}
	return math.Exp(logs / float64(len(timings)))
}

// TestJudgeTimings fits half of some recorded timings and judges on the others. It then fits them all,
// lists the worst choices, and prints the costs.
func TestJudgeTimings(t *testing.T) {
	if *timingFiles == "" || *recordFor != 0 {
		t.Skip("give -timings")
	}
	var all []timing
	for name := range strings.SplitSeq(*timingFiles, ",") {
		var timings []timing
		data, err := os.ReadFile(name)
		if err != nil || json.Unmarshal(data, &timings) != nil {
			t.Fatal(name, err)
		}
		all = append(all, timings...)
	}
	var halves [2][]timing
	for i, timing := range all {
		halves[i%2] = append(halves[i%2], timing)
	}
	began, cpu := time.Now(), plans.Host()
	half := fit(halves[0], profiles.Model{}, profiles.Model{})
	fmt.Printf("%d timings, a fit of half takes %v; margin %.3f, caches %v\n", len(all), time.Since(began), half.Margin, half.CacheBytes)
	fmt.Printf("regret on the other half: defaults %.4f, fitted %.4f\n", meanRegret(plans.NewModel(nil, cpu), halves[1]), meanRegret(plans.NewModel(&half, cpu), halves[1]))

	whole := fit(all, profiles.Model{}, half)
	model := plans.NewModel(&whole, cpu)
	slices.SortFunc(all, func(a, b timing) int {
		x, _ := regret(model, a)
		y, _ := regret(model, b)
		return int(1e6 * (y - x))
	})
	for _, timing := range all[:min(40, len(all))] {
		ratio, picked := regret(model, timing)
		fmt.Printf("worst %.2f %v %v: %v | %v\n", ratio, timing.Problem, timing.Cache, timing.Plans[picked], timing.Plans[slices.Index(timing.Seconds, slices.Min(timing.Seconds))])
	}
	for _, name := range slices.Sorted(maps.Keys(whole.Costs)) {
		fmt.Printf("cost %s %.3g\n", name, whole.Costs[name])
	}
}
