// Package probe holds the loops that measure a machine: bare micro-kernels, peak arithmetic, reading
// memory, and evicting it from the caches.
package probe

import (
	"cmp"
	"math/rand/v2"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

const (
	lineBytes = 64
	// callBytes bounds what one call of assembly goes through.
	callBytes = 256 << 10
	// assumedCache stands in for the caches of a machine that does not tell them.
	assumedCache = 32 << 20
)

var widest = plans.BestISA(new(plans.Host()))

// Peak runs about 50 µs of independent FMAs of type F32 or F64, on the widest vectors that the CPU
// has, and returns the number of floating-point operations.
func Peak(t profiles.Type) (flops float64) {
	const fmas = 300_000
	_, size := t.Block()
	rounds := fmas / widest.PeakFMAs
	widest.Peak[t].Call(&micro.Args{K: rounds})
	return float64(2 * rounds * widest.PeakFMAs * widest.VectorBytes / size)
}

// IntegerPeak runs about 50 µs of independent dot products of bytes, as the kernels for 4-bit weights
// form them on the CPU's best instruction set. It returns the number of multiplications and additions.
func IntegerPeak() (operations float64) {
	const dots = 200_000
	rounds := dots / widest.PeakFMAs
	widest.IntegerPeak.Call(&micro.Args{K: rounds})
	return float64(2 * rounds * widest.PeakFMAs * widest.VectorBytes)
}

// Read loads buf as fast as the CPU can, but for a remainder of under 256 bytes.
func Read(buf []byte) {
	// Several streams keep more cache lines in flight than one does.
	stream := len(buf) / micro.ReadBytes * lineBytes
	for done := 0; done < stream; done += callBytes {
		widest.Read.Call(&micro.Args{A: unsafe.Pointer(&buf[done]), ARow: stream, Ahead: 4 * lineBytes, K: min(callBytes, stream-done)})
	}
}

// Readable returns size bytes that really lie in memory: untouched pages all map to one.
func Readable(size int) []byte {
	buffer := scratch.Allocate(size)
	for i := 0; i < size; i += 512 {
		buffer[i] = byte(rand.Uint32()) // unlike pages, which a hypervisor cannot merge
	}
	return buffer
}

// CacheBytes returns how much cache each of so many threads can fill.
func CacheBytes(threads int) int { return cachePerThread(plans.Host(), threads) }

func cachePerThread(cpu profiles.CPU, threads int) int {
	each := 0
	for _, level := range []profiles.Cache{cpu.L1, cpu.L2, cpu.L3} {
		instances := 1
		if level.SharedBy > 0 {
			instances = max(1, cpu.Topology.LogicalCPUs/level.SharedBy)
		}
		// Threads that spread over all instances have the most cache between them.
		each += level.Bytes / max(1, threads/instances)
	}
	return cmp.Or(each, assumedCache/threads)
}
