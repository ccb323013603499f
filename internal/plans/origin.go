package plans

import "github.com/autotune/autotune/profiles"

// An origin is the share of some data that comes from beyond each level of cache.
type origin [levels]float64

var fromMemory = origin{1, 1, 1}

// after returns the origin of data that was last used so many bytes of other data ago. A cache starts
// to miss well before it is full, as its sets fill unevenly, and the last sooner still, as others use it too.
func (m *Model) after(bytes float64) (o origin) {
	for i, start := range [levels]float64{0.5, 0.5, 0.1} {
		share := bytes*m.perByte[i] - start
		if share <= 0 {
			break
		} else if o[i] = 1; share < 1 {
			o[i] = share
		}
	}
	return o
}

// bytesOfB returns the size of a value of B, as the loops read it.
func (t *tally) bytesOfB() float64 {
	if isDense(t.p) {
		return t.size
	}
	values, bytes := t.p.Type.Block()
	return float64(bytes) / float64(values)
}

func (t *tally) wholeBytes() (a, b, c float64) {
	p := &t.p
	m, n, k, products := float64(p.M), float64(p.N), float64(p.K), float64(max(p.Batch, 1))
	a, b, c = m*k*t.size, k*n*t.bytesOfB(), m*n*t.size*products
	if !p.SharedA {
		a *= products
	}
	if !p.SharedB {
		b *= products
	}
	return a, b, c
}

// locate works out where the operands lie, from the bytes that one thread and that all of them use.
func (t *tally) locate(own, all float64, state profiles.CacheState) {
	warm := t.after(own)
	warm[2] = t.after(all)[2]
	t.homeA, t.homeB, t.homeC, t.again = warm, warm, warm, warm
	if t.p.Batch > 1 {
		t.again = t.after(all / float64(t.p.Batch))
	}
	switch {
	case state == profiles.Cold:
		t.homeA, t.homeB, t.homeC = fromMemory, fromMemory, fromMemory
	case state == profiles.ColdWeights && t.plan.Swap:
		t.homeA = fromMemory
	case state == profiles.ColdWeights:
		a, _, c := t.wholeBytes()
		t.homeA, t.homeB, t.homeC = t.after(a+c), fromMemory, t.after(a+c)
	}
}
