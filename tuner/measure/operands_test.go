package measure

import (
	"math"
	"strings"
	"testing"
	"weak"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

func build(t *testing.T, p profiles.Problem, s Setup) (*Operands, *Subject) {
	t.Helper()
	o, err := NewOperands(p, s)
	if err != nil {
		t.Fatal(err)
	}
	return o, o.Subject(kernels.NewEngine(kernels.Config{}), profiles.Warm)
}

func everyKind() []profiles.Problem {
	var all []profiles.Problem
	for bits := range 16 {
		all = append(all, profiles.Problem{M: 7, N: 19, K: 33, Type: []profiles.Type{profiles.F32, profiles.F64}[bits&1], TransA: bits&2 != 0, TransB: bits&4 != 0, Aliased: bits&8 != 0})
	}
	for i, p := range all {
		p.Op, p.Batch, p.SharedA, p.SharedB = profiles.BatchMatMul, 2+i, i%3 == 1, i%5 == 2
		all = append(all, p)
	}
	for number := range math.MaxUint8 {
		if format := profiles.Type(number); takes(profiles.Weights, format) {
			p := profiles.Problem{Op: profiles.Weights, Type: format, M: 3, N: 260, K: 256, TransB: true} // past one period
			narrow := p
			narrow.BF16Input = true
			all = append(all, p, narrow)
		}
	}
	for _, op := range []profiles.Op{profiles.ReLU, profiles.ReLUInPlace, profiles.ReLUGradient} {
		all = append(all, profiles.Problem{Op: op, M: 1, N: 1001, K: 1})
	}
	return all
}

func TestChecksPassRightResultsAndFailIdleSubjects(t *testing.T) {
	idle := &Subject{Run: func() {}}
	for i, p := range everyKind() {
		o, s := build(t, p, Setup{Scale: i%3 == 0, Bias: i%2 == 0, ReLU: i%5 == 0})
		if err := o.Check(s); err != nil {
			t.Error(err)
		}
		if o.Check(idle) == nil {
			t.Errorf("%v: doing nothing passed the check", p)
		}
		if kept := o.Digest(s); o.Digest(s) != kept || o.Digest(idle) == kept {
			t.Errorf("%v: the digest does not follow the result", p)
		}
		if p.Op == profiles.Weights {
			if err := o.CheckAgainstF32(s); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestDeepProductsPassTheCheck(t *testing.T) {
	if testing.Short() {
		t.Skip("the operands take 500 MB")
	}
	for _, p := range []profiles.Problem{
		{Op: profiles.Weights, Type: profiles.Q4_K, M: 1, N: 1, K: 1e8, TransB: true},
		{Type: profiles.F64, M: 1, N: 1, K: 3e7},
	} {
		o, s := build(t, p, Setup{})
		if err := o.Check(s); err != nil {
			t.Error(err)
		}
		if o.Check(&Subject{Run: func() {}}) == nil {
			t.Errorf("%v: doing nothing passed the check", p)
		}
	}
}

func TestOneWrongElementIsFound(t *testing.T) {
	o, s := build(t, profiles.Problem{Op: profiles.Weights, Type: profiles.Q4_0, M: 5, N: 300, K: 256, TransB: true}, Setup{})
	result := elements[float32](o.c)
	for _, fault := range []float32{0.5, float32(math.NaN())} {
		err := o.CheckAgainstF32(&Subject{Run: func() { s.Run(); result[3*300+271] += fault }})
		if err == nil || !strings.Contains(err.Error(), "row 3, column 271") {
			t.Errorf("off by %v: %v", fault, err)
		}
	}
	lastBit := &Subject{Run: func() { s.Run(); result[700] = math.Float32frombits(math.Float32bits(result[700]) ^ 1) }}
	if o.Digest(lastBit) == o.Digest(s) {
		t.Error("the digest missed one bit")
	}
}

func TestBatchOfHeadsLiesSideBySide(t *testing.T) {
	// Four heads of 16 fill the rows of A and B. C has a padded matrix for each.
	p := profiles.Problem{Op: profiles.BatchMatMul, M: 5, N: 9, K: 16, TransB: true, Batch: 4}
	setup := Setup{StrideA: 64, StrideB: 64, StrideC: 10}
	o, s := build(t, p, setup)
	if err := o.Check(s); err != nil || Memory(p, setup) != 4*(5*64+9*64+4*5*10) {
		t.Fatalf("%d bytes, %v", Memory(p, setup), err)
	}
	a, b, c := elements[float32](o.a), elements[float32](o.b), elements[float32](o.c)
	byGonum := func(heads int) *Subject {
		return &Subject{Run: func() {
			for h := range heads {
				gonum.Implementation{}.Sgemm(blas.NoTrans, blas.Trans, 5, 9, 16, 1, a[16*h:], 64, b[16*h:], 64, 0, c[50*h:], 10)
			}
		}}
	}
	if err := o.Check(byGonum(4)); err != nil {
		t.Error(err)
	}
	if err := o.Check(byGonum(3)); err == nil || !strings.Contains(err.Error(), "of product 3") {
		t.Errorf("without the last head: %v", err)
	}
}

func TestGonumAgreesWithTheReference(t *testing.T) {
	for _, p := range everyKind() {
		o, _ := build(t, p, Setup{StrideB: 41})
		s, err := o.BLASSubject(gonum.Implementation{}, profiles.Warm)
		if err == nil {
			err = o.Check(s)
		}
		if (err == nil) != (p.Op == profiles.MatMul) {
			t.Errorf("%v: %v", p, err)
		}
	}
}

func TestStridesMatchAliased(t *testing.T) {
	for _, size := range []int{2, 100, 240, 256, 1024} {
		for _, aliased := range []bool{false, true} {
			a, b, c := layouts(profiles.Problem{M: 8, N: size, K: 512, Aliased: aliased}, Setup{})
			got := false
			for _, l := range []layout{a, b, c} {
				got = got || profiles.Aliases(l.rows, 4*l.stride)
			}
			if got != aliased {
				t.Errorf("N=%d, aliased %v: strides %d, %d, %d", size, aliased, a.stride, b.stride, c.stride)
			}
		}
	}
}

func TestArenaAndSubnormals(t *testing.T) {
	arena := new(Arena)
	large, _ := build(t, profiles.Problem{M: 40, N: 40, K: 40}, Setup{Arena: arena})
	p, setup := profiles.Problem{M: 9, N: 30, K: 20}, Setup{Arena: arena, Subnormal: true}
	if got := Memory(p, setup); got != 4*9*20 {
		t.Errorf("%d bytes are counted, but only those of A are new", got)
	}
	small, s := build(t, p, setup)
	if &small.b.data[0] != &large.b.data[0] || &small.a.data[0] == &large.a.data[0] {
		t.Error("want B shared, and A, which holds other values, apart")
	}
	if x := math.Abs(float64(elements[float32](small.a)[0])); x == 0 || x >= 0x1p-126 {
		t.Errorf("A starts with %g, which is not subnormal", x)
	}
	if err := small.Check(s); err != nil {
		t.Error(err)
	}
}

func TestRefusals(t *testing.T) {
	for want, p := range map[string]profiles.Problem{
		"at least 1":     {M: 0, N: 1, K: 1},
		"take type q4_0": {M: 1, N: 1, K: 32, Type: profiles.Q4_0},
		"take type 200":  {Op: profiles.Weights, M: 1, N: 1, K: 32, Type: 200},
		"at least 2":     {Op: profiles.BatchMatMul, M: 1, N: 1, K: 1, Batch: 1},
		"takes a batch":  {M: 1, N: 1, K: 1, Batch: 2},
		"multiple of 32": {Op: profiles.Weights, M: 1, N: 1, K: 33, Type: profiles.Q8_0},
		"GiB":            {M: math.MaxInt, N: math.MaxInt, K: 64},
		"shorter than":   {M: 2, N: 2, K: 65},
	} {
		if _, err := NewOperands(p, Setup{StrideA: 64}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", p, err, want)
		}
	}
}

func TestEarlierOperandsDoNotCountAgainstTheLimit(t *testing.T) {
	earlier := weak.Make(&make([]byte, 1<<20)[0])
	defer func() { spareMemory = availableMemory }()
	spareMemory = func() int64 {
		if earlier.Value() != nil {
			return 0
		}
		return 1 << 30
	}
	if err := Validate(profiles.Problem{M: 4000, N: 4000, K: 4000}, Setup{}); err != nil {
		t.Error(err)
	}
}

func TestOperandsInAnArenaDoNotCountAgainstTheLimit(t *testing.T) {
	p := profiles.Problem{M: 1, N: 1 << 12, K: 1<<12 + 1}
	arena := new(Arena)
	build(t, p, Setup{Arena: arena})
	defer func() { spareMemory = availableMemory }()
	spareMemory = func() int64 { return 0 }
	if _, err := NewOperands(p, Setup{Arena: arena}); err != nil || Validate(p, Setup{}) == nil {
		t.Errorf("got %v, want only new operands refused", err)
	}
}

func TestSizes(t *testing.T) {
	for _, c := range []struct {
		p                    profiles.Problem
		flops, bytes, memory float64
	}{
		{profiles.Problem{Type: profiles.F64, M: 2, N: 3, K: 5}, 60, 8 * (10 + 15 + 6), 8 * (10 + 15 + 6)},
		{profiles.Problem{Op: profiles.Weights, Type: profiles.Q4_0, M: 1, N: 3, K: 64, BF16Input: true}, 384, 128 + 108 + 12, 128 + 2*108 + 12},
		{profiles.Problem{Op: profiles.BatchMatMul, M: 2, N: 3, K: 5, Batch: 7, SharedB: true}, 420, 4 * (70 + 15 + 42), 4 * (70 + 15 + 42)},
		{profiles.Problem{Op: profiles.ReLU, M: 1, N: 10, K: 1}, 0, 80, 80},
		{profiles.Problem{Op: profiles.ReLUInPlace, M: 1, N: 10, K: 1}, 0, 80, 40},
		{profiles.Problem{Op: profiles.ReLUGradient, M: 1, N: 10, K: 1}, 0, 120, 120},
	} {
		if c.p.Flops() != c.flops || Bytes(c.p) != c.bytes || float64(Memory(c.p, Setup{})) != c.memory {
			t.Errorf("%v: %v flops, %v bytes moved, %v held; want %+v", c.p, c.p.Flops(), Bytes(c.p), Memory(c.p, Setup{}), c)
		}
	}
}

func TestArenaKeepsWeightsUntilMemoryRunsShort(t *testing.T) {
	setup, p := Setup{Arena: new(Arena)}, profiles.Problem{Op: profiles.Weights, Type: profiles.Q4_0, M: 1, N: 32, K: 32, TransB: true}
	first, _ := build(t, p, setup)
	p.M++
	if second, _ := build(t, p, setup); second.weights != first.weights {
		t.Error("the same weights were built twice")
	}
	defer func() { spareMemory = availableMemory }()
	spareMemory = func() int64 { return 0 }
	p.N++
	if build(t, p, setup); len(setup.Arena.weights) != 1 {
		t.Errorf("the arena holds %d weights", len(setup.Arena.weights))
	}
}
