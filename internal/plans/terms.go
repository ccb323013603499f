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

// levels is the number of caches. A term of traffic is so many in a row, whose costs add up: for what misses L1,
// for what misses L2 as well, and for what misses L3 too. Their names end in where the data comes from.
const levels = 3

const typeCount = term(profiles.MXFP4) + 1

// The micro-kernel's computing, as if all its operands were in L1.
const (
	multiplyAdd         term = iota // a vector FMA
	halfMultiplyAdd                 // one on half a 64-byte vector, at the right edge
	broadcast                       // of an element of A
	vectorLoad                      // of B
	loadBound                       // a load beyond those that the FMAs hide
	splitLoad                       // a load that straddles two cache lines
	shuffle                         // of the lanes of a vector, in a tile whose rows share vectors
	loopStep                        // a step along K
	latencyBound                    // a sum that a tile lacks, of those that would hide the latency of an FMA
	aSetConflict                    // a row of A beyond those that one set of L1 holds
	prefetchInstruction             // a software prefetch
	dotMultiplyAdd                  // an FMA of the Dot form
	dotLoad                         // a load of the Dot form
	pairMultiplyAdd                 // a dot product of pairs of bfloat16
	spilledSum                      // a sum of a quantised tile whose total waits in memory, for each block
	winogradAdd                     // a vector addition of Winograd's identity

	// For each type: decoding a vector of weights, and a vector of sums over one block of quantised values,
	// without and with super-blocks of activations.
	firstUnpack
	firstByteDot  = firstUnpack + typeCount
	firstSuperDot = firstByteDot + typeCount

	firstMemory = firstSuperDot + typeCount
)

// The micro-kernel's traffic, which overlaps its computing. A stride miss is an access that lies so far from the last
// that the hardware has not prefetched it.
const (
	readByte              = firstMemory + levels*iota // of A or B
	unprefetchedByte                                  // the same again, where no software prefetch asks for it
	singleStreamByte                                  // of weights, over the number of panels that a tile reads at once
	bRowStart                                         // the first access to a row of a block of B
	bStrideMissPrefetched                             // a line of B read down its columns, with software prefetches
	bStrideMissLookahead                              // the same, where the block before has fetched it
	aStrideMissPrefetched                             // a step across the stored rows of a transposed A, with either
	aRowStart                                         // the first access to a row of a block of A
	cByte                                             // of C, in each pass over it
	cStrideMiss                                       // a row of a tile of C, when tiles are walked down
	cRowStream                                        // the same when they are walked across, times the rows of a tile
	cUnprefetchedByte                                 // of C again, where its tiles are not prefetched
	lastMemoryTraffic
)

const (
	tlbMiss              = lastMemoryTraffic + iota // a step to a page that has left the first-level TLB
	allThreadsL3Byte                                // a byte that any thread gets from L3, whose bandwidth they divide
	allThreadsMemoryByte                            // the same from memory
	migratedByte                                    // a byte of C that moves from the caller's cache to a worker's
	firstSerial
)

// Traffic that nothing overlaps.
const (
	copiedByte       = firstSerial + levels*iota // read by packing
	transposedByte                               // read by packing that transposes
	copiedRow                                    // the first access to a row that is packed
	spilledByte                                  // written by packing to a copy that outgrows a cache
	bStrideMiss                                  // a step down the columns of B with no prefetch, which stalls the micro-kernel
	bShortStrideMiss                             // the same at a stride that some CPUs prefetch by themselves
	aStrideMiss                                  // a step across the stored rows of a transposed A with no prefetch
	lastSerialTraffic
)

// Other work that nothing overlaps.
const (
	bSetConflict    = lastSerialTraffic + iota // a line of a tile of B whose aliased rows evict one another
	call                                       // the checks and the dispatch
	coldCall                                   // the same again, with their code out of cache
	scratchLoan                                // borrowing scratch memory
	cacheBlock                                 // a turn of the loops in Go
	assemblyCall                               // a call of a micro-kernel
	tileStart                                  // the start and end of a tile, for each chain
	vectorStore                                // of C
	partialStore                               // a row of a tile that is narrower than a vector
	cPrefetch                                  // a line of C that is prefetched
	carryVector                                // a vector of sums that waits in scratch memory
	fold                                       // adding up the lanes of a sum of the Dot form
	lookaheadBurst                             // a burst of prefetches for the next blocks
	lookaheadLine                              // a line that those fetch
	copyVector                                 // packed
	copyRow                                    // the start of a row that is packed
	transposeVector                            // packed with a transpose
	moveElement                                // packed one by one
	scaleVector                                // packed and then scaled, for Winograd's identity
	scaleRow                                   // the sums across the lanes for a row of A that is scaled
	roundValue                                 // an activation that is rounded to 8 bits, or widened from bfloat16
	decodeValue                                // a weight that packing decodes, or a value of a 16-bit B that is widened
	handOff                                    // offering a call to the workers, and waiting for them
	worker                                     // each thread beyond the first
	extraTask                                  // each task of a thread beyond its first
	straggler                                  // a multiply-add of one task, for which the other threads may have to wait
	repeatedByte                               // a byte that the tasks of more than two threads each read
	falseSharing                               // a row of C in which two tasks write the same line
	sharedCopyByte                             // read from a copy that other threads helped to pack
	sharedBlock                                // a block taken from such a copy
	partialSum                                 // a line of the sums of a split along K, added to C
	partialChain                               // a chain whose sums are set aside for that
	termCount
)

