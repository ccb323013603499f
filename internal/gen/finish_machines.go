package main

// These make x86 and neon a finishMachine.

func (x *x86) keepBits(r gpr, mask int) { x.put("ANDQ", mask, r) }

func (x *x86) subtract(dst, a vec, b operand) { x.put("VSUBPS", b, a, dst) }

func (x *x86) multiplyAdd(v, factor vec, addend operand) { x.put("VFMADD213PS", addend, factor, v) }

// atLeast relies on the maximum being its last source when either is NaN.
func (x *x86) atLeast(v vec, limit operand) { x.put("VMAXPS", v, limit.(vec), v) }

func (x *x86) atLeastNegative(v vec, limit operand) { x.put("VPMINUD", limit, v, v) }

func (n *neon) keepBits(r gpr, mask int) { n.emit("AND $%d, %s", mask, r) }

func (n *neon) subtract(dst, a vec, b operand) {
	n.word(0x4ea0d400, "fsub v%d.4s, v%d.4s, v%d.4s", dst, a, b.(vec))
}

// multiplyAdd goes by way of a spare register, as NEON's result replaces the addend.
func (n *neon) multiplyAdd(v, factor vec, addend operand) {
	const key = "addend"
	if n.hoisted[key] == nil {
		n.hoisted[key] = n.newVecs(1)[0]
	}
	sum := n.hoisted[key].(vec)
	n.do(or, sum, addend, addend)
	n.do(fma, sum, v, factor)
	n.do(or, v, sum, sum)
}

func (n *neon) atLeast(v vec, limit operand) {
	n.word(0x4e20f400, "fmax v%d.4s, v%d.4s, v%d.4s", v, v, limit.(vec))
}

func (n *neon) atLeastNegative(v vec, limit operand) { n.atLeast(v, limit) }
