package schedule

import (
	"math/bits"

	"github.com/autotune/autotune/profiles"
)

// Swapped returns the problem as the loops see it, which with swap set is Cᵀ = Bᵀ·Aᵀ.
func Swapped(p profiles.Problem, swap bool) profiles.Problem {
	if swap {
		p.M, p.N = p.N, p.M
		p.TransA, p.TransB = !p.TransB, !p.TransA
		p.SharedA, p.SharedB = p.SharedB, p.SharedA
	}
	return p
}

// IsDense reports whether a problem multiplies the caller's own matrices.
func IsDense(p *profiles.Problem) bool {
	return p.Op == profiles.MatMul || p.Op == profiles.BatchMatMul
}

// ElementBytes returns the size of the values that a problem is computed in.
func ElementBytes(p *profiles.Problem) int {
	if p.Type == profiles.F64 {
		return 8
	}
	return 4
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

// IsSmall reports whether a product of the caller's matrices is so small, about a microsecond, that a
// kernel of the Small form serves it. An empty one is not.
func IsSmall(m, n, k int) bool {
	const mostMultiplies = 40 << 10
	cannotOverflow := uint((m-1)|(n-1)|(k-1)) < 1<<16
	return cannotOverflow && int64(m)*int64(n)*int64(k) <= mostMultiplies
}

// SkipsDispatch reports whether a problem is a single small product, which an engine runs by rule without
// looking for a plan, unless an entry names its exact sizes.
func SkipsDispatch(p profiles.Problem) bool {
	return p.Op == profiles.MatMul && !p.HalfB() && IsSmall(p.M, p.N, p.K)
}

// LeastDotDepth is the K below which nothing is summed in the Dot form.
const LeastDotDepth = 16

// UsesDot reports whether a problem is summed in the Dot form, and if so whether swapped. The form decides
// the bits, so this rule must never depend on the plan or the CPU. docs/library.md has it as a table.
func UsesDot(p *profiles.Problem) (dot, swap bool) {
	if !IsDense(p) || p.K < LeastDotDepth {
		return false, false
	}
	return deepUsesDot(p.M, p.N, p.K, p.TransA, p.TransB, ElementBytes(p))
}

// SumsByDots reports whether a problem needs a kernel of the Dot form. No other problem can use one.
func SumsByDots(p profiles.Problem) bool {
	dot, _ := UsesDot(&p)
	return dot
}

// deepUsesDot is [UsesDot] for elements of a size, and a K of at least [LeastDotDepth].
func deepUsesDot(m, n, k int, transA, transB bool, size int) (dot, swap bool) {
	// A result of up to mostSide rows and columns counts as thin from a K of leastDepth.
	const mostSide, leastDepth = 24, 128
	// The deeper the product, the less it costs to fold the lanes of each sum.
	thin := 2 * (bits.Len(uint(k)) - 4)
	bothAlongK := !transA && transB
	if bothAlongK { // the Outer form would have to transpose one operand, which pays once the other fills a vector
		thin = min(thin, LineBytes/size-1)
	} else { // here the Dot form has to transpose the thin one
		thin = min(thin, max(LineBytes/2/size-1, 4))
	}
	fewCols := n <= thin && !transA
	fewRows := m <= thin && transB
	smallResult := bothAlongK && k >= leastDepth && max(m, n) <= mostSide
	return fewCols || fewRows || smallResult, fewRows && (!fewCols || m < n)
}
