package kernels_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/probe"
)

// TestInstructionSets lets a run under emulation insist on the kernels it is meant to reach.
func TestInstructionSets(t *testing.T) {
	want := os.Getenv("AUTOTUNE_TEST_ISAS")
	if want == "" {
		t.Skip("AUTOTUNE_TEST_ISAS is not set")
	}
	var got []string
	for _, k := range probe.Kernels(plans.Host()) {
		got = append(got, k.ISA)
	}
	if got = slices.Compact(slices.Sorted(slices.Values(got))); !slices.Equal(got, slices.Sorted(strings.SplitSeq(want, ","))) {
		t.Errorf("kernels run for %v, want %s", got, want)
	}
}

// A tester checks calls against the reference, bit for bit and between guard pages.
type tester struct {
	*testing.T
	r       *rand.Rand
	a, b, c *guardedPages
	plain   bool // alpha is 1 and beta 0
}

func newTester(t *testing.T) *tester {
	t.Helper()
	const size = 8 << 20
	return &tester{t, seeded(1), newGuardedPages(t, size), newGuardedPages(t, size), newGuardedPages(t, size), false}
}

// check reports whether the plan, or the heuristic if it is nil, was legal and so ran.
func (t *tester) check(p profiles.Problem, plan *profiles.Plan) bool {
	if plan != nil && plans.Check(p, plans.Host(), *plan) != nil {
		return false
	}
	e := kernels.NewEngine(kernels.Config{Plan: plan, NoSpin: true, FastMath: p.FastMath})
	switch {
	case p.Op == profiles.Weights:
		checkLinear(t, e, p, plan)
	case p.Type == profiles.F64:
		checkGemm[float64](t, e, p, plan)
	default:
		checkGemm[float32](t, e, p, plan)
	}
	return true
}

func checkGemm[T kernels.Float](t *tester, e *kernels.Engine, p profiles.Problem, plan *profiles.Plan) {
	a, b := newGrid[T](t.r, t.a, p.M, p.K, p.TransA), newGrid[T](t.r, t.b, p.K, p.N, p.TransB)
	c := newGrid[T](t.r, t.c, p.M, p.N, false)
	alpha, beta := pick[T](t.r, 1, -0.7), pick[T](t.r, 0, 1, 0.3)
	if t.plain {
		alpha, beta = 1, 0
	}
	if beta == 0 {
		c.fill(T(math.NaN()))
	}
	want := slices.Clone(c.data)
	slack := make([]float64, len(want))
	rows := make([][]T, p.M)
	for i := range rows {
		rows[i] = a.row(i)
	}
	for j := range p.N {
		col := b.col(j)
		for i, row := range rows {
			want[i*c.rowStep+j] = element(p, alpha, row, col, beta, want[i*c.rowStep+j])
			slack[i*c.rowStep+j] = slackOf(p, row, col)
		}
	}
	switch t.r.IntN(6) {
	case 0:
		kernels.Gemm(e, alpha, b.T(), a.T(), beta, c.T()) // the same problem, by way of a transposed C
	case 1:
		kernels.Prepare(e, alpha, b.T(), a.T(), beta, c.T()).Run(c.data, b.data, a.data)
	case 2:
		kernels.Prepare(e, alpha, a.Matrix, b.Matrix, beta, c.Matrix).Run(c.data, a.data, b.data)
	default:
		kernels.Gemm(e, alpha, a.Matrix, b.Matrix, beta, c.Matrix)
	}
	forgive(c.data, want, slack)
	compare(t.T, c.data, want, p, plan, alpha, beta)
}

// slackOf returns how far an element may be from the plain one. Its scalars and the old C are at most 1.
func slackOf[T kernels.Float](p profiles.Problem, row, col []T) float64 {
	if !p.FastMath {
		return 0
	}
	return fastMathBound(row, col) + 4*roundoff[T]()
}

// forgive makes the elements that are within their slack what is wanted.
func forgive[T kernels.Float](got, want []T, slack []float64) {
	for i := range got {
		if math.Abs(float64(got[i]-want[i])) < slack[i] {
			want[i] = got[i]
		}
	}
}

