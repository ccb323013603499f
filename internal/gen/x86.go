package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
)

const x86Entry = `
TEXT ·callAssembly(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ entry+0(FP), AX
	MOVQ args+8(FP), DI
	LEAQ routines<>(SB), BX
	MOVQ (BX)(AX*8), AX
	JMP  AX

TEXT ·Pause(SB), NOSPLIT|NOFRAME, $0-0
	PAUSE
	RET

// The i-th of these words has its low i bits set.
DATA autotune_lanes+0(SB)/8, $0x0007000300010000
DATA autotune_lanes+8(SB)/8, $0x007f003f001f000f
DATA autotune_lanes+16(SB)/8, $0x07ff03ff01ff00ff
DATA autotune_lanes+24(SB)/8, $0x7fff3fff1fff0fff
GLOBL autotune_lanes(SB), RODATA|NOPTR, $32
`

func x86Data(name string, data []byte) string {
	var text strings.Builder
	for i := 0; i < len(data); i += 8 {
		fmt.Fprintf(&text, "DATA %s<>+%d(SB)/8, $0x%016x\n", name, i, binary.LittleEndian.Uint64(data[i:]))
	}
	return fmt.Sprintf("\n%sGLOBL %s<>(SB), RODATA|NOPTR, $%d\n", &text, name, len(data))
}

// x86 is AVX2 or, with 64-byte vectors, AVX-512.
type x86 struct {
	*routine
	vnni bool
	// These are for partial vectors on AVX2; AVX-512 has K1.
	mask vec
	part gpr
}

func (x *x86) wide() bool { return x.vectorBytes == 64 }

// pick returns the instruction for AVX2 or for AVX-512.
func (x *x86) pick(avx2, avx512 string) string {
	if x.wide() {
		return avx512
	}
	return avx2
}

func vectorName(v vec, bytes int) string { return fmt.Sprintf("%c%d", "XYZ"[bytes/32], v) }

func xmm(v vec) string { return vectorName(v, 16) }

// put writes an instruction. A # in its name stands for S or D, by the element type.
func (x *x86) put(name string, operands ...operand) {
	words := make([]string, len(operands))
	for i, o := range operands {
		switch o := o.(type) {
		case vec:
			words[i] = vectorName(o, x.bytesInUse())
		case int:
			words[i] = fmt.Sprintf("$%d", o)
		case mem:
			if words[i] = o.symbol; o.disp != 0 {
				words[i] = fmt.Sprint(o.disp)
			}
			if o.base != "" {
				words[i] += fmt.Sprintf("(%s)", o.base)
			}
			if o.index != "" {
				words[i] += fmt.Sprintf("(%s*%d)", o.index, o.scale)
			}
		default:
			words[i] = fmt.Sprint(o)
		}
	}
	name = strings.ReplaceAll(name, "#", map[int]string{4: "S", 8: "D"}[x.size])
	x.emit("%s", strings.TrimSpace(name+" "+strings.Join(words, ", ")))
}

// registers leaves out R15, which the linker uses to reach constants in shared builds.
func (*x86) registers() (gpr, []gpr) {
	return "DI", []gpr{"AX", "BX", "CX", "DX", "SI", "R8", "R9", "R10", "R11", "R12", "R13", "R14"}
}

func (*x86) indexes() bool { return true }

func (x *x86) loadGPR(dst gpr, src mem)   { x.put("MOVQ", src, dst) }
func (x *x86) storeGPR(dst mem, src gpr)  { x.put("MOVQ", src, dst) }
func (x *x86) addressOf(r gpr, at string) { x.put("LEAQ", at, r) }
func (x *x86) negate(r gpr)               { x.put("NEGQ", r) }
func (x *x86) addImmediate(r gpr, n int)  { x.put("ADDQ", n, r) }
func (x *x86) clearGPR(r gpr)             { x.put("XORL", r, r) }
func (x *x86) jump(to label)              { x.put("JMP", to) }

func (x *x86) sum(dst, a, b gpr, shift int) {
	switch {
	case a == "" && shift == 0:
		x.put("MOVQ", b, dst)
	case a == "" && dst == b:
		x.put("SHLQ", shift, dst)
	case a == dst && shift == 0:
		x.put("ADDQ", b, dst)
	default:
		x.put("LEAQ", mem{base: a, index: b, scale: 1 << shift}, dst)
	}
}

func (x *x86) step(r gpr, n int, c condition, to label) {
	x.addImmediate(r, n)
	x.put("J"+string(c), to)
}

func (x *x86) jumpIfZero(r gpr, to label) {
	x.put("TESTQ", r, r)
	x.put("JEQ", to)
}

func (x *x86) jumpUnlessZero(r gpr, to label) {
	x.put("TESTQ", r, r)
	x.put("JNE", to)
}

func (x *x86) ret() {
	x.put("VZEROUPPER")
	x.put("RET")
}

