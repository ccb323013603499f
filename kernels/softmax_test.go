package kernels_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/kernels"
)

// softmaxHash holds on every vector instruction set. A change to it is a change to users' results.
const softmaxHash uint64 = 0x2ae1e4433536623d

func exactSoftmax(row []float32, scale float32) (want []float64) {
	for _, x := range row {
		want = append(want, float64(x*scale))
	}
	largest, sum := slices.Max(want), 0.0
	for i := range want {
		want[i] = math.Exp(want[i] - largest)
		sum += want[i]
	}
	for i := range want {
		want[i] /= sum
	}
	return want
}

func TestSoftmaxKeepsItsErrorBoundAndItsBits(t *testing.T) {
	tester := newTester(t)
	r, results := tester.r, []float32(nil)
	for range 200 {
		rows, cols := 1+r.IntN(4), 1+r.IntN(pick(r, 20, 70, 2200))
		visible, scale := pick(r, 1+r.IntN(cols), cols, math.MaxInt), pick[float32](r, 1, -0.125, 8, 60, 1e30, 0)
		src := newGrid[float32](r, tester.a, rows, cols, false)
		dst := pick(r, src, newGrid[float32](r, tester.c, rows, cols, false))
		var want [][]float64
		for i := range rows {
			n := min(visible, cols-i) + i
			want = append(want, append(exactSoftmax(src.row(i)[:n], scale), make([]float64, cols-n)...))
			for j := n; j < cols; j++ {
				src.data[i*src.rowStep+j] = float32(math.NaN())
			}
		}
		kernels.Softmax(dst.Matrix, src.Matrix, scale, visible)
		for i := range rows {
			for j, got := range dst.row(i) {
				if exact := want[i][j]; !(math.Abs(float64(got)-exact) <= 2e-5*exact+1e-37) || exact == 0 && got != 0 {
					t.Fatalf("%d×%d, scale %g, %d visible: (%d, %d) is %g, want %g", rows, cols, scale, visible, i, j, got, exact)
				}
			}
			if results = append(results, dst.row(i)...); i > 0 && dst.rowStep > cols && !math.IsNaN(float64(dst.data[i*dst.rowStep-1])) {
				t.Fatal("what lies between the rows has changed")
			}
		}
	}
	if got := hashOf(results); vectorised && got != softmaxHash {
		t.Errorf("hash %#016x, want %#016x", got, softmaxHash)
	}
}

// The results follow from exp(x − max) over its sum, which is how PyTorch defines them.
func TestSoftmaxOfSpecialValues(t *testing.T) {
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	for _, test := range []struct{ one, others, wantOne, wantOthers float32 }{
		{0, -inf, 1, 0},
		{-math.MaxFloat32, -inf, 1, 0},
		{math.MaxFloat32, -math.MaxFloat32, 1, 0},
		{1e30, 1e29, 1, 0},
		{-inf, -inf, nan, nan},
		{inf, 0, nan, nan},
		{nan, 0, nan, nan},
		{nan, -inf, nan, nan},
	} {
		for _, cols := range []int{1, 5, 16, 37} {
			for at := range cols {
				row, want := slices.Repeat([]float32{test.others}, cols), slices.Repeat([]float32{test.wantOthers}, cols)
				row[at], want[at] = test.one, test.wantOne
				kernels.Softmax(kernels.Dense(1, cols, row), kernels.Dense(1, cols, row), 1, cols)
				compare(t, row, want, test, at)
			}
		}
	}
}

func TestSoftmaxMisuse(t *testing.T) {
	data := []float32{1, 2, 3, 4, 5}
	x, original := kernels.Dense(2, 2, data), slices.Clone(data)
	for want, call := range map[string]func(){
		"no transposed views":        func() { kernels.Softmax(x, x.T(), 1, 2) },
		"of 1×4 for a result of 2×2": func() { kernels.Softmax(x, kernels.Dense(1, 4, data), 1, 2) },
		"over 0 columns":             func() { kernels.Softmax(x, x, 1, 0) },
		"shares an element":          func() { kernels.Softmax(x, kernels.Dense(2, 2, data[1:]), 1, 2) },
	} {
		if got := fmt.Sprint(panicOf(call)); !strings.Contains(got, want) {
			t.Errorf("got panic %q, want %q", got, want)
		}
		compare(t, data, original, want)
	}
}
