package kernels

import (
	"fmt"

	"github.com/autotune/autotune/internal/loops"
	"github.com/autotune/autotune/internal/plans"
)

// Softmax sets each row of dst to the softmax of scale·src. The first row covers its first visible columns and
// each later row one more, which is the causal mask of attention. The rest of a row is set to zero, and not read.
// To cover whole rows, pass the number of columns.
//
// Against the exact softmax of the float32 products, an element's error is at most 2e-5 of itself plus 1e-37. As
// in PyTorch, −Inf gives 0, and a row with a NaN, a +Inf or nothing but −Inf gives NaN.
//
// It runs on the calling goroutine, so share out rows or heads with [Parallel]. dst may be src. Softmax panics if
// they overlap in any other way, differ in size or are transposed views, or if visible is below 1.
func Softmax(dst, src Matrix[float32], scale float32, visible int) {
	switch {
	case dst.v.Transposed() || src.v.Transposed():
		panic("kernels: Softmax takes no transposed views")
	case dst.v.Height != src.v.Height || dst.v.Width != src.v.Width:
		panic(fmt.Sprintf("kernels: an input of %d×%d for a result of %d×%d", src.v.Height, src.v.Width, dst.v.Height, dst.v.Width))
	case dst.v.Empty():
		return
	case visible < 1:
		panic(fmt.Sprintf("kernels: a softmax over %d columns", visible))
	case dst != src && sharesElements(dst, src):
		panic(overlapMessage)
	}
	tools := plans.HostTools()
	for i := range dst.v.Height {
		row := dst.v.Line(i)
		n := min(visible, len(row)-i) + i
		loops.Softmax(tools, row[:n], src.v.Line(i)[:n], scale)
		clear(row[n:])
	}
}
