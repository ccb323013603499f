//go:build linux && cgo

package main

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// An arena is memory that all processes map. It holds the operands of one job at a time.
type arena struct {
	file  *os.File
	bytes []byte
}

const alignment = 64

// newArena returns an arena large enough for each of the jobs.
func newArena(jobs []job) (*arena, error) {
	size := 0
	for _, j := range jobs {
		a, b, c := j.sizes()
		size = max(size, a+b+c+3*alignment)
	}
	fd, err := unix.MemfdCreate("operands", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("creating shared memory: %w", err)
	}
	file := os.NewFile(uintptr(fd), "operands")
	if err := file.Truncate(int64(size)); err != nil {
		return nil, err
	}
	return mapArena(file)
}

func mapArena(file *os.File) (*arena, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	bytes, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return nil, fmt.Errorf("mapping shared memory: %w", err)
	}
	return &arena{file, bytes}, nil
}

func (m *arena) operands(j job) operands {
	rest := m.bytes
	take := func(size int) []byte {
		taken := rest[:size:size]
		rest = rest[(size+alignment-1)/alignment*alignment:]
		return taken
	}
	a, b, c := j.sizes()
	return operands{take(a), take(b), take(c)}
}

func (m *arena) close() {
	_ = unix.Munmap(m.bytes)
	m.file.Close()
}
