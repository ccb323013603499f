package engine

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

// Weights is a matrix of stored weights, arranged in panels.
type Weights struct {
	format        profiles.Type
	n, k          int
	panels        []byte
	leastExponent int
}

// NewWeights copies n rows of k values in a format. raw is neither written nor kept. Large
// matrices are arranged on as many threads as the process may use.
func NewWeights(format profiles.Type, n, k int, raw []byte) (*Weights, error) {
	layout, err := WeightFormat(format)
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
func (w *Weights) Format() profiles.Type { return w.format }

// Panels returns the memory that the weights take.
func (w *Weights) Panels() []byte { return w.panels }

// LeastExponent tells the kernels that multiply pairs of bfloat16 which activations they can take.
func (w *Weights) LeastExponent() int { return w.leastExponent }

// Row sets dst to the values of row i, decoded. It panics unless there is such a row,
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

// WeightFormat describes a format, or says that it is none.
func WeightFormat(f profiles.Type) (*formats.Format, error) {
	if described := formats.Of(f); described != nil {
		return described, nil
	}
	return nil, fmt.Errorf("kernels: %v is not a weight format", f)
}
