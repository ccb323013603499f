package kernels_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/internal/alloctest"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

func TestHalfOperands(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	t.Run("f16", func(t *testing.T) { checkHalfOperands[kernels.Float16](newTester(t), kernels.F16) })
	t.Run("bf16", func(t *testing.T) { checkHalfOperands[kernels.BFloat16](newTester(t), kernels.BF16) })
}

// checkHalfOperands holds products under any plan to those of the decoded values, with b against a guard page.
func checkHalfOperands[H kernels.Half](t *tester, format kernels.Format) {
	r := t.r
	coin := func() bool { return r.IntN(2) == 0 }
	for range scaled(600) {
		size := func() int { return 1 + r.IntN(pick(r, 3, 12, 70)) }
		p := profiles.Problem{Type: format, M: size(), N: size(), K: size() * pick(r, 1, 1, 9), TransA: coin(), TransB: coin()}
		if r.IntN(20) == 0 {
			p.M, p.N, p.K = 1+r.IntN(3), 1+r.IntN(9), 4090+r.IntN(30)
		}
		count, plan := 1+r.IntN(3), pick(r, nil, new(randomPlan(r, pick(r, kernelsFor(p)...))))
		a, c := t.batchOperand(count, p.M, p.K, p.TransA, coin()), t.batchOperand(count, p.M, p.N, false, false)
		rows, cols := p.K, p.N
		if p.TransB {
			rows, cols = cols, rows
		}
		stride := cols + pick(r, 0, 0, 5)
		step := pick(r, 0, rows*stride)
		raw := must(kernels.Encode(format, uniform[float32](r, (count-1)*step+(rows-1)*stride+cols)))
		wide, half := must(kernels.Decode(format, raw)), guarded[H](t.b, len(raw)/2, coin())
		must(binary.Decode(raw, binary.LittleEndian, half))
		b, wideB := kernels.Strided(rows, cols, stride, half), kernels.Strided(rows, cols, stride, wide)
		if p.TransB {
			b, wideB = b.T(), wideB.T()
		}
		beta, steps, want := pick[float32](r, 0, 0.3), kernels.Steps{C: c.step, A: a.step, B: step}, slices.Clone(c.data)
		kernels.Prepare(nil, -0.7, a.at(a.data), wideB, beta, c.at(want)).RunBatch(count, steps, want, a.data, wide)
		kernels.PrepareHalf(engineFor(plan), -0.7, a.at(a.data), b, beta, c.at(c.data)).RunBatch(count, steps, c.data, a.data, half)
		compare(t.T, c.data, want, p, count, plan)
	}
}

func TestConversionsAreThoseOfEncodeAndDecode(t *testing.T) {
	checkConversions[kernels.Float16](t, kernels.F16)
	checkConversions[kernels.BFloat16](t, kernels.BF16)
}

func checkConversions[H kernels.Half](t *testing.T, format kernels.Format) {
	every, wide := make([]H, 1<<16+7), make([]float32, 1<<16+7)
	for i := range every {
		every[i] = H(i)
	}
	kernels.Widen(wide, every)
	compare(t, wide, must(kernels.Decode(format, must(binary.Append(nil, binary.LittleEndian, every)))), format)

	values := floatsFrom(0, 65521, len(every))
	kernels.Narrow(every, values)
	if !slices.Equal(must(binary.Append(nil, binary.LittleEndian, every)), must(kernels.Encode(format, values))) {
		t.Errorf("Narrow gives other bits than Encode for %v", format)
	}
	kernels.Widen[H](nil, nil)

	for n := range 40 { // with ties, and the NaNs whose payload is in the low half
		for i, bits := range []uint32{0x3f808000, 0x3f818000, 0x3f801000, 0x3f803000, 0x7f800001, 0xffffffff, 0x7f7fffff, 0xff800000, 0x33000001} {
			values[(i+n)%9] = math.Float32frombits(bits)
		}
		narrow, back := make([]H, n+1), make([]float32, n+1)
		kernels.Narrow(narrow[:n], values[:n])
		want := append(must(kernels.Encode(format, values[:n])), 0, 0)
		if !slices.Equal(must(binary.Append(nil, binary.LittleEndian, narrow)), want) {
			t.Errorf("Narrow of %d values gives other bits than Encode for %v", n, format)
		}
		narrow[n] = 1
		kernels.Widen(back[:n], narrow[:n])
		compare(t, back, must(kernels.Decode(format, want)), format, n)
	}
}

func TestHalfOperandsAllocateNothing(t *testing.T) {
	const m, n, k = 4, 256, 64
	queries, scores, keys := make([]float32, n*k), make([]float32, m*n), make([]kernels.Float16, n*k)
	p := kernels.PrepareHalf(nil, 1, kernels.Dense(m, k, queries), kernels.Dense(n, k, keys).T(), 0, kernels.Dense(m, n, scores))
	alloctest.WantNone(t, "attention", func() {
		kernels.Narrow(keys[:k], queries[:k])
		kernels.Widen(queries, keys)
		p.Run(scores, queries, keys)
		kernels.Softmax(kernels.Dense(m, n, scores), kernels.Dense(m, n, scores), 1, n/2)
	})
}

func TestHalfMisuse(t *testing.T) {
	out, in, half := []float32{1, 2, 3, float32(math.Pi)}, make([]float32, 4), make([]kernels.Float16, 4)
	x, h, original := kernels.Dense(2, 2, in), kernels.Dense(2, 2, half), slices.Clone(out)
	p := kernels.PrepareHalf(nil, 1, x, h, 0, x)
	for want, call := range map[string]func(){
		"cannot be a transposed view":   func() { kernels.PrepareHalf(nil, 1, x, h, 0, x.T()) },
		"cannot multiply 2×2 by 1×4":    func() { kernels.PrepareHalf(nil, 1, x, kernels.Dense(1, 4, half), 0, x) },
		"3 elements is too short":       func() { p.Run(out, in, half[:3]) },
		"none may be negative":          func() { p.RunBatch(2, kernels.Steps{B: -1}, out, in, half) },
		"shares an element":             func() { p.Run(out, out, half) },
		"of 3 values for a result of 4": func() { kernels.Widen(out, half[:3]) },
		"of 4 values for a result of 2": func() { kernels.Narrow(half[:2], in) },
	} {
		if got := fmt.Sprint(panicOf(call)); !strings.Contains(got, want) {
			t.Errorf("got panic %q, want %q", got, want)
		}
		compare(t, out, original, want)
	}
}
