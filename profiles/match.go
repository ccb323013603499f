package profiles

import (
	"fmt"
	"slices"
	"strings"
)

// Match says how well a profile fits a CPU. Better matches are greater.
type Match uint8

// The matches. None depends on the brand string, the number of cores, the operating system, or
// the release of Go or of this module. The threads of a single core are at best similar to whole cores.
const (
	NoMatch Match = iota
	Similar       // the same microarchitecture and sizes of L1 and L2
	Exact         // the same vendor, family, model, features and cache sizes
)

// String returns "none", "similar" or "exact".
func (m Match) String() string { return nameOf([]string{"none", "similar", "exact"}, m) }

// MarshalText returns the match's name.
func (m Match) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// Match returns the profile that fits the CPU best, or nil and NoMatch. Among similar profiles it
// prefers one with the same features, whose plans can all run, and then one with the same caches.
func (b *Bundle) Match(cpu CPU) (*Profile, Match) {
	want := cpu.identity()
	var best *Profile
	for _, p := range b.Profiles {
		if id := p.CPU.identity(); id.resembles(want) && (best == nil || id.likeness(want) > best.CPU.identity().likeness(want)) {
			best = p
		}
	}
	switch {
	case best == nil:
		return nil, NoMatch
	case best.CPU.identity() == want:
		return best, Exact
	}
	return best, Similar
}

// Name describes the CPU by what matching looks at, such as
// "amd64 AuthenticAMD family 25 model 1 (avx2 f16c fma; caches 32/512/32768 KiB)".
func (c CPU) Name() string {
	id, cores := c.identity(), ""
	if id.oneCore {
		cores = "; threads of one core"
	}
	return fmt.Sprintf("%s %s family %d model %d (%s; caches %d/%d/%d KiB%s)", c.Arch, c.Vendor, c.Family, c.Model,
		id.features, c.L1.Bytes>>10, c.L2.Bytes>>10, c.L3.Bytes>>10, cores)
}

// SameCores reports whether two CPUs have the same microarchitecture.
func (c CPU) SameCores(other CPU) bool {
	cores := func(c CPU) identity {
		return identity{arch: c.Arch, vendor: c.Vendor, family: c.Family, model: c.Model}
	}
	return cores(c).sameCores(cores(other))
}

// identity is what tells one CPU's profile from another's.
type identity struct {
	arch, vendor  string
	family, model int
	features      string
	caches        [3]int
	// oneCore says that all threads share the arithmetic units of one core, so a second gains little.
	oneCore bool
}

// identifyingFeatures is fixed by the format's version, so that a release that learns of
// another feature still matches the profiles of earlier ones exactly.
var identifyingFeatures = []string{
	"asimd", "asimddp", "avx2", "avx512bw", "avx512dq", "avx512f", "avx512vbmi", "avx512vl", "avx512vnni", "f16c", "fma",
}

func (c CPU) identity() identity {
	features := slices.DeleteFunc(slices.Clone(identifyingFeatures), func(f string) bool { return !c.Has(f) })
	id := identity{
		arch: c.Arch, vendor: c.Vendor, family: c.Family, model: c.Model, features: strings.Join(features, " "),
		caches: [3]int{c.L1.Bytes, c.L2.Bytes, c.L3.Bytes}, oneCore: c.Topology.Cores == 1 && c.Topology.LogicalCPUs > 1,
	}
	if id.nameless() { // then each feature is needed to tell it from others
		id.features = strings.Join(slices.Sorted(slices.Values(c.Features)), " ")
	}
	return id
}

// nameless reports whether the system did not say which CPU it has, as under gVisor on arm64.
func (id identity) nameless() bool {
	return id.arch == "arm64" && id.vendor == "unknown" && id.model == 0
}

// resembles lets an unknown cache size match any, since some operating system kernels report none. It passes over
// L3, whose size varies among CPUs of one model and even of one cloud instance type.
func (id identity) resembles(other identity) bool {
	for level, size := range id.caches[:2] {
		if size != other.caches[level] && size != 0 && other.caches[level] != 0 {
			return false
		}
	}
	if id.nameless() && id.features != other.features {
		return false
	}
	return id.sameCores(other)
}

func (id identity) sameCores(other identity) bool {
	return id.arch == other.arch && id.vendor == other.vendor && id.family == other.family && id.core() == other.core()
}

// likeness ranks the identities that resemble another. Each respect outweighs all later ones.
func (id identity) likeness(other identity) (rank int) {
	for _, same := range []bool{id.features == other.features, id.oneCore == other.oneCore, id.caches == other.caches, id.model == other.model} {
		rank *= 2
		if same {
			rank++
		}
	}
	return rank
}

// core returns a model number that stands for all the family's models with the same microarchitecture.
// On arm64 the model is the part number of the core already.
func (id identity) core() int {
	if id.arch != "amd64" {
		return id.model
	}
	switch m := id.model; {
	case id.family == 0x17 && m < 0x30: // Zen
		return 0x01
	case id.family == 0x17: // Zen 2
		return 0x31
	case id.family == 0x19 && (m < 0x10 || m >= 0x20 && m < 0x60): // Zen 3
		return 0x01
	case id.family == 0x19: // Zen 4
		return 0x11
	case id.family == 0x1a && m < 0x50: // Zen 5
		return 0x02
	case id.family == 6:
		for _, models := range intelCores {
			if slices.Contains(models, m) {
				return models[0]
			}
		}
	}
	return id.model
}

// intelCores groups the models of Intel's family 6 that share a core.
var intelCores = [][]int{
	{0x3c, 0x3f, 0x45, 0x46},             // Haswell
	{0x3d, 0x47, 0x4f, 0x56},             // Broadwell
	{0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6}, // Skylake clients, to Comet Lake
	{0x6a, 0x6c},                         // Ice Lake servers
	{0x8c, 0x8d},                         // Tiger Lake
	{0x97, 0x9a, 0xb7, 0xba, 0xbf},       // Alder Lake and Raptor Lake
	{0x8f, 0xcf},                         // Sapphire Rapids and Emerald Rapids
	{0xad, 0xae},                         // Granite Rapids
}
