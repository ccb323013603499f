package measure

import (
	"math/rand/v2"
	"sync"
	"unsafe"
	"weak"

	"github.com/autotune/autotune/internal/probe"
	"github.com/autotune/autotune/profiles"
)

// assumedCache stands in for the last level on a machine that does not tell its caches.
const assumedCache = 32 << 20

// cacheShare returns how many bytes of cache each of so many threads can fill.
func cacheShare(cpu profiles.CPU, threads int) int {
	share := 0
	for _, level := range []profiles.Cache{cpu.L1, cpu.L2, cpu.L3} {
		instances := 1
		if level.SharedBy > 0 {
			instances = max(1, cpu.Topology.LogicalCPUs/level.SharedBy)
		}
		// Threads that spread over all instances have the most cache between them.
		share += level.Bytes / max(1, threads/instances)
	}
	if share == 0 {
		return assumedCache / threads
	}
	return share
}

// flushCaches evicts what earlier calls left in the caches by reading twice their size, and returns
// the buffer it read. Workers may run on any core, so for more than one thread it flushes them all.
func flushCaches(threads int) []byte {
	if threads > 1 {
		threads = usableCPUs()
	}
	share := 2 * cacheShare(profiles.ThisCPU(), threads)
	buffer := readable(threads * share)
	readers := startCrew(threads, func(member int) { probe.Read(buffer[member*share:][:share]) })
	defer readers.stop()
	readers.run()
	return buffer
}

// shared is the buffer that flushes and bandwidth probes read. It is held weakly, so a program that
// tunes itself at start-up gets the memory back.
var shared struct {
	sync.Mutex
	first weak.Pointer[byte]
	size  int
}

// readable returns size bytes that really lie in memory: untouched pages all map to one.
func readable(size int) []byte {
	shared.Lock()
	defer shared.Unlock()
	if first := shared.first.Value(); first != nil && shared.size >= size {
		return unsafe.Slice(first, size)
	}
	buffer := allocate(size + size/16) // more threads need a little more, for their own caches
	adviseHugePages(buffer)
	for i := 0; i < len(buffer); i += 512 {
		buffer[i] = byte(rand.Uint32()) // unlike pages, which a hypervisor cannot merge
	}
	shared.first, shared.size = weak.Make(&buffer[0]), len(buffer)
	return buffer[:size]
}

// allocate returns size bytes that start on a page boundary, so that timings do not depend on where
// the allocator happened to put them.
func allocate(size int) []byte {
	const page = 4096
	buffer := make([]byte, size+page)
	skip := int(-uintptr(unsafe.Pointer(&buffer[0])) % page)
	return buffer[skip : skip+size : skip+size]
}
