package plans

import (
	"cmp"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// A first-level cache is taken to have usualWays if the CPU does not say, and never fewer than leastWays.
const usualWays, leastWays = 8, 4

// A machine is what plans need to know of a CPU, worked out once.
type machine struct {
	cpu profiles.CPU
	// ways and lineBytes are those of the first-level cache.
	ways, lineBytes int
	// kernels are those of the best instruction set for each form and type, and any that multiply pairs.
	kernels [micro.Elementwise + 1][typeCount][]*micro.Kernel
	// fastMath are the same for the kernels that need it, by type.
	fastMath [typeCount][]*micro.Kernel
	// vectorBytes is the size of the widest vectors.
	vectorBytes int
}

func newMachine(cpu profiles.CPU) *machine {
	best := BestISA(&cpu)
	m := &machine{
		cpu:         cpu,
		ways:        max(cmp.Or(cpu.L1.Ways, usualWays), leastWays),
		lineBytes:   max(cpu.L1.LineBytes, schedule.LineBytes),
		vectorBytes: best.VectorBytes,
	}
	for _, k := range micro.Kernels {
		legal := k.ISA.RunsOn(&cpu) && (k.ISA != micro.Portable || best == micro.Portable)
		list := m.listOf(k)
		if legal && continuesList(*list, k) {
			*list = append(*list, k)
		}
	}
	return m
}

// listOf returns the list where a kernel belongs.
func (m *machine) listOf(k *micro.Kernel) *[]*micro.Kernel {
	if k.NeedsFastMath() {
		return &m.fastMath[k.Type]
	}
	return &m.kernels[k.Form][k.Type]
}

// continuesList reports whether a kernel is as good as those before it, which have the better instruction sets.
// Those that multiply pairs serve only some problems, so they leave room for the next best.
func continuesList(list []*micro.Kernel, k *micro.Kernel) bool {
	if len(list) == 0 {
		return true
	}
	last := list[len(list)-1]
	return last.ISA == k.ISA || last.MultipliesPairs()
}
