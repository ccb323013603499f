package main

import (
	"math"
	"slices"

	"github.com/autotune/autotune/internal/formats"
)

// A byteDotMachine adds the products of four bytes of weights and four signed bytes of activations
// to each 32-bit lane. The weights are signed bytes, or else unsigned and below 128.
type byteDotMachine interface {
	byteDotNeeds(signed bool) dotNeeds
	// prepareWeights fills the registers of a vector of signed weights, given the first.
	prepareWeights(w []vec)
	loadActivations(dst vec, src mem)
	// byteDot starts the sum if first is set.
	byteDot(sum vec, w []vec, a vec, temps []vec, signed, first bool)
	// widenByteDot turns a narrow sum into one of 32 bits.
	widenByteDot(sum vec)

	// takePiece puts a piece of codes of so many bits in place in dst. Pieces come in order.
	takePiece(dst, temp vec, line operand, p formats.Piece, bits int)
	// lookUpNibbles replaces each byte, which is below 16, by an entry of the table.
	lookUpNibbles(x, temp vec, table [16]byte)
	// loadBytes loads a byte into each lane.
	loadBytes(dst vec, src mem, signed bool)
	shiftRight32(dst, src vec, n int)
	// shiftLanes shifts each lane of x left or right by the counts in the same lanes, of which one is zero.
	shiftLanes(x, left, right, temp vec)
	copyVector(dst, src vec)
}

type dotNeeds struct {
	// weights is the number of registers that a vector of weights takes, and temps those of a product.
	weights, temps int
	// flipped says that signed weights must have their top bit flipped, which adds 128 to them.
	flipped bool
	// narrow says that a lane's sum is two of 16 bits.
	narrow bool
}

// codes says how a machine multiplies the codes of a format.
type codes struct {
	needs  dotNeeds
	signed bool
	// offset is what the bytes that are multiplied exceed the levels by.
	offset int
	// run is the number of quads that one sum can take without overflow.
	run int

	// spare are the temporaries that an outer product leaves.
	spare []vec
	// lines, if there are registers for them, keep a line of each vector from one quad to the next.
	// held is the number of that line, from one.
	lines []vec
	held  []int
}

func (g gen) codesOf(q *formats.Integers) codes {
	const smallLevel = 16
	c, largest := codes{signed: q.Codes.Signed, offset: q.Codes.Offset, run: q.Group / 4}, 1<<q.Codes.Bits-1
	if q.Table != nil {
		if c.signed = slices.Min(q.Table) < -smallLevel; !c.signed {
			c.offset, largest = smallLevel, smallLevel+int(slices.Max(q.Table))
		}
	}
	if c.needs = g.byteDotNeeds(c.signed); c.needs.flipped {
		c.offset = 128
	}
	for c.needs.narrow && c.run*2*largest*math.MaxInt8 > math.MaxInt16 {
		c.run /= 2
	}
	return c
}

// loadCodes loads a quad of the v-th vector's columns, as bytes.
func (t *quantisedTile) loadCodes(dst []vec, v, quad int) {
	x, temp := dst[0], t.spare[0]
	if t.Codes.Bits == 8 {
		if line := t.w.at(v, t.slice+t.LineAt(quad), 4); t.needs.flipped {
			t.do(xor, x, t.constant(everyByte(0x80)), t.source(x, line))
		} else {
			t.load(x, line)
		}
	} else {
		for _, p := range t.Pieces(quad) {
			t.takePiece(x, temp, t.line(temp, v, p.Line), p, t.Codes.Bits)
		}
	}
	if t.Table != nil {
		var table [16]byte
		for code, level := range t.Table {
			table[code] = byte(int(level) + t.offset)
		}
		t.lookUpNibbles(x, temp, table)
	}
	if t.signed {
		t.prepareWeights(dst)
	}
}

func (t *quantisedTile) line(temp vec, v, line int) operand {
	src := t.w.at(v, t.slice+t.LineAt(line), 4)
	if t.lines == nil {
		return t.source(temp, src)
	}
	if t.held[v] != line+1 {
		t.held[v] = line + 1
		t.load(t.lines[v], src)
	}
	return t.lines[v]
}
