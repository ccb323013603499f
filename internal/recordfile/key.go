package recordfile

// Key is a call: its kind, M, N and K, and the row strides of A, B and C.
type Key [7]uint64

// The low bits of a kind say how far its slot has got. Every key has those of Ready.
const (
	free    = 0
	claimed = 1 // a writer is filling in the key, or died doing so
	Ready   = 3
)

// The flags of a kind.
const (
	TransA = 1 << (2 + iota)
	TransB
	BF16Input
	Aliased
	SharedA
	SharedB
)

// FastMath is one more flag, in the byte after the type. The rest of that byte is zero.
const FastMath = 1 << 24

// Where a kind holds its numbers.
const (
	OpShift    = 8
	TypeShift  = 16
	BatchShift = 32
)

// Cost estimates a call's time, in floating-point operations. Thin products are bound by their
// operands, and tiny ones by the call itself. It is rough, but the same on every machine.
func (k *Key) Cost() float64 {
	const perElement, perCall = 8, 1000
	m := float64(k[1])
	n := float64(k[2])
	depth := float64(k[3])
	products := float64(max(k[0]>>BatchShift, 1))
	return products*(2*m*n*depth+perElement*(m*depth+depth*n+m*n)) + perCall
}

// hash is the same in every process, so that they all count a key in the same slot.
func (k *Key) hash() (h uint64) {
	for _, word := range k {
		h = (h + word) * goldenRatio
	}
	return h >> 48 // the top bits depend on all the others
}
