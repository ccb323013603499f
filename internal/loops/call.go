package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/profiles"
)

// A Call is a plan bound to the strides of its operands. It lacks only their addresses and the scalars.
type Call struct {
	Plan
	options pool.Options
	product product
	// small and route serve a plan of the Small form, in place of the loops.
	small *Small
	route Route
}

// Strides counts the elements from one stored row of each operand to the next.
type Strides struct{ A, B, C int }

// Bind makes c the call of a plan that has been fitted to the problem.
func (c *Call) Bind(p profiles.Problem, plan profiles.Plan, strides Strides, options pool.Options) {
	c.compile(p, plan, strides)
	c.options, c.small = options, nil
	sizes := p.Sizes()
	c.product = product{
		M: p.M, N: p.N, K: p.K,
		A: strided(strides.A, sizes[0], p.TransA), B: strided(strides.B, sizes[1], p.TransB), C: strided(strides.C, sizes[2], false),
	}
	if c.stored {
		c.product.B = Grid{Row: c.layout.StepBytes, Col: c.layout.PanelBytes(p.K) / micro.PanelCols}
	}
	if plan.Swap {
		c.product.swap()
	}
	if c.kernel.Form == micro.Small {
		c.small = SmallOf(c.kernel)
		c.route = c.small.Route(new(c.smallArgs(&c.product)), p.TransA, p.TransB)
	}
}

func strided(stride, size int, transposed bool) Grid {
	if transposed {
		return Grid{Row: size, Col: stride * size}
	}
	return Grid{Row: stride * size, Col: size}
}

func (c *Call) smallArgs(p *product) micro.SmallArgs {
	return micro.SmallArgs{
		A: p.A.Data, B: p.B.Data, C: p.C.Data, Alpha: p.Alpha, Beta: p.Beta, Scaled: p.Alpha ^ c.small.One,
		Rows: p.M, Cols: p.N, K: p.K, ARow: p.A.Row, ACol: p.A.Col, BRow: p.B.Row, BCol: p.B.Col, CRow: p.C.Row,
	}
}

// Multiply sets C = alpha·A·B + beta·C for each of count products, which lie steps apart.
func (c *Call) Multiply(a, b, out unsafe.Pointer, alpha, beta micro.Scalar, count int, steps Steps) {
	if c.Swap {
		a, b, steps.A, steps.B = b, a, steps.B, steps.A
	}
	p := c.product
	p.A.Data, p.B.Data, p.C.Data, p.Alpha, p.Beta = a, b, out, alpha, beta
	if count == 1 && c.small == nil {
		c.multiply(&p, c.alone())
		return
	}
	c.multiplyBatch(&p, count, steps)
}
