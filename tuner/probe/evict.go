package probe

import (
	"sync"
	"time"
)

// Evict removes buffers from the caches. Where the CPU's instruction for that is missing or does nothing, it
// pushes them and all else out of this core's caches by reading twice their size.
func Evict(buffers ...[]byte) {
	if !canFlush() {
		crowdOut()
		return
	}
	for _, b := range buffers {
		flush(b)
	}
}

var canFlush = sync.OnceValue(func() bool { return hasFlush && evicts(flush, timeRead) })

// evicts reports whether a buffer that fits the first-level cache is slower to read after a flush than before.
func evicts(flush func([]byte), timeRead func([]byte) time.Duration) bool {
	const size, tries = 24 << 10, 31
	buffer := Readable(size)
	cached, flushed := time.Hour, time.Hour
	for range tries {
		Read(buffer)
		cached = min(cached, timeRead(buffer))
		flush(buffer)
		flushed = min(flushed, timeRead(buffer))
	}
	return 2*flushed >= 3*cached // a clock too coarse to tell gives two zeros, and the instruction is trusted
}

func timeRead(buffer []byte) time.Duration {
	start := time.Now()
	Read(buffer)
	return time.Since(start)
}

var evictors = sync.Pool{New: func() any { return new(Readable(2 * CacheBytes(1))) }}

func crowdOut() {
	buffer := evictors.Get().(*[]byte)
	Read(*buffer)
	evictors.Put(buffer)
}
