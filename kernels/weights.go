package kernels

import (
	"github.com/autotune/autotune/internal/engine"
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
type Weights engine.Weights

// NewWeights copies n rows of k values in a format. raw is neither written nor kept. Large
// matrices are arranged on as many threads as the process may use.
func NewWeights(format Format, n, k int, raw []byte) (*Weights, error) {
	w, err := engine.ReadWeights(format, n, k, len(raw), func(buffer []byte, offset int) ([]byte, error) {
		return raw[offset:][:len(buffer)], nil
	})
	return (*Weights)(w), err
}

func (w *Weights) impl() *engine.Weights { return (*engine.Weights)(w) }

// Dims returns the number of rows, and of values in each, that [NewWeights] was given.
func (w *Weights) Dims() (n, k int) { return w.impl().Dims() }

// Format returns how the weights are stored.
func (w *Weights) Format() Format { return w.impl().Format() }

// Bytes returns the memory that the weights take.
func (w *Weights) Bytes() int { return len(w.impl().Panels()) }

// Row sets dst to the values of row i, as [Decode] gives them. It panics unless there is such a row,
// and dst has its length.
func (w *Weights) Row(dst []float32, i int) { w.impl().Row(dst, i) }
