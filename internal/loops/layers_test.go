package loops

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/profiles"
)

// Sharing does not change the bits, so this test does what package kernels forbids: the middle layer
// overwrites the activations, and the last must still see them as they were rounded for the first.
func TestLayersRoundOnce(t *testing.T) {
	const size = 32
	layer := func(format profiles.Type, a, c []float32, fill byte) Layer {
		p := profiles.Problem{M: 1, N: size, K: size, Op: profiles.Weights, Type: format, TransB: true}
		var call Call
		call.Bind(new(plans.Schedule(profiles.Shape{Problem: p}, plans.Heuristic(p, plans.Host(), 1))), pool.Options{})
		panels := slices.Repeat([]byte{fill}, size/micro.PanelCols*micro.LayoutOf(format).PanelBytes(size))
		return call.Layer(unsafe.Pointer(&a[0]), unsafe.Pointer(&panels[0]), 0, unsafe.Pointer(&c[0]), call.one, Fused{})
	}
	a, first, last := slices.Repeat([]float32{1}, size), make([]float32, size), make([]float32, size)
	RunLayers([]Layer{layer(profiles.Q8_0, a, first, 0x3c), layer(profiles.F32, a, a, 0), layer(profiles.Q8_0, a, last, 0x3c)}, nil)
	if a[0] != 0 || first[0] == 0 || !slices.Equal(first, last) {
		t.Errorf("activations %v gave %v and then %v", a, first, last)
	}
}
