package gonumblas_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
)

// These tests make the same random calls of stock gonum and of ours.

var stock gonum.Implementation

// mended is stock gonum with a Ger that takes negative increments on every architecture.
type mended struct{ gonum.Implementation }

func (mended) Sger(m, n int, alpha float32, x []float32, incX int, y []float32, incY int, a []float32, lda int) {
	plainGer(m, n, alpha, x, incX, y, incY, a, lda)
}

func (mended) Dger(m, n int, alpha float64, x []float64, incX int, y []float64, incY int, a []float64, lda int) {
	plainGer(m, n, alpha, x, incX, y, incY, a, lda)
}

func plainGer[T float32 | float64](m, n int, alpha T, x []T, incX int, y []T, incY int, a []T, lda int) {
	for i := range m {
		for j := range n {
			a[i*lda+j] += alpha * x[max(0, (1-m)*incX)+i*incX] * y[max(0, (1-n)*incY)+j*incY]
		}
	}
}

var routines = []struct{ types, name, parameters string }{
	{"SDCZ", "gemm", "tA tB m n k alpha a lda b ldb beta c ldc"},
	{"SD", "symm", "side uplo m n alpha a lda b ldb beta c ldc"},
	{"SD", "syrk", "uplo tA n k alpha a lda beta c ldc"},
	{"SD", "syr2k", "uplo tA n k alpha a lda b ldb beta c ldc"},
	{"SD", "trmm", "side uplo tA diag m n alpha a lda b ldb"},
	{"SD", "trsm", "side uplo tA diag m n alpha a lda b ldb"},
	{"SD", "gemv", "tA m n alpha a lda x incX beta y incY"},
	{"SD", "ger", "m n alpha x incX y incY a lda"},
	{"SD", "symv", "uplo n alpha a lda x incX beta y incY"},
	{"SD", "syr2", "uplo n alpha x incX y incY a lda"},
	{"SD", "trmv", "uplo tA diag n a lda x incX"},
	{"SD", "trsv", "uplo tA diag n a lda x incX"},
}

// A call has arguments by name. Its scalars and slices are complex128 until they are passed.
type call struct {
	routine    string
	parameters []string
	args       map[string]any
}

