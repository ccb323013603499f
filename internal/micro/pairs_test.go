package micro

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/autotune/autotune/profiles"
)

// TestPackPairs would notice if ordinary values were left to the slower kernels, which no result shows.
func TestPackPairs(t *testing.T) {
	k, cpu := Lookup("bf16-avx512bf16-6x64"), profiles.ThisCPU()
	if !HasAssembly || !k.ISA.RunsOn(&cpu) {
		t.Skip("this CPU does not multiply pairs")
	}
	for _, c := range []struct {
		value         uint16
		leastExponent int
		want          bool
	}{
		{0x3f80, 100, true}, {0, 100, true}, {0x8000, 100, true}, {0xffc0, 100, true},
		{42 << 7, 100, true}, {42<<7 - 1, 100, false}, {0x8000 | 41<<7, 100, false},
		{1 << 7, 200, true}, {1<<7 - 1, 200, false}, {0x7f00, 0, false},
	} {
		for _, at := range []int{0, 31, 32, 34} {
			src, dst, want := slices.Repeat([]uint16{0x7e00}, 35), slices.Repeat([]uint16{1}, 64), make([]uint16, 64)
			src[at] = c.value
			for i, x := range src {
				want[i^1] = x
			}
			got := k.PackPairs(unsafe.Pointer(&dst[0]), unsafe.Pointer(&src[0]), len(src), c.leastExponent)
			if got != c.want || !slices.Equal(dst, want) {
				t.Errorf("%+v at %d: got %v and %x", c, at, got, dst)
			}
		}
	}
}
