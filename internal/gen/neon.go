package main

import (
	"fmt"
	"strconv"
	"strings"
)

const neonEntry = `
TEXT ·callAssembly(SB), NOSPLIT|NOFRAME, $0-16
	MOVD entry+0(FP), R1
	MOVD args+8(FP), R0
	MOVD $routines<>(SB), R2
	MOVD (R2)(R1<<3), R1
	JMP  (R1)

TEXT ·Pause(SB), NOSPLIT|NOFRAME, $0-0
	YIELD
	RET
`

// neon is arm64's Advanced SIMD. Go's assembler lacks most of its arithmetic, so those instructions
// are written as words, each with its text in Arm's syntax.
type neon struct {
	*routine
	sdot bool
	// partOffsets are the offsets of the second and third lanes of a partial vector. A lane past
	// the end repeats the last element, so loads and stores need no branch.
	partOffsets []gpr
}

// addressTemp holds an address that takes more than one instruction.
const addressTemp gpr = "R26"

func (r gpr) number() uint32 {
	n, _ := strconv.Atoi(string(r[1:]))
	return uint32(n)
}

// word writes an instruction whose destination and sources are in the usual three fields.
// In the text, # stands for the arrangement of the routine's elements.
func (n *neon) word(bits uint32, text string, regs ...vec) {
	names := make([]any, len(regs))
	for i, r := range regs {
		bits |= uint32(r) << []int{0, 5, 16}[i]
		names[i] = int(r)
	}
	if strings.Contains(text, "#.") && n.size == 8 {
		bits |= 1 << 22
	}
	text = strings.ReplaceAll(text, "#.", map[int]string{4: ".4s", 8: ".2d"}[n.size])
	n.emit("WORD $0x%08x // "+text, append([]any{bits}, names...)...)
}

// registers leaves out R18, which some systems reserve, and those that Go's tools use.
func (*neon) registers() (args gpr, free []gpr) {
	for i := 1; i <= 25; i++ {
		if i != 18 {
			free = append(free, gpr(fmt.Sprintf("R%d", i)))
		}
	}
	return "R0", free
}

func (*neon) indexes() bool { return false }

// address returns m as an offset from a register.
func (n *neon) address(m mem) string {
	if m.index != "" {
		n.sum(addressTemp, m.base, m.index, 0)
		m.base = addressTemp
	}
	if m.disp != 0 {
		m.symbol = strconv.Itoa(m.disp)
	}
	return fmt.Sprintf("%s(%s)", m.symbol, m.base)
}

func (n *neon) loadGPR(dst gpr, src mem)   { n.emit("MOVD %s, %s", n.address(src), dst) }
func (n *neon) storeGPR(dst mem, src gpr)  { n.emit("MOVD %s, %s", src, n.address(dst)) }
func (n *neon) addressOf(r gpr, at string) { n.emit("MOVD $%s, %s", at, r) }
func (n *neon) negate(r gpr)               { n.emit("NEG %s, %[1]s", r) }
func (n *neon) addImmediate(r gpr, i int)  { n.emit("ADD $%d, %s", i, r) }
func (n *neon) clearGPR(r gpr)             { n.emit("MOVD ZR, %s", r) }
func (n *neon) jumpIfZero(r gpr, l label)  { n.emit("CBZ %s, %s", r, l) }
func (n *neon) jump(to label)              { n.emit("B %s", to) }
func (n *neon) ret()                       { n.emit("RET") }

func (n *neon) jumpUnlessZero(r gpr, l label) { n.emit("CBNZ %s, %s", r, l) }

func (n *neon) sum(dst, a, b gpr, shift int) {
	switch {
	case a == "":
		n.emit("LSL $%d, %s, %s", shift, b, dst)
	case shift == 0:
		n.emit("ADD %s, %s, %s", b, a, dst)
	default:
		n.emit("ADD %s<<%d, %s, %s", b, shift, a, dst)
	}
}

func (n *neon) step(r gpr, i int, c condition, to label) {
	if i < 0 {
		n.emit("SUBS $%d, %s", -i, r)
	} else {
		n.emit("ADDS $%d, %s", i, r)
	}
	n.emit("B%s %s", c, to)
}

