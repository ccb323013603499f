package formats

import (
	"cmp"
	"math"
	"sync"
)

// Integers describes a block of scaled integers. Its i-th value, which is in group g, is
//
//	Scale·Codes[i] + Min                       if the block has no Scales
//	Scale·Scales[g]·Codes[i] − Min·Mins[g]     if it has
//
// and most formats have no Min.
type Integers struct {
	// Scale and Min are float16. A Scale of eight bits is e in 2^(e−128).
	Scale, Min Field
	// Group is the number of values that share one of Scales and Mins: 16, or by default 32.
	Group        int
	Scales, Mins Field
	Codes        Field
	// Table, if set, lists the integers that the codes stand for.
	Table []int8

	values, bytes int
	// levels is the integer that each code stands for.
	levels [256]int8
	routes func() *routes
}

func (q *Integers) complete(values, bytes int) {
	q.values, q.bytes, q.Group = values, bytes, cmp.Or(q.Group, BlockValues)
	for code := range q.levels {
		q.levels[code] = int8(q.Codes.value(byte(code)))
	}
	copy(q.levels[:], q.Table)
	q.routes = sync.OnceValue(q.findRoutes)
}

// HasExponent reports whether Scale is a power of two, and not a float16.
func (q *Integers) HasExponent() bool { return q.Scale.Bits == 8 }

const (
	mostValues = 256
	mostGroups = 16
)

// An Unpacked is a block with each integer in a byte of its own, as it is stored.
type Unpacked [unpackedMin + 2]byte

// The codes come first.
const (
	unpackedScales = mostValues
	unpackedMins   = unpackedScales + mostGroups
	unpackedScale  = unpackedMins + mostGroups
	unpackedMin    = unpackedScale + 2
)

// Level returns the integer that is the i-th value before it is scaled.
func (q *Integers) Level(u *Unpacked, i int) int8 { return q.levels[u[i]] }

// Factors returns what the levels of a group are multiplied by, and what is then added. Both are exact.
func (q *Integers) Factors(u *Unpacked, group int) (scale, add float32) {
	if q.HasExponent() {
		e := int32(u[unpackedScale])
		return math.Float32frombits(uint32(max((e-1)<<23, (e+1)<<21))), 0 // the second serves the two subnormal ones
	}
	scale, add = loadF16(u[unpackedScale:]), loadF16(u[unpackedMin:])
	if q.Scales.Present() {
		scale *= float32(q.Scales.value(u[unpackedScales+group]))
		add *= -float32(u[unpackedMins+group])
	}
	return scale, add
}

func (q *Integers) decode(values []float32, block []byte) {
	var u Unpacked
	q.routes().fromFile.carry(u[:], block, 0)
	q.expand(values, &u)
}

func (q *Integers) expand(values []float32, u *Unpacked) {
	for group := range q.values / q.Group {
		scale, add := q.Factors(u, group)
		if !q.Min.Present() {
			add = math.Float32frombits(1 << 31) // unlike 0, adding −0 changes no sign
		}
		for i := group * q.Group; i < (group+1)*q.Group; i++ {
			values[i] = float32(scale*float32(q.Level(u, i))) + add
		}
	}
}

// BlockValues is the number of activations in a Block.
const BlockValues = 32

// A Block is activations rounded to 8 bits: value = Scale·Q. It serves every quantised format.
type Block struct {
	Q [BlockValues]int8
	// Scale is NaN if any activation is not finite.
	Scale float32
	// Sum is the sum of Q, which multiplies a format's minimum.
	Sum float32
	// Less8 and Less128 are that sum times −8 and −128. They undo the offset of unsigned weights.
	Less8, Less128 int32
	// HalfSums, and the same times −4, are for groups of 16.
	//
	// In a super-block, Sum instead holds two int16: the sum of the block before, and its own. The first of HalfSums
	// holds both halves' in the same way.
	HalfSums  [2]float32
	HalfLess4 [2]int32
}

// SpillBytes is the memory that a quantised tile may need for what does not fit in its registers.
const SpillBytes = 4096
