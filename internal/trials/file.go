package trials

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"github.com/edsrzf/mmap-go"

	"github.com/autotune/autotune/internal/plans"
)

// Variable names the folder of a board, in the environment of a program that is being tuned.
const Variable = "AUTOTUNE_TUNER"

// The files of a board's folder. Every release must keep the meaning of the first two, by which a tuner
// and a program find out that they do not match.
const (
	tunerFile    = "tuner"    // the tuner's identity
	strangerFile = "stranger" // that of a program with another
	memoryFile   = "memory"
)

// protocol must rise with any change to the shared memory, the orders or the kernels' names.
const protocol = 2

// leaseTime is how long a program goes on following the orders of a tuner that has fallen silent.
const leaseTime = 5 * time.Second

// Identity says what a tuner and a program must agree on, if plans that win in the one are to be saved by the other.
func Identity() string {
	return fmt.Sprintf("protocol %d and heuristic %s on %s", protocol, plans.Digest(), plans.Host().Name())
}

// A boardFile is the folder of a board that processes share.
type boardFile struct {
	folder  string
	mapping mmap.MMap
}

// Create makes a board in an empty folder, for programs to [Join].
func Create(folder string) (*Board, error) {
	if err := os.WriteFile(filepath.Join(folder, tunerFile), []byte(Identity()), 0o600); err != nil {
		return nil, err
	}
	// A file with holes could fault in the program, on a disk that has filled up meanwhile.
	if err := os.WriteFile(filepath.Join(folder, memoryFile), make([]byte, unsafe.Sizeof(memory{})), 0o600); err != nil {
		return nil, err
	}
	return mapBoard(folder)
}

// Join opens the board that a tuner has made in a folder.
func Join(folder string) (*Board, error) {
	tuner, err := os.ReadFile(filepath.Join(folder, tunerFile))
	if err != nil {
		return nil, err
	}
	if string(tuner) != Identity() {
		mismatch := fmt.Errorf("the tuner has %s, and this program %s", tuner, Identity())
		return nil, errors.Join(mismatch, os.WriteFile(filepath.Join(folder, strangerFile), []byte(Identity()), 0o600))
	}
	b, err := mapBoard(folder)
	if err != nil {
		return nil, err
	}
	b.processes.Add(1)
	return b, nil
}

func mapBoard(folder string) (*Board, error) {
	f, err := os.OpenFile(filepath.Join(folder, memoryFile), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close() // the mapping outlives it
	mapping, err := mmap.Map(f, mmap.RDWR, 0)
	if err != nil {
		return nil, fmt.Errorf("mapping %s: %w", f.Name(), err)
	}
	if uintptr(len(mapping)) != unsafe.Sizeof(memory{}) {
		return nil, errors.Join(fmt.Errorf("%s has the wrong size", f.Name()), mapping.Unmap())
	}
	return newBoard((*memory)(unsafe.Pointer(&mapping[0])), &boardFile{folder, mapping}), nil
}

// Close releases a board from [Create] or [Join], which nothing in this process may use afterwards.
func (b *Board) Close() error { return b.file.mapping.Unmap() }

// Joined reports whether any process has joined the board.
func (b *Board) Joined() bool { return b.processes.Load() > 0 }

// Stranger returns the [Identity] of a program that could not join the board, or "" if there was none.
func (b *Board) Stranger() string {
	identity, _ := os.ReadFile(filepath.Join(b.file.folder, strangerFile)) // most often there is no such file
	return string(identity)
}

// Each generation has a file of its own, so that no program reads one that is half written.
func (f *boardFile) ordersPath(generation uint32) string {
	return filepath.Join(f.folder, fmt.Sprintf("orders-%d.json", generation))
}

func (f *boardFile) write(o *Orders) error {
	text, err := json.Marshal(o)
	if err != nil {
		return err
	}
	_ = os.Remove(f.ordersPath(o.Generation - 2)) // if it stays, it goes with the folder
	return os.WriteFile(f.ordersPath(o.Generation), text, 0o600)
}

// ordersFromFile returns the latest orders that this process has read, unless the tuner is dead.
func (b *Board) ordersFromFile() *Orders {
	start := time.Now()
	if start.UnixNano() > b.lease.Load() {
		return nil
	}
	orders := b.orders.Load()
	generation := uint32(b.generation.Load())
	if orders != nil && orders.Generation == generation || !b.reading.TryLock() {
		return orders
	}
	defer b.reading.Unlock()

	orders = new(Orders)
	text, err := os.ReadFile(b.file.ordersPath(generation))
	if err != nil || json.Unmarshal(text, orders) != nil {
		orders = new(Orders) // nothing is on trial until the next ones come
	}
	orders.Generation = generation
	b.orders.Store(orders)
	b.ended.Add(int64(time.Since(start))) // this was not the program's own time
	return orders
}
