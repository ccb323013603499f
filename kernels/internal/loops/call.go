package loops

import (
	"unsafe"

	"github.com/autotune/autotune/kernels/internal/micro"
	"github.com/autotune/autotune/kernels/internal/plans"
	"github.com/autotune/autotune/kernels/internal/pool"
	"github.com/autotune/autotune/profiles"
)

const (
	// smallWork is the number of multiply-adds up to which the operands fit the nearest caches.
	smallWork = 256 << 10
	// mostListed is the most runs that a call lists.
	mostListed = 8
)

// A Call is a plan bound to the strides of its operands. It lacks only their addresses and the scalars.
type Call struct {
	// listed is all the runs of a small problem that needs no scratch memory, for which the loops
	// would cost more than the arithmetic.
	listed []listedRun
	Plan
	options pool.Options
	product product
}

type listedRun struct {
	tile micro.Routine
	// a, b and c are the offsets of the first tile.
	a, b, c int
	args    micro.Args
}

// Strides counts the elements from one stored row of each operand to the next.
type Strides struct{ A, B, C int }

// Bind prepares a plan that has been fitted to the problem.
func Bind(p profiles.Problem, plan profiles.Plan, strides Strides, options pool.Options) Call {
	c := Call{options: options}
	c.compile(p, plan, strides)
	c.product = product{
		M: p.M, N: p.N, K: p.K,
		A: strided(strides.A, c.size, p.TransA), B: strided(strides.B, c.size, p.TransB), C: strided(strides.C, c.size, false),
	}
	if c.bf16Input {
		c.product.A = strided(strides.A, 2, false)
	}
	if c.stored {
		c.product.B = Grid{Row: c.layout.StepBytes, Col: c.layout.PanelBytes(p.K) / micro.PanelCols}
	}
	if plan.Swap {
		c.product.swap()
	}
	if p.Op == profiles.MatMul && c.areas.CallerBytes == 0 && plans.Work(p) < smallWork && p.K <= c.chain {
		c.listRuns()
	}
	return c
}

func strided(stride, size int, transposed bool) Grid {
	if transposed {
		return Grid{Row: size, Col: stride * size}
	}
	return Grid{Row: stride * size, Col: size}
}

func (c *Call) listRuns() {
	p := &c.product
	c.cover(p.M, p.N, func(r run) {
		c.listed = append(c.listed, listedRun{r.tile, p.A.offset(r.i, 0), p.B.offset(0, r.j), p.C.offset(r.i, r.j), micro.Args{
			Rows: r.rows, Cols: r.cols, K: p.K, Tiles: r.count,
			ARow: p.A.Row, ACol: p.A.Col, ANext: p.A.offset(r.di, 0),
			BRow: p.B.Row, BCol: p.B.Col, BNext: p.B.offset(0, r.dj),
			CRow: p.C.Row, CNext: p.C.offset(r.di, r.dj),
		}})
	})
	if len(c.listed) > mostListed {
		c.listed = nil
	}
}

// Multiply sets C = alpha·A·B + beta·C.
func (c *Call) Multiply(a, b, out unsafe.Pointer, alpha, beta micro.Scalar) {
	if c.Swap {
		a, b = b, a
	}
	if alone := c.alone(); !alone || c.listed == nil {
		p := c.product
		p.A.Data, p.B.Data, p.C.Data, p.Alpha, p.Beta = a, b, out, alpha, beta
		c.multiply(&p, alone)
		return
	}
	for i := range c.listed {
		r := &c.listed[i]
		args := r.args
		args.A, args.B, args.C = unsafe.Add(a, r.a), unsafe.Add(b, r.b), unsafe.Add(out, r.c)
		args.Alpha, args.Beta, args.Scaled = alpha, beta, alpha^c.one
		r.tile.Call(&args)
	}
}
