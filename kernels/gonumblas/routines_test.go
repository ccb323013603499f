package gonumblas_test

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels/gonumblas"
)

func eachVectorISA(t *testing.T, test func(t *testing.T)) {
	seen := make(map[micro.VectorTools]bool) // An extension has the routines of its base.
	for _, isa := range slices.Backward(micro.ISAs) {
		if isa.RunsOn(new(plans.Host())) && !seen[isa.VectorTools] {
			seen[isa.VectorTools] = true
			t.Run(isa.Name, func(t *testing.T) {
				gonumblas.UseISA(t, isa)
				test(t)
			})
		}
	}
}

// eachVectorCall makes calls that run on the vector routines alone, with every remainder of a vector
// and with rows longer than the registers hold.
func eachVectorCall(test func(c call)) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, r := range routines {
		if !slices.Contains([]string{"gemv", "ger", "symv", "syr2", "trmv", "trsv", "trmm", "trsm"}, r.name) {
			continue
		}
		for _, letter := range r.types {
			c := call{routine: string(letter) + r.name, parameters: strings.Fields(r.parameters)}
			for i := range 48 {
				m, n := 24+i%7, 40+i+i/44*80
				if r.name == "ger" && i < 36 { // short rows take narrower vectors
					test(c.valid(rng, m, 5+i, 0))
				}
				if !slices.Contains(c.parameters, "side") {
					test(c.valid(rng, m, n, 0))
					continue
				}
				k, side := 2+i%7, pick(rng, blas.Left, blas.Right)
				if m = k; side == blas.Right {
					m, n = n, k
				}
				for c = c.valid(rng, m, n, 0); c.args["side"] != side; {
					c = c.valid(rng, m, n, 0)
				}
				test(c)
			}
		}
	}
}

// The digest is of results that were just compared with gonum's, and holds on every architecture.
func TestInstructionSetsGiveTheSameBits(t *testing.T) {
	eachVectorISA(t, func(t *testing.T) {
		digest := fnv.New64a()
		eachVectorCall(func(c call) {
			var bits []byte
			for _, v := range c.requireSameAsStock(t) {
				bits = binary.LittleEndian.AppendUint64(bits, math.Float64bits(real(marked(v))))
			}
			_, _ = digest.Write(bits)
		})
		if got, want := digest.Sum64(), uint64(0xa5e9a0f5a8ad3bd9); got != want {
			t.Errorf("the digest is %#x, want %#x", got, want)
		}
	})
}

func TestResultsWithoutVectors(t *testing.T) {
	gonumblas.UseISA(t, micro.Portable)
	eachVectorCall(func(c call) { c.requireSameAsStock(t) })
}

func TestSmallGemvLeavesTheRestOfY(t *testing.T) {
	y := []float32{7, 7, 7}
	ours.Sgemv(blas.Trans, 1, 2, 1, []float32{2, 3}, 2, []float32{5}, 1, 0, y, 1)
	if want := []float32{10, 15, 7}; !slices.Equal(y, want) {
		t.Errorf("y = %v, want %v", y, want)
	}
}

func TestNrm2MatchesStock(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for range 3000 {
		scale, x := pick(rng, 1, 1, 0, 1e-30, 1e30, 1e-160, 1e160, 1e-310), make([]float64, 240)
		for i := range x {
			x[i] = scale * rng.NormFloat64()
		}
		x[rng.IntN(len(x))] = pick(rng, 0, scale, scale, math.NaN(), math.Inf(-1))
		n, inc, x32 := rng.IntN(81), pick(rng, 1, 3, -1), narrow(x)
		check := func(name string, got, want, tolerance float64) {
			if got != want && math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > tolerance*min(got, want) {
				t.Fatalf("%s(%d, %v, %d) = %v, want %v", name, n, x, inc, got, want)
			}
		}
		check("Dnrm2", ours.Dnrm2(n, x, inc), stock.Dnrm2(n, x, inc), 1e-14)
		check("Snrm2", float64(ours.Snrm2(n, x32, inc)), float64(stock.Snrm2(n, x32, inc)), 1e-5)
	}
}