func (x *x86) load(dst vec, src mem)         { x.put("VMOVUPS", src, dst) }
func (x *x86) store(dst mem, src vec)        { x.put("VMOVUPS", src, dst) }
func (*x86) source(_ vec, src mem) operand   { return src }
func (x *x86) broadcast(dst vec, src mem)    { x.put(x.broadcastName(), src, dst) }
func (x *x86) loadFactor(dst vec, src mem)   { x.broadcast(dst, src) }
func (x *x86) storeElement(dst mem, src vec) { x.put("VMOVS#", xmm(src), dst) }
func (x *x86) loadF16(dst vec, src mem)      { x.put("VCVTPH2PS", src, dst) }
func (x *x86) prefetch(src mem)              { x.put("PREFETCHT0", src) }

func (x *x86) prefetchFar(src mem) { x.put("PREFETCHT1", src) }

func (x *x86) broadcastName() string {
	if x.size == 8 && x.bytesInUse() <= pieceBytes {
		return "VMOVDDUP"
	}
	return "VBROADCASTS#"
}

func (x *x86) constant(bits uint32) operand {
	return x.hoist(fmt.Sprintf("every%08x", bits), bytes.Repeat(binary.LittleEndian.AppendUint32(nil, bits), x.vectorBytes/4))
}

// hoist keeps a constant vector in a register if one is left, and otherwise reads it from memory.
func (x *x86) hoist(name string, data []byte) operand {
	if x.hoisted[name] == nil {
		x.constants[name] = data
		x.hoisted[name] = mem{base: "SB", symbol: name + "<>"}
		if x.usedVecs < x.vectors {
			r := x.newVecs(1)[0]
			x.divert(&x.prologue, func() { x.put("VMOVUPS", x.hoisted[name], r) })
			x.hoisted[name] = r
		}
	}
	return x.hoisted[name]
}

func (x *x86) loadBF16(dst vec, src mem) {
	x.put("VPMOVZXWD", src, dst)
	x.shiftLeft32(dst, dst, 16)
}

func (x *x86) loadPieces(dst vec, src []mem) {
	x.put("VMOVUPS", src[0], xmm(dst))
	for i, piece := range src[1:] {
		x.put(x.pick("VINSERTF128", "VINSERTF32X4"), i+1, piece, dst, dst)
	}
}

func (x *x86) storeBytes(dst mem, src []vec) {
	a, b, second := src[0], src[1], mem{base: dst.base, disp: dst.disp + 16}
	if x.wide() {
		x.put("VPMOVSDB", a, dst)
		x.put("VPMOVSDB", b, second)
		return
	}
	// Packing stays within 128 bits, so the two halves hold alternate groups of four bytes.
	c := src[2]
	x.put("VPACKSSDW", b, a, a)
	x.put("VPACKSSDW", src[3], c, c)
	x.put("VPACKSSWB", c, a, a)
	x.put("VEXTRACTI128", 1, a, xmm(b))
	x.put("VPUNPCKLDQ", xmm(b), xmm(a), xmm(c))
	x.put("VMOVUPS", xmm(c), dst)
	x.put("VPUNPCKHDQ", xmm(b), xmm(a), xmm(c))
	x.put("VMOVUPS", xmm(c), second)
}

func (x *x86) preparePart(count, masks gpr) {
	if x.wide() {
		x.setMask("K1", count, masks)
		return
	}
	x.mask, x.part = x.newVecs(1)[0], gen{x.routine, x}.newGPR()
	x.addressOf(masks, fallingMask)
	x.negate(count)
	x.load(x.mask, mem{base: masks, index: count, scale: x.size})
}

// setMask gives a mask register of AVX-512 a count of low bits.
func (x *x86) setMask(mask string, count, temp gpr) {
	x.addressOf(temp, "autotune_lanes(SB)")
	x.put("KMOVW", mem{base: temp, index: count, scale: 2}, mask)
}

func (x *x86) loadPart(dst vec, src mem) {
	if x.wide() {
		x.put("VMOVUP#.Z", src, "K1", dst)
	} else {
		x.put("VMASKMOVP#", src, x.mask, dst)
	}
}

// zeroRest has nothing to do after a masked load.
func (*x86) zeroRest(vec) {}

func (x *x86) storeF16(dst mem, src vec) {
	const toNearest = 0
	x.put("VCVTPS2PH", toNearest, src, dst)
}

func (x *x86) storeWords(dst mem, src, temp vec) {
	if x.wide() {
		x.put("VPMOVDW", src, dst)
		return
	}
	x.extractPiece(temp, src, 1)
	x.put("VPACKUSDW", xmm(temp), xmm(src), xmm(src))
	x.put("VMOVUPS", xmm(src), dst)
}

