package kernels

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/profiles"
)

// The digests in this file are of what ggml's reference routines (libggml-base of Ollama 0.24.0)
// and gemma.cpp's SfpCodec and ScaleWeights (commit 3ed403e) give for the same inputs.

func shortDigest(data any) string {
	h := sha256.New()
	if err := binary.Write(h, binary.LittleEndian, data); err != nil {
		panic(err)
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:8])
}

// floatsAroundTies returns every sign, exponent and leading mantissa, with tails on and beside
// the ties of float16 and bfloat16. It leaves out magnitudes above limit, unless that is infinite.
func floatsAroundTies(limit float64) (values []float32) {
	for high := range uint32(1 << 16) {
		for _, low := range []uint32{0, 1, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xffff} {
			if x := math.Float32frombits(high<<16 | low); math.IsInf(limit, 1) || math.Abs(float64(x)) <= limit {
				values = append(values, x)
			}
		}
	}
	return values
}

// awkwardBlocks returns blocks of every scale down to subnormal. Those drawn from few levels are
// full of ties, zeros of either sign, and equal magnitudes; there a fused multiply-add would show.
func awkwardBlocks() (values []float32) {
	source := rand.NewPCG(1, 2)
	for block := range 8000 {
		levels := []uint64{1, 2, 17, 31, 49, 241, 255, 1 << 24}[block%8]
		exponent := 15 - int(source.Uint64()%40)
		if block%7 == 0 {
			exponent -= 125
		}
		for range 32 {
			bits := source.Uint64()
			x := math.Ldexp(float64(bits%levels)/float64(levels), exponent)
			if bits>>63 == 1 && block%5 != 0 {
				x = -x
			}
			values = append(values, float32(x))
		}
	}
	return values
}

func TestCodecsMatchReferences(t *testing.T) {
	floats, blocks := floatsAroundTies(math.Inf(1)), awkwardBlocks()
	for _, test := range []struct {
		format           Format
		values           []float32
		encoded, decoded string
	}{
		{F32, floats, shortDigest(floats), shortDigest(floats)},
		{F16, floats, "27197c818b29534c", "56027f6da215cc87"},
		{BF16, floats, "ae96c0dea745e484", "17a65dd349a6dcdc"},
		{SFP, floatsAroundTies(1.875), "421e499742d6a00c", "baee800737d61cff"},
		{Q8_0, blocks, "5476c80d69e38824", "fdc1f826e04e69de"},
		{Q4_0, blocks, "ec60bdc4ee22e860", "568a690c5ed11492"},
		{Q4_1, blocks, "841c87e0e197aced", "880dabe2786c29ca"},
		{Q5_0, blocks, "c821156f957ab16d", "304a33bb7bafa7db"},
		{Q5_1, blocks, "41bc11e73aff9e63", "b4fb5cb0b48c4d16"},
	} {
		raw, err := Encode(test.format, test.values)
		if got := shortDigest(raw); err != nil || got != test.encoded {
			t.Errorf("Encode(%v): digest %s, error %v; want %s", test.format, got, err, test.encoded)
		}
		values, err := Decode(test.format, raw)
		if got := shortDigest(values); err != nil || got != test.decoded {
			t.Errorf("Decode(%v): digest %s, error %v; want %s", test.format, got, err, test.decoded)
		}
	}
}

// noise returns the SHA-256 digests of 0, 1, 2 and so on, as little-endian uint32.
func noise(size int) (raw []byte) {
	for i := uint32(0); len(raw) < size; i++ {
		sum := sha256.Sum256(binary.LittleEndian.AppendUint32(nil, i))
		raw = append(raw, sum[:]...)
	}
	return raw[:size]
}

// TestDecodeMatchesGGMLOnAnyBytes meets subnormal, infinite and NaN scales too. All NaNs count as equal.
func TestDecodeMatchesGGMLOnAnyBytes(t *testing.T) {
	for format, want := range map[Format]string{
		Q8_0: "5330c1413d18fecf", Q4_0: "b3b62fbbfd849273", Q4_1: "03ce0f803d5d5b10", Q5_0: "17fe663439c5c8cb",
		Q5_1: "5f0b3f3d78398ab1", Q2_K: "7d412ce6e110262e", Q3_K: "d74475355e32ef43", Q4_K: "a691489065f00ae9",
		Q5_K: "b6e1e4c2f2f90c4d", Q6_K: "b14e9f6fad8dad68", IQ4_NL: "e8d6cc15bbc44508", IQ4_XS: "c03eda4af71fa32e",
		MXFP4: "c90827c2142b256f",
	} {
		_, size := format.Block()
		values, err := Decode(format, noise(2000*size))
		for i, x := range values {
			if x != x {
				values[i] = math.Float32frombits(0x7fc00000)
			}
		}
		if got := shortDigest(values); err != nil || got != want {
			t.Errorf("%v: digest %s, error %v; want %s", format, got, err, want)
		}
	}
}

