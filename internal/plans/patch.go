package plans

import (
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/profiles"
)

// stride returns the bytes between stored rows of a width. A problem says only whether some alias.
func (t *tally) stride(width int) int {
	bytes := min(width, 1<<24) * int(t.size)
	if !t.p.Aliased && isDense(t.p) && profiles.Aliases(2, bytes) {
		return bytes + lineBytes
	}
	return bytes
}

// splitShare returns the share of vectors that straddle two lines, in rows so far apart.
func (t *tally) splitShare(stride int) float64 {
	vector := t.kernel.ISA.VectorBytes
	return float64(max(vector-stride&-stride, 0)) / float64(t.shape.lineBytes)
}

// A patch is so many runs of bytes that lie a stride apart.
type patch struct {
	rows, run float64
	stride    int
}

// contiguous reports whether the runs are as good as one.
func (p patch) contiguous() bool { return p.run+lineBytes > float64(p.stride) }

// bytes returns the size of the lines that the runs touch.
func (p patch) bytes() float64 {
	switch {
	case p.contiguous():
		return p.rows * p.run
	case p.stride%lineBytes != 0:
		return p.rows * (p.run + lineBytes)
	}
	return p.rows * max(p.run, lineBytes)
}

// room returns how much of a cache the runs take. A stride with a large power of two uses few of its sets.
func (p patch) room() float64 {
	return max(p.bytes(), p.rows*float64(min(p.stride&-p.stride, pageBytes)))
}

// jumps returns the runs that the hardware does not foresee, since it fetches ahead only within a page.
func (p patch) jumps() float64 {
	if p.contiguous() {
		return 0
	}
	return p.rows * min(float64(p.stride)/(pageBytes/2), 1)
}

// storedA returns m×k of A where the caller has it, and storedB k×n of B.
func (t *tally) storedA(m, k int) patch {
	if t.p.TransA {
		return patch{float64(k), float64(m) * t.size, t.stride(t.p.M)}
	}
	return patch{float64(m), float64(k) * t.size, t.stride(t.p.K)}
}

func (t *tally) storedB(k, n int) patch {
	switch {
	case t.p.Op == profiles.Weights:
		return patch{1, float64(k) * float64(n) * t.bytesOfB(), 1}
	case t.p.TransB:
		return patch{float64(n), float64(k) * t.size, t.stride(t.p.K)}
	}
	return patch{float64(k), float64(n) * t.size, t.stride(t.p.N)}
}

// readA returns m×k of A as the micro-kernel reads it, and readB k×n of B.
func (t *tally) readA(m, k int) patch {
	switch {
	case !t.plan.PackA:
		return t.storedA(m, k)
	case t.plan.ColumnsA:
		return patch{float64(k), float64(m) * t.size, t.mc*int(t.size) | lineBytes}
	case t.kernel.Form == micro.Panels && (micro.Quantised(t.p.Type) || t.kernel.MultipliesPairs()):
		return patch{1, float64(m) * float64(k) * 2, 1}
	}
	return patch{1, float64(m) * float64(k) * t.size, 1}
}

func (t *tally) readB(k, n int) patch {
	if t.plan.PackB {
		return patch{1, float64(k) * float64(n) * t.size, 1}
	}
	return t.storedB(k, n)
}
