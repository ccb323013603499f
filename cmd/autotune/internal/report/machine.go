package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/autotune/autotune/cmd/autotune/internal/bench"
	"github.com/autotune/autotune/profiles"
)

// busyWarning is what to say when other work competed for the cores.
const busyWarning = "Warning: the machine was busy with other work, so these times are less reliable."

// Machine prints a CPU's identity and its measured limits.
func Machine(w io.Writer, m bench.Machine) error {
	cpu := m.CPU
	facts := newTable().
		Row("CPU", cpuName(cpu)).
		Row("features", cmp.Or(strings.Join(cpu.Features, " "), "none that kernels use")).
		Row("topology", topologyText(cpu.Topology))
	for i, cache := range []profiles.Cache{cpu.L1, cpu.L2, cpu.L3} {
		text := "none or unknown"
		if cache.Bytes > 0 {
			text = byteSize(cache.Bytes)
		}
		if cache.Ways > 0 {
			text += fmt.Sprintf(", %d-way", cache.Ways)
		}
		if cache.LineBytes > 0 {
			text += fmt.Sprintf(", %d-byte lines", cache.LineBytes)
		}
		if cache.SharedBy > 1 {
			text += fmt.Sprintf(", shared by %d logical CPUs", cache.SharedBy)
		}
		facts.Row([]string{"L1d", "L2", "L3"}[i], text)
	}
	facts.Row("threads", fmt.Sprint("up to ", m.Threads)).
		Row("timing noise", fmt.Sprintf("spread %s, median over minimum %.2f, %s of the time lost",
			percent(m.Noise.Spread), m.Noise.MedianOverMin, percent(m.Noise.Lost))).
		Row("timer", duration(m.TimerOverhead)+" a reading")
	limits := newTable("threads", "f32 FMA peak GFLOPS", "f64 FMA peak GFLOPS", "integer peak GOPS", "memory read GB/s")
	for _, l := range m.Limits {
		limits.Row(l.Threads, giga(l.PeakF32), giga(l.PeakF64), giga(l.PeakInteger), giga(l.Bandwidth))
	}
	var out document
	out.table(facts)
	out.table(limits)
	if m.Noise.Busy() {
		out.paragraph(busyWarning)
	}
	return out.write(w)
}

func cpuName(cpu profiles.CPU) string {
	return strings.TrimSpace(fmt.Sprintf("%s (%s, %s family %d model %d)", cpu.Brand, cpu.Arch, cpu.Vendor, cpu.Family, cpu.Model))
}

func topologyText(t profiles.Topology) string {
	cores := plural(t.Cores, "core")
	if t.FastCores < t.Cores {
		cores += fmt.Sprintf(" (%d fast)", t.FastCores)
	}
	return fmt.Sprintf("%s, %s, %s", plural(t.Sockets, "socket"), cores, plural(t.LogicalCPUs, "logical CPU"))
}