// TestEncodeKeepsTheValues bounds the root-mean-square error on normal values, whose spread differs
// from group to group, at a little over what the format's bits allow an encoder that does not search.
func TestEncodeKeepsTheValues(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	values := make([]float32, 64*256)
	for i := range values[256:] {
		values[256+i] = float32(r.NormFloat64()) * float32(1+i/32%3) / 50
	}
	for format, most := range map[Format]float64{
		Q2_K: 0.37, Q3_K: 0.18, Q4_K: 0.085, Q5_K: 0.042, Q6_K: 0.021, IQ4_NL: 0.09, IQ4_XS: 0.09, MXFP4: 0.125,
	} {
		raw, err := Encode(format, values)
		if err != nil {
			t.Fatal(err)
		}
		decoded, _ := Decode(format, raw)
		var wrong, whole float64
		for i, x := range values {
			wrong, whole = wrong+math.Pow(float64(decoded[i]-x), 2), whole+math.Pow(float64(x), 2)
		}
		if got := math.Sqrt(wrong / whole); !(got <= most) {
			t.Errorf("%v: relative error %.4f, want at most %v", format, got, most)
		}
		if slices.ContainsFunc(decoded[:256], func(x float32) bool { return x != 0 }) {
			t.Errorf("%v: zeros became %v", format, decoded[:256])
		}
	}
}

func TestEncodeScaledSFP(t *testing.T) {
	raw, scale, err := EncodeScaledSFP(awkwardBlocks())
	if got, want := shortDigest(raw), "ea594e73079b3624"; err != nil || got != want || scale != 17476.162 {
		t.Errorf("digest %s, scale %v, error %v; want %s and 17476.162", got, scale, err, want)
	}
	raw, scale, err = EncodeScaledSFP([]float32{1.07, -1.875, 0x1p-7, 0x1p-23, -0x1p-30})
	if want := []byte{0x78, 0xff, 0x40, 0x01, 0x00}; err != nil || scale != 1 || !bytes.Equal(raw, want) {
		t.Errorf("in range: got %x, scale %v, error %v; want %x and 1", raw, scale, err, want)
	}
	if _, scale, err := EncodeScaledSFP(nil); scale != 1 || err != nil {
		t.Errorf("no values: scale %v, error %v", scale, err)
	}
	if _, _, err := EncodeScaledSFP([]float32{3, float32(math.NaN())}); err == nil {
		t.Error("NaN was accepted")
	}
}

func TestEncodeNamesTheValueItCannotHold(t *testing.T) {
	for format, large := range map[Format]float64{
		SFP: 2, Q8_0: 1e7, Q4_0: 1e7, Q4_1: 1e7, Q5_0: 1e7, Q5_1: 1e7, IQ4_NL: 1e7, MXFP4: math.Inf(1),
		Q2_K: 1e9, Q3_K: 1e9, Q4_K: 1e9, Q5_K: 1e9, Q6_K: 1e9, IQ4_XS: 1e9,
	} {
		for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), large, -large} {
			values := make([]float32, 256)
			values[40] = float32(bad)
			if _, err := Encode(format, values); err == nil || !strings.Contains(err.Error(), "value 40 ") {
				t.Errorf("Encode(%v) of %v: error %v", format, bad, err)
			}
		}
	}
}

func TestCodecsRefuseWrongLengthsAndFormats(t *testing.T) {
	for _, format := range []Format{Q4_0, profiles.F64, 200} {
		if _, err := Encode(format, make([]float32, 40)); err == nil {
			t.Errorf("Encode(%v) took 40 values", format)
		}
		if _, err := Decode(format, make([]byte, 40)); err == nil {
			t.Errorf("Decode(%v) took 40 bytes", format)
		}
	}
}
