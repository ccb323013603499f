package gguf

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"slices"
	"strings"
)

// Magic starts every file.
const Magic = "GGUF"

// Header is what a file says before its data. Names and strings are as the file has them, and so may hold any bytes.
type Header struct {
	// Metadata holds each value as an int64, a float64, a bool or a string, or as a slice of one of those.
	// An array of arrays is a []any.
	Metadata map[string]any
	Tensors  []Tensor
}

var errCutShort = errors.New("the file is cut short")

const (
	maxHeaderBytes = 64 << 20
	maxEntries     = 1 << 16 // tensors, and metadata keys
	maxElements    = 1 << 22 // of all arrays together
	maxNameBytes   = 1024
	maxPlace       = 1 << 60 // a tensor's offset, and its length, so that their sums cannot overflow
)

// The types of metadata.
const (
	kindUint8, kindInt8, kindUint16, kindInt16, kindUint32, kindInt32 = 0, 1, 2, 3, 4, 5
	kindFloat32, kindBool, kindString, kindArray                      = 6, 7, 8, 9
	kindUint64, kindInt64, kindFloat64                                = 10, 11, 12
)

var widths = map[uint64]int{kindUint8: 1, kindInt8: 1, kindUint16: 2, kindInt16: 2, kindUint32: 4, kindInt32: 4, kindUint64: 8, kindInt64: 8}

// ReadHeader reads the header at the start of a file, for a program that needs none of the data. It never seeks.
func ReadHeader(file io.Reader) (Header, error) {
	r := &reader{r: bufio.NewReader(file)}
	h := r.header()
	if errors.Is(r.err, io.EOF) {
		r.err = errCutShort
	}
	if r.err != nil {
		return Header{}, fmt.Errorf("GGUF header: %w", r.err)
	}
	return h, nil
}

// A reader reads the parts of a header. After the first error it returns zeros.
type reader struct {
	r        *bufio.Reader
	offset   uint64
	elements int64
	err      error
}

func (r *reader) header() Header {
	if string(r.next(len(Magic))) != Magic {
		r.failf("the file does not start with %q", Magic)
	}
	switch version := uint32(r.number(4)); {
	case bits.ReverseBytes32(version) == 3:
		r.failf("big-endian files are not supported")
	case version != 2 && version != 3:
		r.failf("version %d is not supported (want 2 or 3)", version)
	}
	tensors, keys := r.count(8, maxEntries, "the number of tensors"), r.count(8, maxEntries, "the number of keys")

	h := Header{Metadata: map[string]any{}}
	for ; keys > 0 && r.err == nil; keys-- {
		key := r.text(maxNameBytes, "a name's length")
		if h.Metadata[key] != nil {
			r.failf("the key %.80q comes twice", key)
		}
		h.Metadata[key] = r.value(r.number(4))
	}
	for ; tensors > 0 && r.err == nil; tensors-- {
		h.Tensors = append(h.Tensors, r.tensor())
	}

	alignment, stated := h.Metadata["general.alignment"].(int64)
	if !stated {
		alignment = 32
	} else if alignment < 1 || alignment > math.MaxUint32 {
		r.failf("general.alignment is %d", alignment)
		return h
	}
	data := (int64(r.offset) + alignment - 1) / alignment * alignment
	for i := range h.Tensors {
		h.Tensors[i].offset += data
	}
	return h
}

func (r *reader) value(kind uint64) any {
	switch kind {
	case kindBool:
		return r.number(1) != 0
	case kindFloat32, kindFloat64:
		return r.float(kind)
	case kindString:
		return r.text(maxHeaderBytes, "a string's length")
	case kindArray:
		return r.array(1)
	}
	return r.integer(kind)
}

