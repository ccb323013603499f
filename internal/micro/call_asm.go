//go:build (amd64 || arm64) && !purego

package micro

import "unsafe"

// HasAssembly reports whether this build has the vector routines of its architecture.
const HasAssembly = true

// callAssembly jumps through a table. Calling a func value instead would move args to the heap.
//
//go:noescape
func callAssembly(entry int, args unsafe.Pointer)

// Pause tells the CPU that the caller is spinning.
func Pause()
