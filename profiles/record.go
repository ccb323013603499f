package profiles

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/autotune/autotune/profiles/internal/tally"
)

// The flags in a key's first word. Bits 8 to 15 hold the operation, 16 to 23 the type, and 32 to 63 the batch.
const (
	kindTransA = 1 << (2 + iota)
	kindTransB
	kindBF16
	kindAliased
	kindSharedA
	kindSharedB
)

// Record holds the calls that programs made while AUTOTUNE_RECORD named a file.
type Record struct {
	// Calls lists each distinct call once, the most frequent first.
	Calls []Call
	// Dropped counts the calls that are missing, because a full file keeps those that cost most.
	// If it is not zero, some of Calls may have run more often than they say.
	Dropped uint64
	// DroppedShare is the missing calls' share of the cost of all calls, from 0 to 1, as estimated from
	// their sizes. It is 0 if that is unknown, because a file of version 1 does not hold it.
	DroppedShare float64
}

// Call says how often a problem ran with the same strides.
type Call struct {
	Problem Problem
	// The strides are the distances between stored rows, in elements.
	StrideA, StrideB, StrideC int
	Count                     uint64
}

// IsRecord reports whether a file that starts with head is a record. It needs 16 bytes.
func IsRecord(head []byte) bool { return bytes.HasPrefix(head, []byte(tally.Magic)) }

// ReadRecord reads a record file. Programs may still be adding to it.
func ReadRecord(r io.Reader) (Record, error) {
	totals, err := tally.Read(r, possible)
	counts := totals.Counts
	record, kept := Record{Dropped: totals.Dropped}, 0.0
	for _, key := range slices.SortedFunc(maps.Keys(counts), func(a, b tally.Key) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), slices.Compare(a[:], b[:]))
	}) {
		record.Calls = append(record.Calls, callOf(key, counts[key]))
		kept += float64(counts[key]) * cost(key)
	}
	if totals.Unweighed == 0 && totals.DroppedCost > 0 {
		record.DroppedShare = totals.DroppedCost / (totals.DroppedCost + kept)
	}
	return record, err
}

// Recorder counts calls in a record file. The counters are the file's own pages, so there is
// nothing to flush and a kill loses nothing. Any number of goroutines and processes may share a
// file: they take no lock, so none can leave one held.
type Recorder struct{ table *tally.Table }

// OpenRecorder opens the record at path to add to it. It creates a file that is missing or empty,
// and leaves untouched one that holds anything else.
func OpenRecorder(path string) (*Recorder, error) {
	table, err := tally.Open(path, cost)
	if err != nil {
		return nil, err
	}
	return &Recorder{table}, nil
}

// Add counts one call, unless it is empty. It fails only if the file can no longer be written.
func (r *Recorder) Add(p Problem, strideA, strideB, strideC int) error {
	if min(p.M, p.N, p.K) <= 0 || p.Op == BatchMatMul && p.Batch <= 0 {
		return nil
	}
	if p.Batch == 1 {
		p = p.Single()
	}
	var key tally.Key
	setKey(&key, &p, strideA, strideB, strideC)
	return r.table.Add(&key)
}

// Close releases the file. No call of Add may be under way.
func (r *Recorder) Close() error { return r.table.Close() }

// setKey makes k the key of a call. It works in place because Add is on the path of every call.
func setKey(k *tally.Key, p *Problem, strideA, strideB, strideC int) {
	bit := func(set bool, mask uint64) uint64 {
		if set {
			return mask
		}
		return 0
	}
	k[0] = tally.Ready | uint64(p.Op)<<8 | uint64(p.Type)<<16 |
		bit(p.TransA, kindTransA) | bit(p.TransB, kindTransB) | bit(p.BF16Input, kindBF16) | bit(p.Aliased, kindAliased)
	if p.Op == BatchMatMul {
		k[0] |= uint64(min(p.Batch, math.MaxInt32))<<32 | bit(p.SharedA, kindSharedA) | bit(p.SharedB, kindSharedB)
	}
	k[1], k[2], k[3] = uint64(p.M), uint64(p.N), uint64(p.K)
	k[4], k[5], k[6] = uint64(strideA), uint64(strideB), uint64(strideC)
}

func callOf(k tally.Key, count uint64) Call {
	kind := k[0]
	return Call{
		Problem: Problem{
			M: int(k[1]), N: int(k[2]), K: int(k[3]), Op: Op(kind >> 8), Type: Type(kind >> 16),
			TransA: kind&kindTransA != 0, TransB: kind&kindTransB != 0,
			BF16Input: kind&kindBF16 != 0, Aliased: kind&kindAliased != 0,
			SharedA: kind&kindSharedA != 0, SharedB: kind&kindSharedB != 0, Batch: int(kind >> 32),
		},
		StrideA: int(k[4]), StrideB: int(k[5]), StrideC: int(k[6]),
		Count: count,
	}
}

// possible reports whether a writer could have made the key.
func possible(k tally.Key) bool {
	c := callOf(k, 0)
	p := c.Problem
	var again tally.Key
	setKey(&again, &p, c.StrideA, c.StrideB, c.StrideC)
	return again == k && int(p.Op) < len(opNames) && int(p.Type) < len(typeNames) && (p.Op != BatchMatMul || p.Batch >= 2) &&
		min(p.M, p.N, p.K) > 0 && min(c.StrideA, c.StrideB, c.StrideC) >= 0
}

// cost estimates a call's time, in floating-point operations. Thin products are bound by their
// operands, and tiny ones by the call itself. It is rough, but the same on every machine.
func cost(key tally.Key) float64 {
	const perElement, perCall = 8, 1000
	m, n, k, products := float64(key[1]), float64(key[2]), float64(key[3]), float64(max(key[0]>>32, 1))
	return products*(2*m*n*k+perElement*(m*k+k*n+m*n)) + perCall
}
