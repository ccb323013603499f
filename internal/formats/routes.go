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

func aligned(bit int) location { return location{word{offset: bit / 32 * 4}, bit % 32} }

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
	fileToPanel                 Arrangement
}

func (q *Integers) findRoutes() *routes {
	var file, padded, unpacked, panel []location
	pad := -(q.Codes.at(0, 0) / 8) & 3 // so that the words of the file are quads
	add := func(f Field, count, start int, inPanel func(i, bit int) location) {
		for i := range count {
			for bit := range f.Bits {
				at := f.at(i, bit)
				offset := min(max((at/8+pad)&^3-pad, 0), q.bytes-4)
				file, padded = append(file, location{word{offset: offset}, at - 8*offset}), append(padded, aligned(at+8*pad))
				unpacked, panel = append(unpacked, aligned(8*(start+i)+bit)), append(panel, inPanel(i, bit))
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
	return &routes{
		newRoute(file, unpacked), newRoute(unpacked, file), newRoute(panel, unpacked),
		Arrangement{pad, (pad + q.bytes + 3) / 4, targetsOf(newRoute(padded, panel))},
	}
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

// An Arrangement says how a block of a file becomes a column of a step.
type Arrangement struct {
	// After Pad bytes that do not matter, the block lies within so many Words of 32 bits.
	Pad, Words int
	Targets    []Target
}

// A Target is a part of a step that has Size bytes for each column, and the bits that go there.
type Target struct {
	Offset, Size int
	Moves        []Move
}

// A Move shifts a word of the block left, or right if Shift is negative, and keeps the bits of Mask.
type Move struct {
	Word, Shift int
	Mask        uint32
}

// Arrangement returns the way from a file to a panel.
func (q *Integers) Arrangement() *Arrangement { return &q.routes().fileToPanel }

func targetsOf(r route) (targets []Target) {
	for i, m := range r {
		if i == 0 || m.to != r[i-1].to {
			targets = append(targets, Target{Offset: m.to.offset, Size: m.to.stride})
		}
		t := &targets[len(targets)-1]
		t.Moves = append(t.Moves, Move{m.from.offset / 4, m.rotation, m.mask})
	}
	return targets
}
