package kernels_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// A batchOperand is count matrices in one slice: one after another, side by side, or all the same.
type batchOperand struct {
	data []float32
	step int
	at   func(data []float32) kernels.Matrix[float32]
}

func (t *tester) batchOperand(count, rows, cols int, transposed, shared bool) batchOperand {
	if transposed {
		rows, cols = cols, rows
	}
	stride, step := cols, rows*cols+t.r.IntN(3)
	if shared {
		step = 0
	} else if t.r.IntN(3) == 0 {
		stride, step = count*cols, cols
	}
	return batchOperand{uniform[float32](t.r, (count-1)*step+(rows-1)*stride+cols), step, func(data []float32) kernels.Matrix[float32] {
		if transposed {
			return kernels.Strided(rows, cols, stride, data).T()
		}
		return kernels.Strided(rows, cols, stride, data)
	}}
}

func TestBatchHasTheBitsOfSingleCalls(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	tester := newTester(t)
	r := tester.r
	coin := func() bool { return r.IntN(2) == 0 }
	for range scaled(400) {
		size := func() int { return 1 + r.IntN(pick(r, 3, 12, 70)) }
		p := profiles.Problem{
			Op: profiles.BatchMatMul, Batch: 2 + r.IntN(6), M: size(), N: size(), K: size() * pick(r, 1, 9),
			TransA: coin(), TransB: coin(), SharedA: coin(), SharedB: coin(),
		}
		var plan *profiles.Plan
		if coin() {
			plan = new(randomPlan(r, pick(r, kernelsFor(p)...)))
		}
		a, b := tester.batchOperand(p.Batch, p.M, p.K, p.TransA, p.SharedA), tester.batchOperand(p.Batch, p.K, p.N, p.TransB, p.SharedB)
		c, beta := tester.batchOperand(p.Batch, p.M, p.N, plan == nil && coin(), false), pick[float32](r, 0, 0.3)
		want := slices.Clone(c.data)
		for i := range p.Batch {
			kernels.Gemm(nil, -0.7, a.at(a.data[i*a.step:]), b.at(b.data[i*b.step:]), beta, c.at(want[i*c.step:]))
		}
		prepared := kernels.Prepare(engineFor(plan), -0.7, a.at(a.data), b.at(b.data), beta, c.at(c.data))
		prepared.RunBatch(p.Batch, kernels.Steps{C: c.step, A: a.step, B: b.step}, c.data, a.data, b.data)
		compare(t, c.data, want, p, plan)
	}
}

// TestBatchOverlapIsExact places every matrix of a batch in one slice.
func TestBatchOverlapIsExact(t *testing.T) {
	r, panics := seeded(1), 0
	const cases = 3000
	for range scaled(cases) {
		count, data, uses := 1+r.IntN(4), make([]float32, 400), make(map[int][2]int)
		place := func(rows, cols, use int) (kernels.Matrix[float32], []float32, int) {
			start, stride, step := r.IntN(100), cols+r.IntN(12), r.IntN(pick(r, 6, 40))
			for i := range count * rows * cols {
				at := start + i/(rows*cols)*step + i/cols%rows*stride + i%cols
				counts := uses[at]
				counts[use]++
				uses[at] = counts
			}
			return kernels.Strided(rows, cols, stride, data[start:]), data[start:], step
		}
		m, n, k := 1+r.IntN(3), 1+r.IntN(3), 1+r.IntN(3)
		a, x, aStep := place(m, k, 0)
		b, y, bStep := place(k, n, 0)
		c, out, cStep := place(m, n, 1)
		shared := false
		for _, counts := range uses {
			shared = shared || counts[1] > 1 || counts[1] == 1 && counts[0] > 0
		}
		got := panicOf(func() {
			kernels.Prepare(nil, 1, a, b, 0, c).RunBatch(count, kernels.Steps{C: cStep, A: aStep, B: bStep}, out, x, y)
		})
		if shared != strings.Contains(fmt.Sprint(got), "an element") {
			t.Fatalf("elements are used as %v, and the panic is %v", uses, got)
		}
		if shared {
			panics++
		}
	}
	if panics < scaled(cases)/5 || panics > scaled(cases)*4/5 {
		t.Errorf("the cases are lopsided: %d panic", panics)
	}
}

