package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

const (
	lineBytes, pageBytes = schedule.LineBytes, schedule.PageBytes

	// longWork is the number of multiply-adds from which a call outlasts the waking of a thread.
	longWork = 4 << 20
)

// A Call is a schedule made ready to run. It lacks only the addresses of the operands, and the scalars.
type Call struct {
	schedule.Schedule
	areas   schedule.Scratch
	product product

	tiler
	tools *micro.Tools
	// fallback takes the blocks that a kernel of pairs, or one that uses Winograd's identity, cannot.
	fallback tiler
	// adder adds the sums of a split along K to C.
	adder tiler
	// small is nil unless the route is that of small products.
	small *Small
	weights
	// halfA and halfB say which operand, after any swap, holds 16-bit values.
	halfA, halfB bool

	options pool.Options
	class   scratch.Class
	// Long says that a call outlasts the waking of a thread.
	Long bool
	// skips is how many calls end before a worker that has just woken stops spinning.
	skips int
}

// Bind makes c the call of a schedule.
func (c *Call) Bind(s *schedule.Schedule, options pool.Options) {
	kernel, work := s.Tiling.Kernel, schedule.Work(s.Problem)
	*c = Call{
		Schedule: *s,
		areas:    s.Scratch(),
		tiler:    newTiler(s.Tiling, schedule.ElementBytes(&s.Problem)),
		tools:    &kernel.ISA.Tools,
		options:  options,
		class:    scratch.ClassOf(work),
		Long:     work >= longWork,
		skips:    int(longWork / work),
	}
	c.straight = s.Route == schedule.Straight
	c.halfA = s.Problem.HalfB() && s.Plan.Swap
	c.halfB = s.Problem.HalfB() && !s.Plan.Swap
	c.describeOperands()
	switch {
	case s.Route == schedule.Small:
		c.small = SmallOf(kernel)
	case s.Problem.Op == profiles.Weights:
		c.describeWeights()
	case s.Plan.Split == profiles.SplitK:
		c.adder = newTiler(schedule.NewTiling(kernel.Sibling(micro.Outer), 0), c.size)
	}
	switch {
	case kernel.MultipliesPairs():
		c.fallback = c.tiler
		c.fallback.Kernel = kernel.Widened()
	case kernel.Winograd != nil:
		c.fallback = c.tiler
		c.fallback.Kernel = kernel.Plain
	}
}

// describeOperands sets the sizes and strides of the call's product.
func (c *Call) describeOperands() {
	p := schedule.Swapped(c.Problem, c.Plan.Swap) // as the caller has it
	sizes := p.Sizes()
	strided := func(operand int, transposed bool) (m Matrix) {
		m.Row, m.Col = schedule.Steps(c.Strides[operand], sizes[operand], transposed)
		return m
	}
	c.product = product{M: p.M, N: p.N, K: p.K, A: strided(0, p.TransA), B: strided(1, p.TransB), C: strided(2, false)}
	if c.Plan.Swap {
		c.product.swap()
	}
}

// Steps is the bytes from one product of a batch to the next.
type Steps struct{ A, B, C int }

// Multiply sets C = alpha·A·B + beta·C for each of count products, which lie steps apart.
func (c *Call) Multiply(a, b, out unsafe.Pointer, alpha, beta micro.Scalar, count int, steps Steps) {
	if c.Plan.Swap {
		a, b = b, a
		steps.A, steps.B = steps.B, steps.A
	}
	p := c.product
	p.place(a, b, out)
	p.Alpha, p.Beta = alpha, beta
	if count == 1 && c.small == nil {
		c.multiply(&p, c.alone())
		return
	}
	c.multiplyBatch(&p, count, steps)
}

// Bare returns a function that runs a schedule's kernel over one block, whose operands are already packed for it.
func Bare(s *schedule.Schedule, a, b, c Matrix) func() {
	call := new(Call)
	call.Bind(s, pool.Options{})
	p := &s.Problem
	whole := &block{tiler: &call.tiler, m: p.M, n: p.N, k: p.K, a: a, b: b, c: c, alpha: call.one, beta: call.one}
	whole.args.Spill = unsafe.Pointer(&scratch.Allocate(micro.SpillBytes)[0])
	return whole.multiply
}
