package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/autotune/autotune/internal/formats"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/internal/schedule"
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

// A WeightSource returns the bytes at an offset, as many as the buffer holds, which it may use for them.
// Several goroutines call it at once.
type WeightSource func(buffer []byte, offset int) ([]byte, error)

// ReadWeights arranges n rows of k values in a format, which take length bytes of a source. Large matrices are
// arranged on as many threads as the process may use.
func ReadWeights(format profiles.Type, n, k, length int, source WeightSource) (*Weights, error) {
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
	if want := float64(n) * float64(k/values) * float64(bytes); want != float64(length) {
		return nil, fmt.Errorf("kernels: %d×%d %v weights take %.0f bytes, not %d", n, k, format, want, length)
	}
	w := &Weights{format: format, n: n, k: k}
	if length == 0 {
		return w, nil
	}
	steps := layout.Padded(k) >> layout.Shift
	mostBytes := (float64(n)/formats.PanelCols + 1) * float64(steps) * float64(layout.StepBytes)
	if mostBytes > math.MaxInt {
		return nil, fmt.Errorf("kernels: %d×%d %v weights do not fit in the address space", n, k, format)
	}
	w.panels = scratch.Allocate((n + formats.PanelCols - 1) / formats.PanelCols * layout.PanelBytes(k))
	if err := w.arrange(layout, length, source); err != nil {
		return nil, err
	}
	return w, nil
}

// pieceBytes of weights are worth waking a core for, and few enough to stay in its cache.
const pieceBytes = 256 << 10

// arrange fills the panels. Each goroutine takes adjacent ones, so that few pages are written by two.
func (w *Weights) arrange(f *formats.Format, length int, source WeightSource) error {
	panels := len(w.panels) / f.PanelBytes(w.k)
	parts := max(min(quota.Threads(), length/pieceBytes, panels), 1)
	exponents, errs := make([]int, parts), make([]error, parts)
	fill := func(i int) {
		first, count := schedule.Part(i, parts, panels, 1)
		exponents[i], errs[i] = w.arrangePanels(f, length, source, first, first+count)
	}
	var group sync.WaitGroup
	for i := 1; i < parts; i++ {
		group.Go(func() { fill(i) })
	}
	fill(0)
	group.Wait()
	w.leastExponent = slices.Min(exponents)
	return cmp.Or(errs...)
}

// arrangePanels fills those from first up to end, a piece at a time, and returns the least exponent in them.
func (w *Weights) arrangePanels(f *formats.Format, length int, source WeightSource, first, end int) (leastExponent int, err error) {
	rowBytes, panelBytes := length/w.n, f.PanelBytes(w.k)
	piece := max(pieceBytes/panelBytes, 1)
	buffer := scratch.Take(scratch.ClassOf(float64(length)), min(piece*formats.PanelCols, w.n)*rowBytes)
	defer buffer.Return()
	leastExponent = math.MaxInt
	for panel := first; panel < end; panel += piece {
		fromRow := panel * formats.PanelCols
		toRow := min(min(panel+piece, end)*formats.PanelCols, w.n)
		raw, err := source(buffer.Bytes[:(toRow-fromRow)*rowBytes], fromRow*rowBytes)
		if err != nil {
			return 0, err
		}
		leastExponent = min(leastExponent, plans.HostTools().Arrange(f, w.panels[panel*panelBytes:], raw, w.k))
	}
	return leastExponent, nil
}

// Dims returns the number of rows, and of values in each, that [ReadWeights] was given.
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
