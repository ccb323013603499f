package profiles

import (
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"
)

func TestThisCPU(t *testing.T) {
	c := ThisCPU()
	t.Logf("%+v", c)
	if c.Arch != runtime.GOARCH || c.Vendor == "" || c.Features == nil || !slices.IsSorted(c.Features) {
		t.Error("the identity is incomplete")
	}
	if c.Has("asimd") != (c.Arch == "arm64") && !strings.Contains(os.Getenv("GODEBUG"), "cpu.") {
		t.Error("every arm64 CPU has NEON, and no other")
	}
	top := c.Topology
	if top.Sockets < 1 || top.FastCores < 1 || top.Cores < max(top.Sockets, top.FastCores) || top.LogicalCPUs < top.Cores {
		t.Error("the topology is impossible")
	}

	clear(c.Features)
	if slices.Contains(ThisCPU().Features, "") {
		t.Error("a caller changed the cached identity")
	}
}

func TestFeatures(t *testing.T) {
	x86, arm, info := cpu.X86, cpu.ARM64, cpuid.CPU
	t.Cleanup(func() { cpu.X86, cpu.ARM64, cpuid.CPU = x86, arm, info })
	cpu.ARM64.HasASIMD = false
	cpuid.CPU.Enable(cpuid.F16C)

	flags := map[string]*bool{
		"avx": &cpu.X86.HasAVX, "avx2": &cpu.X86.HasAVX2, "fma": &cpu.X86.HasFMA,
		"avx512": &cpu.X86.HasAVX512, "avx512f": &cpu.X86.HasAVX512F, "avx512bw": &cpu.X86.HasAVX512BW,
		"avx512dq": &cpu.X86.HasAVX512DQ, "avx512vl": &cpu.X86.HasAVX512VL, "avx512vnni": &cpu.X86.HasAVX512VNNI,
		"avx512vbmi": &cpu.X86.HasAVX512VBMI, "avx512bf16": &cpu.X86.HasAVX512BF16,
	}
	for off, want := range map[string]string{
		"":           "avx2 avx512bf16 avx512bw avx512dq avx512f avx512vbmi avx512vl avx512vnni f16c fma",
		"avx512vnni": "avx2 avx512bf16 avx512bw avx512dq avx512f avx512vbmi avx512vl f16c fma",
		"avx512f":    "avx2 f16c fma",
		"avx512":     "avx2 f16c fma",
		"avx2":       "f16c fma",
		"avx":        "",
	} {
		for name, flag := range flags {
			*flag = name != off // what GODEBUG=cpu.NAME=off does
		}
		if got := strings.Join(features(), " "); got != want {
			t.Errorf("with %q off: got %q, want %q", off, got, want)
		}
	}
}

func TestMachineWithoutSystemAnswers(t *testing.T) {
	info := cpuid.CPUInfo{VendorString: "GenuineIntel", Family: 6, Model: 151, BrandName: "  Core i7 ", CacheLine: 64}
	info.Cache.L1D, info.Cache.L2, info.Cache.L3 = 32<<10, 2<<20, -1
	want := CPU{
		Vendor: "GenuineIntel", Family: 6, Model: 151, Brand: "Core i7",
		L1: Cache{Bytes: 32 << 10, LineBytes: 64}, L2: Cache{Bytes: 2 << 20, LineBytes: 64}, Topology: Topology{1, 4, 4, 8},
	}
	if got := withDefaults(withCPUID(CPU{}, &info), 8, 2); !reflect.DeepEqual(got, want) {
		t.Errorf("x86: got %+v, want %+v", got, want)
	}
	if got := withCPUID(CPU{L1: Cache{48 << 10, 2, 0, 0}}, &info); got.L1 != (Cache{48 << 10, 2, 0, 0}) {
		t.Errorf("CPUID replaced the system's cache with %+v", got.L1)
	}
	info.Enable(cpuid.HYBRID_CPU)
	if got := withCPUID(CPU{}, &info); got.L1.Bytes+got.L2.Bytes != 0 {
		t.Errorf("a hybrid CPU got the caches of one of its cores: %+v", got)
	}
	want = CPU{Vendor: "unknown", Topology: Topology{1, 1, 1, 1}}
	if got := withDefaults(CPU{}, 1, 2); !reflect.DeepEqual(got, want) {
		t.Errorf("unknown: got %+v, want %+v", got, want)
	}
}

func TestCacheGeometryIsBoundedAndNoPartOfMatching(t *testing.T) {
	plain := CPU{Arch: "amd64", L1: Cache{Bytes: 32 << 10}}
	for l1, complaint := range map[Cache]string{
		{32 << 10, 0, 8, 64}:      "",
		{32 << 10, 0, 65535, 64}:  "ways is 65535",
		{32 << 10, 0, 8, 1 << 20}: "line_bytes is 1048576",
	} {
		c := plain
		c.L1 = l1
		if err := checkCPU(c); (err == nil) != (complaint == "") || err != nil && !strings.Contains(err.Error(), complaint) {
			t.Errorf("%+v: got %v, want %q", l1, err, complaint)
		}
		c.L1 = l1.known()
		if err := checkCPU(c); err != nil {
			t.Errorf("a system that reports %+v gets a profile that cannot be saved: %v", l1, err)
		}
		if _, match := (&Bundle{Profiles: []*Profile{{CPU: plain}}}).Match(c); match != Exact {
			t.Errorf("%+v: the match is %v, want exact", l1, match)
		}
	}
}
