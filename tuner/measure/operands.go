package measure

import (
	"cmp"
	"fmt"
	"math/rand/v2"

	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/probe"
)

// Operands holds seeded random inputs for a problem, and room for its result. Any number of subjects
// may share them, one at a time.
type Operands struct {
	problem profiles.Problem
	a, b, c operand
	weights *kernels.Weights // stands in for b's data
	fused   kernels.Fused

	seed               uint64 // of their placements
	pinWorkers, noSpin bool
}

// NewOperands builds the operands of a problem, or says why it cannot before it allocates.
func NewOperands(p profiles.Problem, s Setup) (*Operands, error) {
	s.Arena.makeRoom(Memory(p, s))
	if err := Validate(p, s); err != nil {
		return nil, err
	}
	o := &Operands{problem: p, seed: rand.Uint64(), pinWorkers: s.PinWorkers, noSpin: s.NoSpin}
	a, b, c := layouts(p, s)
	keys := patternKeys(a, b, c, s)
	var errA, errB, errC error
	o.a, errA = s.Arena.operand(a, keys[0])
	o.c, errC = s.Arena.operand(c, keys[2])
	if p.Op == profiles.Weights {
		o.b, o.weights, errB = s.Arena.storedWeights(b, keys[1])
	} else {
		o.b, errB = s.Arena.operand(b, keys[1])
	}
	if err := cmp.Or(errA, errB, errC); err != nil {
		return nil, err
	}
	if p.Op != profiles.Weights {
		return o, nil
	}
	if s.ReLU {
		o.fused.Activation = kernels.ReLUActivation
	}
	if s.Scale {
		o.fused.Scale = 0.75
	}
	if s.Bias {
		o.fused.Bias = make([]float32, p.N)
		for i := range o.fused.Bias {
			o.fused.Bias[i] = float32(o.c.at(0, 0, i, false))
		}
	}
	return o, nil
}

// Problem returns what the operands are for.
func (o *Operands) Problem() profiles.Problem { return o.problem }

// Shape returns the problem with the strides that the operands have.
func (o *Operands) Shape() profiles.Shape {
	return profiles.ShapeOf(o.problem, o.a.stride, o.b.stride, o.c.stride)
}

// Subject returns the problem run on an engine, which may be nil for the default one.
func (o *Operands) Subject(e *kernels.Engine, cache profiles.CacheState) *Subject {
	if e == nil {
		e = kernels.Default()
	}
	return o.planSubject(e, e.ExplainShape(o.Shape()).Plan, cache)
}

// planSubject is Subject for a caller that knows the engine's plan.
func (o *Operands) planSubject(e *kernels.Engine, plan profiles.Plan, cache profiles.CacheState) *Subject {
	s := o.subject(func(o *Operands) func() { return o.call(e) }, cache)
	if plan.Threads > 1 && !o.noSpin {
		s.wake = pool.Together(plan.Threads, pool.Options{Processors: quota.Threads(), Pin: o.pinWorkers}, func(int) {})
	}
	return s
}

// BLAS is the part of gonum's Float32 and Float64 interfaces that multiplies matrices.
type BLAS interface {
	Sgemm(tA, tB blas.Transpose, m, n, k int, alpha float32, a []float32, lda int, b []float32, ldb int, beta float32, c []float32, ldc int)
	Dgemm(tA, tB blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int)
}

// BLASSubject returns a MatMul problem run on a gonum BLAS.
func (o *Operands) BLASSubject(impl BLAS, cache profiles.CacheState) (*Subject, error) {
	switch p := o.problem; {
	case p.Op != profiles.MatMul || p.HalfB():
		return nil, fmt.Errorf("%v: BLAS has no such operation", p)
	case p.Type == profiles.F64:
		return o.subject(func(o *Operands) func() { return blasCall(o, impl.Dgemm) }, cache), nil
	default:
		return o.subject(func(o *Operands) func() { return blasCall(o, impl.Sgemm) }, cache), nil
	}
}

