package measure

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/autotune/autotune/profiles"
)

// An event is a weighted sum of counters.
type event struct {
	name     string
	counters []counter
}

// A counter is named by the type and config of Linux's perf_event_open.
type counter struct {
	kind   uint32
	config uint64
	weight float64
}

const (
	perfHardware = 0
	perfCache    = 3
	perfRaw      = 4
	readMisses   = 1 << 16 // added to the number of a cache
)

func hardwareEvents(cpu profiles.CPU) []event {
	return []event{
		{"cycles", []counter{{perfHardware, 0, 1}}},
		{"instructions", []counter{{perfHardware, 1, 1}}},
		{"l1d-misses", []counter{{perfCache, 0 + readMisses, 1}}},
		{"cache-misses", []counter{{perfHardware, 3, 1}}},
		{"dtlb-misses", []counter{{perfCache, 3 + readMisses, 1}}},
		{"fp-ops", flopCounters(cpu)},
	}
}

// flopCounters returns the raw counters that add up to retired floating-point operations, if the CPU
// is known to have them. Another CPU would take the same numbers for some other event.
func flopCounters(cpu profiles.CPU) []counter {
	haswellOrAtom := []int{0x3c, 0x3f, 0x45, 0x46, 0xaf, 0xb6, 0xbe, 0xdd}
	switch {
	case cpu.Vendor == "AuthenticAMD" && cpu.Family == 0x17:
		return []counter{{perfRaw, 0xff03, 1}} // retired SSE and AVX flops
	case cpu.Vendor == "AuthenticAMD" && cpu.Family >= 0x19:
		return []counter{{perfRaw, 0x0f03, 1}}
	case cpu.Vendor == "GenuineIntel" && cpu.Family == 6 && cpu.Has("avx2") &&
		!slices.Contains(haswellOrAtom, cpu.Model) && cpu.Topology.FastCores == cpu.Topology.Cores:
		// FP_ARITH_INST_RETIRED counts instructions, an FMA twice, so weigh them by their lanes.
		return []counter{{perfRaw, 0x03c7, 1}, {perfRaw, 0x04c7, 2}, {perfRaw, 0x18c7, 4}, {perfRaw, 0x60c7, 8}, {perfRaw, 0x80c7, 16}}
	}
	return nil
}

// Counters returns the hardware's counts for one warm call of a subject, on the calling thread:
// "cycles", "instructions", "l1d-misses", "cache-misses", "dtlb-misses" and "fp-ops". The notes say
// why any are missing, as all are outside Linux.
func Counters(s *Subject) (counts map[string]float64, notes []string) {
	return countAll(hardwareEvents(profiles.ThisCPU()), s)
}

// countAll gives each counter a batch to itself, so that none has to share the hardware.
func countAll(events []event, s *Subject) (counts map[string]float64, notes []string) {
	calls := int(defaultSample/s.runFor(wakeTime)) + 1
	counts = map[string]float64{}
	var reasons []string
	missing := map[string][]string{}
	for _, e := range events {
		total, err := e.count(func() { s.batch(calls) })
		if err == nil {
			counts[e.name] = total / float64(calls)
			continue
		}
		if missing[err.Error()] == nil {
			reasons = append(reasons, err.Error())
		}
		missing[err.Error()] = append(missing[err.Error()], e.name)
	}
	for _, reason := range reasons {
		notes = append(notes, fmt.Sprintf("No count of %s: %s.", strings.Join(missing[reason], ", "), reason))
	}
	return counts, notes
}

func (e event) count(run func()) (float64, error) {
	if e.counters == nil {
		return 0, errors.New("this CPU is not known to have the event")
	}
	total := 0.0
	for _, c := range e.counters {
		n, err := c.count(run)
		if err != nil {
			return 0, err
		}
		total += c.weight * n
	}
	return total, nil
}
