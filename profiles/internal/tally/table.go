package tally

import (
	"errors"
	"runtime/debug"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"
)

const (
	slots = 1 << 14
	// maxProbes bounds the search for a slot, and so the cost of a call when the table is full.
	maxProbes = 32
)

// Key is what is counted. Its first word must have the bits of Ready.
type Key [7]uint64

// The low bits of a key's first word say how far its slot has got.
const (
	free    = 0
	claimed = 1 // a writer is filling in the key, or died doing so
	Ready   = 3
)

// Table is an open file. Any number of goroutines and processes may share one.
type Table struct {
	memory mmap.MMap
	*layout
}

// layout is the file: a header as long as a slot, and the slots.
type layout struct {
	magic            [len(Magic)]byte
	version, dropped atomic.Uint64
	_                [4]uint64
	slots            [slots]slot
}

type slot struct {
	key   [len(Key{})]atomic.Uint64
	count atomic.Uint64
}

var errLost = errors.New("the record file was truncated or overwritten, or its disk is full")

// Add counts a key once. It fails only if the file can no longer be written.
func (t *Table) Add(key *Key) (err error) {
	// Touching a mapped page that the file no longer has would otherwise kill the program.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errLost
		}
	}()
	if string(t.magic[:]) != Magic {
		return errLost
	}
	at := key.hash()
	for step := range uint64(maxProbes) {
		at += step // growing steps keep full stretches of the table from merging
		if s := &t.slots[at%slots]; s.holds(key) || s.claim(key) {
			s.count.Add(1)
			return nil
		}
	}
	t.dropped.Add(1)
	return nil
}

func (s *slot) holds(key *Key) bool {
	for i, word := range key {
		if s.key[i].Load() != word {
			return false
		}
	}
	return true
}

// claim writes a key into a free slot. The first word goes in last, so nobody sees half a key.
func (s *slot) claim(key *Key) bool {
	if s.key[0].Load() != free || !s.key[0].CompareAndSwap(free, claimed) {
		return false
	}
	for i := len(key) - 1; i >= 0; i-- {
		s.key[i].Store(key[i])
	}
	return true
}

// hash is the same in every process, so that they all count a key in the same slot.
func (k *Key) hash() (h uint64) {
	const goldenRatio = 0x9e3779b97f4a7c15
	for _, word := range k {
		h = (h + word) * goldenRatio
	}
	return h >> 48 // the top bits depend on all the others
}
