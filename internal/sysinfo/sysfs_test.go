package sysinfo

import (
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// deviceTree is a fixture for /sys/devices.
type deviceTree fstest.MapFS

func newDeviceTree(online string) deviceTree {
	return deviceTree{}.with("system/cpu/online", online)
}

func (d deviceTree) with(name, text string) deviceTree {
	d[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	return d
}

// each gives the CPUs from first to last a file. Its text is a string, or a function of the CPU.
func (d deviceTree) each(first, last int, name string, text any) deviceTree {
	for cpu := first; cpu <= last; cpu++ {
		value := text
		if f, ok := text.(func(int) string); ok {
			value = f(cpu)
		}
		d.with(fmt.Sprintf("system/cpu/cpu%d/%s", cpu, name), fmt.Sprint(value))
	}
	return d
}

// cache adds a cache such as "1 Data 32K 8 64", with its ways and line size; the last three may be left out.
func (d deviceTree) cache(first, last, index int, description string, sharedBy any) deviceTree {
	dir := fmt.Sprintf("cache/index%d/", index)
	for i, value := range strings.Fields(description) {
		d.each(first, last, dir+[]string{"level", "type", "size", "ways_of_associativity", "coherency_line_size"}[i], value)
	}
	return d.each(first, last, dir+"shared_cpu_list", sharedBy)
}

const (
	socketFile = "topology/core_siblings_list"
	coreFile   = "topology/thread_siblings_list"
	midrFile   = "regs/identification/midr_el1"
	clockFile  = "cpufreq/cpuinfo_max_freq"
)

func alone(cpu int) string { return fmt.Sprint(cpu) }

func adjacent(cpu int) string { return fmt.Sprintf("%d-%d", cpu&^1, cpu|1) }

func apart(cores int) func(int) string {
	return func(cpu int) string { return fmt.Sprintf("%d,%d", cpu%cores, cpu%cores+cores) }
}

// twoSocketEPYC has 256 logical CPUs, with the siblings numbered after all the cores.
func twoSocketEPYC() deviceTree {
	return newDeviceTree("0-255").
		each(0, 255, socketFile, func(cpu int) string { return []string{"0-63,128-191", "64-127,192-255"}[cpu/64%2] }).
		each(0, 255, coreFile, apart(128)).
		each(0, 255, "cpu_capacity", 1024).
		cache(0, 255, 0, "1 Data 32K 8 64", apart(128)).
		cache(0, 255, 1, "1 Instruction 32K", apart(128)).
		cache(0, 255, 2, "2 Unified 512K", apart(128)).
		cache(0, 7, 3, "3 Unified 32768K 16 64", "0-7,128-135")
}

func TestSysfs(t *testing.T) {
	for name, test := range map[string]struct {
		tree  deviceTree
		want  Machine
		order []int // how it starts
	}{
		"two sockets with SMT": {
			twoSocketEPYC(),
			Machine{L1: Cache{32 << 10, 2, 8, 64}, L2: Cache{512 << 10, 2, 0, 0}, L3: Cache{32 << 20, 16, 16, 64}, Topology: Topology{2, 128, 128, 256}},
			[]int{0, 1, 2, 3},
		},
		"sockets numbered in turn": {
			newDeviceTree("0-7").
				each(0, 7, socketFile, func(cpu int) string { return []string{"0,2,4,6", "1,3,5,7"}[cpu%2] }).
				each(0, 7, coreFile, apart(4)),
			Machine{Topology: Topology{2, 4, 4, 8}},
			[]int{0, 2, 1, 3, 4, 6, 5, 7},
		},
		"Intel with efficiency cores whose clock is close": {
			newDeviceTree("0-7").with("cpu_core/cpus", "0-3").
				each(0, 7, socketFile, "0-7").each(0, 3, coreFile, adjacent).each(4, 7, coreFile, alone).
				each(0, 3, clockFile, 5500000).each(4, 7, clockFile, 4600000).
				cache(0, 3, 0, "1 Data 48K", adjacent).cache(4, 7, 0, "1 Data 32K", alone).
				cache(0, 3, 1, "2 Unified 1280K", adjacent).cache(4, 7, 1, "2 Unified 2048K", "4-7").
				cache(0, 7, 2, "3 Unified 12288K", "0-7"),
			Machine{L1: Cache{48 << 10, 2, 0, 0}, L2: Cache{1280 << 10, 2, 0, 0}, L3: Cache{12 << 20, 8, 0, 0}, Topology: Topology{1, 6, 2, 8}},
			[]int{0, 2, 4, 5, 6, 7, 1, 3},
		},
		"AMD with dense cores": {
			newDeviceTree("0-23").each(0, 23, socketFile, "0-23").each(0, 23, coreFile, apart(12)).
				each(0, 23, "cpu_capacity", 1024).each(0, 3, clockFile, 5157000).each(4, 11, clockFile, 3289000),
			Machine{Topology: Topology{1, 12, 4, 24}},
			nil,
		},
		"favoured cores are no kind of their own": {
			newDeviceTree("0-3").each(0, 3, clockFile, 4900000).each(2, 2, clockFile, 5100000),
			Machine{Topology: Topology{1, 4, 4, 4}},
			[]int{0, 1, 2, 3},
		},
		"Arm with its little cores first": {
			newDeviceTree("0-7").each(0, 7, socketFile, "0-7").each(0, 7, coreFile, alone).
				each(0, 3, "cpu_capacity", 414).each(4, 7, "cpu_capacity", 1024).
				each(0, 3, midrFile, "0x00000000412fd050").each(4, 7, midrFile, "0x00000000414fd0b0").
				cache(0, 3, 0, "1 Data 32K", alone).cache(4, 7, 0, "1 Data 64K", alone).
				cache(0, 3, 1, "2 Unified 128K", alone).cache(4, 7, 1, "2 Unified 512K", alone),
			Machine{Vendor: "ARM", Model: 0xd0b, L1: Cache{64 << 10, 1, 0, 0}, L2: Cache{512 << 10, 1, 0, 0}, Topology: Topology{1, 8, 4, 8}},
			[]int{4, 5, 6, 7, 0, 1, 2, 3},
		},
		"Arm VM whose firmware gives no cache sizes": {
			newDeviceTree("0-1").each(0, 1, socketFile, "0-1").each(0, 1, coreFile, alone).
				each(0, 1, midrFile, "0x00000000c00fac30").
				cache(0, 1, 0, "1 Data", alone).cache(0, 1, 1, "2 Unified", alone),
			Machine{Vendor: "Ampere", Model: 0xac3, L1: Cache{0, 1, 0, 0}, L2: Cache{0, 1, 0, 0}, Topology: Topology{1, 2, 2, 2}},
			nil,
		},
		"Arm vendor that we cannot name": {
			newDeviceTree("0").each(0, 0, midrFile, "0x00000000701f6630"),
			Machine{Vendor: "0x70", Model: 0x663, Topology: Topology{1, 1, 1, 1}},
			nil,
		},
		"offline CPUs": {
			newDeviceTree("1-2,5").each(0, 7, socketFile, "0-7").each(0, 7, coreFile, apart(4)),
			Machine{Topology: Topology{1, 2, 2, 3}},
			[]int{1, 2, 5},
		},
		"nonsense": {
			newDeviceTree("0-1").each(0, 1, socketFile, "0-99999999999").each(0, 1, coreFile, "1-0").
				each(0, 1, "cpu_capacity", -1).each(0, 1, midrFile, "?").cache(0, 1, 0, "1 Data -32K", "x"),
			Machine{Topology: Topology{1, 2, 2, 2}},
			[]int{0, 1},
		},
		"no sysfs": {tree: deviceTree{}},
	} {
		t.Run(name, func(t *testing.T) {
			got := sysfs{fstest.MapFS(test.tree)}.machine()
			order := got.Order
			got.Order = nil
			if !reflect.DeepEqual(got, test.want) {
				t.Errorf("got  %+v\nwant %+v", got, test.want)
			}
			if len(order) != test.want.Topology.LogicalCPUs || !slices.Equal(order[:len(test.order)], test.order) {
				t.Errorf("order is %v, want one that starts %v", order, test.order)
			}
		})
	}
}

type countingFS struct {
	fs.FS
	opened int
}

func (c *countingFS) Open(name string) (fs.File, error) {
	c.opened++
	return c.FS.Open(name)
}

func TestSysfsReadsLittleOfABigMachine(t *testing.T) {
	tree := &countingFS{FS: fstest.MapFS(twoSocketEPYC())}
	sysfs{tree}.machine()
	if limit := 128 + 31; tree.opened > limit {
		t.Errorf("opened %d files for 128 cores, want at most %d", tree.opened, limit)
	}
}

func FuzzParseCPUList(f *testing.F) {
	for _, seed := range []string{"", "0", "0-3,8,10-11", "3-1", "0-8192", "1,1", "-1", "0-3,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		cpus := parseCPUList(text)
		for i, cpu := range cpus {
			if cpu < 0 || cpu >= maxCPUs || i > 0 && cpu <= cpus[i-1] {
				t.Fatalf("%q gives %v, which is no rising list of CPUs", text, cpus)
			}
		}
	})
}
