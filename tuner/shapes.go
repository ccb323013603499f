package tuner

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// Bounds on a drawn problem. Many quick ones teach more than a few slow ones.
const (
	leastOps, usualOps, mostOps = 2e4, 4e8, 3e9
	mostWeightBytes, mostBytes  = 12 << 20, 64 << 20
)

// generalShare is the part of the time that goes to general shapes beside a workload's, so that a model
// that is fitted around the workload does them no harm.
const generalShare = 0.25

// A kind is one sort of problem to draw, with its share of the time.
type kind struct {
	share float64
	draw  func() workload.Item
}

// A drawer draws the problems that a cost model is fitted and judged on.
type drawer struct {
	*rand.Rand
	// stateOf gives the cache state in which the model chooses a problem's plan.
	stateOf func(profiles.Problem) profiles.CacheState
	formats []profiles.Type
	turn    int // of the formats
}

// newDraw returns an endless source of problems: general ones, and if there are jobs mostly ones around those.
func (r *run) newDraw(ctx context.Context, state profiles.CacheState, seed uint64) (func() workload.Item, error) {
	model := plans.NewModel(&profiles.Model{Measured: profiles.Measurement{Cache: state}}, plans.Host())
	d := &drawer{Rand: rand.New(rand.NewPCG(seed, 0)), stateOf: model.StateOf, formats: weightFormats()}
	kinds := []kind{{0.52, d.dense}, {0.12, d.large}, {0.06, d.aliased}, {0.05, d.batch}, {0.25, d.weights}}
	if products := slices.DeleteFunc(slices.Clone(r.jobs), func(j *job) bool { return j.Problem.Op.Elementwise() }); len(products) > 0 {
		for i := range kinds {
			kinds[i].share *= generalShare
		}
		// Without the even draws, one heavy problem would leave nothing for a thousand others.
		heavy, even := weighted(d.Rand, products, (*job).weight), weighted(d.Rand, products, func(*job) float64 { return 1 })
		kinds = append(kinds,
			kind{0.75 * (1 - generalShare), func() workload.Item { return d.around(*heavy().item) }},
			kind{0.25 * (1 - generalShare), func() workload.Item { return d.around(*even().item) }})
	}
	// A kind's chance is fixed now. Were it to follow the time spent, the shapes that cost a judge nothing would crowd in.
	var failed error
	flush := r.limits.FlushSeconds(r.Threads)
	pick := weighted(d.Rand, kinds, func(k kind) float64 {
		const samples, setUp, calls = 32, 0.03, 80 // what fitting spends on a problem
		seconds := 0.0
		for range samples {
			p := k.draw().Problem
			floor, err := r.limits.Floor(ctx, p, profiles.Cold, r.Threads)
			if failed = cmp.Or(failed, err); d.stateOf(p) != profiles.Warm {
				floor.Seconds += flush
			}
			seconds += setUp + calls*floor.Seconds
		}
		return k.share / seconds
	})
	return func() workload.Item {
		item := pick().draw()
		item.Cache = d.stateOf(item.Problem)
		return item
	}, failed
}

// weighted returns a function that picks one of the choices, each as often as its weight says.
func weighted[T any](random *rand.Rand, choices []T, weight func(T) float64) func() T {
	total, bounds := 0.0, make([]float64, len(choices))
	for i, choice := range choices {
		total += weight(choice)
		bounds[i] = total
	}
	return func() T {
		i, _ := slices.BinarySearch(bounds, random.Float64()*total)
		return choices[min(i, len(choices)-1)]
	}
}

// weightFormats returns those that the kernels have.
func weightFormats() (formats []profiles.Type) {
	for t := range profiles.MXFP4 + 1 {
		if measure.Validate(profiles.Problem{Op: profiles.Weights, Type: t, M: 1, N: 1, K: 256, TransB: true}, measure.Setup{}) == nil {
			formats = append(formats, t)
		}
	}
	return formats
}

// one draws a problem as the drawn suites do.
func (d *drawer) one(least, most float64, formats ...profiles.Type) workload.Item {
	w, err := workload.Draw(workload.DrawOptions{Seed: d.Uint64(), Count: 1, MinOps: least, MaxOps: most, Formats: formats})
	if err != nil {
		panic(err) // the ranges in this file all hold shapes
	}
	return w.Items[0]
}

func (d *drawer) dense() workload.Item { return d.one(leastOps, usualOps) }

func (d *drawer) large() workload.Item { return d.one(usualOps, mostOps) }

func (d *drawer) aliased() workload.Item {
	for {
		item := d.dense()
		if p := &item.Problem; min(p.M, p.N, p.K) > 1 {
			p.Aliased = true
			return cutDown(item, usualOps)
		}
	}
}

func (d *drawer) batch() workload.Item {
	item := d.one(leastOps, usualOps/16)
	p, shared := &item.Problem, d.IntN(4)
	p.Op, p.Batch, p.SharedA, p.SharedB = profiles.BatchMatMul, 2+d.IntN(31), shared == 0, shared == 1
	return cutDown(item, usualOps)
}

func (d *drawer) weights() workload.Item {
	d.turn++
	for {
		item := d.one(leastOps, usualOps, d.formats[d.turn%len(d.formats)])
		if item.Problem.BF16Input = d.IntN(6) == 0; measure.Bytes(item.Problem) <= mostWeightBytes {
			return item
		}
	}
}

// around returns a workload's item or, more often, a neighbour, cut down if it is slow.
func (d *drawer) around(item workload.Item) workload.Item {
	const spread = 0.4 // the most that the logarithm of a size moves
	p := item.Problem
	for _, size := range []*int{&p.M, &p.N, &p.K} {
		if d.IntN(3) > 0 {
			// A size that is a multiple of a tile has neighbours that are.
			grain := min(*size&-*size, 16)
			*size = grain * max(1, int(math.Round(float64(*size/grain)*math.Exp(spread*(2*d.Float64()-1)))))
		}
	}
	most := usualOps
	if d.IntN(8) == 0 {
		most = mostOps
	}
	return cutDown(resized(item, p), most)
}

// resized gives an item a problem of other sizes, which its strides may not suit.
func resized(item workload.Item, p profiles.Problem) workload.Item {
	block, _ := p.Type.Block()
	if p.K = max(1, p.K/block) * block; p != item.Problem {
		item.Problem, item.StrideA, item.StrideB, item.StrideC = p, 0, 0, 0
	}
	return item
}

// cutDown halves an item's largest size until it is within so many operations, and quick to build.
func cutDown(item workload.Item, ops float64) workload.Item {
	for measure.Flops(item.Problem) > ops || measure.Memory(item.Problem, measure.SetupOf(item)) > mostBytes {
		p := item.Problem
		block, _ := p.Type.Block()
		sizes := []*int{&p.M, &p.N}
		if p.K > block {
			sizes = append(sizes, &p.K)
		}
		if p.Batch > 2 {
			sizes = append(sizes, &p.Batch)
		}
		largest := slices.MaxFunc(sizes, func(a, b *int) int { return cmp.Compare(*a, *b) })
		*largest = (*largest + 1) / 2
		item.StrideA, item.StrideB, item.StrideC = 0, 0, 0
		item = resized(item, p)
	}
	return item
}
