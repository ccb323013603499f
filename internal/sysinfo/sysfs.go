package sysinfo

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxCPUs is the most that Linux can be built for.
	maxCPUs = 8192
	// maxMixedCores spares big machines from reading every core's speed: only small ones mix kinds.
	maxMixedCores = 64
	// fastPercent is the share of the top speed from which a core counts as fast. Cores of one
	// kind differ by a few percent, since makers favour the best of them.
	fastPercent = 80
)

// sysfs is Linux's /sys/devices. Sandboxes and firmware leave out any part of it, so a file that
// is missing or makes no sense is no error: it just says nothing.
type sysfs struct{ fs.FS }

// machine describes the online CPUs. On a big machine it reads about one file a core.
func (s sysfs) machine() Machine {
	online := parseCPUList(s.text("system/cpu/online"))
	if online == nil {
		return Machine{}
	}
	sockets := s.groups(online, "topology/core_siblings_list", online)
	cores := s.groups(slices.Concat(sockets...), "topology/thread_siblings_list", nil)
	var leaders, siblings []int
	for _, core := range cores {
		leaders, siblings = append(leaders, core[0]), append(siblings, core[1:]...)
	}
	fast, slow := s.splitBySpeed(leaders)

	m := Machine{Order: slices.Concat(fast, slow, siblings)}
	m.Topology = Topology{Sockets: len(sockets), Cores: len(cores), FastCores: len(fast), LogicalCPUs: len(m.Order)}
	m.L1, m.L2, m.L3 = s.caches(fast[0])
	if midr, err := strconv.ParseUint(s.ofCPU(fast[0], "regs/identification/midr_el1"), 0, 64); err == nil {
		m.Vendor, m.Model = armCore(midr)
	}
	return m
}

// groups partitions cpus by a file in which each CPU lists its group. A CPU without the file is
// grouped with the assumed ones.
func (s sysfs) groups(cpus []int, file string, assumed []int) (groups [][]int) {
	left := make(map[int]bool, len(cpus))
	for _, cpu := range cpus {
		left[cpu] = true
	}
	for _, cpu := range cpus {
		if !left[cpu] {
			continue
		}
		members := parseCPUList(s.ofCPU(cpu, file))
		if members == nil {
			members = assumed
		}
		var group []int
		for _, member := range append([]int{cpu}, members...) {
			if left[member] {
				group = append(group, member)
				delete(left, member)
			}
		}
		groups = append(groups, group)
	}
	return groups
}

// splitBySpeed sorts cpus into fast and slow by the first sign that tells them apart: Intel's list
// of performance cores, the scheduler's capacities (Arm), or the top frequency (AMD's dense cores).
func (s sysfs) splitBySpeed(cpus []int) (fast, slow []int) {
	if len(cpus) > maxMixedCores {
		return cpus, nil
	}
	performance := parseCPUList(s.text("cpu_core/cpus"))
	for _, speedOf := range []func(cpu int) int{
		func(cpu int) int { return min(slices.Index(performance, cpu)+1, 1) },
		func(cpu int) int { return wholeNumber(s.ofCPU(cpu, "cpu_capacity")) },
		func(cpu int) int { return wholeNumber(s.ofCPU(cpu, "cpufreq/cpuinfo_max_freq")) },
	} {
		speeds := make([]int, len(cpus))
		for i, cpu := range cpus {
			speeds[i] = speedOf(cpu)
		}
		fast, slow = nil, nil
		top := int64(slices.Max(speeds))
		for i, cpu := range cpus {
			if int64(speeds[i])*100 >= top*fastPercent {
				fast = append(fast, cpu)
			} else {
				slow = append(slow, cpu)
			}
		}
		if slow != nil {
			break
		}
	}
	return fast, slow
}

// caches returns the data caches of one CPU.
func (s sysfs) caches(cpu int) (l1, l2, l3 Cache) {
	levels := map[string]Cache{}
	for i := 0; ; i++ {
		read := func(file string) string { return s.ofCPU(cpu, fmt.Sprintf("cache/index%d/%s", i, file)) }
		level := read("level")
		if level == "" {
			return levels["1"], levels["2"], levels["3"]
		}
		if read("type") != "Instruction" {
			kibibytes := wholeNumber(strings.TrimSuffix(read("size"), "K"))
			levels[level] = Cache{
				Bytes: kibibytes << 10, SharedBy: len(parseCPUList(read("shared_cpu_list"))),
				Ways: wholeNumber(read("ways_of_associativity")), LineBytes: wholeNumber(read("coherency_line_size")),
			}
		}
	}
}

func (s sysfs) ofCPU(cpu int, file string) string {
	return s.text("system/cpu/cpu" + strconv.Itoa(cpu) + "/" + file)
}

func (s sysfs) text(name string) string {
	data, err := fs.ReadFile(s.FS, name)
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(data))
}

// wholeNumber returns the number that text spells, or 0 if it spells none.
func wholeNumber(text string) int {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0
	}
	return int(n)
}

// parseCPUList expands a rising list such as "0-3,8". It returns nil for anything else.
func parseCPUList(text string) (cpus []int) {
	next := 0
	for span := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(to)
		if errFirst != nil || errLast != nil || first < next || last < first || last >= maxCPUs {
			return nil
		}
		for next = first; next <= last; next++ {
			cpus = append(cpus, next)
		}
	}
	return cpus
}

// armCore reads the implementer and the part number from an Arm core's main ID register.
func armCore(midr uint64) (vendor string, model int) {
	implementer := uint8(midr >> 24)
	names := map[uint8]string{
		0x41: "ARM", 0x42: "Broadcom", 0x43: "Cavium", 0x46: "Fujitsu", 0x48: "HiSilicon",
		0x4e: "NVIDIA", 0x51: "Qualcomm", 0x61: "Apple", 0x6d: "Microsoft", 0xc0: "Ampere",
	}
	return cmp.Or(names[implementer], fmt.Sprintf("0x%02x", implementer)), int(midr >> 4 & 0xfff)
}