// kernelsFor returns the names of the kernels that can run a problem here.
func kernelsFor(p profiles.Problem) (names []string) {
	for _, k := range micro.Kernels {
		if plans.Check(p, plans.Host(), plainPlan(k.Name)) == nil {
			names = append(names, k.Name)
		}
	}
	return names
}

func plainPlan(kernel string) profiles.Plan {
	return profiles.Plan{Kernel: kernel, KC: 1024, MC: 48, NC: 128, Threads: 1}
}

// engineFor returns an engine that follows the plan, or the heuristic's if it is nil, even in a lone
// short call, which would otherwise stay on one thread.
func engineFor(plan *profiles.Plan) *kernels.Engine {
	return kernels.NewEngine(kernels.Config{Plan: plan, NoSpin: true})
}

// enginesFor returns an engine for each kernel that can run a problem.
func enginesFor(p profiles.Problem) map[string]*kernels.Engine {
	engines := make(map[string]*kernels.Engine)
	for _, name := range kernelsFor(p) {
		engines[name] = kernels.NewEngine(kernels.Config{Plan: new(plainPlan(name))})
	}
	return engines
}

// threadedPlan returns a plan that runs a problem on two threads, packing what it can.
func threadedPlan(p profiles.Problem, split profiles.Split) *profiles.Plan {
	plan := plainPlan(kernelsFor(p)[0])
	plan.PackA, plan.PackB, plan.Threads, plan.Split, plan.Tasks = true, true, 2, split, 2
	return &plan
}

// problemFor returns a problem of about the given size, of the kind that a kernel serves.
func problemFor(r *rand.Rand, k probe.Kernel, m, n, depth int) profiles.Problem {
	p := profiles.Problem{M: m, N: n, K: depth, Type: k.Type, TransA: r.IntN(2) == 0, TransB: r.IntN(2) == 0}
	switch {
	case strings.Contains(k.Name, "-dot"):
		p.N, p.K, p.TransA = (n-1)%4+1, 31+depth, false
		switch {
		case m <= 16 && r.IntN(4) == 0:
			p.N, p.K, p.TransB = 1+r.IntN(16), 127+depth, true
		case m > 4 && r.IntN(2) == 0:
			p.M, p.N, p.TransA, p.TransB = p.N, p.M, p.TransB, true
		}
	case k.Type > profiles.F64 || strings.HasPrefix(k.Name, "f32w"):
		p = weightsProblem(r, k.Type, m, n, depth)
		p.BF16Input = p.BF16Input || micro.Lookup(k.Name).MultipliesPairs()
	}
	p.FastMath = micro.Lookup(k.Name).NeedsFastMath()
	return p
}

func weightsProblem(r *rand.Rand, format kernels.Format, m, n, k int) profiles.Problem {
	block, _ := format.Block()
	return profiles.Problem{
		M: m, N: n, K: (k + block - 1) / block * block, Op: profiles.Weights, Type: format, TransB: true, BF16Input: r.IntN(3) == 0,
	}
}

// spanningProblem returns a problem of several tiles of a kernel, and often several chains.
func spanningProblem(r *rand.Rand, k probe.Kernel) profiles.Problem {
	m, n, depth := 1+r.IntN(5*k.Rows+8), 1+r.IntN(3*k.Cols+20), 1+r.IntN(pick(r, 40, 600))
	if r.IntN(5) == 0 {
		m, n, depth = 1+r.IntN(7), 1+r.IntN(20), 1000+r.IntN(4000)
	}
	p := problemFor(r, k, m, n, depth)
	if p.Type == profiles.F32 && p.Op == profiles.MatMul && r.IntN(3) == 0 {
		p = weightsProblem(r, pick(r, kernels.F32, kernels.F16, kernels.BF16, kernels.SFP), m, n, depth)
		p.FastMath = micro.Lookup(k.Name).NeedsFastMath()
	}
	return p
}

// TestEveryKernel runs each tile of each kernel that this CPU has, and then random plans on problems
// that span several blocks and chains.
func TestEveryKernel(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	for _, k := range probe.Kernels(plans.Host()) {
		if k.ISA == "go" && vectorised {
			continue // no plan may choose it here; the purego tag tests it
		}
		t.Run(k.Name, func(t *testing.T) {
			tester := newTester(t)
			r := tester.r
			checkEveryTile(t, tester, k)
			for ran := 0; ran < max(scaled(20), 4); {
				if tester.check(spanningProblem(r, k), new(randomPlan(r, k.Name))) {
					ran++
				}
			}
		})
	}
}

