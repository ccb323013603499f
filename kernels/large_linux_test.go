//go:build amd64 || arm64

package kernels_test

import (
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// sparse returns n zeros that take memory only where they are written.
func sparse(t *testing.T, n, advice int) []float32 {
	t.Helper()
	memory, err := unix.Mmap(-1, 0, 4*n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		t.Skipf("cannot map %d GiB: %v", n>>28, err)
	}
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	_ = unix.Madvise(memory, advice) // it changes only what the test costs
	return unsafe.Slice((*float32)(unsafe.Pointer(&memory[0])), n)
}

// TestOffsetsPast32Bits spreads the rows of small operands so far apart that even one stride needs 32 bits.
func TestOffsetsPast32Bits(t *testing.T) {
	const side = 40
	stride := 1<<31 + 3
	if testing.Short() {
		stride = 1<<26 + 3 // QEMU is slow to map so much; the last rows still lie past 2³¹
	}
	r, memory := seeded(1), sparse(t, side*stride, unix.MADV_NOHUGEPAGE)
	values := uniform[float32](r, side*3*side)
	// The three operands lie side by side, in memory and in its compact twin.
	multiply := func(e *kernels.Engine, p profiles.Problem, w *kernels.Weights, data []float32, stride int) (result []float32) {
		operand := func(index, rows, cols int, transposed bool) kernels.Matrix[float32] {
			if transposed {
				return kernels.Strided(cols, rows, stride, data[index*side:]).T()
			}
			return kernels.Strided(rows, cols, stride, data[index*side:])
		}
		for i := range side {
			copy(data[i*stride:], values[i*3*side:][:3*side])
		}
		if a, c := operand(0, p.M, p.K, p.TransA), operand(2, p.M, p.N, false); w != nil {
			kernels.Linear(e, c, a, w, kernels.Fused{Activation: kernels.ReLUActivation})
		} else {
			kernels.Gemm(e, 2, a, operand(1, p.K, p.N, p.TransB), 3, c)
		}
		for i := range side {
			result = append(result, data[i*stride:][:3*side]...)
		}
		return result
	}
	for range scaled(60) {
		p := profiles.Problem{M: pick(r, 3, 19, side), N: pick(r, 3, 19, side), K: 32, TransA: r.IntN(2) == 0, TransB: r.IntN(2) == 0}
		var w *kernels.Weights
		if r.IntN(3) == 0 {
			p = profiles.Problem{M: p.M, N: p.N, K: p.K, Op: profiles.Weights, Type: pick(r, append(floatFormats, kernels.Q8_0, kernels.Q4_0, kernels.Q5_1)...), TransB: true}
			w = must(kernels.NewWeights(p.Type, p.N, p.K, randomWeights(r, p.Type, p.N*p.K)))
		}
		want := multiply(nil, p, w, make([]float32, len(values)), 3*side)
		for range 4 {
			plan := randomPlan(r, pick(r, kernelsFor(p)...))
			compare(t, multiply(engineFor(&plan), p, w, memory, stride), want, p, plan)
		}
	}
}

func TestDimensionPast31Bits(t *testing.T) {
	if testing.Short() || !vectorised {
		t.Skip("too slow under emulation or in portable code")
	}
	const k = 1<<31 + 37
	x := sparse(t, k, unix.MADV_HUGEPAGE)
	x[0], x[1<<30], x[1<<31], x[k-1] = 1, 2, 4, 8
	c := []float32{0}
	kernels.MatMul(kernels.Dense(1, 1, c), kernels.Dense(1, k, x), kernels.Dense(1, k, x).T())
	compare(t, c, []float32{1 + 4 + 16 + 64})
}
