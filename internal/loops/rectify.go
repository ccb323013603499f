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
	s := newShared(c)
	if s.job.Skip(c.skips) {
		rectify(c.tools, dst, x, y, n)
	} else {
		s.product = product{N: n, A: Grid{x, 0, 4}, B: Grid{y, 0, 4}, C: Grid{dst, 0, 4}}
		s.job.Work = (*ranges)(s)
		s.job.Run(nil)
	}
	s.recycle()
}

// ranges is the work of a threaded Rectify.
type ranges shared

func (s *ranges) Do(task int, _ pool.Thread) {
	p := &s.product
	if j, n := share(task, s.job.Tasks, p.N, micro.Granule); n > 0 {
		rectify(s.call.tools, p.C.at(0, j), p.A.at(0, j), p.B.at(0, j), n)
	}
}

func rectify(tools *micro.Tools, dst, x, y unsafe.Pointer, n int) {
	const callValues = 32 << 10
	var args micro.Args
	for i := 0; i < n; i += args.K {
		routine, count := tools.Rectify, min(n-i, callValues)&^(micro.Granule-1)
		if count == 0 {
			routine, count = micro.Portable.Rectify, n-i
		}
		args.A, args.B, args.C, args.K = unsafe.Add(x, 4*i), unsafe.Add(y, 4*i), unsafe.Add(dst, 4*i), count
		routine.Call(&args)
	}
}
