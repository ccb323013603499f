package plans

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/autotune/autotune/profiles"
)

// Swapped returns the problem as the loops see it.
func Swapped(p profiles.Problem, swap bool) profiles.Problem {
	if swap {
		p.M, p.N, p.TransA, p.TransB = p.N, p.M, !p.TransB, !p.TransA
		p.SharedA, p.SharedB = p.SharedB, p.SharedA
	}
	return p
}

// A cacheShape is the geometry of the first-level cache.
type cacheShape struct{ ways, lineBytes int }

// shapeOf takes the usual geometry where the CPU does not say.
func shapeOf(cpu *profiles.CPU) cacheShape {
	return cacheShape{max(cmp.Or(cpu.L1.Ways, 8), 4), max(cpu.L1.LineBytes, lineBytes)}
}

// MostRows returns the most rows of A that a tile should read in place on this machine, for a problem
// as the loops see it.
func MostRows(p profiles.Problem) int { return hostHeuristic().shape.mostRows(&p) }

// mostRows is the number of ways, if the rows of A fall into one set.
func (s cacheShape) mostRows(p *profiles.Problem) int {
	if p.Aliased && !p.TransA || p.Op == profiles.Weights && profiles.Aliases(p.M, 4*p.K) {
		return s.ways
	}
	return math.MaxInt
}

// Work returns a problem's cost in float32 multiply-adds. An element that is read or written
// counts as eight, which is about what moving it costs.
func Work(p profiles.Problem) float64 {
	m, n, k := float64(p.M), float64(p.N), float64(p.K)
	work := max(m*n*k, 8*(m*k+k*n+m*n)) * float64(max(p.Batch, 1))
	if p.Type == profiles.F64 {
		return 2 * work
	}
	return work
}

// elementType returns the type that a problem is computed in.
func elementType(p profiles.Problem) profiles.Type { return p.Types()[2] }

// ElementBytes returns the size of the values that a problem is computed in.
func ElementBytes(p profiles.Problem) int {
	if p.Type == profiles.F64 {
		return 8
	}
	return 4
}

// IsSmall reports whether a product of the caller's matrices is so small, about a microsecond, that a
// kernel of the Small form serves it. An empty one is not.
func IsSmall(m, n, k int) bool {
	const mostMultiplies = 40 << 10
	return uint((m-1)|(n-1)|(k-1)) < 1<<16 && int64(m)*int64(n)*int64(k) <= mostMultiplies
}

// SkipsDispatch reports whether a problem is a single small product, which an engine runs by rule without
// looking for a plan, unless an entry names its exact sizes.
func SkipsDispatch(p profiles.Problem) bool {
	return p.Op == profiles.MatMul && !p.HalfB() && IsSmall(p.M, p.N, p.K)
}

// LeastDotDepth is the K below which nothing is summed in the Dot form.
const LeastDotDepth = 16

// UsesDot reports whether a product of the caller's matrices, with elements of a size, is summed in the
// Dot form, and if so whether swapped. The form decides the bits, so this rule must never depend on the
// plan or the CPU.
func UsesDot(m, n, k int, transA, transB bool, size int) (dot, swap bool) {
	if k < LeastDotDepth {
		return false, false
	}
	return deepUsesDot(m, n, k, transA, transB, size)
}

func deepUsesDot(m, n, k int, transA, transB bool, size int) (dot, swap bool) {
	// The deeper the product, the less it costs to fold the lanes of each sum.
	thin, both := 2*(bits.Len(uint(k))-4), !transA && transB
	if both { // the Outer form would have to transpose one operand, which pays once the other fills a vector
		thin = min(thin, lineBytes/size-1)
	} else { // here the Dot form has to transpose the thin one
		thin = min(thin, max(lineBytes/2/size-1, 4))
	}
	fewCols, fewRows := n <= thin && !transA, m <= thin && transB
	return fewCols || fewRows || both && k >= 128 && max(m, n) <= 24, fewRows && (!fewCols || m < n)
}

// isDense reports whether a problem multiplies the caller's own matrices.
func isDense(p profiles.Problem) bool { return p.Op == profiles.MatMul || p.Op == profiles.BatchMatMul }

// SumsByDots reports whether a problem needs a kernel of the Dot form. No other problem can use one.
func SumsByDots(p profiles.Problem) bool {
	dot, _ := usesDot(p)
	return dot
}

func usesDot(p profiles.Problem) (dot, swap bool) {
	if !isDense(p) {
		return false, false
	}
	return UsesDot(p.M, p.N, p.K, p.TransA, p.TransB, ElementBytes(p))
}