// transfer loads or stores the low 4, 8 or 16 bytes of a vector.
func (n *neon) transfer(load bool, bytes int, v vec, m mem) {
	letter := map[int]string{4: "S", 8: "D", 16: "Q"}[bytes]
	switch {
	case m.index != "" && m.disp == 0:
		bits, name := map[int]uint32{4: 0xbc206800, 8: 0xfc206800, 16: 0x3ca06800}[bytes], "str"
		if load {
			bits, name = bits|1<<22, "ldr"
		}
		base, index := m.base.number(), m.index.number()
		n.word(bits|base<<5|index<<16, fmt.Sprintf("%s %s%%d, [x%d, x%d]", name, strings.ToLower(letter), base, index), v)
	case load:
		n.emit("FMOV%s %s, F%d", letter, n.address(m), v)
	default:
		n.emit("FMOV%s F%d, %s", letter, v, n.address(m))
	}
}

func (n *neon) load(dst vec, src mem)         { n.transfer(true, 16, dst, src) }
func (n *neon) store(dst mem, src vec)        { n.transfer(false, 16, src, dst) }
func (n *neon) loadFactor(dst vec, src mem)   { n.transfer(true, n.size, dst, src) }
func (n *neon) storeElement(dst mem, src vec) { n.transfer(false, n.size, src, dst) }
func (n *neon) loadPieces(dst vec, src []mem) { n.load(dst, src[0]) }

func (n *neon) prefetch(m mem) {
	if m.index != "" && m.disp == 0 {
		base, index := m.base.number(), m.index.number()
		n.word(0xf8a06800|base<<5|index<<16, fmt.Sprintf("prfm pldl1keep, [x%d, x%d]", base, index))
		return
	}
	n.emit("PRFM %s, PLDL1KEEP", n.address(m))
}

func (n *neon) prefetchFar(m mem) { n.emit("PRFM %s, PLDL2KEEP", n.address(m)) }

func (n *neon) source(temp vec, src mem) operand {
	n.load(temp, src)
	return temp
}

func (n *neon) constant(bits uint32) operand {
	if n.hoisted[bits] == nil {
		r := n.newVecs(1)[0]
		n.divert(&n.prologue, func() {
			n.emit("MOVD $0x%08x, %s", bits, addressTemp)
			n.emit("VDUP %s, V%d.S4", addressTemp, r)
		})
		n.hoisted[bits] = r
	}
	return n.hoisted[bits]
}

func (n *neon) broadcast(dst vec, src mem) {
	n.loadFactor(dst, src)
	n.emit(map[int]string{4: "VDUP V%d.S[0], V%[1]d.S4", 8: "VDUP V%d.D[0], V%[1]d.D2"}[n.size], dst)
}

func (n *neon) loadF16(dst vec, src mem) {
	n.transfer(true, 8, dst, src)
	n.word(0x0e217800, "fcvtl v%d.4s, v%d.4h", dst, dst)
}

func (n *neon) loadBF16(dst vec, src mem) {
	n.transfer(true, 8, dst, src)
	n.word(0x2e613800, "shll v%d.4s, v%d.4h, #16", dst, dst)
}

func (n *neon) storeBytes(dst mem, src []vec) {
	for ; len(src) > 0; src, dst.disp = src[4:], dst.disp+16 {
		n.word(0x4e401800, "uzp1 v%d.8h, v%d.8h, v%d.8h", src[0], src[0], src[1])
		n.word(0x4e401800, "uzp1 v%d.8h, v%d.8h, v%d.8h", src[2], src[2], src[3])
		n.word(0x4e001800, "uzp1 v%d.16b, v%d.16b, v%d.16b", src[0], src[0], src[2])
		n.store(dst, src[0])
	}
}

func (n *neon) preparePart(count, _ gpr) {
	if n.size == 8 {
		return // part of a vector is one element
	}
	g := gen{n.routine, n}
	n.partOffsets = []gpr{g.newGPR(), g.newGPR()}
	n.emit("LSR $1, %s, %s", count, n.partOffsets[0])
	n.emit("SUB $1, %s, %s", count, n.partOffsets[1])
}

func (n *neon) loadPart(dst vec, src mem) {
	n.loadFactor(dst, src)
	for i, offset := range n.partOffsets {
		n.sum(addressTemp, src.base, offset, 2)
		n.emit("VLD1 (%s), V%d.S[%d]", addressTemp, dst, i+1)
	}
}

// zeroRest undoes loadPart's way with one or two float32 values, which is to repeat them.
func (n *neon) zeroRest(x vec) {
	const key = "mask of a part"
	if n.size == 8 {
		return
	}
	if n.hoisted[key] == nil {
		n.hoisted[key] = n.newVecs(1)[0]
	}
	mask, lastLane := n.hoisted[key].(vec), n.partOffsets[1]
	n.addressOf(addressTemp, fallingMask)
	n.emit("SUB %s<<2, %s, %[2]s", lastLane, addressTemp)
	n.addImmediate(addressTemp, -4)
	n.load(mask, mem{base: addressTemp})
	n.do(and, x, x, mask)
}

