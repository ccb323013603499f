package plans

import (
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// A region is rows of memory, each of rowBytes, that lie a stride apart.
type region struct {
	rows, rowBytes float64
	stride         int
}

// unbroken returns a region of one row.
func unbroken(bytes float64) region { return region{rows: 1, rowBytes: bytes, stride: 1} }

// contiguous reports whether the rows are as good as one.
func (r region) contiguous() bool { return r.rowBytes+lineBytes > float64(r.stride) }

// bytes returns the size of the cache lines that the rows touch.
func (r region) bytes() float64 {
	switch {
	case r.contiguous():
		return r.rows * r.rowBytes
	case r.stride%lineBytes != 0:
		return r.rows * (r.rowBytes + lineBytes)
	}
	return r.rows * max(r.rowBytes, lineBytes)
}

// footprint returns how much of a cache the rows take. A stride with a large power of two uses few of its sets.
func (r region) footprint() float64 {
	alignment := min(r.stride&-r.stride, pageBytes)
	return max(r.bytes(), r.rows*float64(alignment))
}

// strideMisses returns the rows whose start the hardware does not prefetch, since it does so only within a page.
func (r region) strideMisses() float64 {
	if r.contiguous() {
		return 0
	}
	return r.rows * min(float64(r.stride)/(pageBytes/2), 1)
}

// stride returns the bytes between stored rows of a width. A problem says only whether some alias.
func (c *counter) stride(width int) int {
	const widest = 1 << 24 // whose bytes fit in 32 bits
	bytes := min(width, widest) * int(c.size)
	padded := !c.Problem.Aliased && schedule.IsDense(&c.Problem) && profiles.Aliases(2, bytes)
	if padded {
		return bytes + lineBytes
	}
	return bytes
}

// stored returns so many rows and columns of an operand whose stored rows have a width.
func (c *counter) stored(rows, cols, width int) region {
	return region{rows: float64(rows), rowBytes: float64(cols) * c.size, stride: c.stride(width)}
}

// storedA returns m×k of A where the caller has it.
func (c *counter) storedA(m, k int) region {
	if c.Problem.TransA {
		return c.stored(k, m, c.Problem.M)
	}
	return c.stored(m, k, c.Problem.K)
}

// storedB returns k×n of B where the caller has it.
func (c *counter) storedB(k, n int) region {
	switch {
	case c.Problem.Op == profiles.Weights:
		return unbroken(float64(k) * float64(n) * c.bytesOfB())
	case c.Problem.TransB:
		return c.stored(n, k, c.Problem.K)
	}
	return c.stored(k, n, c.Problem.N)
}

// bytesOfB returns the size of a value of B, as the loops read it.
func (c *counter) bytesOfB() float64 {
	if schedule.IsDense(&c.Problem) {
		return c.size
	}
	values, bytes := c.Problem.Type.Block()
	return float64(bytes) / float64(values)
}

// activationBytes returns about the size of an activation, as a kernel of the Panels form reads it.
func activationBytes(k *micro.Kernel) int {
	if micro.Quantised(k.Type) || k.MultipliesPairs() {
		return 2
	}
	return 4
}

// readA returns m×k of A as the micro-kernel reads it.
func (c *counter) readA(m, k int) region {
	switch {
	case !c.Plan.PackA:
		return c.storedA(m, k)
	case c.Plan.ColumnsA:
		return region{rows: float64(k), rowBytes: float64(m) * c.size, stride: c.mc*int(c.size) | lineBytes}
	case c.kernel.Form == micro.Panels:
		return unbroken(float64(m) * float64(k) * float64(activationBytes(c.kernel)))
	}
	return unbroken(float64(m) * float64(k) * c.size)
}

// readB returns k×n of B as the micro-kernel reads it.
func (c *counter) readB(k, n int) region {
	if c.Plan.PackB {
		return unbroken(float64(k) * float64(n) * c.size)
	}
	return c.storedB(k, n)
}
