package kernels_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"unsafe"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/probe"
)

// This file restates the documented order of summation in scalar code, as the tests' reference.

// vectorised says that the kernels under test fuse their multiply-adds.
var vectorised = probe.Kernels(plans.Host())[0].ISA != "go"

// fma returns a·b + c, rounded as the kernels under test round it.
func fma[T kernels.Float](a, b, c T) T {
	switch {
	case !vectorised:
		return T(a*b) + c
	case unsafe.Sizeof(a) == 8:
		return T(math.FMA(float64(a), float64(b), float64(c)))
	}
	// The product is exact in float64. Rounding the sum to odd makes the second rounding harmless.
	product, addend := float64(float64(a)*float64(b)), float64(c)
	sum := product + addend
	virtual := sum - product
	lost := (product - (sum - virtual)) + (addend - virtual)
	if (lost > 0 || lost < 0) && math.Float64bits(sum)&1 == 0 {
		sum = math.Nextafter(sum, math.Inf(int(math.Copysign(1, lost))))
	}
	return T(sum)
}

// addChains returns an element of C, given the sum of each range of K.
func addChains[T kernels.Float](alpha, beta, c T, k, chain int, sum func(from, to int) T) T {
	for from := 0; from < k; from += chain {
		switch s := sum(from, min(from+chain, k)); {
		case from > 0:
			c = fma(alpha, s, c)
		case beta == 0:
			c = alpha * s
		default:
			c = fma(alpha, s, T(beta*c))
		}
	}
	return c
}

func chainSum[T kernels.Float](a, b []T) (sum T) {
	for k := range a {
		sum = fma(a[k], b[k], sum)
	}
	return sum
}

func laneSum[T kernels.Float](a, b []T) (sum T) {
	lanes, whole := make([]T, 16), len(a)
	if vectorised {
		lanes = lanes[:64/unsafe.Sizeof(sum)]
		whole -= whole % len(lanes)
	}
	for k := range whole {
		lanes[k%len(lanes)] = fma(a[k], b[k], lanes[k%len(lanes)])
	}
	for i := 0; i < len(lanes) && whole < len(a); i++ { // the rest go to the last lanes, and zeros to the others
		if k := len(a) - len(lanes) + i; k >= whole {
			lanes[i] = fma(a[k], b[k], lanes[i])
		} else {
			lanes[i] += 0
		}
	}
	if !vectorised {
		for _, lane := range lanes {
			sum += lane
		}
		return sum
	}
	for ; len(lanes) > 1; lanes = lanes[:len(lanes)/2] {
		for i := range len(lanes) / 2 {
			lanes[i] += lanes[i+len(lanes)/2]
		}
	}
	return lanes[0]
}

// element returns one element of a product, from its row of A and its column of B.
func element[T kernels.Float](p profiles.Problem, alpha T, a, b []T, beta, c T) T {
	thin, nt := 0, p.Trans() == "NT"
	for k := 16; k <= p.K; k *= 2 {
		thin += 2
	}
	switch f32 := unsafe.Sizeof(c) == 4; {
	case nt && f32:
		thin = min(thin, 15)
	case nt || f32:
		thin = min(thin, 7)
	default:
		thin = min(thin, 4)
	}
	if p.Op == profiles.MatMul && (p.N <= thin && !p.TransA || p.M <= thin && p.TransB || nt && p.K >= 128 && p.M <= 24 && p.N <= 24) {
		return addChains(alpha, beta, c, p.K, 4096, func(from, to int) T { return laneSum(a[from:to], b[from:to]) })
	}
	return addChains(alpha, beta, c, p.K, 256, func(from, to int) T { return chainSum(a[from:to], b[from:to]) })
}

func sameBits[T kernels.Float](a, b T) bool {
	return math.Float64bits(float64(a)) == math.Float64bits(float64(b)) || a != a && b != b
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// uniform returns values in [−1, 1), the same ones on every architecture.
func uniform[T kernels.Float](r *rand.Rand, n int) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = T(int32(r.Uint32())) / (1 << 31)
	}
	return values
}

// A grid is a matrix between guard pages, with NaN between its rows.
type grid[T kernels.Float] struct {
	kernels.Matrix[T]
	data       []T
	rows, cols int
	// rowStep and colStep are in elements.
	rowStep, colStep int
}

func newGrid[T kernels.Float](r *rand.Rand, pages *guardedPages, rows, cols int, transposed bool) grid[T] {
	height, width := rows, cols
	if transposed {
		height, width = cols, rows
	}
	stride := width + pick(r, 0, 0, 1, 7)
	data := guarded[T](pages, (height-1)*stride+width, r.IntN(4) > 0)
	for i, value := range uniform[T](r, len(data)) {
		if data[i] = value; i%stride >= width {
			data[i] = T(math.NaN())
		}
	}
	if transposed {
		return grid[T]{kernels.Strided(height, width, stride, data).T(), data, rows, cols, 1, stride}
	}
	return grid[T]{kernels.Strided(height, width, stride, data), data, rows, cols, stride, 1}
}

func (g grid[T]) row(i int) []T {
	row := make([]T, g.cols)
	for j := range row {
		row[j] = g.data[i*g.rowStep+j*g.colStep]
	}
	return row
}

func (g grid[T]) col(j int) []T {
	g.cols, g.rowStep, g.colStep = g.rows, g.colStep, g.rowStep
	return g.row(j)
}

func (g grid[T]) fill(value T) {
	for i := range g.data {
		g.data[i] = value
	}
}

func compare[T kernels.Float](t *testing.T, got, want []T, context ...any) {
	t.Helper()
	for i := range want {
		if !sameBits(got[i], want[i]) {
			t.Fatalf("%v: element %d of %d is %v, want %v", context, i, len(want), got[i], want[i])
		}
	}
}

// randomPlan sets every choice at random, without regard to speed.
func randomPlan(r *rand.Rand, kernel string) profiles.Plan {
	coin := func() bool { return r.IntN(2) == 0 }
	return profiles.Plan{
		Kernel: kernel, KC: pick(r, 4, 8, 16, 256, 512, 1024, 8192), MC: pick(r, 1, 13, 48, 999), NC: pick(r, 1, 50, 128, 999),
		PackA: coin(), PackB: coin(), Swap: coin(), Down: coin(), Prefetch: pick(r, 0, 8), Lookahead: coin(),
		Threads: pick(r, 1, 1, 2, 3), Split: profiles.Split(r.IntN(5)), Tasks: pick(r, 1, 2, 5), Across: r.IntN(4),
		Share: coin(), RowsFirst: coin(), ColumnsA: coin(), PrefetchA: pick(r, 0, 4), NoPrefetchC: coin(),
	}
}

func TestRandomPlansVaryEveryField(t *testing.T) {
	r := seeded(1)
	for field := range reflect.TypeFor[profiles.Plan]().Fields() {
		seen := make(map[any]bool)
		for range 50 {
			seen[reflect.ValueOf(randomPlan(r, pick(r, "one", "another"))).FieldByIndex(field.Index).Interface()] = true
		}
		if len(seen) < 2 {
			t.Errorf("randomPlan does not vary %s, so no test runs it", field.Name)
		}
	}
}

// scaled returns how many cases to run, fewer under emulation.
func scaled(cases int) int {
	if testing.Short() {
		return max(cases/10, 2)
	}
	return cases
}