// A Category says how a term's time combines with that of others; see [Combine].
type Category uint8

// The categories.
const (
	Compute Category = iota
	Memory
	Serial
	// Categories is their number.
	Categories
)

func (t term) category() Category {
	switch {
	case t < firstMemory:
		return Compute
	case t < firstSerial:
		return Memory
	}
	return Serial
}

// A Term is what a cost model has a cost for.
type Term struct {
	// Name is its key in a profile, and empty for a place that is not used. Changing one takes a migration in
	// package profiles.
	Name string
	// Part is the heading under which "autotune explain" counts its time.
	Part     string
	Category Category
}

// Terms lists the terms in the order of [Model.Costs] and [Model.Counts].
var Terms = sync.OnceValue(func() []Term {
	terms := make([]Term, termCount)
	name := func(part string, names map[term]string) {
		for t, name := range names {
			terms[t] = Term{name, part, t.category()}
		}
	}
	nameTraffic := func(part string, names map[term]string) {
		for t, text := range names {
			name(part, map[term]string{t: text + "-l2", t + 1: text + "-l3", t + 2: text + "-memory"})
		}
	}
	name("arithmetic", map[term]string{
		multiplyAdd: "fma", halfMultiplyAdd: "half-fma", broadcast: "broadcast", vectorLoad: "load", loadBound: "load-bound",
		splitLoad: "split-load", loopStep: "step", latencyBound: "under-8-sums", aSetConflict: "a-set-conflict",
		prefetchInstruction: "prefetch", dotMultiplyAdd: "dot-fma", dotLoad: "dot-load", pairMultiplyAdd: "pair-fma",
		spilledSum: "spilled-sum", winogradAdd: "winograd-add", shuffle: "shuffle",
	})
	for _, f := range formats.All {
		name("arithmetic", map[term]string{firstUnpack + term(f.Type): "unpack-" + f.Type.String()})
		if f.Integers != nil {
			name("arithmetic", map[term]string{firstByteDot + term(f.Type): "multiply-" + f.Type.String()})
		}
		if f.Integers != nil && f.Scales.Present() {
			name("arithmetic", map[term]string{firstSuperDot + term(f.Type): "multiply-super-" + f.Type.String()})
		}
	}
	nameTraffic("traffic", map[term]string{
		readByte: "byte", unprefetchedByte: "unprefetched-byte", singleStreamByte: "one-stream-byte",
		aRowStart: "a-row-start", aStrideMiss: "a-stride-miss", aStrideMissPrefetched: "a-stride-miss-prefetched",
		bRowStart: "b-row-start", bStrideMiss: "b-stride-miss", bStrideMissPrefetched: "b-stride-miss-prefetched",
		bStrideMissLookahead: "b-stride-miss-lookahead", bShortStrideMiss: "b-short-stride-miss",
		cByte: "c-byte", cStrideMiss: "c-stride-miss", cRowStream: "c-row-stream", cUnprefetchedByte: "c-unprefetched-byte",
	})
	name("traffic", map[term]string{
		tlbMiss: "tlb-miss", bSetConflict: "b-set-conflict",
		allThreadsL3Byte: "all-threads-byte-l3", allThreadsMemoryByte: "all-threads-byte-memory", repeatedByte: "repeated-byte",
	})
	nameTraffic("packing", map[term]string{
		copiedByte: "copied-byte", transposedByte: "transposed-byte", copiedRow: "copied-row", spilledByte: "spilled-byte",
	})
	name("packing", map[term]string{
		scratchLoan: "scratch-loan", copyVector: "copy-vector", copyRow: "copy-row", transposeVector: "transpose-vector",
		moveElement: "move-element", roundValue: "round-value", decodeValue: "decode-value",
		scaleVector: "scale-vector", scaleRow: "scale-row",
	})
	name("tile starts and ends", map[term]string{
		call: "call", coldCall: "cold-call", cacheBlock: "block", assemblyCall: "assembly-call", tileStart: "tile",
		vectorStore: "store", partialStore: "partial-store", cPrefetch: "c-prefetch", carryVector: "carry", fold: "fold",
		lookaheadBurst: "lookahead-burst", lookaheadLine: "lookahead-line",
	})
	name("threads", map[term]string{
		handOff: "hand-off", worker: "worker", migratedByte: "migrated-byte", extraTask: "task", straggler: "straggler",
		falseSharing: "false-sharing", sharedCopyByte: "shared-copy-byte", sharedBlock: "shared-block",
		partialSum: "partial-sum", partialChain: "partial-chain",
	})
	return terms
})

// Digest names the heuristic: it changes with the terms and with their default costs.
func Digest() string {
	sum := sha256.Sum256(fmt.Append(nil, Terms(), defaultCosts, coreCosts))
	return fmt.Sprintf("%x", sum[:6])
}
