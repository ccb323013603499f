//go:build !(amd64 || arm64) || purego

package micro

import "unsafe"

// HasAssembly reports whether this build has the vector routines of its architecture.
const HasAssembly = false

func callAssembly(int, unsafe.Pointer) { panic("kernels: this build has no assembly") }

// Pause tells the CPU that the caller is spinning.
func Pause() {}
