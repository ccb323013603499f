//go:build !(amd64 || (arm64 && (linux || darwin))) || purego

package probe

import "sync"

var evictors = sync.Pool{New: func() any { return new(Readable(2 * CacheBytes(1))) }}

// Evict pushes the buffers, and all else, out of this core's caches by reading twice their size.
func Evict(...[]byte) {
	buffer := evictors.Get().(*[]byte)
	Read(*buffer)
	evictors.Put(buffer)
}
