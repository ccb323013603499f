package loops

import (
	"slices"
	"unsafe"

	"github.com/autotune/autotune/kernels/internal/micro"
	"github.com/autotune/autotune/kernels/internal/pool"
	"github.com/autotune/autotune/kernels/internal/scratch"
)

const (
	// roundedBytes bounds the rounded activations that layers share.
	roundedBytes = 16 << 20
	// roundValues is the number of activations that is worth a thread's while to round.
	roundValues = 32 << 10
)

// A role is a layer's part in sharing rounded activations.
type role uint8

const (
	apart role = iota
	rounds
	reuses
)

// RunLayers runs layers of the same activations in order, and those that would round them alike do
// so once. Many rows go through all the layers a batch at a time, if byRows says that no row of a
// layer needs or overwrites another row of another.
func RunLayers(layers []Layer, byRows func() bool) {
	if len(layers) == 0 {
		return
	}
	m, rowBytes := layers[0].product.M, assignRoles(layers)
	batch := roundedBytes / oddLines(rowBytes)
	if rowBytes == 0 || batch == 0 || batch < m && !byRows() {
		for i := range layers {
			layers[i].Run()
		}
		return
	}
	batch, rowBytes = ceilDiv(m, ceilDiv(m, batch)), oddLines(rowBytes)
	class := slices.MaxFunc(layers, func(a, b Layer) int { return int(a.call.class - b.call.class) }).call.class
	buffer := scratch.Take(scratch.Outer+class, batch*rowBytes)
	defer buffer.Return()
	for i := 0; i < m; i += batch {
		for k := range layers {
			l := &layers[k]
			part := l.product.part(i, 0, min(batch, m-i), l.product.N)
			if l.role != apart {
				blocks := Grid{unsafe.Pointer(&buffer.Bytes[l.rounded]), rowBytes, l.call.blockBytes()}
				if l.role == rounds {
					l.call.round(blocks, part.A, part.M, part.K)
				}
				part.A, part.Rounded = blocks, true
			}
			l.call.multiply(&part, l.call.alone())
		}
	}
}

// assignRoles returns the size of a row of shared activations, which has each kind side by side.
func assignRoles(layers []Layer) (rowBytes int) {
	for i := range layers {
		l := &layers[i]
		for k := 0; k < i && l.role == apart; k++ {
			first := &layers[k]
			if !l.call.roundsLike(&first.call.Plan) {
				continue
			}
			if first.role == apart {
				first.role, first.rounded = rounds, rowBytes
				rowBytes += l.product.K >> l.call.aShift * l.call.blockBytes()
			}
			l.role, l.rounded = reuses, first.rounded
		}
	}
	return rowBytes
}

func (c *Plan) roundsLike(other *Plan) bool { return c.quantised && other.quantised }

func (*Plan) blockBytes() int { return int(unsafe.Sizeof(micro.Block{})) }

// round quantises m rows of k activations, on the call's threads if there are enough.
func (c *Call) round(blocks, a Grid, m, k int) {
	p := product{M: m, K: k, A: a, C: blocks}
	threads := min(c.Threads, m, m*k/roundValues)
	if threads <= 1 || c.alone() {
		c.roundRows(&p, 0, m)
		return
	}
	s := newShared(c)
	s.product = p
	s.job.Work, s.job.Threads, s.job.Tasks, s.job.Scratch = (*roundings)(s), threads, threads, 0
	s.job.Run(nil)
	s.recycle()
}

// roundings is the work of a threaded round.
type roundings shared

func (s *roundings) Do(task int, _ pool.Thread) {
	i, m := share(task, s.job.Tasks, s.product.M, 1)
	s.plan.roundRows(&s.product, i, m)
}

// roundRows goes along K as the plan does, which keeps each call of assembly as short.
func (c *Plan) roundRows(p *product, i, m int) {
	r := runner{Plan: c}
	for pc := 0; pc < p.K; pc += c.KC {
		r.packActivations(p.C.from(i, pc>>c.aShift), p.A.from(i, pc), m, min(c.KC, p.K-pc))
	}
}
