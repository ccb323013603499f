package measure

import (
	"cmp"
	"fmt"
	"math"
	"runtime/debug"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/workload"
)

// MemoryLimit returns the most bytes that the operands of one problem may take: 16 GiB, or less if that is
// all that the machine, the process's cgroup or its address space has to spare.
func MemoryLimit() int64 { return min(16<<30, math.MaxInt/2, spareMemory()) }

var spareMemory = availableMemory // tests replace it

// Setup holds what a problem leaves open.
type Setup struct {
	// StrideA, StrideB and StrideC are the elements from one stored row of an operand to the next. Stored
	// weights and ReLU have none. If all are 0 the rows are dense, or padded if that takes it to match the problem's Aliased.
	// A batch's matrices lie side by side, as the heads of attention do, where the stride has room for
	// them all, and otherwise one after another.
	StrideA, StrideB, StrideC int
	// Scale, Bias and ReLU fuse those steps into a Weights problem.
	Scale, Bias, ReLU bool
	// Subnormal fills A with subnormal values.
	Subnormal bool
	// PinWorkers and NoSpin repeat the [kernels.Config] of the engines that will run the problem, so
	// that a sample finds the workers as another call would have left them.
	PinWorkers, NoSpin bool
	// Arena, if not nil, holds the operands.
	Arena *Arena
}

// SetupOf returns the strides and fused steps of a workload's item.
func SetupOf(item workload.Item) Setup {
	return Setup{
		StrideA: item.StrideA, StrideB: item.StrideB, StrideC: item.StrideC,
		Scale: item.Scale, Bias: item.Bias, ReLU: item.ReLU,
	}
}

// WithStrides returns the setup with other strides.
func (s Setup) WithStrides(strides profiles.Strides) Setup {
	s.StrideA, s.StrideB, s.StrideC = strides[0], strides[1], strides[2]
	return s
}

// ShapeOf returns the shape of the calls that time a problem under a setup.
func ShapeOf(p profiles.Problem, s Setup) profiles.Shape {
	a, b, c := layouts(p, s)
	return profiles.ShapeOf(p, a.stride, b.stride, c.stride)
}

// A layout places one operand in memory, as stored: before any transpose.
type layout struct {
	rows, cols, stride int
	values             profiles.Type
	matrices           int // more than 1 in a batch, unless all its products share the operand
}

// stacked returns how many matrices lie one after another, and not side by side.
func (l layout) stacked() int {
	if l.matrices > 1 && l.stride/l.matrices < l.cols {
		return l.matrices
	}
	return 1
}

// step returns the elements from one product's matrix to the next one's.
func (l layout) step() int {
	switch {
	case l.matrices <= 1:
		return 0
	case l.stacked() == 1:
		return l.cols
	}
	return l.rows * l.stride
}

// index returns the place of an element of a product's matrix.
func (l layout) index(product, row, col int) int { return product*l.step() + row*l.stride + col }

func (l layout) elements() int { return l.stacked() * l.rows * l.stride }

// bytes is a float, so that absurd sizes cannot overflow before they are refused.
func (l layout) bytes() float64 {
	values, bytes := l.values.Block()
	return float64(l.stacked()) * float64(l.rows) * float64(l.stride) / float64(values) * float64(bytes)
}

// denseLayouts returns the operands without padding. For ReLU, A is x, B is dy and C is the result.
func denseLayouts(p profiles.Problem) (a, b, c layout) {
	dense := func(operand, rows, cols int, transposed bool) layout {
		if transposed {
			rows, cols = cols, rows
		}
		return layout{rows, cols, cols, p.Types()[operand], max(1, p.Batch)}
	}
	c = dense(2, p.M, p.N, false)
	switch p.Op {
	case profiles.ReLUInPlace:
		return layout{}, layout{}, c
	case profiles.ReLU:
		return c, layout{}, c
	case profiles.ReLUGradient:
		return c, c, c
	case profiles.Weights:
		return dense(0, p.M, p.K, false), dense(1, p.K, p.N, true), c
	default:
		a, b = dense(0, p.M, p.K, p.TransA), dense(1, p.K, p.N, p.TransB)
		if p.SharedA {
			a.matrices = 1
		}
		if p.SharedB {
			b.matrices = 1
		}
		return a, b, c
	}
}

func operandBytes(p profiles.Problem) (a, b, c float64) {
	la, lb, lc := denseLayouts(p)
	return la.bytes(), lb.bytes(), lc.bytes()
}

