package main

import (
	"encoding/binary"

	"github.com/autotune/autotune/internal/formats"
)

// NEON multiplies signed bytes, which unsigned codes also are. Without the dot-product extension it
// widens the products to 16 bits, where pairs still fit because activations are never −128.

func (n *neon) byteDotNeeds(bool) dotNeeds {
	if n.sdot {
		return dotNeeds{weights: 1}
	}
	return dotNeeds{weights: 1, temps: 2}
}

func (*neon) prepareWeights([]vec) {}

func (n *neon) loadActivations(dst vec, src mem) {
	if n.sdot {
		n.loadFactor(dst, src)
	} else {
		n.broadcast(dst, src)
	}
}

func (n *neon) byteDot(sum vec, w []vec, a vec, temps []vec, _, first bool) {
	if first {
		n.zero(sum)
	}
	if n.sdot {
		n.word(0x4f80e000, "sdot v%d.4s, v%d.16b, v%d.4b[0]", sum, w[0], a)
		return
	}
	low, high := temps[0], temps[1]
	n.word(0x0e20c000, "smull v%d.8h, v%d.8b, v%d.8b", low, w[0], a)
	n.word(0x4e20c000, "smull2 v%d.8h, v%d.16b, v%d.16b", high, w[0], a)
	n.word(0x4e60bc00, "addp v%d.8h, v%d.8h, v%d.8h", low, low, high)
	n.word(0x4e606800, "sadalp v%d.4s, v%d.8h", sum, low)
}

func (*neon) widenByteDot(vec) {}

// takePiece lets each piece overwrite the stray bits above the one before, so only the last needs a mask.
func (n *neon) takePiece(dst, temp vec, line operand, p formats.Piece, bits int) {
	src := line.(vec)
	if p.To == 0 {
		temp = dst
	}
	if p.From > 0 {
		n.emit("VUSHR $%d, V%d.B16, V%d.B16", p.From, src, temp)
		src = dst
	}
	if p.To > 0 {
		n.emit("VSLI $%d, V%d.B16, V%d.B16", p.To, temp, dst)
	}
	if p.To+p.Width == bits && p.From+p.Width < 8 {
		n.do(and, dst, src, n.constant(everyByte(1<<bits-1)))
	}
}

func (n *neon) lookUpNibbles(x, _ vec, table [16]byte) {
	if n.hoisted[table] == nil {
		r := n.newVecs(1)[0]
		n.divert(&n.prologue, func() {
			for i := range 2 {
				n.emit("MOVD $0x%016x, %s", binary.LittleEndian.Uint64(table[8*i:]), addressTemp)
				n.emit("VMOV %s, V%d.D[%d]", addressTemp, r, i)
			}
		})
		n.hoisted[table] = r
	}
	n.emit("VTBL V%d.B16, [V%d.B16], V%[1]d.B16", x, n.hoisted[table])
}

func (n *neon) loadBytes(dst vec, src mem, signed bool) {
	bits, name := uint32(0x2f00a400), "ushll"
	if signed {
		bits, name = 0x0f00a400, "sshll"
	}
	n.transfer(true, 4, dst, src)
	n.word(bits|8<<16, name+" v%d.8h, v%d.8b, #0", dst, dst)
	n.word(bits|16<<16, name+" v%d.4s, v%d.4h, #0", dst, dst)
}

func (n *neon) shiftRight32(dst, src vec, i int) { n.emit("VUSHR $%d, V%d.S4, V%d.S4", i, src, dst) }
func (n *neon) copyVector(dst, src vec)          { n.emit("VMOV V%d.B16, V%d.B16", src, dst) }

func (n *neon) shiftLanes(x, left, right, temp vec) {
	n.do(sub32, temp, left, right) // a negative count shifts right
	n.word(0x6ea04400, "ushl v%d.4s, v%d.4s, v%d.4s", x, x, temp)
}
