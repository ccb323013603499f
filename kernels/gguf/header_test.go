package gguf

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/autotune/autotune/kernels/gguf/gguftest"
	"github.com/autotune/autotune/profiles"
)

var (
	longText = strings.Repeat("0123456789", 1000)
	sample   = gguftest.File(3, 10,
		"general.alignment", uint32(kindUint32), uint32(1<<14),
		"negative", uint32(kindInt16), int16(-2),
		"byte", uint32(kindUint8), uint8(200),
		"truth", uint32(kindBool), true,
		"single", uint32(kindFloat32), float32(.5),
		"double", uint32(kindFloat64), .1,
		"list", uint32(kindArray), uint32(kindString), uint64(2), "a", "bc",
		"numbers", uint32(kindArray), uint32(kindInt8), uint64(2), int8(-1), int8(7),
		"nested", uint32(kindArray), uint32(kindArray), uint64(2), uint32(kindBool), uint64(1), true, uint32(kindFloat32), uint64(1), float32(2),
		"text", uint32(kindString), longText,
		gguftest.Tensor("experts", 12, 512, 3, 2),
		"scalar", uint32(0), uint32(30), uint64(1<<14),
		"lacked", uint32(1), uint64(256), uint32(16), uint64(2<<14))
)

func TestRead(t *testing.T) {
	got, err := ReadHeader(strings.NewReader(sample))
	want := Header{
		Metadata: map[string]any{
			"general.alignment": int64(1 << 14), "negative": int64(-2), "byte": int64(200), "truth": true, "single": .5, "double": .1,
			"text": longText, "list": []string{"a", "bc"}, "numbers": []int64{-1, 7}, "nested": []any{[]bool{true}, []float64{2}},
		},
		Tensors: []Tensor{
			{"experts", []int{512, 3, 2}, 12, 12 * 144, 1 << 14, nil},
			{"scalar", nil, 30, 2, 2 << 14, nil},
			{"lacked", []int{256}, 16, 0, 3 << 14, nil},
		},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got error %v and %.300v", err, got)
	}
}

func TestDataStartsAtAMultipleOf32(t *testing.T) {
	for nameLength, want := range map[int]int64{7: 64, 8: 64, 9: 96} { // the rest of the header is 56 bytes
		h, err := ReadHeader(strings.NewReader(gguftest.File(1, 0, gguftest.Tensor(longText[:nameLength], 0, 1))))
		if err != nil || h.Tensors[0].offset != want {
			t.Errorf("a name of %d bytes: error %v and %v, want offset %d", nameLength, err, h.Tensors, want)
		}
	}
}

func TestTypes(t *testing.T) {
	formats := map[Type]profiles.Type{
		0: profiles.F32, 1: profiles.F16, 2: profiles.Q4_0, 3: profiles.Q4_1, 6: profiles.Q5_0, 7: profiles.Q5_1,
		8: profiles.Q8_0, 10: profiles.Q2_K, 11: profiles.Q3_K, 12: profiles.Q4_K, 13: profiles.Q5_K, 14: profiles.Q6_K,
		20: profiles.IQ4_NL, 23: profiles.IQ4_XS, 30: profiles.BF16, 39: profiles.MXFP4,
	}
	for typ := range Type(64) {
		want, wantOK := formats[typ]
		if got, ok := typ.Format(); ok != wantOK || ok && got != want {
			t.Errorf("%v has the format %v, %v", typ, got, ok)
		}
	}
	for typ, want := range map[Type]string{40: "NVFP4", 41: "Q1_0", 42: "Q2_0", 43: "type 43"} {
		if typ.String() != want {
			t.Errorf("got %v, want %s", typ, want)
		}
	}
}

func TestErrors(t *testing.T) {
	const array, huge = uint32(kindArray), uint64(1 << 62)
	file, tensor := gguftest.File, gguftest.Tensor
	nested := bytes.Repeat([]byte(gguftest.LittleEndian(array, uint64(1))), 100)
	for want, file := range map[string]string{
		"does not start with":  "m,n,k\n1,2,3\n",
		"version 1 ":           Magic + "\x01\x00\x00\x00",
		"big-endian":           Magic + "\x00\x00\x00\x03",
		"cut short":            sample[:len(sample)-1],
		"number of tensors":    file(huge, 0),
		"number of keys":       file(0, huge),
		"name's length":        file(0, 1, huge),
		"string's length":      file(0, 1, "key", uint32(kindString), huge),
		"limit of 64 MiB":      file(0, 1, "key", uint32(kindString), strings.Repeat("x", 64<<20)),
		"comes twice":          file(0, 2, "key", uint32(kindBool), false, "key", uint32(kindBool), true),
		"4194304 elements":     file(0, 1, "key", array, array, uint64(2), uint32(kindBool), uint64(maxElements)),
		"array's length":       file(0, 1, "key", array, uint32(kindUint64), huge),
		"nested":               file(0, 1, "key", array, nested),
		"metadata type 13":     file(0, 1, "key", uint32(13)),
		"alignment is 0":       file(0, 1, "general.alignment", uint32(kindUint32), uint32(0)),
		"number of dimensions": file(1, 0, tensor("w", 0, 1, 1, 1, 1, 1)),
		"tensor's size":        file(1, 0, tensor("w", 0, huge, 2)),
		"tensor's offset":      file(1, 0, "w", uint32(0), uint32(0), huge),
		"multiple of 256":      file(1, 0, tensor("w", 12, 896, 2)),
		"larger than any file": file(1, 0, tensor("w", 0, 1<<30, 1<<30, 1<<30)),
	} {
		if _, err := ReadHeader(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
}
