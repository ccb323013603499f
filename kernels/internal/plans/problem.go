package plans

import (
	"math"

	"github.com/autotune/autotune/profiles"
)

// Swapped returns the problem as the loops see it.
func Swapped(p profiles.Problem, swap bool) profiles.Problem {
	if swap {
		p.M, p.N, p.TransA, p.TransB = p.N, p.M, !p.TransB, !p.TransA
	}
	return p
}

// MostRows returns the most rows of A that a tile should read in place, for a problem as the loops
// see it. If they fall into one set of the first-level cache, they must not outnumber its ways.
func MostRows(p profiles.Problem) int {
	const ways = 8
	if p.Aliased && !p.TransA || p.Op == profiles.Weights && profiles.Aliases(p.M, 4*p.K) {
		return ways
	}
	return math.MaxInt
}

// Work returns a problem's cost in float32 multiply-adds. An element that is read or written
// counts as eight, which is about what moving it costs.
func Work(p profiles.Problem) float64 {
	m, n, k := float64(p.M), float64(p.N), float64(p.K)
	work := max(m*n*k, 8*(m*k+k*n+m*n))
	if p.Type == profiles.F64 {
		return 2 * work
	}
	return work
}

// ElementBytes returns the size of the values that a problem is computed in.
func ElementBytes(p profiles.Problem) int {
	if p.Type == profiles.F64 {
		return 8
	}
	return 4
}
