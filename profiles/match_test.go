package profiles_test

import (
	"strings"
	"testing"

	"github.com/autotune/autotune/profiles"
)

func TestMatch(t *testing.T) {
	type cpu = profiles.CPU
	for _, c := range []struct {
		name   string
		change func(*cpu)
		want   profiles.Match
	}{
		{"another brand string", func(c *cpu) { c.Brand = "QEMU Virtual CPU" }, profiles.Exact},
		{"a larger instance", func(c *cpu) { c.Topology.Cores, c.L3.SharedBy = 64, 16 }, profiles.Exact},
		{"a later release knows another feature", func(c *cpu) { c.Features = append(c.Features, "gfni") }, profiles.Exact},
		{"a feature is masked", func(c *cpu) { c.Features = c.Features[1:] }, profiles.Similar},
		{"desktop Zen 3", func(c *cpu) { c.Model = 0x21 }, profiles.Similar},
		{"an unreported L3", func(c *cpu) { c.L3.Bytes = 0 }, profiles.Similar},
		{"a larger L3", func(c *cpu) { c.L3.Bytes = 96 << 20 }, profiles.Similar},
		{"a larger L2", func(c *cpu) { c.L2.Bytes *= 2 }, profiles.NoMatch},
		{"two threads of one core", func(c *cpu) { c.Topology.Cores, c.Topology.LogicalCPUs = 1, 2 }, profiles.Similar},
		{"Zen 4, in the same family", func(c *cpu) { c.Model = 0x11 }, profiles.NoMatch},
		{"Zen, with the same model number", func(c *cpu) { c.Family = 0x17 }, profiles.NoMatch},
		{"another vendor", func(c *cpu) { c.Vendor = "GenuineIntel" }, profiles.NoMatch},
		{"another architecture", func(c *cpu) { c.Arch = "386" }, profiles.NoMatch},
	} {
		machine := zen3()
		c.change(&machine)
		if p, got := bundleOf(zen3()).Match(machine); got != c.want || (p == nil) != (got == profiles.NoMatch) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestMatchByModel(t *testing.T) {
	for _, c := range []struct {
		name, arch             string
		family, tuned, machine int
		want                   profiles.Match
	}{
		{"Sapphire and Emerald Rapids", "amd64", 6, 0x8f, 0xcf, profiles.Similar},
		{"Haswell and Broadwell", "amd64", 6, 0x3f, 0x4f, profiles.NoMatch},
		{"Neoverse N1 and V1", "arm64", 8, 0xd0c, 0xd40, profiles.NoMatch},
	} {
		tuned := profiles.CPU{Arch: c.arch, Family: c.family, Model: c.tuned}
		machine := profiles.CPU{Arch: c.arch, Family: c.family, Model: c.machine}
		if _, got := bundleOf(tuned).Match(machine); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestMatchPrefersExactThenEqualFeatures(t *testing.T) {
	masked, desktop := zen3(), zen3()
	masked.Features, desktop.Model = nil, 0x21
	b := bundleOf(masked)
	b.For(desktop)
	if p, _ := b.Match(zen3()); p.CPU.Model != desktop.Model {
		t.Errorf("matched %s", p.CPU.Name())
	}
	exact := b.For(zen3())
	if p, match := b.Match(zen3()); p != exact || match != profiles.Exact {
		t.Errorf("matched %s as %v", p.CPU.Name(), match)
	}
}

func TestNamelessCPUsAreToldApartByTheirFeatures(t *testing.T) {
	n1 := profiles.CPU{Arch: "arm64", Vendor: "unknown", Features: []string{"asimd", "asimddp"}}
	v2 := profiles.CPU{Arch: "arm64", Vendor: "unknown", Features: []string{"asimd", "asimddp", "i8mm"}}
	if _, match := bundleOf(n1).Match(v2); match != profiles.NoMatch {
		t.Errorf("other features match as %v", match)
	}
	if _, match := bundleOf(n1).Match(n1); match != profiles.Exact {
		t.Errorf("the same features match as %v", match)
	}
}

func TestAnEntryNeedsItsOpAndType(t *testing.T) {
	for _, field := range []string{`"op": "matmul"`, `"type": "f32"`} {
		text := `{"version": 3, "profiles": [{"cpu": {"arch": "amd64"}, "plans": [{"problem": {"m": 8, "n": 8, "k": 8, ` + field + `}, "thread_limit": 1}]}]}`
		if _, err := profiles.Parse("p", []byte(text)); err == nil || !strings.Contains(err.Error(), `needs both "op" and "type"`) {
			t.Errorf("with only %s: %v", field, err)
		}
	}
}
