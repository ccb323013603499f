package main

import (
	"bytes"
	"fmt"

	"github.com/autotune/autotune/internal/formats"
)

// x86 multiplies unsigned bytes by signed ones. With VNNI, signed weights are offset by 128. Without
// it the products are added in pairs into 16 bits, which that offset would saturate, so the weights
// give their sign to the activations. Unsigned codes are small enough for several pairs to stay in 16 bits.

const everyWordOne = 0x00010001

// dstOrBoth is the truth table of dst | a&b.
const dstOrBoth = 0xf8

func (x *x86) byteDotNeeds(signed bool) dotNeeds {
	switch {
	case x.vnni:
		return dotNeeds{weights: 1, flipped: signed}
	case signed:
		return dotNeeds{weights: 2, temps: 1}
	}
	return dotNeeds{weights: 1, temps: 1, narrow: true}
}

func (x *x86) prepareWeights(w []vec) {
	if !x.vnni {
		x.put("VPABSB", w[0], w[1])
	}
}

func (x *x86) loadActivations(dst vec, src mem) { x.broadcast(dst, src) }

func (x *x86) byteDot(sum vec, w []vec, a vec, temps []vec, signed, first bool) {
	if x.vnni {
		if first {
			x.zero(sum)
		}
		x.put("VPDPBUSD", a, w[0], sum)
		return
	}
	product, add := temps[0], "VPADDW"
	if first {
		product = sum
	}
	if signed {
		x.copySign(product, a, w[0])
		x.put("VPMADDUBSW", product, w[1], product)
		x.put("VPMADDWD", x.constant(everyWordOne), product, product)
		add = "VPADDD"
	} else {
		x.put("VPMADDUBSW", a, w[0], product)
	}
	if !first {
		x.put(add, product, sum, sum)
	}
}

// copySign sets dst to a, negated where the byte of sign is negative.
func (x *x86) copySign(dst, a, sign vec) {
	if !x.wide() {
		x.put("VPSIGNB", sign, a, dst)
		return
	}
	x.put("VPMOVB2M", sign, "K2")
	x.put("VMOVUPS", a, dst)
	x.put("VPSUBB", a, x.constant(0).(vec), "K2", dst)
}

func (x *x86) widenByteDot(sum vec) { x.put("VPMADDWD", x.constant(everyWordOne), sum, sum) }

// inRegister returns src as a register, loading it into temp if it has to.
func (x *x86) inRegister(temp vec, src operand) vec {
	if m, ok := src.(mem); ok {
		x.load(temp, m)
		return temp
	}
	return src.(vec)
}

func (x *x86) takePiece(dst, temp vec, line operand, p formats.Piece, _ int) {
	mask := x.constant(everyByte((1<<p.Width - 1) << p.To))
	if p.To == 0 {
		temp = dst
	}
	if p.From > 0 {
		if !x.wide() {
			line = x.inRegister(temp, line)
		}
		x.put("VPSRLW", p.From-p.To, line, temp)
		line = temp
	}
	switch _, inMemory := line.(mem); {
	case inMemory:
		x.do(and, dst, mask, line)
	case p.To == 0:
		x.do(and, dst, line, mask)
	case x.wide():
		x.put("VPTERNLOGD", dstOrBoth, mask, temp, dst)
	default:
		x.do(and, temp, temp, mask)
		x.do(or, dst, dst, temp)
	}
}

func (x *x86) lookUpNibbles(v, temp vec, table [16]byte) {
	tables := x.hoist(fmt.Sprintf("table%x", table), bytes.Repeat(table[:], x.vectorBytes/len(table)))
	x.put("VPSHUFB", v, x.inRegister(temp, tables), v)
}

func (x *x86) loadBytes(dst vec, src mem, signed bool) {
	x.put(map[bool]string{false: "VPMOVZXBD", true: "VPMOVSXBD"}[signed], src, dst)
}

func (x *x86) shiftRight32(dst, src vec, n int) { x.put("VPSRLD", n, src, dst) }
func (x *x86) copyVector(dst, src vec)          { x.put("VMOVAPS", src, dst) }

func (x *x86) shiftLanes(v, left, right, _ vec) {
	x.put("VPSLLVD", left, v, v)
	x.put("VPSRLVD", right, v, v)
}

// vbmi is AVX-512 with lookups in tables of bytes.
type vbmi struct{ x86 }

func (x *vbmi) lookUp(index vec, name string, table [128]byte) {
	x.put("VPERMI2B", x.hoist(name+"1", table[64:]), x.hoist(name+"0", table[:64]), index)
}

func (x *vbmi) orSigns(dst vec, src operand) {
	x.put("VPTERNLOGD", dstOrBoth, src, x.constant(everyByte(0x80)), dst)
}
