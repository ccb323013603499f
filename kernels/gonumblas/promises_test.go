package gonumblas_test

import (
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/kernels/gonumblas"
)

// atEverySize makes valid calls on both sides of each size limit, with this CPU's vector routines and with none.
func atEverySize(t *testing.T, test func(t *testing.T, c call, rng *rand.Rand)) {
	run := func(t *testing.T) {
		eachRoutine(t, func(t *testing.T, c call, rng *rand.Rand) {
			size := func() int { return pick(rng, 1, 2, 3, 3, 4, 6, 9, 13, 25) }
			for range 200 {
				c = c.valid(rng, size(), size(), size())
				c.args["alpha"], c.args["beta"] = 1+0i, 1+0i
				test(t, c, rng)
			}
		})
	}
	t.Run("host", run)
	gonumblas.UseISA(t, micro.Portable)
	t.Run("portable", run)
}

// change replaces every element of the call's slices. It is told which lie on the diagonal of A.
func (c call) change(f func(name string, v complex128, diagonal bool) complex128) {
	for name, arg := range c.args {
		s, _ := arg.([]complex128)
		for i := range s {
			s[i] = f(name, s[i], name == "a" && i%(c.args["lda"].(int)+1) == 0)
		}
	}
}

func (c call) solves() bool { return strings.HasPrefix(c.routine[1:], "trs") }

func TestZerosHideNoNaNAtAnySize(t *testing.T) {
	atEverySize(t, func(t *testing.T, c call, rng *rand.Rand) {
		c.change(func(string, complex128, bool) complex128 { return complex(1+rng.Float64(), 1) })
		var spoiled []complex128
		for spoiled == nil {
			spoiled, _ = c.args[pick(rng, c.parameters...)].([]complex128)
		}
		spoiled[rng.IntN(len(spoiled))] = cmplx.NaN()
		want, _ := c.on(mended{}) // it meets no zero to skip
		c.change(func(_ string, v complex128, diagonal bool) complex128 {
			if cmplx.IsNaN(v) || diagonal && c.solves() {
				return v
			}
			return 0
		})
		if got, _ := c.on(ours); len(got) == 0 || !slices.Equal(each(got, cmplx.IsNaN), each(want, cmplx.IsNaN)) {
			t.Fatalf("%v: among zeros, a NaN reaches other elements", c)
		}
	})
}

func TestATinyDiagonalOverflowsAtNoSize(t *testing.T) {
	atEverySize(t, func(t *testing.T, c call, _ *rand.Rand) {
		if !c.solves() {
			t.SkipNow()
		}
		tiny := map[byte]complex128{'S': 0x1p-140, 'D': 1e-310}[c.routine[0]] // its inverse is infinite
		c.change(func(name string, _ complex128, diagonal bool) complex128 {
			if name == "a" && !diagonal {
				return 0
			}
			return tiny
		})
		got, _ := c.on(ours)
		if len(got) == 0 || slices.ContainsFunc(got, func(v complex128) bool { return v != 0 && v != tiny && v != 1 }) {
			t.Fatalf("%v gives %v", c, got)
		}
	})
}
