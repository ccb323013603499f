package engine

import (
	"math"

	"github.com/autotune/autotune/internal/recordfile"
	"github.com/autotune/autotune/profiles"
)

// A Recorder counts calls in a record file, which [profiles.ReadRecord] reads back. Any number of goroutines and processes may share a file.
type Recorder struct{ table *recordfile.Table }

// OpenRecorder opens the record at path to add to it. It creates a file that is missing or empty,
// and leaves untouched one that holds anything else.
func OpenRecorder(path string) (*Recorder, error) {
	table, err := recordfile.Open(path)
	if err != nil {
		return nil, err
	}
	return &Recorder{table}, nil
}

// Add counts one call, unless it is empty. It fails only if the file can no longer be written.
func (r *Recorder) Add(p profiles.Problem, strideA, strideB, strideC int) error {
	if min(p.M, p.N, p.K) <= 0 || p.Op == profiles.BatchMatMul && p.Batch <= 0 {
		return nil
	}
	if p.Batch == 1 {
		p = p.Single()
	}
	return r.table.Add(&recordfile.Key{recordedKind(&p), uint64(p.M), uint64(p.N), uint64(p.K), uint64(strideA), uint64(strideB), uint64(strideC)})
}

// Close releases the file. No call of Add may be under way.
func (r *Recorder) Close() error { return r.table.Close() }

// recordedKind returns the first word of a call's key.
func recordedKind(p *profiles.Problem) uint64 {
	bit := func(set bool, mask uint64) uint64 {
		if set {
			return mask
		}
		return 0
	}
	word := recordfile.Ready | uint64(p.Op)<<recordfile.OpShift | uint64(p.Type)<<recordfile.TypeShift |
		bit(p.TransA, recordfile.TransA) | bit(p.TransB, recordfile.TransB) |
		bit(p.BF16Input, recordfile.BF16Input) | bit(p.Aliased, recordfile.Aliased) | bit(p.FastMath, recordfile.FastMath)
	if p.Op == profiles.BatchMatMul {
		word |= uint64(min(p.Batch, math.MaxInt32))<<recordfile.BatchShift | bit(p.SharedA, recordfile.SharedA) | bit(p.SharedB, recordfile.SharedB)
	}
	return word
}
