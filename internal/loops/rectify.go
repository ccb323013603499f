package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/pool"
)

// Rectify sets the float32 values of dst to 0 where x is at most 0, and to y elsewhere. That is ReLU
// when y is x, and its input gradient when y is the output gradient.
func (c *Call) Rectify(dst, x, y unsafe.Pointer) {
	n := c.product.N
	if c.alone() {
		rectify(c.tools, dst, x, y, n)
		return
	}
	t := newTeam(c)
	if t.job.Skip(c.skips) {
		rectify(c.tools, dst, x, y, n)
	} else {
		t.product = product{N: n, A: Matrix{x, 0, 4}, B: Matrix{y, 0, 4}, C: Matrix{dst, 0, 4}}
		t.job.Work = (*stretches)(t)
		t.job.Run(nil)
	}
	t.recycle()
}

// stretches is the work of a threaded Rectify.
type stretches team

func (t *stretches) Do(task int, _ pool.Thread) {
	p := &t.product
	if _, j, _, n := t.call.Grid.Rectangle(task, 1, p.N); n > 0 {
		rectify(t.call.tools, p.C.at(0, j), p.A.at(0, j), p.B.at(0, j), n)
	}
}

func rectify(tools *micro.Tools, dst, x, y unsafe.Pointer, n int) {
	const callValues = 32 << 10
	var args micro.Args
	for i := 0; i < n; i += args.K {
		routine := tools.Rectify
		args.K = min(n-i, callValues) &^ (micro.Granule - 1)
		if args.K == 0 {
			routine = micro.Portable.Rectify
			args.K = n - i
		}
		args.A = unsafe.Add(x, 4*i)
		args.B = unsafe.Add(y, 4*i)
		args.C = unsafe.Add(dst, 4*i)
		routine.Call(&args)
	}
}