// subject returns the call that bind makes of operands. Before a cold sample they move and are evicted,
// which times a call much as operands do that rotate through more memory than the caches hold.
func (o *Operands) subject(bind func(*Operands) func(), cache profiles.CacheState) *Subject {
	s := &Subject{Run: bind(o), Cache: cache}
	switch {
	case cache == profiles.ColdWeights && !o.problem.Op.Elementwise():
		s.Prepare = func() {
			probe.Evict(o.bytesOfB())
			probe.Read(o.c.data)
			probe.Read(o.a.data)
		}
	case cache != profiles.Warm:
		within := o.placements()
		s.home, s.Prepare = s.Run, func() {
			moved := o.moved(within)
			s.Run = bind(moved)
			probe.Evict(moved.a.data, moved.bytesOfB(), moved.c.data)
		}
	}
	return s
}

func (o *Operands) bytesOfB() []byte {
	if o.weights != nil {
		return (*engine.Weights)(o.weights).Panels()
	}
	return o.b.data
}

func (o *Operands) call(e *kernels.Engine) func() {
	switch p := o.problem; {
	case p.HalfB() && p.Type == profiles.F16:
		return halfCall[kernels.Float16](o, e)
	case p.HalfB():
		return halfCall[kernels.BFloat16](o, e)
	case p.Single().Op == profiles.MatMul && p.Type == profiles.F64:
		return gemmCall[float64](o, e)
	case p.Single().Op == profiles.MatMul:
		return gemmCall[float32](o, e)
	case p.Op == profiles.Weights && p.BF16Input:
		return linearCall[kernels.BFloat16](o, e)
	case p.Op == profiles.Weights:
		return linearCall[float32](o, e)
	}
	x, dy, result := elements[float32](o.a), elements[float32](o.b), elements[float32](o.c)
	switch o.problem.Op {
	case profiles.ReLUGradient:
		return func() { kernels.ReLUGradient(e, result, x, dy) }
	case profiles.ReLUInPlace:
		x = result
	}
	return func() { kernels.ReLU(e, result, x) }
}

func gemmCall[T kernels.Float](o *Operands, e *kernels.Engine) func() {
	a := matrix[T](o.a, o.problem.TransA)
	b := matrix[T](o.b, o.problem.TransB)
	c := matrix[T](o.c, false)
	if o.problem.Op == profiles.MatMul {
		return func() { kernels.Gemm(e, 1, a, b, 0, c) }
	}
	return batchCall(o, kernels.Prepare(e, 1, a, b, 0, c).RunBatch)
}

func halfCall[H kernels.Half](o *Operands, e *kernels.Engine) func() {
	a := matrix[float32](o.a, o.problem.TransA)
	b := matrix[H](o.b, o.problem.TransB)
	c := matrix[float32](o.c, false)
	return batchCall(o, kernels.PrepareHalf(e, 1, a, b, 0, c).RunBatch)
}

func batchCall[T kernels.Float, B element](o *Operands, runBatch func(count int, steps kernels.Steps, c, a []T, b []B)) func() {
	count, steps := max(o.problem.Batch, 1), kernels.Steps{C: o.c.step(), A: o.a.step(), B: o.b.step()}
	out, in, other := elements[T](o.c), elements[T](o.a), elements[B](o.b)
	return func() { runBatch(count, steps, out, in, other) }
}

func linearCall[T float32 | kernels.BFloat16](o *Operands, e *kernels.Engine) func() {
	a, c := matrix[T](o.a, false), matrix[float32](o.c, false)
	return func() { kernels.Linear(e, c, a, o.weights, o.fused) }
}

func blasCall[T kernels.Float](o *Operands, gemm func(tA, tB blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int)) func() {
	p, transpose := o.problem, map[bool]blas.Transpose{false: blas.NoTrans, true: blas.Trans}
	tA, tB := transpose[p.TransA], transpose[p.TransB]
	a, b, c := elements[T](o.a), elements[T](o.b), elements[T](o.c)
	return func() { gemm(tA, tB, p.M, p.N, p.K, 1, a, o.a.stride, b, o.b.stride, 0, c, o.c.stride) }
}
