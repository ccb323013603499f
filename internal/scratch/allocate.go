package scratch

import "unsafe"

const (
	lineBytes     = 64
	hugePageBytes = 2 << 20
)

// Allocate returns zeroed memory that starts on a cache line. As much of it as can be is backed by
// huge pages.
func Allocate(size int) []byte {
	memory := alignUp(make([]byte, size+lineBytes), lineBytes)[:size]
	if size >= 2*hugePageBytes {
		whole := alignUp(memory, hugePageBytes)
		adviseHugePages(whole[:len(whole)&^(hugePageBytes-1)])
	}
	return memory
}

func alignUp(memory []byte, alignment uintptr) []byte {
	return memory[-uintptr(unsafe.Pointer(&memory[0]))&(alignment-1):]
}