func TestPreparedMisuse(t *testing.T) {
	out, in := []float32{1, 2, 3, 4, 5, 6, 7, 8}, make([]float32, 8)
	x, original, closed := kernels.Dense(2, 2, in), slices.Clone(out), kernels.NewEngine(kernels.Config{})
	p, orphan := kernels.Prepare(nil, 1, x, x, 0, x), kernels.Prepare(closed, 1, x, x, 0, x)
	closed.Close()
	for want, call := range map[string]func(){
		"cannot multiply 2×2 by 2×2 into 2×3": func() { kernels.Prepare(nil, 1, x, x, 0, kernels.Dense(2, 3, in)) },
		"3 elements is too short":             func() { p.Run(out, in, in[:3]) },
		"too short for 2 matrices":            func() { p.RunBatch(2, kernels.Steps{C: 4, A: 5}, out, in, in) },
		"too short for 5 matrices":            func() { p.RunBatch(5, kernels.Steps{C: math.MaxInt/2 + 1}, out, in, in) },
		"none may be negative":                func() { p.RunBatch(2, kernels.Steps{C: 4, A: -4}, out, in, in) },
		"shares an element":                   func() { p.Run(out, out[3:], in) },
		"two results":                         func() { p.RunBatch(2, kernels.Steps{}, out, in, in) },
		"the engine is closed":                func() { orphan.Run(out, in, in) },
	} {
		if got := fmt.Sprint(panicOf(call)); !strings.HasPrefix(got, "kernels: ") || !strings.Contains(got, want) {
			t.Errorf("got panic %q, want %q", got, want)
		}
		compare(t, out, original, want)
	}
}

func TestPreparedWithNothingToMultiply(t *testing.T) {
	c := []float32{1, 2, 3}
	p := kernels.Prepare(nil, 1, kernels.Dense[float32](1, 0, nil), kernels.Dense[float32](0, 1, nil), 2, kernels.Dense(1, 1, c))
	p.RunBatch(2, kernels.Steps{C: 2}, c, nil, nil)
	p.RunBatch(0, kernels.Steps{}, nil, nil, nil)
	compare(t, c, []float32{2, 2, 6})
}

func TestPreparedFollowsALaterProfile(t *testing.T) {
	e, in, out := serialEngine(), make([]float32, 64), make([]float32, 64)
	x := kernels.Dense(8, 8, in)
	p := kernels.Prepare(e, 1, x, x, 0, x)
	p.Run(out, in, in)
	if err := e.Use(squareBundle(8), profiles.Exact); err != nil {
		t.Fatal(err)
	}
	p.Run(out, in, in)
	if s := e.Status(); s.HeuristicCalls != 1 || s.TunedCalls != 1 {
		t.Errorf("got %+v, want one call of each kind", s)
	}
}

// TestSharedCopiesGoInRounds has operands whose copies do not fit in scratch memory at once.
func TestSharedCopiesGoInRounds(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow under emulation")
	}
	const m, n, k = 2100, 70, 3300
	r, p := seeded(1), profiles.Problem{M: m, N: n, K: k}
	a, b := kernels.Dense(m, k, uniform[float32](r, m*k)), kernels.Dense(k, n, uniform[float32](r, k*n))
	plan := threadedPlan(p, profiles.SplitMN)
	plan.Share, plan.Across = true, 2
	if fitted, _ := plans.Fit(p, plans.Host(), *plan); !fitted.Share {
		t.Fatalf("%v shares nothing", fitted)
	}
	got := uniform[float32](r, m*n)
	want := slices.Clone(got)
	kernels.Gemm(engineFor(plan), 2, a, b, 0.3, kernels.Dense(m, n, got))
	kernels.Gemm(serialEngine(), 2, a, b, 0.3, kernels.Dense(m, n, want))
	compare(t, got, want)
}
