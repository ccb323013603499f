package measure

import (
	"math/rand/v2"
	"sync"
	"unsafe"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// period is how many values an operand holds before they repeat. Copying is far quicker than drawing
// and encoding, and a prime number of blocks keeps the repeats out of step with rows and tiles.
// Every format's block divides 256.
const period = 256 * 257

// A pattern is one period of ordinary random values in (-1, 1).
type pattern struct {
	stored []byte
	values []float64 // what stored decodes to
}

type patternKey struct {
	values    profiles.Type
	seed      uint64
	subnormal bool
}

// patternKeys gives A, B and C different values.
func patternKeys(a, b, c layout, s Setup) [3]patternKey {
	return [3]patternKey{{a.values, 1, s.Subnormal}, {b.values, 2, false}, {c.values, 3, false}}
}

var patterns sync.Map // of patternKey to *pattern

func patternFor(key patternKey) (*pattern, error) {
	if p, ok := patterns.Load(key); ok {
		return p.(*pattern), nil
	}
	p, err := newPattern(key)
	if err == nil {
		patterns.Store(key, p)
	}
	return p, err
}

func newPattern(key patternKey) (*pattern, error) {
	scale := 1.0
	if key.subnormal {
		scale = 0x1p-128
		if key.values == profiles.F64 {
			scale = 0x1p-1024
		}
	}
	random := rand.New(rand.NewPCG(key.seed, 0))
	values, narrow := make([]float64, period), make([]float32, period)
	for i := range values {
		values[i] = (2*random.Float64() - 1) * scale
		narrow[i] = float32(values[i])
	}
	if key.values == profiles.F64 {
		return &pattern{unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), 8*period), values}, nil
	}
	stored, err := kernels.Encode(key.values, narrow)
	if err != nil {
		return nil, err
	}
	narrow, err = kernels.Decode(key.values, stored)
	if err != nil {
		return nil, err
	}
	for i, v := range narrow {
		values[i] = float64(v)
	}
	return &pattern{stored, values}, nil
}

// fill repeats the pattern through some memory.
func (p *pattern) fill(memory []byte) {
	for len(memory) > 0 {
		memory = memory[copy(memory, p.stored):]
	}
}

// An operand is a pattern laid out in memory.
type operand struct {
	layout
	*pattern
	// data lies within room.
	data, room []byte
}

// at returns the value that fill put in a row and column of a product's matrix, counted after any transpose.
func (o operand) at(product, row, col int, transposed bool) float64 {
	if transposed {
		row, col = col, row
	}
	return o.pattern.values[(int64(o.index(product, 0, col))+int64(row)*int64(o.stride))%period]
}

type element interface {
	kernels.Float | kernels.Half
}

func elements[T element](o operand) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(o.data))), o.elements())
}

func matrix[T element](o operand, transposed bool) kernels.Matrix[T] {
	m := kernels.Strided(o.rows, o.cols, o.stride, elements[T](o))
	if transposed {
		return m.T()
	}
	return m
}