func (x *x86) storePart(dst gpr, src vec) {
	if x.wide() {
		x.put("VMOVUP#", src, "K1", mem{base: dst})
		return
	}
	// AVX2's masked store takes tens of cycles on AMD, so each bit of the count gets a plain one.
	g := gen{x.routine, x}
	x.sum(x.part, "", dst, 0)
	for bytes := pieceBytes; bytes >= x.size; bytes /= 2 {
		skip := g.newLabel("skip")
		x.put("TESTB", bytes/x.size, g.arg("Cols"))
		x.put("JEQ", skip)
		x.put(map[int]string{16: "VMOVUPS", 8: "VMOVSD", 4: "VMOVSS"}[bytes], xmm(src), mem{base: x.part})
		if bytes == pieceBytes {
			x.extractPiece(src, src, 1)
		} else if bytes > x.size {
			x.put("VMOVHLPS", xmm(src), xmm(src), xmm(src))
		}
		if bytes > x.size {
			x.addImmediate(x.part, bytes)
		}
		g.place(skip)
	}
}

var x86Ops = map[op]string{
	addF: "VADDP#", mulF: "VMULP#", divF: "VDIVP#", maxF: "VMAXP#", fma: "VFMADD231P#",
	and: "VANDPS", or: "VORPS", xor: "VXORPS",
	add32: "VPADDD", sub32: "VPSUBD", mul32: "VPMULLD", max32: "VPMAXSD", min32: "VPMINSD", add8: "VPADDB", minU8: "VPMINUB",
	zipLow8: "VPUNPCKLBW", zipHigh8: "VPUNPCKHBW", zipLow32: "VUNPCKLPS", zipHigh32: "VUNPCKHPS",
	zipLow64: "VUNPCKLPD", zipHigh64: "VUNPCKHPD",
}

func (x *x86) do(o op, dst vec, a, b operand) {
	if m, ok := a.(mem); ok { // only the last operand can be in memory
		x.load(dst, m)
		a = dst
	}
	x.put(x86Ops[o], b, a, dst)
}

func (x *x86) zero(dst vec)                    { x.put("VXORPS", xmm(dst), xmm(dst), xmm(dst)) }
func (x *x86) toFloat(dst, src vec)            { x.put("VCVTDQ2PS", src, dst) }
func (x *x86) toInteger(dst, src vec)          { x.put("VCVTPS2DQ", src, dst) }
func (x *x86) shiftLeft32(dst, src vec, n int) { x.put("VPSLLD", n, src, dst) }

func (x *x86) factor(temp vec, src mem) operand {
	if x.wide() {
		return src
	}
	x.loadFactor(temp, src)
	return temp
}

func (x *x86) fmaFactor(sum, v vec, factor operand) {
	if _, inMemory := factor.(mem); inMemory {
		x.put("VFMADD231P#.BCST", factor, v, sum)
	} else {
		x.do(fma, sum, v, factor)
	}
}

func (x *x86) accumulate(sum mem, v, factor, _ vec) {
	x.put("VFMADD213P#", sum, factor, v)
	x.store(sum, v)
}

func (x *x86) nibbleUp(dst, src vec) {
	x.do(and, dst, src, x.constant(everyByte(0x0f)))
	x.put("VPSLLW", 4, dst, dst)
}

func (x *x86) nibbleDown(dst, src vec) {
	x.put("VPSRLW", 4, src, dst)
	x.do(and, dst, dst, x.constant(everyByte(0x0f)))
}

func (x *x86) exchange(dst, src vec, bytes int) {
	pattern := map[int]int{32: 0b01001110, 16: 0b10110001, 8: 0b01001110, 4: 0b10110001}[bytes]
	switch {
	case bytes < 16:
		x.put("VSHUFPS", pattern, src, src, dst)
	case x.wide():
		x.put("VSHUFF64X2", pattern, src, src, dst)
	default:
		x.put("VPERM2F128", 1, src, src, dst)
	}
}

func (x *x86) unzip(dst, a, b vec, bytes, first int) {
	if x.wide() {
		x.put("VSHUFF64X2", map[int][2]int{32: {0x44, 0xee}, 16: {0x88, 0xdd}}[bytes][first], b, a, dst)
	} else {
		x.put("VPERM2F128", [2]int{0x20, 0x31}[first], b, a, dst)
	}
}

func (x *x86) extractPiece(dst, src vec, piece int) {
	x.put(x.pick("VEXTRACTF128", "VEXTRACTF32X4"), piece, src, xmm(dst))
}

func (x *x86) keepIfNonzero(v, test vec) {
	if x.wide() {
		x.put("VPTESTMB", test, test, "K2")
		x.put("VMOVDQU8.Z", v, "K2", v)
	} else {
		x.put("VPSIGNB", test, v, v)
	}
}

func (x *x86) keepIfPositive(v, test, zero vec) {
	const notLessOrEqual = 0x16 // true of NaN
	if x.wide() {
		x.put("VCMPPS", notLessOrEqual, zero, test, "K2")
		x.put("VMOVUPS.Z", v, "K2", v)
	} else {
		x.put("VCMPPS", notLessOrEqual, zero, test, test)
		x.do(and, v, v, test)
	}
}