func layouts(p profiles.Problem, s Setup) (a, b, c layout) {
	a, b, c = denseLayouts(p)
	switch {
	case p.Op.Elementwise():
		return a, b, c
	case p.Op == profiles.Weights:
		a.stride = cmp.Or(s.StrideA, a.stride)
		c.stride = cmp.Or(s.StrideC, c.stride)
		return a, b, c
	}
	chosen := s.StrideA != 0 || s.StrideB != 0 || s.StrideC != 0
	pad := func(l *layout, stride int) {
		_, size := l.values.Block()
		switch page := 4096 / size; {
		case stride != 0:
			l.stride = stride
		case chosen || p.Aliased == p.Dense().Aliased:
		case p.Aliased:
			l.stride = (l.cols + page - 1) / page * page
		case profiles.Aliases(l.rows, l.cols*size):
			l.stride += 64 / size
		}
	}
	pad(&a, s.StrideA)
	pad(&b, s.StrideB)
	pad(&c, s.StrideC)
	return a, b, c
}

// Bytes returns the least that a call moves: each operand once. For ReLU, in place or not, that is
// twice the data, and three times for the gradient.
func Bytes(p profiles.Problem) float64 {
	a, b, c := operandBytes(p)
	if p.Op == profiles.ReLUInPlace {
		return 2 * c
	}
	return a + b + c
}

// Memory returns the most bytes that [NewOperands] holds at once, beyond those that s.Arena has already.
func Memory(p profiles.Problem, s Setup) int64 {
	a, b, c := layouts(p, s)
	total, keys := 0.0, patternKeys(a, b, c, s)
	for i, l := range [...]layout{a, b, c} {
		switch {
		case i == 1 && p.Op == profiles.Weights:
			if !s.Arena.hasWeights(l) {
				total += 2 * l.bytes() // they are copied as they are rearranged
			}
		case !s.Arena.has(keys[i], l):
			total += l.bytes()
		}
	}
	return int64(min(total, 1<<62))
}

// Validate returns the error that [NewOperands] would, without allocating.
func Validate(p profiles.Problem, s Setup) error {
	if err := validateShape(p, s); err != nil {
		return err
	}
	if need := Memory(p, s); need > 64<<20 && need > MemoryLimit() {
		debug.FreeOSMemory() // the operands of earlier problems may be all that is in the way
		if limit := MemoryLimit(); need > limit {
			return fmt.Errorf("%v: the operands need %.1f GiB, and the limit here is %.1f GiB",
				p, float64(need)/(1<<30), float64(limit)/(1<<30))
		}
	}
	return nil
}

// ValidateAll is [Validate] for each item, but asks the system for its memory only for the largest.
func ValidateAll(items []workload.Item) error {
	largest, most := workload.Item{}, int64(-1)
	for _, item := range items {
		if err := validateShape(item.Problem, SetupOf(item)); err != nil {
			return err
		}
		if need := Memory(item.Problem, SetupOf(item)); need > most {
			largest, most = item, need
		}
	}
	if len(items) == 0 {
		return nil
	}
	return Validate(largest.Problem, SetupOf(largest))
}

func validateShape(p profiles.Problem, s Setup) error {
	block, _ := p.Type.Block()
	switch {
	case p.M < 1 || p.N < 1 || p.K < 1:
		return fmt.Errorf("%v: every size must be at least 1", p)
	case !takes(p.Op, p.Type):
		return fmt.Errorf("%v does not take type %v", p.Op, p.Type)
	case p.Op == profiles.BatchMatMul && p.Batch < 2:
		return fmt.Errorf("%v: a batch has at least 2 products", p)
	case p.Op != profiles.BatchMatMul && (p.Batch != 0 || p.SharedA || p.SharedB):
		return fmt.Errorf("%v: only %v takes a batch or a shared operand", p, profiles.BatchMatMul)
	case p.K%block != 0:
		return fmt.Errorf("%v: K must be a multiple of %d", p, block)
	}
	a, b, c := layouts(p, s)
	for _, l := range []layout{a, b, c} {
		if l.stride < l.cols {
			return fmt.Errorf("%v: a stride of %d is shorter than a row of %d", p, l.stride, l.cols)
		}
	}
	return nil
}

// takes reports whether the kernels have an operation for a type.
func takes(op profiles.Op, t profiles.Type) bool {
	switch op {
	case profiles.MatMul, profiles.BatchMatMul:
		return t == profiles.F32 || t == profiles.F64 || t == profiles.F16 || t == profiles.BF16
	case profiles.Weights:
		_, err := kernels.NewWeights(t, 0, 0, nil)
		return err == nil
	}
	return op.Elementwise() && t == profiles.F32
}

// multipliesIntegers reports whether a type's products are of bytes, as those of every format in blocks are.
func multipliesIntegers(t profiles.Type) bool {
	values, _ := t.Block()
	return values > 1
}
