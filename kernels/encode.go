package kernels

import (
	"fmt"
	"math"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/formats"
)

// Encode returns values in format f. For F32, F16, BF16, Q8_0, Q4_0, Q4_1, Q5_0 and Q5_1 the bytes are
// those of ggml's reference encoders, and for SFP gemma.cpp's. For the other formats it is no quantiser
// of ggml's quality: it does not search for the best scales, and is meant for tests and benchmarks.
//
// The quantised formats take whole blocks of 32 or 256 values. They and SFP have no NaN or infinity,
// so a value that they cannot hold is an error. SFP ends at ±1.875; see [EncodeScaledSFP].
func Encode(f Format, values []float32) ([]byte, error) {
	c, err := engine.WeightFormat(f)
	if err != nil {
		return nil, err
	}
	count, size := f.Block()
	if len(values)%count != 0 {
		return nil, fmt.Errorf("kernels: %v takes blocks of %d values, got %d values", f, count, len(values))
	}
	raw := make([]byte, len(values)/count*size)
	for i := range len(values) / count {
		block := values[i*count:][:count]
		if !c.Encode(raw[i*size:][:size], block) {
			j := i*count + formats.LargestMagnitude(block)
			return nil, fmt.Errorf("kernels: value %d is %g, but %v holds %s", j, values[j], f, c.Holds)
		}
	}
	return raw, nil
}

// EncodeScaledSFP encodes a tensor of any range as gemma.cpp does. If the tensor exceeds ±1.875
// it is first divided by scale, so that it just fits; otherwise scale is 1. Keep scale beside the
// bytes, and pass it to [Linear] in [Fused].
func EncodeScaledSFP(values []float32) (raw []byte, scale float32, err error) {
	scale = 1
	if len(values) > 0 {
		i := formats.LargestMagnitude(values)
		largest := float32(math.Abs(float64(values[i])))
		if !(largest <= math.MaxFloat32) {
			return nil, 0, fmt.Errorf("kernels: value %d is %g, but sfp holds finite values", i, values[i])
		}
		scale = max(1, largest/formats.SFPMax)
	}
	scaled, inverse := make([]float32, len(values)), 1/scale
	for i, x := range values {
		scaled[i] = max(-formats.SFPMax, min(x*inverse, formats.SFPMax)) // the product may round past the end
	}
	raw, err = Encode(SFP, scaled)
	return raw, scale, err
}

// Decode returns the values that raw stores in format f. SFP's reserved byte, 0x80, gives -0.
func Decode(f Format, raw []byte) ([]float32, error) {
	c, err := engine.WeightFormat(f)
	if err != nil {
		return nil, err
	}
	count, size := f.Block()
	if len(raw)%size != 0 {
		return nil, fmt.Errorf("kernels: %v comes in blocks of %d bytes, got %d bytes", f, size, len(raw))
	}
	values := make([]float32, len(raw)/size*count)
	c.DecodeAll(values, raw)
	return values, nil
}
