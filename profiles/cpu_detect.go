package profiles

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"

	"github.com/autotune/autotune/internal/sysinfo"
)

// ThisCPU describes the machine that the program runs on. The topology is the whole machine's,
// whatever share of it the process may use. Where cores differ, the model and the caches are those
// of a fast core. Features honour GODEBUG settings such as cpu.avx512f=off.
func ThisCPU() CPU {
	c := thisCPU()
	c.Features = slices.Clone(c.Features)
	return c
}

var thisCPU = sync.OnceValue(func() CPU {
	m := sysinfo.This()
	c := CPU{
		Arch: runtime.GOARCH, Vendor: m.Vendor, Brand: m.Brand, Family: m.Family, Model: m.Model, Features: features(),
		L1: Cache(m.L1).known(), L2: Cache(m.L2).known(), L3: Cache(m.L3).known(), Topology: Topology(m.Topology),
	}
	if c.Arch == "amd64" || c.Arch == "386" {
		c = withCPUID(c, &cpuid.CPU)
	}
	return withDefaults(c, runtime.NumCPU(), cpuid.CPU.ThreadsPerCore)
})

// features lists the usable features that kernels depend on.
func features() []string {
	x86 := &cpu.X86
	// GODEBUG clears one flag at a time, but a feature is of no use without those it extends.
	avx512 := x86.HasAVX && x86.HasAVX2 && x86.HasAVX512 && x86.HasAVX512F
	names := []string{}
	for name, present := range map[string]bool{
		"avx2":       x86.HasAVX && x86.HasAVX2,
		"fma":        x86.HasAVX && x86.HasFMA,
		"f16c":       x86.HasAVX && cpuid.CPU.Has(cpuid.F16C),
		"avx512f":    avx512,
		"avx512bf16": avx512 && x86.HasAVX512BF16,
		"avx512bw":   avx512 && x86.HasAVX512BW,
		"avx512dq":   avx512 && x86.HasAVX512DQ,
		"avx512vl":   avx512 && x86.HasAVX512VL,
		"avx512vbmi": avx512 && x86.HasAVX512VBMI,
		"avx512vnni": avx512 && x86.HasAVX512VNNI,
		"asimd":      cpu.ARM64.HasASIMD,
		"asimddp":    cpu.ARM64.HasASIMD && cpu.ARM64.HasASIMDDP,
		"i8mm":       cpu.ARM64.HasASIMD && cpu.ARM64.HasI8MM,
	} {
		if present {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// withCPUID names an x86 processor. CPUID describes the caches of whichever core it ran on, which on a machine
// with mixed cores varies from run to run. So the system's sizes stand, and such a machine's own caches stay unknown without them.
func withCPUID(c CPU, info *cpuid.CPUInfo) CPU {
	c.Vendor = strings.TrimSpace(info.VendorString)
	c.Family = info.Family
	c.Model = info.Model
	c.Brand = strings.TrimSpace(info.BrandName)
	if c.L1.Bytes != 0 {
		return c
	}
	c.L3 = Cache{Bytes: info.Cache.L3, LineBytes: info.CacheLine}.known()
	if !info.Has(cpuid.HYBRID_CPU) {
		c.L1 = Cache{Bytes: info.Cache.L1D, LineBytes: info.CacheLine}.known()
		c.L2 = Cache{Bytes: info.Cache.L2, LineBytes: info.CacheLine}.known()
	}
	return c
}

// withDefaults fills in what is still unknown, as for one socket of like cores.
func withDefaults(c CPU, logicalCPUs, threadsPerCore int) CPU {
	c.Vendor = cmp.Or(c.Vendor, "unknown")
	t := &c.Topology
	t.Sockets = max(t.Sockets, 1)
	t.LogicalCPUs = cmp.Or(t.LogicalCPUs, logicalCPUs)
	t.Cores = cmp.Or(t.Cores, max(t.LogicalCPUs/max(threadsPerCore, 1), 1))
	t.FastCores = cmp.Or(t.FastCores, t.Cores)
	return c
}
