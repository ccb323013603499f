package kernels

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/autotune/autotune/internal/formats"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

// Format says how weights are stored.
type Format = profiles.Type

// The formats, byte for byte as ggml and gemma.cpp store them.
//
//nolint:revive // They keep the names that ggml gives them.
const (
	F32  Format = profiles.F32  // IEEE float32
	F16  Format = profiles.F16  // IEEE float16
	BF16 Format = profiles.BF16 // bfloat16
	SFP  Format = profiles.SFP  // gemma.cpp's 8-bit float
	Q8_0 Format = profiles.Q8_0 // blocks of 32 8-bit integers with a scale
	Q4_0 Format = profiles.Q4_0 // blocks of 32 4-bit integers with a scale
	Q4_1 Format = profiles.Q4_1 // blocks of 32 4-bit integers with a scale and a minimum
	Q5_0 Format = profiles.Q5_0 // blocks of 32 5-bit integers with a scale
	Q5_1 Format = profiles.Q5_1 // blocks of 32 5-bit integers with a scale and a minimum

	Q2_K Format = profiles.Q2_K // blocks of 256 2-bit integers, with a scale and a minimum for each 16
	Q3_K Format = profiles.Q3_K // blocks of 256 3-bit integers, with a scale for each 16
	Q4_K Format = profiles.Q4_K // blocks of 256 4-bit integers, with a scale and a minimum for each 32
	Q5_K Format = profiles.Q5_K // blocks of 256 5-bit integers, with a scale and a minimum for each 32
	Q6_K Format = profiles.Q6_K // blocks of 256 6-bit integers, with a scale for each 16

	IQ4_NL Format = profiles.IQ4_NL // blocks of 32 values from 16 uneven levels, with a scale
	IQ4_XS Format = profiles.IQ4_XS // blocks of 256 such values, with a scale for each 32
	MXFP4  Format = profiles.MXFP4  // blocks of 32 4-bit floats, scaled by a power of two
)

// Weights is a matrix of stored weights, arranged for multiplication and still in its format.
// It never changes, so goroutines and engines can share it.
type Weights struct {
	format Format
	n, k   int
	panels []byte
	// leastExponent tells the kernels that multiply pairs of bfloat16 which activations they can take.
	leastExponent int
}

// NewWeights copies n rows of k values in a format. raw is neither written nor kept. Large
// matrices are arranged on as many threads as the process may use.
func NewWeights(format Format, n, k int, raw []byte) (*Weights, error) {
	layout, err := weightFormat(format)
	values, bytes := format.Block()
	switch {
	case err != nil:
		return nil, err
	case n < 0 || k < 0:
		return nil, fmt.Errorf("kernels: negative size %d×%d", n, k)
	case k%values != 0:
		return nil, fmt.Errorf("kernels: a row of %d values is not a whole number of %v blocks of %d", k, format, values)
	}
	// A float64 cannot overflow, and is exact for any length that a slice can have.
	if want := float64(n) * float64(k/values) * float64(bytes); want != float64(len(raw)) {
		return nil, fmt.Errorf("kernels: %d×%d %v weights take %.0f bytes, not %d", n, k, format, want, len(raw))
	}
	w := &Weights{format: format, n: n, k: k}
	if len(raw) == 0 {
		return w, nil
	}
	if steps := layout.Padded(k) >> layout.Shift; (float64(n)/formats.PanelCols+1)*float64(steps)*float64(layout.StepBytes) > math.MaxInt {
		return nil, fmt.Errorf("kernels: %d×%d %v weights do not fit in the address space", n, k, format)
	}
	w.panels = scratch.Allocate((n + formats.PanelCols - 1) / formats.PanelCols * layout.PanelBytes(k))
	w.arrange(layout, raw)
	return w, nil
}

// arrange fills the panels. Each goroutine takes adjacent ones, so that few pages are shared.
func (w *Weights) arrange(f *formats.Format, raw []byte) {
	const leastBytes = 256 << 10 // of a share that is worth waking a core for
	cpu, rowBytes, panelBytes := plans.Host(), len(raw)/w.n, f.PanelBytes(w.k)
	tools, panels := &plans.BestISA(&cpu).Tools, len(w.panels)/panelBytes
	share := (panels-1)/max(1, min(quota.Threads(), len(raw)/leastBytes)) + 1
	exponents := make([]int, (panels-1)/share+1)
	fill := func(i int) {
		first, end := i*share*formats.PanelCols, min((i+1)*share*formats.PanelCols, w.n)
		exponents[i] = tools.Arrange(f, w.panels[i*share*panelBytes:], raw[first*rowBytes:end*rowBytes], w.k)
	}
	var group sync.WaitGroup
	for i := 1; i < len(exponents); i++ {
		group.Go(func() { fill(i) })
	}
	fill(0)
	group.Wait()
	w.leastExponent = slices.Min(exponents)
}

// Dims returns the number of rows, and of values in each, that [NewWeights] was given.
func (w *Weights) Dims() (n, k int) { return w.n, w.k }

// Format returns how the weights are stored.
func (w *Weights) Format() Format { return w.format }

// Bytes returns the memory that the weights take.
func (w *Weights) Bytes() int { return len(w.panels) }

// Row sets dst to the values of row i, as [Decode] gives them. It panics unless there is such a row,
// and dst has its length.
func (w *Weights) Row(dst []float32, i int) {
	if i < 0 || i >= w.n {
		panic(fmt.Sprintf("kernels: no row %d in %d×%d weights", i, w.n, w.k))
	}
	if len(dst) != w.k {
		panic(fmt.Sprintf("kernels: room for %d values, but a row of the weights has %d", len(dst), w.k))
	}
	f := formats.Of(w.format)
	f.ReadColumn(dst, w.panels[i/formats.PanelCols*f.PanelBytes(w.k):], i%formats.PanelCols)
}
