package main

import (
	"bytes"
	"cmp"
	"fmt"
)

type (
	gpr   string // a general register
	vec   int    // a vector register
	label string
	// mem is the address base + index·scale + disp, where a symbol can stand for disp.
	mem struct {
		base, index gpr
		scale, disp int
		symbol      string
	}
	// An operand is a vec or, where the machine has offered one, a place in memory.
	operand any
)

// An op works lane by lane. Floating-point ones work on the routine's element type.
type op int

const (
	addF op = iota
	mulF
	divF
	maxF // either operand, if one is NaN
	fma  // adds the product to the destination
	and
	or
	xor
	add32
	sub32
	mul32 // only on x86
	max32
	min32
	add8
	minU8
	// The zips interleave the low or high halves of each 128 bits.
	zipLow8
	zipHigh8
	zipLow32
	zipHigh32
	zipLow64
	zipHigh64
)

// A condition compares the result of machine.step with zero.
type condition string

const (
	positive    condition = "GT"
	negative    condition = "LT"
	notPositive condition = "LE"
	notNegative condition = "GE"
)

// A machine chooses the instructions of one architecture.
type machine interface {
	scalarMachine
	memoryMachine
	vectorMachine
	byteDotMachine
}

type scalarMachine interface {
	// registers returns the register that points at micro.Args, and the free ones.
	registers() (args gpr, free []gpr)
	// indexes says whether an address can have a scaled index and a displacement at once.
	indexes() bool
	loadGPR(dst gpr, src mem)
	storeGPR(dst mem, src gpr)
	// sum sets dst = a + b<<shift. a may be empty.
	sum(dst, a, b gpr, shift int)
	// addressOf points dst at a place in the data that all routines share.
	addressOf(dst gpr, place string)
	negate(r gpr)
	addImmediate(r gpr, n int)
	clearGPR(r gpr)
	// step adds n to r, and jumps if the result meets the condition.
	step(r gpr, n int, c condition, to label)
	jumpIfZero(r gpr, to label)
	jumpUnlessZero(r gpr, to label)
	jump(to label)
	ret()
}

type memoryMachine interface {
	load(dst vec, src mem)
	store(dst mem, src vec)
	// source returns src as the last operand of an op, loading it into temp if it has to.
	source(temp vec, src mem) operand
	// constant returns an operand with the same 32 bits in every lane.
	constant(bits uint32) operand
	broadcast(dst vec, src mem)
	// loadFactor loads one element for fmaFactor.
	loadFactor(dst vec, src mem)
	// factor is loadFactor for an element that is used once, which may then stay in memory.
	factor(temp vec, src mem) operand
	storeElement(dst mem, src vec)
	loadF16(dst vec, src mem)
	loadBF16(dst vec, src mem)
	// loadPieces fills a vector with 16 bytes from each address.
	loadPieces(dst vec, src []mem)
	// storeBytes stores the 32-bit lanes of the vectors as bytes, and may change the vectors.
	storeBytes(dst mem, src []vec)
	// preparePart has loadPart and storePart move Args.Cols elements, fewer than a vector's, and is
	// given that count. It may change both registers, and storePart may change its vector.
	preparePart(count, temp gpr)
	loadPart(dst vec, src mem)
	// zeroRest clears the lanes beyond those that loadPart was to load.
	zeroRest(x vec)
	storePart(dst gpr, src vec)
	// storeF16 rounds the lanes to float16, and storeWords stores their low 16 bits. Both may change src and temp.
	storeF16(dst mem, src vec)
	storeWords(dst mem, src, temp vec)
	// prefetch asks for a line in the first-level cache, and prefetchFar in the second.
	prefetch(src mem)
	prefetchFar(src mem)
}

type vectorMachine interface {
	do(o op, dst vec, a, b operand)
	zero(dst vec)
	fmaFactor(sum, x vec, factor operand)
	// accumulate adds x·factor to memory. It may change x and temp.
	accumulate(sum mem, x, factor, temp vec)
	toFloat(dst, src vec)
	// toInteger rounds to nearest, ties to even.
	toInteger(dst, src vec)
	shiftLeft32(dst, src vec, n int)
	nibbleUp(dst, src vec)
	nibbleDown(dst, src vec)
	// exchange swaps neighbouring groups of so many bytes.
	exchange(dst, src vec, bytes int)
	// keepIfNonzero clears the bytes of x where the byte of test, which is below 128, is zero.
	// It may change test.
	keepIfNonzero(x, test vec)
	// keepIfPositive clears the lanes of x where test is at most zero. It may change test.
	keepIfPositive(x, test, zero vec)
}

// A tableMachine is a machine that can also look bytes up.
type tableMachine interface {
	// lookUp replaces each byte by the entry at its low seven bits.
	lookUp(index vec, name string, table [128]byte)
	// orSigns sets the top bit of each byte of dst where that of src is set.
	orSigns(dst vec, src operand)
}

// A wideMachine is a machine whose vectors have several pieces of 16 bytes.
type wideMachine interface {
	// unzip cuts x and then y into groups of so many bytes, and takes every other one, from the first given.
	unzip(dst, x, y vec, bytes, first int)
	extractPiece(dst, src vec, piece int)
}

