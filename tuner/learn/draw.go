package learn

import (
	"math/rand/v2"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// Bounds on a drawn problem. Many quick ones teach more than a few slow ones.
const (
	leastOps, usualOps, mostOps = 1e5, 2e8, 2e9
	mostBytes                   = 12 << 20
)

// Draw returns a random product of any kind that a cost model chooses for.
func Draw() workload.Item {
	for {
		var item workload.Item
		switch p, percent := &item.Problem, rand.IntN(100); {
		case percent < 70:
			item = drawOne(leastOps, usualOps)
		case percent < 72:
			return drawOne(usualOps, mostOps)
		case percent < 76:
			item = drawOne(leastOps, usualOps)
			p.Aliased = min(p.M, p.N, p.K) > 1
		case percent < 80:
			item = drawOne(leastOps, usualOps/32)
			shared := rand.IntN(4)
			p.Op = profiles.BatchMatMul
			p.Batch = 2 + rand.IntN(31)
			p.SharedA = shared == 0
			p.SharedB = shared == 1
		default:
			format := profiles.Type(rand.IntN(int(profiles.MXFP4) + 1))
			if format == profiles.F64 {
				continue
			}
			item = drawOne(leastOps, usualOps, format)
			p.BF16Input = rand.IntN(6) == 0
		}
		item.Problem.FastMath = rand.IntN(8) == 0
		if measure.Memory(item.Problem, measure.Setup{}) <= mostBytes {
			return item
		}
	}
}

func drawOne(least, most float64, formats ...profiles.Type) workload.Item {
	w, err := workload.Draw(workload.DrawOptions{Seed: rand.Uint64(), Count: 1, MinOps: least, MaxOps: most, Formats: formats})
	if err != nil {
		panic(err) // the ranges in this file all hold shapes
	}
	return w.Items[0]
}
