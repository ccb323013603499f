package gonumblas_test

import (
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/testblas"
	lapack "gonum.org/v1/gonum/lapack/gonum"
	"gonum.org/v1/gonum/lapack/testlapack"
	"gonum.org/v1/gonum/mat"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/kernels/gonumblas"
)

var ours gonumblas.Implementation

func TestBLASSuites(t *testing.T) {
	t.Run("Dgemm", func(t *testing.T) { testblas.TestDgemm(t, ours) })
	t.Run("Dsymm", func(t *testing.T) { testblas.DsymmTest(t, ours) })
	t.Run("Dsyrk", func(t *testing.T) { testblas.DsyrkTest(t, ours) })
	t.Run("Dsyr2k", func(t *testing.T) { testblas.Dsyr2kTest(t, ours) })
	t.Run("Dtrmm", func(t *testing.T) { testblas.DtrmmTest(t, ours) })
	t.Run("Dtrsm", func(t *testing.T) { testblas.DtrsmTest(t, ours) })
	t.Run("Dgemv", func(t *testing.T) { testblas.DgemvTest(t, ours) })
	t.Run("Dnrm2", func(t *testing.T) { testblas.Dnrm2Test(t, ours) })
	t.Run("Dger", func(t *testing.T) { testblas.DgerTest(t, ours) })
	t.Run("Dsymv", func(t *testing.T) { testblas.DsymvTest(t, ours) })
	t.Run("Dsyr2", func(t *testing.T) { testblas.Dsyr2Test(t, ours) })
	t.Run("Dtrmv", func(t *testing.T) { testblas.DtrmvTest(t, ours) })
	t.Run("Dtrsv", func(t *testing.T) { testblas.DtrsvTest(t, ours) })
	t.Run("Zgemm", func(t *testing.T) { testblas.ZgemmTest(t, ours) })
}

func TestLAPACKSuites(t *testing.T) { runLAPACKSuites(t, ours) }

func TestLAPACKSuitesWithFastMath(t *testing.T) {
	runLAPACKSuites(t, gonumblas.Implementation{Engine: kernels.NewEngine(kernels.Config{FastMath: true})})
}

func runLAPACKSuites(t *testing.T, on gonumblas.Implementation) {
	use(t, on)
	var impl lapack.Implementation
	for name, suite := range map[string]func(*testing.T){
		"Dgetf2": func(t *testing.T) { testlapack.Dgetf2Test(t, impl) },
		"Dgetrf": func(t *testing.T) { testlapack.DgetrfTest(t, impl) },
		"Dgetrs": func(t *testing.T) { testlapack.DgetrsTest(t, impl) },
		"Dgetri": func(t *testing.T) { testlapack.DgetriTest(t, impl) },
		"Dgecon": func(t *testing.T) { testlapack.DgeconTest(t, impl) },
		"Dpotf2": func(t *testing.T) { testlapack.Dpotf2Test(t, impl) },
		"Dpotrf": func(t *testing.T) { testlapack.DpotrfTest(t, impl) },
		"Dpotrs": func(t *testing.T) { testlapack.DpotrsTest(t, impl) },
		"Dpotri": func(t *testing.T) { testlapack.DpotriTest(t, impl) },
		"Dpocon": func(t *testing.T) { testlapack.DpoconTest(t, impl) },
		"Dgeqr2": func(t *testing.T) { testlapack.Dgeqr2Test(t, impl) },
		"Dgeqrf": func(t *testing.T) { testlapack.DgeqrfTest(t, impl) },
		"Dorgqr": func(t *testing.T) { testlapack.DorgqrTest(t, impl) },
		"Dlarft": func(t *testing.T) { testlapack.DlarftTest(t, impl) },
		"Dlatrs": func(t *testing.T) { testlapack.DlatrsTest(t, impl) },
		"Dlatrd": func(t *testing.T) { testlapack.DlatrdTest(t, impl) },
		"Dsytd2": func(t *testing.T) { testlapack.Dsytd2Test(t, impl) },
		"Dlabrd": func(t *testing.T) { testlapack.DlabrdTest(t, impl) },
		"Dtrtri": func(t *testing.T) { testlapack.DtrtriTest(t, impl) },
		"Dlarfb": func(t *testing.T) { testlapack.DlarfbTest(t, impl) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			suite(t)
		})
	}
}

func randomDense(rows, cols int, seed uint64) *mat.Dense {
	rng := rand.New(rand.NewPCG(seed, 0))
	data := make([]float64, rows*cols)
	for i := range data {
		data[i] = rng.NormFloat64()
	}
	return mat.NewDense(rows, cols, data)
}

func randomCovariance(n int) *mat.SymDense {
	var s mat.SymDense
	s.SymOuterK(1/float64(n), randomDense(n, 2*n, 1))
	return &s
}

// requireSmallResidual checks that x solves a·x = b as well as a backward stable method does.
func requireSmallResidual(t *testing.T, a, x, b mat.Matrix) {
	t.Helper()
	use(t, stock)
	var r mat.Dense
	r.Mul(a, x)
	r.Sub(&r, b)
	if residual := mat.Norm(&r, 1) / (mat.Norm(a, 1) * mat.Norm(x, 1)); !(residual < 1e-14) {
		t.Errorf("relative residual is %g", residual)
	}
}

// mat also factorises with other slices of the same matrix as inputs and outputs.
func TestLargeFactorisations(t *testing.T) {
	const n = 523
	a, b, s := randomDense(n, n, 2), randomDense(n, 19, 3), randomCovariance(n)
	type solver = func(x *mat.Dense) error
	for name, c := range map[string]struct {
		a     mat.Matrix
		solve solver
	}{
		"LU":       {a, func(x *mat.Dense) error { var f mat.LU; f.Factorize(a); return f.SolveTo(x, false, b) }},
		"QR":       {a, func(x *mat.Dense) error { var f mat.QR; f.Factorize(a); return f.SolveTo(x, false, b) }},
		"Cholesky": {s, func(x *mat.Dense) error { var f mat.Cholesky; f.Factorize(s); return f.SolveTo(x, b) }},
	} {
		t.Run(name, func(t *testing.T) {
			use(t, ours)
			var x mat.Dense
			if err := c.solve(&x); err != nil {
				t.Fatal(err)
			}
			requireSmallResidual(t, c.a, &x, b)
		})
	}
}

// Substitution leaves a small residual however ill-conditioned the triangle; multiplying by an
// inverse does not.
func TestTrsmIsBackwardStable(t *testing.T) {
	const n, cols = 64, 9
	a := mat.NewTriDense(n, mat.Lower, randomDense(n, n, 4).RawMatrix().Data)
	for i := range n {
		a.SetTri(i, i, a.At(i, i)/20)
	}
	var b mat.Dense
	b.Mul(a, randomDense(n, cols, 5))
	x := mat.DenseCopyOf(&b)
	ours.Dtrsm(blas.Left, blas.Lower, blas.NoTrans, blas.NonUnit, n, cols, 1, a.RawTriangular().Data, n, x.RawMatrix().Data, cols)
	requireSmallResidual(t, a, x, &b)
}