func eachRoutine(t *testing.T, test func(t *testing.T, c call, rng *rand.Rand)) {
	for _, r := range routines {
		for _, letter := range r.types {
			c := call{routine: string(letter) + r.name, parameters: strings.Fields(r.parameters)}
			t.Run(c.routine, func(t *testing.T) {
				t.Parallel()
				test(t, c, rand.New(rand.NewPCG(1, uint64(letter))))
			})
		}
	}
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func randomSlice(rng *rand.Rand, n int) []complex128 {
	s := make([]complex128, n)
	for i := range s {
		s[i] = complex(rng.Float64()-0.5, rng.Float64()-0.5)
	}
	return s
}

func randomOptions(rng *rand.Rand) map[string]any {
	return map[string]any{
		"tA": pick(rng, blas.NoTrans, blas.Trans, blas.ConjTrans), "tB": pick(rng, blas.NoTrans, blas.Trans, blas.ConjTrans),
		"side": pick(rng, blas.Left, blas.Right), "uplo": pick(rng, blas.Lower, blas.Upper), "diag": pick(rng, blas.Unit, blas.NonUnit),
		"alpha": pick(rng, 0, 1, 1, -0.7, 0.3+0.6i, 0.3+0.6i), "beta": pick(rng, 0, 1, -0.4, 0.8-0.2i),
		"incX": pick(rng, 1, 3, -1, -2), "incY": pick(rng, 1, 2, -1, -3),
	}
}

// valid returns a legal call, with NaN wherever the routine must not read.
func (c call) valid(rng *rand.Rand, m, n, k int) call {
	c.args = randomOptions(rng)
	c.args["m"], c.args["n"], c.args["k"] = m, n, k
	operand := func(name string, rows, cols int, trans any) []complex128 {
		if trans != blas.NoTrans {
			rows, cols = cols, rows
		}
		stride := max(1, cols) + pick(rng, 0, 3)
		data := randomSlice(rng, rows*stride+cols)
		c.args[name], c.args["ld"+name] = data, stride
		return data
	}
	tA := c.args["tA"]
	switch name := c.routine[1:]; name {
	case "gemm":
		operand("a", m, k, tA)
		operand("b", k, n, c.args["tB"])
	case "syrk", "syr2k":
		m = n
		operand("a", n, k, tA)
		operand("b", n, k, tA)
	case "gemv", "ger":
		operand("a", m, n, blas.NoTrans)
	default:
		if k = m; c.args["side"] == blas.Right || !slices.Contains(c.parameters, "m") {
			k = n
		}
		c.makeTriangle(operand("a", k, k, blas.NoTrans), k)
		operand("b", m, n, blas.NoTrans)
	}
	lenY := m // Exactly, because stock Gemv can clear all of the slice.
	if tA != blas.NoTrans || c.routine[1:] != "gemv" {
		lenY = n
	}
	incY := c.args["incY"].(int)
	c.args["x"], c.args["y"] = randomSlice(rng, 3*max(m, n)), randomSlice(rng, lenY*max(incY, -incY))
	operand("c", m, n, blas.NoTrans)
	for scalar, operands := range map[string][]string{"alpha": {"a", "x"}, "beta": {"c", "y"}} {
		if c.args[scalar] == 0i && slices.Contains(c.parameters, scalar) {
			for _, name := range operands {
				c.args[name] = slices.Repeat([]complex128{cmplx.NaN()}, len(c.args[name].([]complex128)))
			}
		}
	}
	return c
}

// makeTriangle makes a well-conditioned.
func (c call) makeTriangle(a []complex128, n int) {
	unit := c.args["diag"] == blas.Unit && slices.Contains(c.parameters, "diag")
	stride, upper := c.args["lda"].(int), c.args["uplo"] == blas.Upper
	for i := range n {
		for j := range n {
			switch v := &a[i*stride+j]; {
			case i == j && !unit:
				*v++
			case i != j && j > i == upper:
				*v /= complex(math.Sqrt(float64(n)), 0)
			default:
				*v = cmplx.NaN()
			}
		}
	}
}

// on makes the call, and returns all of its slices afterwards, end to end, or else its panic.
func (c call) on(impl any) (memory []complex128, panicked any) {
	method := reflect.ValueOf(impl).MethodByName(c.routine)
	var args []reflect.Value
	for i, name := range c.parameters {
		args = append(args, reflect.ValueOf(convert(c.args[name], reflect.Zero(method.Type().In(i)).Interface())))
	}
	defer func() { panicked = recover() }()
	method.Call(args)
	for _, arg := range args {
		switch s := arg.Interface().(type) {
		case []float32:
			memory = append(memory, each(s, func(v float32) complex128 { return complex(float64(v), 0) })...)
		case []float64:
			memory = append(memory, each(s, func(v float64) complex128 { return complex(v, 0) })...)
		case []complex64:
			memory = append(memory, each(s, func(v complex64) complex128 { return complex128(v) })...)
		case []complex128:
			memory = append(memory, s...)
		}
	}
	return memory, nil
}

func each[From, To any](s []From, f func(From) To) []To {
	out := make([]To, len(s))
	for i, v := range s {
		out[i] = f(v)
	}
	return out
}

// convert returns a copy of value that has the type of like.
func convert(value, like any) any {
	scalar, _ := value.(complex128)
	slice, _ := value.([]complex128)
	switch like.(type) {
	case float32:
		return float32(real(scalar))
	case float64:
		return real(scalar)
	case complex64:
		return complex64(scalar)
	case []float32:
		return each(slice, func(v complex128) float32 { return float32(real(v)) })
	case []float64:
		return each(slice, func(v complex128) float64 { return real(v) })
	case []complex64:
		return each(slice, func(v complex128) complex64 { return complex64(v) })
	case []complex128:
		return slices.Clone(slice)
	}
	return value
}

func (c call) String() string {
	return c.routine + fmt.Sprint(each(c.parameters, func(name string) string {
		if s, ok := c.args[name].([]complex128); ok {
			return fmt.Sprintf("len(%s)=%d", name, len(s))
		}
		return fmt.Sprintf("%s=%v", name, c.args[name])
	}))
}

// marked replaces NaN with a value that no result has.
func marked(v complex128) complex128 {
	if cmplx.IsNaN(v) {
		return 1 << 20
	}
	return v
}

// requireSameAsStock returns the slices after our call.
func (c call) requireSameAsStock(t *testing.T) []complex128 {
	t.Helper()
	got, panicked := c.on(ours)
	if panicked != nil {
		t.Fatalf("%v: %v", c, panicked)
	}
	// Stock gonum reads some of what it should not, so it gets no NaN.
	for name, arg := range c.args {
		if s, ok := arg.([]complex128); ok {
			c.args[name] = each(s, marked)
		}
	}
	want, panicked := c.on(mended{})
	if panicked != nil {
		t.Fatalf("%v: stock gonum: %v", c, panicked)
	}
	tolerance := 1e-11
	if strings.ContainsAny(c.routine, "SC") {
		tolerance = 2e-4
	}
	for i, w := range want {
		if g := marked(got[i]); g != w && cmplx.Abs(g-w) > tolerance*(1+cmplx.Abs(w)) {
			t.Fatalf("%v: element %d is %v, want %v", c, i, got[i], w)
		}
	}
	return got
}

func TestResultsMatchStock(t *testing.T) {
	eachRoutine(t, func(t *testing.T, c call, rng *rand.Rand) {
		size := func() int { return pick(rng, 0, 1, 2, 3, 7, 8, 9, 17, 30, 64, 65, 133, rng.IntN(40)) }
		for range 120 {
			c.valid(rng, size(), size(), size()).requireSameAsStock(t)
		}
	})
}

func TestResultsMatchStockAcrossBlocks(t *testing.T) {
	eachRoutine(t, func(t *testing.T, c call, rng *rand.Rand) {
		sizes := [][3]int{{270, 21, 21}, {21, 270, 21}}
		if name := c.routine[1:]; name == "gemm" {
			sizes = [][3]int{{530, 5, 140}, {5, 530, 140}}
		} else if name == "gemv" || name == "ger" {
			sizes = [][3]int{{4200, 5, 0}, {5, 4200, 0}, {4200, 33, 0}, {33, 4200, 0}}
		}
		for range 8 {
			for _, s := range sizes {
				c.valid(rng, s[0], s[1], s[2]).requireSameAsStock(t)
			}
		}
	})
}

func TestPanicsMatchStock(t *testing.T) {
	eachRoutine(t, func(t *testing.T, c call, rng *rand.Rand) {
		panics := 0
		for range 1000 {
			size := func() int { return pick(rng, 0, 1, 3, 24, 24) } // Some small calls go to gonum.
			c = c.valid(rng, size(), size(), size())
			for range 2 { // With two faults, the order of the checks shows.
				name := pick(rng, c.parameters...)
				switch arg := c.args[name].(type) {
				case int:
					c.args[name] = min(arg, rng.IntN(4)-1)
				case []complex128:
					c.args[name] = arg[:rng.IntN(len(arg)+1)]
				case blas.Transpose, blas.Side, blas.Uplo, blas.Diag:
					c.args[name] = reflect.Zero(reflect.TypeOf(arg)).Interface()
				}
			}
			_, got := c.on(ours)
			_, want := c.on(stock)
			if _, bug := want.(runtime.Error); bug {
				want = nil // Gonum slices some empty operands out of range.
			}
			if got != want {
				t.Fatalf("%v: panic is %v, want %v", c, got, want)
			}
			if got != nil {
				panics++
			}
		}
		if panics < 250 {
			t.Errorf("only %d calls panicked", panics)
		}
	})
}
