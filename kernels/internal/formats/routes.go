package formats

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math/bits"
	"slices"
)

// A block in a file, unpacked, and in a panel is the same bits in three orders. The ways between
// them are worked out from the format's description, so no format has code of its own for them.

// A word is 32 bits or fewer that are read and written together.
type word struct {
	offset int
	// stride, in a panel, is the size of the word, and the distance to the next column's.
	stride int
}

type location struct {
	word
	bit int
}

// A move takes the bits that go from one word to another by the same rotation.
type move struct {
	from, to word
	rotation int
	mask     uint32 // after the rotation
}

// A route is the moves that carry a whole block, in the order of their destinations.
type route []move

// carry adds the bits of src, or of a column of it, to dst.
func (r route) carry(dst, src []byte, col int) {
	for i := range r {
		m := &r[i]
		x := bits.RotateLeft32(binary.LittleEndian.Uint32(src[m.from.offset+col*m.from.stride:]), m.rotation) & m.mask
		to := dst[m.to.offset:]
		binary.LittleEndian.PutUint32(to, binary.LittleEndian.Uint32(to)|x)
	}
}

type routes struct {
	fromFile, toFile, fromPanel route
	fileToPanel                 *arrangement
}

func (q *Integers) findRoutes() *routes {
	var file, unpacked, panel []location
	phase := q.Codes.at(0, 0) / 8 % 4 // so that the words of the file are quads
	add := func(f Field, count, start int, inPanel func(i, bit int) location) {
		for i := range count {
			for bit := range f.Bits {
				at := f.at(i, bit)
				offset := min(max((at/8-phase)&^3+phase, 0), q.bytes-4)
				file = append(file, location{word{offset: offset}, at - 8*offset})
				at = 8*(start+i) + bit
				unpacked = append(unpacked, location{word{offset: at / 32 * 4}, at % 32})
				panel = append(panel, inPanel(i, bit))
			}
		}
	}
	slice := func(value int) int { return q.HeadBytes() + value/BlockValues*q.SliceBytes() }
	groups, perSlice := q.values/q.Group, BlockValues/q.Group
	add(q.Scale, 1, unpackedScale, func(_, bit int) location { return location{word{0, q.Scale.Bits / 8}, bit} })
	add(q.Min, 1, unpackedMin, func(_, bit int) location { return location{word{q.MinAt(), 2}, bit} })
	add(q.Scales, groups, unpackedScales, func(g, bit int) location {
		return location{word{slice(g*q.Group) + q.ScalesAt(g%perSlice), 1}, bit}
	})
	add(q.Mins, groups, unpackedMins, func(g, bit int) location {
		offset, first := q.MinsAt(g % perSlice)
		return location{word{slice(g*q.Group) + offset, 1}, first + bit}
	})
	add(q.Codes, q.values, 0, func(i, bit int) location {
		pieces := q.Pieces(i % BlockValues / 4)
		p := pieces[slices.IndexFunc(pieces, func(p Piece) bool { return bit < p.To+p.Width })]
		return location{word{slice(i) + q.LineAt(p.Line), 4}, i%4*8 + p.From + bit - p.To}
	})
	return &routes{newRoute(file, unpacked), newRoute(unpacked, file), newRoute(panel, unpacked), newArrangement(newRoute(file, panel))}
}

func newRoute(from, to []location) (r route) {
	masks := make(map[move]uint32)
	for i := range from {
		masks[move{from: from[i].word, to: to[i].word, rotation: to[i].bit - from[i].bit}] |= 1 << to[i].bit
	}
	for _, m := range slices.SortedFunc(maps.Keys(masks), func(a, b move) int { return cmp.Compare(a.to.offset, b.to.offset) }) {
		m.mask = masks[m]
		r = append(r, m)
	}
	return r
}
