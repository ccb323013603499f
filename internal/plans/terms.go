package plans

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/autotune/autotune/internal/formats"
	"github.com/autotune/autotune/profiles"
)

// A term is something that a plan does a countable number of times.
type term int

// The terms of arithmetic and of streaming happen in the micro-kernel, where they overlap. The serial
// ones add to them. A term of traffic is three: what comes from beyond L1, beyond L2 and beyond L3.
const (
	multiplyAdd term = iota
	halfMultiplyAdd
	broadcast
	vectorLoad
	loadBound
	splitLoad
	loopStep
	latencyBound
	setConflict
	prefetchInstruction
	dotMultiplyAdd
	dotLoad
	pairMultiplyAdd
	firstUnpack  // one for each type, and so is the next
	firstByteDot = firstUnpack + mostTypes

	firstStreaming = firstByteDot + mostTypes
)

const mostTypes = term(profiles.MXFP4) + 1

const (
	readBytes = firstStreaming + levels*iota
	unfetchedBytes
	narrowStream
	shallowWalk
	fetchedWalk
	foreseenWalk
	fetchedWalkOfA
	rowStart
	resultBytes
	resultWalk
	resultRow
	unfetchedResult
	lastTraffic
)

const (
	pageWalk = lastTraffic + iota
	sharedL3Bytes
	sharedMemoryBytes
	migratedBytes
	firstSerial
)

const (
	packedBytes = firstSerial + levels*iota
	turnedBytes
	packedRowStart
	packedSpill
	deepWalk // the micro-kernel stalls for these two
	walkOfA
	lastSerialTraffic
)

const (
	aliasedWalk = lastSerialTraffic + iota
	call
	coldCall
	borrowing
	cacheBlock
	assemblyCall
	tileStart
	vectorStore
	partialStore
	resultPrefetch
	carryVector
	fold
	burst
	burstLine
	copyVector
	copyRow
	turnVector
	moveElement
	roundValue
	decodeValue
	handOff
	worker
	extraTask
	straggling
	sharedLine
	sharedCopyBytes
	sharedBlock
	partialSum
	partialChain
	termCount
)

const levels = 3

// A Stage says how a term's time combines with that of others.
type Stage uint8

// The stages.
const (
	Arithmetic Stage = iota
	Streaming
	Serial
)

func (t term) stage() Stage {
	switch {
	case t < firstStreaming:
		return Arithmetic
	case t < firstSerial:
		return Streaming
	}
	return Serial
}

// A Term is what a cost model has a cost for.
type Term struct {
	// Name is its key in a profile, and empty for a place that is not used.
	Name string
	// Part names the share of a call's time that it belongs to.
	Part  string
	Stage Stage
}

// Terms lists the terms in the order of [Model.Costs] and [Model.Counts].
var Terms = sync.OnceValue(func() []Term {
	terms := make([]Term, termCount)
	name := func(part string, names map[term]string) {
		for t, name := range names {
			terms[t] = Term{name, part, t.stage()}
		}
	}
	nameTraffic := func(part string, names map[term]string) {
		for t, text := range names {
			name(part, map[term]string{t: text + "-l2", t + 1: text + "-l3", t + 2: text + "-memory"})
		}
	}
	name("arithmetic", map[term]string{
		multiplyAdd: "fma", halfMultiplyAdd: "half-fma", broadcast: "broadcast", vectorLoad: "load", loadBound: "load-bound",
		splitLoad: "split-load", loopStep: "step", latencyBound: "under-8-sums",
		setConflict: "set-conflict", prefetchInstruction: "prefetch", dotMultiplyAdd: "dot-fma", dotLoad: "dot-load",
		pairMultiplyAdd: "pair-fma",
	})
	for _, f := range formats.All {
		if name("arithmetic", map[term]string{firstUnpack + term(f.Type): "unpack-" + f.Type.String()}); f.Integers != nil {
			name("arithmetic", map[term]string{firstByteDot + term(f.Type): "multiply-" + f.Type.String()})
		}
	}
	nameTraffic("traffic", map[term]string{
		readBytes: "byte", unfetchedBytes: "unfetched-byte", narrowStream: "one-stream-byte", shallowWalk: "shallow-walk",
		deepWalk: "deep-walk", fetchedWalk: "fetched-walk", foreseenWalk: "foreseen-walk", walkOfA: "walk-of-a",
		fetchedWalkOfA: "fetched-walk-of-a", rowStart: "row-start",
		resultBytes: "result-byte", resultWalk: "result-walk", resultRow: "result-row", unfetchedResult: "unfetched-result",
	})
	name("traffic", map[term]string{pageWalk: "page", aliasedWalk: "aliased-walk", sharedL3Bytes: "all-threads-byte-l3", sharedMemoryBytes: "all-threads-byte-memory"})
	nameTraffic("packing", map[term]string{
		packedBytes: "copied-byte", turnedBytes: "turned-byte", packedRowStart: "copied-row", packedSpill: "spilled-byte",
	})
	name("packing", map[term]string{
		borrowing: "borrow", copyVector: "copy-vector", copyRow: "copy-row", turnVector: "turn-vector", moveElement: "move-element",
		roundValue: "round-value", decodeValue: "decode-value",
	})
	name("tile starts and ends", map[term]string{
		call: "call", coldCall: "cold-call", cacheBlock: "block", assemblyCall: "run", tileStart: "tile", vectorStore: "store",
		partialStore: "partial-store", resultPrefetch: "result-prefetch", carryVector: "carry",
		fold: "fold", burst: "burst", burstLine: "burst-line",
	})
	name("threads", map[term]string{
		handOff: "hand-off", worker: "worker", migratedBytes: "migrated-byte", extraTask: "task", straggling: "straggler",
		sharedLine: "shared-line", sharedCopyBytes: "shared-copy-byte", sharedBlock: "shared-block", partialSum: "partial-sum",
		partialChain: "partial-chain",
	})
	return terms
})

// Digest names the heuristic: it changes with the terms and with their default costs.
func Digest() string {
	sum := sha256.Sum256(fmt.Append(nil, Terms(), defaultCosts))
	return fmt.Sprintf("%x", sum[:6])
}
