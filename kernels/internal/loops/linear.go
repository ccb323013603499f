package loops

import (
	"unsafe"

	"github.com/autotune/autotune/kernels/internal/micro"
)

// Linear sets C = alpha·A·B + bias for stored weights B, and may rectify it. bias may be nil.
func (c *Call) Linear(a, panels, out unsafe.Pointer, alpha micro.Scalar, bias unsafe.Pointer, relu bool) {
	p := c.product
	p.A.Data, p.B.Data, p.C.Data, p.Alpha, p.ReLU = a, panels, out, alpha, relu
	if bias != nil {
		p.Bias, p.Beta = bias, c.one
	}
	c.multiply(&p, c.alone())
}