// array reads one that lies inside depth − 1 others.
func (r *reader) array(depth int) any {
	const maxDepth = 8
	kind, n := r.number(4), r.count(8, maxElements, "an array's length")
	r.elements += n
	if r.elements > maxElements {
		r.failf("its arrays have more than the limit of %d elements", maxElements)
	} else if depth > maxDepth {
		r.failf("arrays are nested more than %d deep", maxDepth)
	}
	switch kind {
	case kindBool:
		return collect(r, n, func() bool { return r.number(1) != 0 })
	case kindFloat32, kindFloat64:
		return collect(r, n, func() float64 { return r.float(kind) })
	case kindString:
		return collect(r, n, func() string { return r.text(maxHeaderBytes, "a string's length") })
	case kindArray:
		return collect(r, n, func() any { return r.array(depth + 1) })
	}
	return collect(r, n, func() int64 { return r.integer(kind) })
}

func collect[T any](r *reader, n int64, next func() T) []T {
	if r.err != nil {
		return nil
	}
	list := make([]T, 0, n) // maxElements bounds what false lengths can cost
	for ; n > 0 && r.err == nil; n-- {
		list = append(list, next())
	}
	return list
}

func (r *reader) float(kind uint64) float64 {
	if kind == kindFloat32 {
		return float64(math.Float32frombits(uint32(r.number(4))))
	}
	return math.Float64frombits(r.number(8))
}

// integer gives the largest int64 for any that is larger still.
func (r *reader) integer(kind uint64) int64 {
	switch width := widths[kind]; kind {
	case kindUint8, kindUint16, kindUint32, kindUint64:
		return int64(min(r.number(width), math.MaxInt64))
	case kindInt8, kindInt16, kindInt32, kindInt64:
		unused := 64 - 8*width
		return int64(r.number(width)) << unused >> unused
	}
	r.failf("unknown metadata type %d", kind)
	return 0
}

// tensor reads one entry of the table. Its offset counts from the start of the data.
func (r *reader) tensor() Tensor {
	t := Tensor{Name: r.text(maxNameBytes, "a name's length")}
	for range r.count(4, 4, "a tensor's number of dimensions") {
		t.Sizes = append(t.Sizes, int(r.count(8, math.MaxInt32, "a tensor's size")))
	}
	t.Type, t.offset = Type(r.number(4)), r.count(8, maxPlace, "a tensor's offset")

	format, ok := t.Type.Format()
	if !ok {
		return t
	}
	block, bytes := format.Block()
	sizes := slices.Concat(t.Sizes, []int{1}) // a scalar has none
	if sizes[0]%block != 0 {
		r.failf("tensor %.80q has rows of %d values, and %v needs a multiple of %d", t.Name, sizes[0], t.Type, block)
	}
	t.Bytes = int64(sizes[0]/block) * int64(bytes)
	for _, size := range sizes[1:] {
		if size > 0 && t.Bytes > maxPlace/int64(size) {
			r.failf("tensor %.80q is larger than any file", t.Name)
		}
		t.Bytes *= int64(size)
	}
	return t
}

// text reads a string piece by piece, so that a false length allocates nothing.
func (r *reader) text(limit int64, what string) string {
	var text strings.Builder
	for left := int(r.count(8, limit, what)); left > 0 && r.err == nil; left -= r.r.Size() {
		text.Write(r.next(min(left, r.r.Size())))
	}
	return text.String()
}

// count reads a number that must not pass limit.
func (r *reader) count(width int, limit int64, what string) int64 {
	n := r.number(width)
	if n > uint64(limit) {
		r.failf("%s is %d; the limit is %d", what, n, limit)
		return 0
	}
	return int64(n)
}

func (r *reader) number(width int) uint64 {
	var word [8]byte
	copy(word[:], r.next(width))
	return binary.LittleEndian.Uint64(word[:])
}

// next returns n bytes, which fit the buffer and are valid until the next read.
func (r *reader) next(n int) []byte {
	r.offset += uint64(n)
	if r.offset > maxHeaderBytes {
		r.failf("longer than the limit of %d MiB", maxHeaderBytes>>20)
	}
	if r.err != nil {
		return nil
	}
	data, err := r.r.Peek(n)
	r.err = err
	if err != nil {
		return nil
	}
	_, r.err = r.r.Discard(n)
	return data
}

func (r *reader) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}
