package recordfile

import (
	"errors"
	"math"
	"runtime/debug"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"
)

const (
	slots = 1 << 14
	// maxProbes bounds the search for a slot, and so the cost of a call when the table is full.
	maxProbes = 32
	// candidates is how many of the slots that a key probes it may take from other keys.
	candidates = 8
	// A slot's state is its count, and above that its generation: how often it has changed hands.
	countBits = 52
	countMask = 1<<countBits - 1

	goldenRatio = 0x9e3779b97f4a7c15
)

// Table is an open file. Any number of goroutines and processes may share one.
type Table struct {
	memory mmap.MMap
	*layout
}

// layout is the file: a header as long as a slot, and the slots.
type layout struct {
	magic       [len(Magic)]byte
	_           [2]uint64 // the version, and the count of what writers of version 1 dropped
	dropped     atomic.Uint64
	droppedCost atomic.Uint64 // a float64
	_           [2]uint64
	slots       [slots]slot
}

// A slot's key changes only while its count is 0, and then its generation changes too. So whoever reads
// a state with a count, then the key, and then swaps that state, has read the key that it belongs to.
type slot struct {
	key   [len(Key{})]atomic.Uint64
	state atomic.Uint64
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
	home := key.hash()
	for probe := range maxProbes {
		s := t.slot(home, probe)
		if s.count(key) {
			return nil
		}
		if s.key[0].Load() == free && s.key[0].CompareAndSwap(free, claimed) {
			s.fill(key)
			return nil
		}
	}
	t.evictFor(key, home)
	return nil
}

// slot returns the slot of a probe. Growing steps keep full stretches of the table from merging.
func (t *Table) slot(home uint64, probe int) *slot {
	return &t.slots[(home+uint64(probe*(probe+1)/2))%slots]
}

// evictFor gives a key the slot of a cheap one. A new key always gets in, however cheap it is, since
// only its count can show that it matters.
func (t *Table) evictFor(key *Key, home uint64) {
	for {
		v := t.cheapest(home)
		if v.slot == nil { // all are being written
			t.drop(1, key.Cost())
			return
		}
		if emptied := (v.state | countMask) + 1; v.slot.state.CompareAndSwap(v.state, emptied) {
			t.drop(v.state&countMask, v.cost)
			v.slot.fill(key)
			return
		}
	}
}

// victim is a slot as it was seen, with the cost of all its counts.
type victim struct {
	slot  *slot
	state uint64
	cost  float64
}

// cheapest returns the candidate whose counts cost least, but one time in four the runner-up.
// Otherwise two frequent cheap keys could take one slot from each other for ever.
func (t *Table) cheapest(home uint64) victim {
	first := victim{cost: math.Inf(1)}
	second := first
	for probe := range candidates {
		s := t.slot(home, probe)
		state := s.state.Load()
		if state&countMask == 0 {
			continue
		}
		var key Key
		for i := range key {
			key[i] = s.key[i].Load()
		}
		switch v := (victim{s, state, float64(state&countMask) * key.Cost()}); {
		case v.cost < first.cost:
			first, second = v, first
		case v.cost < second.cost:
			second = v
		}
	}
	if second.slot != nil && t.dropped.Load()*goldenRatio>>62 == 3 {
		return second
	}
	return first
}

func (t *Table) drop(count uint64, cost float64) {
	t.dropped.Add(count)
	for {
		old := t.droppedCost.Load()
		if t.droppedCost.CompareAndSwap(old, math.Float64bits(math.Float64frombits(old)+cost)) {
			return
		}
	}
}

// count adds one if the slot holds the key.
func (s *slot) count(key *Key) bool {
	for {
		state := s.state.Load()
		if state&countMask == 0 || !s.holds(key) {
			return false
		}
		if s.state.CompareAndSwap(state, state+1) {
			return true
		}
	}
}

func (s *slot) holds(key *Key) bool {
	for i, word := range key {
		if s.key[i].Load() != word {
			return false
		}
	}
	return true
}

// fill writes a key, counted once, into a slot that this writer has claimed or emptied. Readers
// copy the file with no atomic instructions, so the first word says claimed until the rest is there.
func (s *slot) fill(key *Key) {
	s.key[0].Store(claimed)
	for i := len(key) - 1; i >= 0; i-- {
		s.key[i].Store(key[i])
	}
	s.state.Add(1)
}
