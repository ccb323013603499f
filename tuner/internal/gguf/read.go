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

const (
	maxHeaderBytes = 64 << 20
	maxEntries     = 1 << 16 // tensors, and metadata keys
	maxNameBytes   = 1024
	maxPlace       = 1 << 60 // a tensor's offset, and its length, so that their sums cannot overflow
)

// The types of metadata.
const (
	kindUint8, kindInt8, kindUint16, kindInt16, kindUint32, kindInt32 = 0, 1, 2, 3, 4, 5
	kindFloat32, kindBool, kindString, kindArray                      = 6, 7, 8, 9
	kindUint64, kindInt64, kindFloat64                                = 10, 11, 12
)

var widths = map[uint64]int{
	kindUint8: 1, kindInt8: 1, kindBool: 1, kindUint16: 2, kindInt16: 2,
	kindUint32: 4, kindInt32: 4, kindFloat32: 4, kindUint64: 8, kindInt64: 8, kindFloat64: 8,
}

// Read reads the header at the start of a file. It needs none of the data, and never seeks.
func Read(file io.Reader) (Header, error) {
	r := &reader{r: bufio.NewReader(file)}
	h := r.header()
	if errors.Is(r.err, io.EOF) {
		r.err = errors.New("the file is cut short")
	}
	if r.err != nil {
		return Header{}, fmt.Errorf("GGUF header: %w", r.err)
	}
	return h, nil
}

// A reader reads the parts of a header. After the first error it returns zeros.
type reader struct {
	r      *bufio.Reader
	offset uint64
	err    error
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

	h := Header{Integers: map[string]int64{}, Floats: map[string]float64{}, Strings: map[string]string{}}
	for ; keys > 0 && r.err == nil; keys-- {
		r.keyAndValue(&h)
	}
	for ; tensors > 0 && r.err == nil; tensors-- {
		h.Tensors = append(h.Tensors, r.tensor())
	}

	alignment, stated := h.Integers["general.alignment"]
	if !stated {
		alignment = 32
	} else if alignment < 1 || alignment > math.MaxUint32 {
		r.failf("general.alignment is %d", alignment)
		return h
	}
	data := (int64(r.offset) + alignment - 1) / alignment * alignment
	for i := range h.Tensors {
		h.Tensors[i].Offset += data
	}
	return h
}

func (r *reader) keyAndValue(h *Header) {
	key := r.text(maxNameBytes, "a name's length")
	switch kind := r.number(4); kind {
	case kindUint8, kindUint16, kindUint32, kindUint64, kindBool:
		h.Integers[key] = int64(min(r.number(widths[kind]), math.MaxInt64))
	case kindInt8, kindInt16, kindInt32, kindInt64:
		unused := 64 - 8*widths[kind]
		h.Integers[key] = int64(r.number(widths[kind])) << unused >> unused
	case kindFloat32:
		h.Floats[key] = float64(math.Float32frombits(uint32(r.number(4))))
	case kindFloat64:
		h.Floats[key] = math.Float64frombits(r.number(8))
	case kindString:
		h.Strings[key] = r.text(maxHeaderBytes, "a string's length")
	default:
		r.skipValues(kind, 1, 0)
	}
}

// tensor reads one entry of the table. Its offset counts from the start of the data.
func (r *reader) tensor() Tensor {
	t := Tensor{Name: r.text(maxNameBytes, "a name's length")}
	for range r.count(4, 4, "a tensor's number of dimensions") {
		t.Sizes = append(t.Sizes, int(r.count(8, math.MaxInt32, "a tensor's size")))
	}
	t.Type, t.Offset = Type(r.number(4)), r.count(8, maxPlace, "a tensor's offset")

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

// skipValues skips n metadata values of one type, inside depth arrays.
func (r *reader) skipValues(kind, n uint64, depth int) {
	const maxDepth = 8
	width, isNumber := widths[kind]
	switch {
	case isNumber:
		r.skip(n * uint64(width))
	case kind == kindString:
		for ; n > 0 && r.err == nil; n-- {
			r.skip(r.number(8))
		}
	case kind != kindArray:
		r.failf("unknown metadata type %d", kind)
	case depth == maxDepth:
		r.failf("arrays are nested more than %d deep", maxDepth)
	default:
		for ; n > 0 && r.err == nil; n-- {
			kind := r.number(4)
			r.skipValues(kind, uint64(r.count(8, maxHeaderBytes, "an array's length")), depth+1)
		}
	}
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
	var data []byte
	if r.err == nil {
		data, r.err = r.r.Peek(n)
	}
	if r.skip(uint64(n)); r.err != nil {
		return nil
	}
	return data
}

func (r *reader) skip(n uint64) {
	if n > maxHeaderBytes-r.offset {
		r.failf("longer than the limit of %d MiB", maxHeaderBytes>>20)
	}
	if r.err == nil {
		r.offset += n
		_, r.err = r.r.Discard(int(n))
	}
}

func (r *reader) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}
