package profiles

import (
	"cmp"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/autotune/autotune/internal/recordfile"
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

// ReadRecord reads a record file. Programs may still be adding to it.
func ReadRecord(r io.Reader) (Record, error) {
	totals, err := recordfile.Read(r, possible)
	counts := totals.Counts
	record, kept := Record{Dropped: totals.Dropped}, 0.0
	for _, key := range slices.SortedFunc(maps.Keys(counts), func(a, b recordfile.Key) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), slices.Compare(a[:], b[:]))
	}) {
		record.Calls = append(record.Calls, callOf(key, counts[key]))
		kept += float64(counts[key]) * key.Cost()
	}
	if totals.Unweighed == 0 && totals.DroppedCost > 0 {
		record.DroppedShare = totals.DroppedCost / (totals.DroppedCost + kept)
	}
	return record, err
}

func callOf(k recordfile.Key, count uint64) Call {
	kind := k[0]
	return Call{
		Problem: Problem{
			M: int(k[1]), N: int(k[2]), K: int(k[3]),
			Op: Op(kind >> recordfile.OpShift), Type: Type(kind >> recordfile.TypeShift), Batch: int(kind >> recordfile.BatchShift),
			TransA: kind&recordfile.TransA != 0, TransB: kind&recordfile.TransB != 0,
			BF16Input: kind&recordfile.BF16Input != 0, Aliased: kind&recordfile.Aliased != 0,
			SharedA: kind&recordfile.SharedA != 0, SharedB: kind&recordfile.SharedB != 0,
			FastMath: kind&recordfile.FastMath != 0,
		},
		StrideA: int(k[4]), StrideB: int(k[5]), StrideC: int(k[6]),
		Count: count,
	}
}

// possible reports whether a writer could have made the key.
func possible(k recordfile.Key) bool {
	const unused = 0xff << (recordfile.TypeShift + 8) &^ recordfile.FastMath
	p := callOf(k, 0).Problem
	return k[0]&(unused|recordfile.Ready) == recordfile.Ready && slices.Max(k[1:]) <= math.MaxInt &&
		int(p.Op) < len(opNames) && int(p.Type) < len(typeNames) && min(p.M, p.N, p.K) > 0 && checkBatch(p) == nil
}
