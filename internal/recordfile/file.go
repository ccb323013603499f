// Package recordfile counts calls in a hash table that is a file, mapped into the memory of every process
// that adds to it. There is nothing to flush, so a kill loses nothing, and no lock to leave held.
// A full table evicts the calls whose counts cost least. docs/formats.md has the format.
package recordfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"unsafe"

	"github.com/edsrzf/mmap-go"
)

// Magic starts the file.
const Magic = "autotune record\n"

const (
	// A file of version 1 is also one of version 2, in which nothing was evicted. That is also one of version 3, in
	// which no call has FastMath.
	version = 3

	preambleBytes = len(Magic) + 8 // with the version
	slotBytes     = int(unsafe.Sizeof(slot{}))
	fileBytes     = int64(unsafe.Sizeof(layout{}))
)

// Open opens the table at path to add to it. It creates a file that is missing or empty, and leaves
// untouched one that holds anything else.
func Open(path string) (*Table, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	defer f.Close() // the mapping outlives it

	if err := prepare(f); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	memory, err := mmap.MapRegion(f, int(fileBytes), mmap.RDWR, 0, 0)
	if err != nil {
		return nil, fmt.Errorf("mapping %s: %w", path, err)
	}
	return &Table{memory, (*layout)(unsafe.Pointer(&memory[0]))}, nil
}

// Close releases the file. No call of Add may be under way.
func (t *Table) Close() error { return t.memory.Unmap() }

// prepare checks a file, marks it with this version, and completes it if it is new. Processes may race
// here, since each step has the same outcome however often it is taken.
func prepare(f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("not a regular file")
	}
	if info.Size() > 0 {
		head := make([]byte, preambleBytes)
		n, err := f.ReadAt(head, 0)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := check(head[:n], info.Size()); err != nil {
			return err
		}
	}
	preamble := binary.NativeEndian.AppendUint64([]byte(Magic), version)
	if _, err := f.WriteAt(preamble, 0); err != nil || info.Size() == fileBytes {
		return err
	}
	return f.Truncate(fileBytes)
}

// check checks a file's first bytes and its size. A preamble alone is a table with no keys: its
// writer has yet to make the slots.
func check(head []byte, size int64) error {
	switch {
	case !bytes.HasPrefix(head, []byte(Magic)):
		return errors.New("not a record file")
	case len(head) >= preambleBytes && (wordAt(head, 2) < 1 || wordAt(head, 2) > version):
		return fmt.Errorf("record has format version %d, and this release knows up to version %d", wordAt(head, 2), version)
	case size > fileBytes:
		return fmt.Errorf("record is damaged: it is longer than %d bytes", fileBytes)
	case size != fileBytes && size != int64(preambleBytes):
		return fmt.Errorf("record is cut short: it has %d of %d bytes", size, fileBytes)
	}
	return nil
}

// Totals is what a file holds.
type Totals struct {
	Counts map[Key]uint64
	// Dropped counts all that is missing, at a cost of DroppedCost. Unweighed of it has no known cost.
	Dropped, Unweighed uint64
	DroppedCost        float64
}

// Read reads a file that processes may still be adding to. valid says which keys they can have added.
func Read(r io.Reader, valid func(Key) bool) (Totals, error) {
	data, err := io.ReadAll(io.LimitReader(r, fileBytes+1))
	if err != nil {
		return Totals{}, err
	}
	if err := check(data, int64(len(data))); err != nil || len(data) == preambleBytes {
		return Totals{}, err
	}
	t := Totals{Counts: map[Key]uint64{}, Unweighed: wordAt(data, 3), DroppedCost: math.Float64frombits(wordAt(data, 5))}
	t.Dropped = t.Unweighed + wordAt(data, 4)
	if t.Dropped < t.Unweighed || math.IsNaN(t.DroppedCost) || math.IsInf(t.DroppedCost, 0) || t.DroppedCost < 0 {
		return Totals{}, errors.New("record is damaged: its header holds no possible totals")
	}
	for i := range slots {
		var key Key
		words := data[(1+i)*slotBytes:]
		for w := range key {
			key[w] = wordAt(words, w)
		}
		count := wordAt(words, len(key)) & countMask
		if count == 0 || key[0] == free || key[0] == claimed {
			continue // unused, or filled while it was being read
		}
		if !valid(key) || t.Counts[key] > math.MaxUint64-count {
			return Totals{}, fmt.Errorf("record is damaged: slot %d holds no possible call", i)
		}
		t.Counts[key] += count // writers that race can give one key two slots
	}
	return t, nil
}

// wordAt reads in the machine's byte order, because writers count with atomic instructions.
func wordAt(data []byte, i int) uint64 { return binary.NativeEndian.Uint64(data[8*i:]) }
