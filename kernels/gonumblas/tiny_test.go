package gonumblas_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/kernels/gonumblas"
)

// BenchmarkTiny times the three ways into a small product.
func BenchmarkTiny(b *testing.B) {
	x, y, out := make([]float32, 300), make([]float32, 300), make([]float32, 300)
	for i := range x {
		x[i], y[i] = rand.Float32(), rand.Float32()
	}
	for _, s := range []struct {
		m, n, k int
		transB  bool
	}{{2, 2, 2, false}, {7, 7, 7, false}, {3, 8, 4, true}, {24, 10, 3, true}, {4, 64, 2, true}, {7, 2, 40, false}} {
		va, vb, vc, tB, ldb := kernels.Dense(s.m, s.k, x), kernels.Dense(s.k, s.n, y), kernels.Dense(s.m, s.n, out), blas.NoTrans, s.n
		if s.transB {
			vb, tB, ldb = kernels.Dense(s.n, s.k, y).T(), blas.Trans, s.k
		}
		name := fmt.Sprintf("%dx%dx%d-N%c/", s.m, s.n, s.k, tB)
		b.Run(name+"gonumblas", func(b *testing.B) {
			var impl blas.Float32 = gonumblas.Implementation{}
			for range b.N {
				impl.Sgemm(blas.NoTrans, tB, s.m, s.n, s.k, 1, x, s.k, y, ldb, 0, out, s.n)
			}
		})
		b.Run(name+"kernels", func(b *testing.B) {
			for range b.N {
				kernels.MatMul(vc, va, vb)
			}
		})
		b.Run(name+"prepared", func(b *testing.B) {
			p := kernels.Prepare(nil, 1, va, vb, 0, vc)
			for range b.N {
				p.Run(out, x, y)
			}
		})
	}
}
