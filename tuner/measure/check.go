package measure

import (
	"fmt"
	"hash/maphash"
	"math"
	"math/rand/v2"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

var digestSeed = maphash.MakeSeed()

// Digest runs a subject of these operands once and returns a hash of the result's bits, good within
// this process. Without FastMath, every plan of a problem must give the same digest.
func (o *Operands) Digest(s *Subject) uint64 {
	o.runAfresh(s)
	return maphash.Bytes(digestSeed, o.c.data)
}

// CheckPlans checks the result of the first plan, and that the others give its bits. With FastMath it checks
// the result of each.
func (o *Operands) CheckPlans(threads int, plans ...profiles.Plan) error {
	var want uint64
	for i, plan := range plans {
		s := subjectToCheck(o, threads, plan)
		if i == 0 || o.problem.FastMath {
			if err := o.Check(s); err != nil {
				return err
			}
			want = maphash.Bytes(digestSeed, o.c.data)
		} else if o.Digest(s) != want {
			return fmt.Errorf("%v: the plan %q gives other bits than %q; the kernels or this machine are at fault", o.problem, plan, plans[0])
		}
	}
	return nil
}

// subjectToCheck splits the call as the plan says, even if it is so short that an engine would keep it on
// one thread. It is a variable because no legal plan gives other bits, which a test needs.
var subjectToCheck = func(o *Operands, threads int, plan profiles.Plan) *Subject {
	return o.Subject(kernels.NewEngine(kernels.Config{Threads: threads, Plan: &plan, NoSpin: true, FastMath: o.problem.FastMath}), profiles.Warm)
}

// runAfresh wipes the last result first, so that a subject cannot pass on another's work.
func (o *Operands) runAfresh(s *Subject) {
	o.c.fill(o.c.data)
	if s.home != nil {
		s.home()
	} else {
		s.Run()
	}
	inCache.Store(0)
}

// Check runs a subject of these operands once, and compares the corners of the result and a random
// sample of its other elements with a plain float64 computation.
func (o *Operands) Check(s *Subject) error {
	o.runAfresh(s)
	p, random := o.problem, rand.New(rand.NewPCG(4, 0))
	last := max(1, p.Batch) - 1
	places := [][3]int{{last, p.M - 1, p.N - 1}, {0, 0, 0}, {0, 0, p.N - 1}, {last, p.M - 1, 0}}
	count := checkedElements(p)
	for len(places) < count {
		places = append(places, [3]int{random.IntN(last + 1), random.IntN(p.M), random.IntN(p.N)})
	}
	for _, at := range places[:count] {
		if err := o.checkElement(at[0], at[1], at[2], o.reference(at[0], at[1], at[2])); err != nil {
			return err
		}
	}
	return nil
}

// checkedElements returns how many [Operands.Check] computes. A deep product gets fewer, which bounds the time.
func checkedElements(p profiles.Problem) int {
	const mostElements, mostTerms = 68, 1 << 22
	return min(max(mostTerms/p.K, 1), mostElements)
}

// CheckAgainstF32 runs a subject of a Weights problem once, and compares every element of the
// result with the float32 product of the same activations and the decoded weights.
func (o *Operands) CheckAgainstF32(s *Subject) error {
	p := o.problem
	if p.Op != profiles.Weights {
		panic("measure: CheckAgainstF32 needs a Weights problem")
	}
	o.runAfresh(s)
	decode := func(from operand, firstRow, rows int) kernels.Matrix[float32] {
		values := make([]float32, rows*p.K)
		for i := range values {
			values[i] = float32(from.at(0, firstRow+i/p.K, i%p.K, false))
		}
		return kernels.Dense(rows, p.K, values)
	}
	// The default engine would read the user's store.
	plain := kernels.NewEngine(kernels.Config{})
	const band = 256 // rows of weights decoded at a time
	a, want := decode(o.a, 0, p.M), make([]float32, p.M*band)
	for first := 0; first < p.N; first += band {
		cols := min(band, p.N-first)
		kernels.Gemm(plain, 1, a, decode(o.b, first, cols).T(), 0, kernels.Dense(p.M, cols, want[:p.M*cols]))
		for i, sum := range want[:p.M*cols] {
			row, col := i/cols, first+i%cols
			if err := o.checkElement(0, row, col, o.fuse(float64(sum), col)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *Operands) checkElement(product, row, col int, want float64) error {
	var got float64
	if at := o.c.index(product, row, col); o.problem.Type == profiles.F64 {
		got = elements[float64](o.c)[at]
	} else {
		got = float64(elements[float32](o.c)[at])
	}
	if math.Abs(got-want) <= o.tolerance() {
		return nil
	}
	place := fmt.Sprintf("row %d, column %d", row, col)
	if o.problem.Op == profiles.BatchMatMul {
		place += fmt.Sprint(" of product ", product)
	}
	return fmt.Errorf("%v: wrong result in %s: got %g, want %g within %.2g", o.problem, place, got, want, o.tolerance())
}

func (o *Operands) reference(product, row, col int) float64 {
	p := o.problem
	switch p.Op {
	case profiles.ReLU:
		return max(o.a.at(product, row, col, false), 0)
	case profiles.ReLUInPlace:
		return max(o.c.at(product, row, col, false), 0)
	case profiles.ReLUGradient:
		if o.a.at(product, row, col, false) > 0 {
			return o.b.at(product, row, col, false)
		}
		return 0
	}
	sum := 0.0
	for k := range p.K {
		sum += o.a.at(product, row, k, p.TransA) * o.b.at(product, k, col, p.TransB || p.Op == profiles.Weights)
	}
	return o.fuse(sum, col)
}

func (o *Operands) fuse(sum float64, col int) float64 {
	if o.fused.Scale != 0 {
		sum *= float64(o.fused.Scale)
	}
	if o.fused.Bias != nil {
		sum += float64(o.fused.Bias[col])
	}
	if o.fused.Activation == kernels.ReLUActivation {
		return max(sum, 0)
	}
	return sum
}

// tolerance returns an error that rounding does not reach on random values in (-1, 1). The
// worst-case bounds are of no use here: for a deep product they are as large as the result. For floats this is
// about 12·u·‖row‖·‖column‖, so it is stricter than the bound of FastMath.
func (o *Operands) tolerance() float64 {
	if o.problem.Op.Elementwise() {
		return 0
	}
	k := float64(o.problem.K)
	tolerance := (k + 4) * 0x1p-22
	if o.problem.Type == profiles.F64 {
		tolerance = (k + 4) * 0x1p-51
	}
	if multipliesIntegers(o.problem.Type) {
		// Each activation is off by up to 1/254, uniformly. Allow eight standard deviations of the sum.
		tolerance += 8 * math.Sqrt(k/3) / 254
	}
	// Where the values repeat so do their errors, which then no longer cancel.
	repeats := max(k/period, 1)
	return tolerance * math.Sqrt(repeats)
}
