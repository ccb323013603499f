package kernels

import (
	"fmt"
	"math"

	"github.com/autotune/autotune/kernels/internal/micro"
	"github.com/autotune/autotune/kernels/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

// Format says how weights are stored.
type Format = profiles.Type

// The formats, byte for byte as ggml and gemma.cpp store them.
const (
	F32  Format = profiles.F32  // IEEE float32
	F16  Format = profiles.F16  // IEEE float16
	BF16 Format = profiles.BF16 // bfloat16
	SFP  Format = profiles.SFP  // gemma.cpp's 8-bit float
	Q8_0 Format = profiles.Q8_0 // blocks of 32 8-bit integers with a scale
	Q4_0 Format = profiles.Q4_0 // blocks of 32 4-bit integers with a scale
	Q4_1 Format = profiles.Q4_1 // blocks of 32 4-bit integers with a scale and a minimum
)

// Weights is a matrix of stored weights, arranged for multiplication and still in its format.
// It never changes, so goroutines and engines can share it.
type Weights struct {
	format Format
	n, k   int
	panels []byte
}

// NewWeights copies n rows of k values in a format. raw is neither written nor kept.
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
	if steps := layout.Padded(k) >> layout.Shift; (float64(n)/micro.PanelCols+1)*float64(steps)*float64(layout.StepBytes) > math.MaxInt {
		return nil, fmt.Errorf("kernels: %d×%d %v weights do not fit in the address space", n, k, format)
	}
	rowBytes, panelBytes := len(raw)/n, layout.PanelBytes(k)
	w.panels = scratch.Allocate((n + micro.PanelCols - 1) / micro.PanelCols * panelBytes)
	for j := range n {
		layout.Arrange(w.panels[j/micro.PanelCols*panelBytes:], j%micro.PanelCols, raw[j*rowBytes:][:rowBytes])
	}
	return w, nil
}