func (n *neon) storeF16(dst mem, src vec) {
	n.word(0x0e216800, "fcvtn v%d.4h, v%d.4s", src, src)
	n.transfer(false, 8, src, dst)
}

func (n *neon) storeWords(dst mem, src, _ vec) {
	n.word(0x0e612800, "xtn v%d.4h, v%d.4s", src, src)
	n.transfer(false, 8, src, dst)
}

func (n *neon) storePart(dst gpr, src vec) {
	n.storeElement(mem{base: dst}, src)
	for i, offset := range n.partOffsets {
		n.sum(addressTemp, dst, offset, 2)
		n.emit("VST1 V%d.S[%d], (%s)", src, i+1, addressTemp)
	}
}

var neonOps = map[op]struct {
	bits              uint32
	name, arrangement string
}{
	addF: {0x4e20d400, "fadd", "#."}, mulF: {0x6e20dc00, "fmul", "#."},
	divF: {0x6e20fc00, "fdiv", "#."}, fma: {0x4e20cc00, "fmla", "#."},
	and: {0x4e201c00, "and", ".16b"}, or: {0x4ea01c00, "orr", ".16b"}, xor: {0x6e201c00, "eor", ".16b"},
	add32: {0x4ea08400, "add", ".4s"}, sub32: {0x6ea08400, "sub", ".4s"}, max32: {0x4ea06400, "smax", ".4s"},
	maxF: {0x4e20f400, "fmax", "#."}, min32: {0x4ea06c00, "smin", ".4s"},
	add8: {0x4e208400, "add", ".16b"}, minU8: {0x6e206c00, "umin", ".16b"},
	zipLow8: {0x4e003800, "zip1", ".16b"}, zipHigh8: {0x4e007800, "zip2", ".16b"},
	zipLow32: {0x4e803800, "zip1", ".4s"}, zipHigh32: {0x4e807800, "zip2", ".4s"},
	zipLow64: {0x4ec03800, "zip1", ".2d"}, zipHigh64: {0x4ec07800, "zip2", ".2d"},
}

func (n *neon) do(o op, dst vec, a, b operand) {
	i := neonOps[o]
	n.word(i.bits, fmt.Sprintf("%s v%%d%s, v%%d%[2]s, v%%d%[2]s", i.name, i.arrangement), dst, a.(vec), b.(vec))
}

func (n *neon) zero(dst vec)            { n.word(0x6f00e400, "movi v%d.2d, #0", dst) }
func (n *neon) toFloat(dst, src vec)    { n.word(0x4e21d800, "scvtf v%d.4s, v%d.4s", dst, src) }
func (n *neon) toInteger(dst, src vec)  { n.word(0x4e21a800, "fcvtns v%d.4s, v%d.4s", dst, src) }
func (n *neon) nibbleUp(dst, src vec)   { n.emit("VSHL $4, V%d.B16, V%d.B16", src, dst) }
func (n *neon) nibbleDown(dst, src vec) { n.emit("VUSHR $4, V%d.B16, V%d.B16", src, dst) }

func (n *neon) shiftLeft32(dst, src vec, i int) { n.emit("VSHL $%d, V%d.S4, V%d.S4", i, src, dst) }

func (n *neon) factor(temp vec, src mem) operand {
	n.loadFactor(temp, src)
	return temp
}

func (n *neon) fmaFactor(sum, x vec, factor operand) {
	n.word(0x4f801000, "fmla v%d#., v%d#., v%d"+map[int]string{4: ".s[0]", 8: ".d[0]"}[n.size], sum, x, factor.(vec))
}

func (n *neon) accumulate(sum mem, x, factor, temp vec) {
	n.load(temp, sum)
	n.fmaFactor(temp, x, factor)
	n.store(sum, temp)
}

func (n *neon) exchange(dst, src vec, bytes int) {
	if bytes == 8 {
		n.emit("VEXT $8, V%d.B16, V%[1]d.B16, V%d.B16", src, dst)
	} else {
		n.emit("VREV64 V%d.S4, V%d.S4", src, dst)
	}
}

func (n *neon) keepIfNonzero(x, test vec) {
	n.emit("VCMTST V%d.B16, V%[1]d.B16, V%[1]d.B16", test)
	n.do(and, x, x, test)
}

func (n *neon) keepIfPositive(x, test, zero vec) {
	n.word(0x6e20e400, "fcmge v%d.4s, v%d.4s, v%d.4s", test, zero, test)
	n.word(0x4e601c00, "bic v%d.16b, v%d.16b, v%d.16b", x, x, test)
}
