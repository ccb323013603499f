package loops

import (
	"time"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/internal/scratch"
)

const (
	// roundedBytes bounds the rounded activations that layers share.
	roundedBytes = 16 << 20
	// roundValues is the number of activations that is worth a thread's while to round.
	roundValues = 32 << 10
)

// RunLayers runs layers of the same activations in order, and rounds those once for all the quantised
// ones. Many rows go through all the layers a batch at a time, if byRows says that no row of a layer
// needs or overwrites another row of another.
func RunLayers(layers []Layer, byRows func() bool) {
	if widest := rounder(layers); widest != nil {
		const blockBytes = int(unsafe.Sizeof(micro.Block{}))
		rowBlocks := widest.product.K >> widest.call.aShift
		blocks := Matrix{Row: schedule.OddLines(rowBlocks * blockBytes), Col: blockBytes}
		rows, mostRows := widest.product.M, roundedBytes/blocks.Row
		if rows <= mostRows || mostRows > 0 && byRows() {
			batches := schedule.CeilDiv(rows, mostRows)
			widest.shareRounding(layers, blocks, schedule.CeilDiv(rows, batches))
			return
		}
	}
	for i := range layers {
		layers[i].time(layers[i].Run)
	}
}

// time does some of the layer's work.
func (l *Layer) time(work func()) {
	if !l.Timed {
		work()
		return
	}
	start := time.Now()
	work()
	l.Took += time.Since(start)
}

// rounder returns the widest quantised layer, or nil if no other can use its rounding.
func rounder(layers []Layer) (widest *Layer) {
	for i := range layers {
		l := &layers[i]
		if l.call.quantised && (widest == nil || l.product.N > widest.product.N) {
			widest = l
		}
	}
	for i := range layers {
		if l := &layers[i]; l != widest && l.roundsLike(widest) {
			return widest
		}
	}
	return nil
}

// roundsLike reports whether l is quantised, and takes its activations as another quantised layer does.
func (l *Layer) roundsLike(other *Layer) bool {
	return l.call.quantised && l.call.Kernel.SuperBlocks == other.call.Kernel.SuperBlocks
}

// shareRounding runs the layers on a batch of rows at a time, which l's plan rounds into a matrix of blocks.
func (l *Layer) shareRounding(layers []Layer, blocks Matrix, batch int) {
	whole := &l.product
	buffer := scratch.Take(scratch.Enclosing+l.call.class, batch*blocks.Row)
	defer buffer.Return()
	blocks.Data = unsafe.Pointer(&buffer.Bytes[0])
	for i := 0; i < whole.M; i += batch {
		m := min(batch, whole.M-i)
		l.time(func() { l.call.round(blocks, whole.A.from(i, 0), m, whole.K) })
		for k := range layers {
			layer := &layers[k]
			part := layer.product.part(i, 0, m, layer.product.N)
			if layer.roundsLike(l) {
				part.A, part.Rounded = blocks, true
			}
			layer.time(func() { layer.call.multiply(&part, layer.call.alone()) })
		}
	}
}

// round quantises m rows of k activations, on the call's threads if there are enough.
func (c *Call) round(blocks, a Matrix, m, k int) {
	p := product{M: m, K: k, A: a, C: blocks}
	threads := min(c.Plan.Threads, m, m*k/roundValues)
	if threads <= 1 || c.alone() {
		c.roundRows(&p, 0, m)
		return
	}
	t := newTeam(c)
	t.product = p
	t.job.Work = (*roundings)(t)
	t.job.Threads, t.job.Tasks = threads, threads
	t.job.Scratch = 0
	t.job.Run(nil)
	t.recycle()
}

// roundings is the work of a threaded round.
type roundings team

func (t *roundings) Do(task int, _ pool.Thread) {
	i, m := schedule.Part(task, t.job.Tasks, t.product.M, 1)
	t.call.roundRows(&t.product, i, m)
}

// roundRows goes along K as the plan does, which keeps each call of assembly as short.
func (c *Call) roundRows(p *product, i, m int) {
	r := runner{Call: c}
	for pc := 0; pc < p.K; pc += c.Plan.KC {
		r.packActivations(p.C.from(i, pc>>c.aShift), p.A.from(i, pc), m, min(c.Plan.KC, p.K-pc))
	}
}