func TestEveryTileWhoseRowsShareVectors(t *testing.T) {
	tester := newTester(t)
	for _, k := range micro.Kernels {
		if k.Form != micro.Outer || k != k.Favourite() || !k.ISA.RunsOn(new(plans.Host())) {
			continue
		}
		for n := 1; k.SharesVectors(micro.LeastSharingRows, n); n++ {
			for m := micro.LeastSharingRows; m <= k.Strip(n).Tallest; m++ {
				for i := range 8 {
					p := profiles.Problem{M: m, N: n, K: 2 + i/2 + 4*tester.r.IntN(3), Type: k.Type, TransA: i%2 == 0}
					plan := profiles.Plan{Kernel: pick(tester.r, k.Name, k.Sibling(micro.Small).Name), KC: 256, MC: 999, NC: 999, Threads: 1}
					if !tester.check(p, &plan) {
						t.Fatal(plans.Check(p, plans.Host(), plan))
					}
				}
			}
		}
	}
}

func checkEveryTile(t *testing.T, tester *tester, k probe.Kernel) {
	r := tester.r
	whole := profiles.Plan{Kernel: k.Name, KC: 4096, MC: 999, NC: 999, Threads: 1}
	for m := 1; m <= k.Rows; m++ {
		for n := k.Cols; n > 0; n -= 1 + r.IntN(min(n, max(k.Cols/8, 2))) {
			if p := problemFor(r, k, m, n, 1+r.IntN(15)); !tester.check(p, &whole) {
				t.Fatal(plans.Check(p, plans.Host(), whole))
			}
		}
	}
	for m := 1; m <= k.Rows && micro.Lookup(k.Name).Winograd != nil; m++ { // a depth with steps
		for n := k.Cols; n > 0; n -= k.Unit/2 + r.IntN(2) {
			tester.check(problemFor(r, k, m, n, 64+r.IntN(16)), &whole)
		}
	}
	shallow := profiles.Plan{Kernel: k.Name, KC: micro.ShallowDepth, MC: 999, NC: 999, Threads: 1}
	for m := 1; m <= micro.Lookup(k.Name).Shallow.Tallest; m++ {
		for _, depth := range []int{16, 9 + r.IntN(600)} {
			tester.check(profiles.Problem{M: m, N: 16 + r.IntN(50), K: depth, Type: k.Type, TransA: r.IntN(2) == 0}, &shallow)
		}
	}
}

// TestSmallKernelsGoStraight runs each depth with each number of rows that is left over, in small products and in blocks.
func TestSmallKernelsGoStraight(t *testing.T) {
	tester := newTester(t)
	tester.plain = true
	for _, k := range micro.Kernels {
		if k.Straight.Tallest == 0 || k != k.Favourite() || !k.ISA.RunsOn(new(plans.Host())) {
			continue
		}
		for i := range k.Straight.Tallest * scaled(60) * micro.StraightRows {
			r := tester.r
			p := profiles.Problem{
				M: 1 + i%micro.StraightRows + 3*r.IntN(2), N: k.Unit/2 + 1 + r.IntN((micro.StraightVectors+2)*k.Unit), K: 1 + i/micro.StraightRows%k.Straight.Tallest,
				Type: k.Type, TransA: r.IntN(2) == 0, TransB: r.IntN(4) == 0,
			}
			plan := profiles.Plan{Kernel: pick(r, k.Name, k.Sibling(micro.Small).Name), KC: 256, MC: 999, NC: pick(r, 1, 999), Threads: 1}
			if !tester.check(p, &plan) {
				t.Fatal(plans.Check(p, plans.Host(), plan))
			}
		}
	}
}

