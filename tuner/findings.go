package tuner

import (
	"cmp"
	"math"
	"slices"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/workload"
)

// Findings is what a cost model says of this CPU, beside what the heuristic does.
type Findings struct {
	Model     Traits `json:"model"`
	Heuristic Traits `json:"heuristic"`
	// ReportedCacheBytes holds the sizes of the caches as the CPU gives them, or 0.
	ReportedCacheBytes [3]int `json:"reported_cache_bytes"`
	// Parts lists the parts of a call's time, those first that differ most from the defaults.
	Parts []PartCost `json:"parts"`
}

// Traits are a model's answers to a few questions about float32 products without transposes.
type Traits struct {
	// SecondThread is the least n from which n×n×n gets more than one thread, or 0 if none does.
	SecondThread int `json:"second_thread_from"`
	// CacheBytes is what a core can use of each level.
	CacheBytes [3]int `json:"cache_bytes"`
	// LargeKernel is the micro-kernel of large products, whose name ends in its tile.
	LargeKernel string `json:"large_kernel"`
	// PackB is the least M from which M×1000×1000 packs its B, or 0 if none does.
	PackB int `json:"pack_b_from_rows"`
}

// A PartCost says what one part of a call's time, such as packing, takes on this CPU.
type PartCost struct {
	Name string `json:"name"`
	// Share is its share of a typical call, and Ratio its time over what the default costs predict.
	Share float64 `json:"share"`
	Ratio float64 `json:"ratio"`
}

func findingsOf(fitted profiles.Model, threads int, next func() workload.Item) *Findings {
	cpu := plans.Host()
	model, heuristic := plans.NewModel(&fitted, cpu), plans.NewModel(nil, cpu)
	return &Findings{
		Model: traitsOf(model, threads), Heuristic: traitsOf(heuristic, threads),
		ReportedCacheBytes: [3]int{cpu.L1.Bytes, cpu.L2.Bytes, cpu.L3.Bytes}, Parts: partCosts(model, heuristic, threads, next),
	}
}

func traitsOf(model *plans.Model, threads int) Traits {
	const large = 1000 // no power of two, whose strides would alias
	plan := func(m, n, k int) profiles.Plan { return model.Choose(profiles.Problem{M: m, N: n, K: k}, threads) }
	// from returns the least size from which something holds. Edges can make it fail at a few above that.
	from := func(holds func(size int) bool) int {
		least, best, lead := 0, 0, 0
		for size := large; size > 0; size -= 1 + size/16 {
			if lead--; holds(size) {
				lead += 2
			}
			if lead > best {
				least, best = size, lead
			}
		}
		return least
	}
	return Traits{
		SecondThread: from(func(n int) bool { return plan(n, n, n).Threads > 1 }),
		CacheBytes:   model.CacheBytes(),
		LargeKernel:  plan(2*large, 2*large, 2*large).Kernel,
		PackB: from(func(m int) bool {
			p := plan(m, large, large)
			return p.PackB && !p.Swap || p.PackA && p.Swap
		}),
	}
}

// partCosts has both models predict the heuristic's plans of drawn shapes, which all count alike.
func partCosts(model, heuristic *plans.Model, threads int, next func() workload.Item) (costs []PartCost) {
	const shapes = 200
	fitted, usual, total := map[string]float64{}, map[string]float64{}, 0.0
	for range shapes {
		item := next()
		plan := heuristic.Choose(item.Problem, threads)
		seconds, parts := heuristic.Predict(item.Problem, plan, item.Cache)
		for _, part := range parts {
			usual[part.Name] += part.Seconds / seconds
		}
		_, parts = model.Predict(item.Problem, plan, item.Cache)
		for _, part := range parts {
			fitted[part.Name] += part.Seconds / seconds
			total += part.Seconds / seconds
		}
	}
	for name, share := range usual {
		if share > 0 && total > 0 {
			costs = append(costs, PartCost{name, fitted[name] / total, fitted[name] / share})
		}
	}
	slices.SortFunc(costs, func(a, b PartCost) int {
		return cmp.Or(cmp.Compare(math.Abs(math.Log(b.Ratio)), math.Abs(math.Log(a.Ratio))), cmp.Compare(a.Name, b.Name))
	})
	return costs
}
