package gguf

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/formats"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// Tensor describes one array of a file.
type Tensor struct {
	Name string
	// Sizes are innermost first, so K comes before N, and N before the number of experts.
	Sizes []int
	Type  Type
	// Bytes is the size of its data, or 0 if the type has no Format.
	Bytes int64

	offset int64       // from the start of the file
	file   io.ReaderAt // nil unless it came from Open
}

// Tensor returns the tensor of a name.
func (h Header) Tensor(name string) (Tensor, error) {
	i := slices.IndexFunc(h.Tensors, func(t Tensor) bool { return t.Name == name })
	if i < 0 {
		return Tensor{}, fmt.Errorf("the model has no tensor %q", name)
	}
	return h.Tensors[i], nil
}

// Expert returns the i-th of the matrices, or rows, that a tensor stacks along its last size.
func (t Tensor) Expert(i int) (Tensor, error) {
	last := len(t.Sizes) - 1
	if last < 1 || i < 0 || i >= t.Sizes[last] {
		return Tensor{}, fmt.Errorf("tensor %.80q of sizes %v has no expert %d", t.Name, t.Sizes, i)
	}
	t.Bytes /= int64(t.Sizes[last])
	t.Sizes, t.offset = t.Sizes[:last:last], t.offset+int64(i)*t.Bytes
	return t, nil
}

// Weights reads a matrix, or a vector as one row. It holds little more of the file than a few rows at a time.
func (t Tensor) Weights() (*kernels.Weights, error) {
	format, err := t.readable()
	if err != nil {
		return nil, err
	}
	sizes := slices.Concat(t.Sizes, []int{1, 1, 1, 1})
	if sizes[2] != 1 || sizes[3] != 1 {
		return nil, fmt.Errorf("tensor %.80q of sizes %v is a stack of matrices; take one with Expert", t.Name, t.Sizes)
	}
	w, err := engine.ReadWeights(format, sizes[1], sizes[0], int(t.Bytes), func(buffer []byte, offset int) ([]byte, error) {
		return buffer, t.read(buffer, int64(offset))
	})
	return (*kernels.Weights)(w), err
}

// Floats reads all the values, row after row, as [kernels.Decode] gives them.
func (t Tensor) Floats() ([]float32, error) {
	const blocksAtOnce = 4096
	format, err := t.readable()
	if err != nil {
		return nil, err
	}
	count, size := format.Block()
	blocks := int(t.Bytes) / size
	if blocks > math.MaxInt/4/count {
		return nil, fmt.Errorf("tensor %.80q does not fit in the address space", t.Name)
	}
	values, buffer := make([]float32, blocks*count), make([]byte, min(blocks, blocksAtOnce)*size)
	for first := 0; first < blocks; first += blocksAtOnce {
		raw := buffer[:min(blocks-first, blocksAtOnce)*size]
		if err := t.read(raw, int64(first*size)); err != nil {
			return nil, err
		}
		formats.Of(format).DecodeAll(values[first*count:], raw)
	}
	return values, nil
}

func (t Tensor) readable() (kernels.Format, error) {
	switch format, ok := t.Type.Format(); {
	case !ok:
		return 0, fmt.Errorf("tensor %.80q is stored as %v, for which there are no kernels", t.Name, t.Type)
	case t.file == nil:
		return 0, fmt.Errorf("tensor %.80q is of a header alone; use Open", t.Name)
	case t.Bytes > math.MaxInt:
		return 0, fmt.Errorf("tensor %.80q does not fit in the address space", t.Name)
	default:
		return format, nil
	}
}

func (t Tensor) read(dst []byte, offset int64) error {
	_, err := t.file.ReadAt(dst, t.offset+offset)
	if errors.Is(err, io.EOF) {
		err = errCutShort
	}
	if err != nil {
		return fmt.Errorf("tensor %.80q: %w", t.Name, err)
	}
	return nil
}

// Type is ggml's number for a tensor's type.
type Type uint32

var typeNames = map[Type]string{
	0: "F32", 1: "F16", 2: "Q4_0", 3: "Q4_1", 6: "Q5_0", 7: "Q5_1", 8: "Q8_0", 9: "Q8_1",
	10: "Q2_K", 11: "Q3_K", 12: "Q4_K", 13: "Q5_K", 14: "Q6_K", 15: "Q8_K",
	16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S", 20: "IQ4_NL", 21: "IQ3_S", 22: "IQ2_S", 23: "IQ4_XS",
	24: "I8", 25: "I16", 26: "I32", 27: "I64", 28: "F64", 29: "IQ1_M", 30: "BF16", 34: "TQ1_0", 35: "TQ2_0",
	39: "MXFP4", 40: "NVFP4", 41: "Q1_0", 42: "Q2_0",
}

// String returns ggml's name for the type, such as "Q4_K".
func (t Type) String() string { return cmp.Or(typeNames[t], fmt.Sprint("type ", uint32(t))) }

// Format returns the format of stored weights that has the type's layout, if there is one.
func (t Type) Format() (format kernels.Format, ok bool) {
	err := format.UnmarshalText([]byte(t.String())) // the formats keep ggml's names
	return format, err == nil && format != profiles.F64
}