// TestSmallKernels runs every width with every height, and then shapes of every kind that is small.
func TestSmallKernels(t *testing.T) {
	for _, k := range micro.Kernels {
		if k.Form != micro.Small || !k.ISA.RunsOn(new(plans.Host())) {
			continue
		}
		t.Run(k.Name, func(t *testing.T) {
			tester, plan := newTester(t), profiles.Plan{Kernel: k.Name, Threads: 1}
			r := tester.r
			for n := 1; n <= k.Widest(1); n++ {
				for m := 1; m <= 2*k.Strip(n).Tallest+1; m += 1 + r.IntN(10/scaled(10)) {
					if p := (profiles.Problem{M: m, N: n, K: 1 + r.IntN(6), Type: k.Type, TransA: r.IntN(2) == 0}); !tester.check(p, &plan) {
						t.Fatal(plans.Check(p, plans.Host(), plan))
					}
				}
			}
			size := func() int { return 1 + r.IntN(pick(r, 2, 4, 9, 40, 700, 5000)) }
			for ran := 0; ran < scaled(1000); {
				if tester.check(profiles.Problem{M: size(), N: size(), K: size(), Type: k.Type, TransA: r.IntN(2) == 0, TransB: r.IntN(2) == 0}, &plan) {
					ran++
				}
			}
		})
	}
}

func TestHeuristicPlans(t *testing.T) {
	tester := newTester(t)
	r := tester.r
	for range scaled(200) {
		size := func() int { return 1 + r.IntN(pick(r, 4, 20, 70, 300)) }
		p := profiles.Problem{M: size(), N: size(), K: size(), Type: pick(r, append(weightFormats, profiles.F64)...)}
		if p.Type <= profiles.F64 {
			p.TransA, p.TransB = r.IntN(2) == 0, r.IntN(2) == 0
		} else {
			p = weightsProblem(r, p.Type, p.M, p.N, p.K)
		}
		tester.check(p, nil)
	}
}

func TestTheDotFormEndsWhereTheManualSays(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow under emulation")
	}
	tester := newTester(t)
	for side := 1; side <= 25; side++ {
		for _, k := range []int{15, 16, 31, 32, 63, 64, 127, 128, 511, 512, 2047, 2048} {
			for _, sides := range [][2]int{{side, 25}, {25, side}, {side, side}} {
				for i := range 8 {
					tester.check(profiles.Problem{M: sides[0], N: sides[1], K: k, Type: profiles.Type(i / 4), TransA: i&1 != 0, TransB: i&2 != 0}, nil)
				}
			}
		}
	}
}

// TestLongRuns covers blocks that take several calls of assembly, and splits along K that take
// several rounds.
func TestLongRuns(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow under emulation")
	}
	tester := newTester(t)
	for _, c := range []struct {
		problem profiles.Problem
		plan    profiles.Plan
	}{
		{profiles.Problem{M: 400, N: 20, K: 300}, profiles.Plan{Down: true, Threads: 1}},
		{profiles.Problem{M: 1, N: 5001, K: 300}, profiles.Plan{KC: micro.ShallowDepth, Threads: 1}},
		{profiles.Problem{M: 7, N: 5000, K: 300}, profiles.Plan{PackB: true, Threads: 1}},
		{profiles.Problem{M: 9, N: 4200, K: 9, TransB: true}, profiles.Plan{Swap: true, PackA: true, Threads: 1}},
		{profiles.Problem{M: 9, N: 9, K: 9000, TransB: true}, profiles.Plan{PackA: true, Threads: 1}},
		{profiles.Problem{M: 256, N: 256, K: 1100, Type: profiles.F64}, profiles.Plan{Threads: 2, Split: profiles.SplitK}},
		{profiles.Problem{M: 8, N: 7, K: 40_965, TransB: true}, profiles.Plan{Threads: 2, Tasks: 3, Split: profiles.SplitK}},
		{profiles.Problem{M: 3, N: 9, K: 12_290, TransA: true, TransB: true}, profiles.Plan{KC: 4096, Threads: 2, Split: profiles.SplitK}},
	} {
		c.plan.Kernel, c.plan.KC, c.plan.MC, c.plan.NC = plans.Heuristic(c.problem, plans.Host(), 1).Kernel, cmp.Or(c.plan.KC, 8192), 8192, 8192
		if !tester.check(c.problem, &c.plan) {
			t.Error(plans.Check(c.problem, plans.Host(), c.plan))
		}
	}
}