// A routine is the text and the registers of one assembly function.
type routine struct {
	*file
	size int // of an element
	// argStruct names the type of the argument.
	argStruct string
	// asides follow the return at the end of the body.
	prologue, body, asides bytes.Buffer
	usedVecs               int
	usedGPRs               int
	hoisted                map[any]operand
	labels                 int
	// narrow, if not zero, is the number of bytes of each vector that matter. Some CPUs take twice
	// as long over their widest vectors.
	narrow int
}

func (r *routine) narrowed(bytes int, write func()) {
	r.narrow = bytes
	write()
	r.narrow = 0
}

// bytesInUse returns the size of the vectors that the routine is working with.
func (r *routine) bytesInUse() int { return cmp.Or(r.narrow, r.vectorBytes) }

func (r *routine) emit(format string, args ...any) { fmt.Fprintf(&r.body, "\t"+format+"\n", args...) }

// divert appends what write emits to another part of the routine.
func (r *routine) divert(to *bytes.Buffer, write func()) {
	end := r.body.Len()
	write()
	to.Write(r.body.Bytes()[end:])
	r.body.Truncate(end)
}

// lanes returns the number of elements in a vector.
func (r *routine) lanes() int { return r.vectorBytes / r.size }

func (r *routine) newVecs(n int) []vec {
	if r.usedVecs+n > r.vectors {
		panic(fmt.Sprintf("%s: the routine after %s needs too many vector registers", r.name, (*r.jumps)[len(*r.jumps)-1]))
	}
	list := make([]vec, n)
	for i := range list {
		list[i] = vec(r.usedVecs + i)
	}
	r.usedVecs += n
	return list
}

// gen is what routines are described with.
type gen struct {
	*routine
	machine
}

func (g gen) arg(field string) mem {
	args, _ := g.registers()
	return mem{base: args, symbol: g.argStruct + "_" + field}
}

func (g gen) newGPR() gpr {
	_, free := g.registers()
	g.usedGPRs++
	return free[g.usedGPRs-1]
}

// argGPR returns a new register that holds an argument.
func (g gen) argGPR(field string) gpr {
	r := g.newGPR()
	g.loadGPR(r, g.arg(field))
	return r
}

func (g gen) newLabel(name string) label {
	g.labels++
	return label(fmt.Sprintf("%s%d", name, g.labels))
}

func (g gen) place(l label) { fmt.Fprintf(&g.body, "%s:\n", l) }

// repeat runs body once for each whole stride in count, and leaves the remainder in count.
func (g gen) repeat(count gpr, stride int, body func()) {
	loop, done := g.newLabel("loop"), g.newLabel("done")
	g.step(count, -stride, negative, done)
	g.emit("PCALIGN $32")
	g.place(loop)
	body()
	g.step(count, -stride, notNegative, loop)
	g.place(done)
	g.addImmediate(count, stride)
}

// branch runs ifZero, which may be nil, or otherwise, by the value of an argument. Zero is the usual case.
func (g gen) branch(field string, temp gpr, ifZero, otherwise func()) {
	g.loadGPR(temp, g.arg(field))
	g.branchOn(temp, ifZero, otherwise)
}

// branchOn is branch for a register. It puts otherwise after the routine's end, so that the usual case takes no jump.
func (g gen) branchOn(r gpr, ifZero, otherwise func()) {
	aside, done := g.newLabel("aside"), g.newLabel("done")
	g.jumpUnlessZero(r, aside)
	g.divert(&g.asides, func() {
		g.place(aside)
		otherwise()
		g.jump(done)
	})
	if ifZero != nil {
		ifZero()
	}
	g.place(done)
}

// eachTile runs body Args.Tiles times, and between the runs moves each of the named pointers on.
func (g gen) eachTile(x, y gpr, pointers []string, body func()) {
	g.each("Tiles", x, func() { g.advance(x, y, pointers, "Next") }, body)
}

// each runs body once, and again until it has counted an argument down. Between the runs it calls next.
// Pointers move there and not after the last run, as the garbage collector must not see one out of bounds.
func (g gen) each(count string, x gpr, next, body func()) {
	again, done := g.newLabel("again"), g.newLabel("done")
	g.place(again)
	body()
	g.loadGPR(x, g.arg(count))
	g.step(x, -1, notPositive, done)
	g.storeGPR(g.arg(count), x)
	next()
	g.jump(again)
	g.place(done)
}

// advance adds to each of the named pointers the argument of its name and a suffix. A nil Carry stays so.
func (g gen) advance(x, y gpr, pointers []string, suffix string) {
	for _, field := range pointers {
		add := func() {
			g.loadGPR(y, g.arg(field+suffix))
			g.sum(x, x, y, 0)
			g.storeGPR(g.arg(field), x)
		}
		if g.loadGPR(x, g.arg(field)); field == "Carry" {
			g.branchOn(x, nil, add)
		} else {
			add()
		}
	}
}
