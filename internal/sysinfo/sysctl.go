package sysinfo

import (
	"cmp"
	"encoding/binary"
	"strings"
)

// sysctl returns the raw value of a macOS kernel variable.
type sysctl func(name string, args ...int) ([]byte, error)

// machine describes a Mac. Performance level 0 is its fastest kind of core; the plain variables
// describe the slowest, and serve only where macOS reports no levels.
func (s sysctl) machine() Machine {
	const fast = "hw.perflevel0."
	var m Machine
	m.Topology = Topology{
		Sockets:     s.number("hw.packages"),
		Cores:       s.number("hw.physicalcpu"),
		FastCores:   s.number(fast + "physicalcpu"),
		LogicalCPUs: s.number("hw.logicalcpu"),
	}
	cache := func(size string, sharedBy int) Cache {
		return Cache{Bytes: cmp.Or(s.number(fast+size), s.number("hw."+size)), SharedBy: sharedBy, LineBytes: s.number("hw.cachelinesize")}
	}
	m.L1 = cache("l1dcachesize", m.Topology.LogicalCPUs/max(m.Topology.Cores, 1))
	m.L2 = cache("l2cachesize", s.number(fast+"cpusperl2"))
	m.L3 = cache("l3cachesize", s.number(fast+"cpusperl3"))

	if s.number("hw.optional.arm64") == 1 {
		// Apple names a core design by one arbitrary 32-bit number. Its halves fit an int anywhere.
		design := s.number("hw.cpufamily")
		m.Vendor, m.Family, m.Model = "Apple", design>>16&0xffff, design&0xffff
		if brand, err := s("machdep.cpu.brand_string"); err == nil {
			m.Brand = strings.TrimRight(string(brand), "\x00")
		}
	}
	return m
}

// number returns a variable of 32 or 64 bits, or 0 if there is none.
func (s sysctl) number(name string) int {
	raw, err := s(name)
	if err != nil {
		return 0
	}
	var word [8]byte
	copy(word[:], raw)
	return int(binary.LittleEndian.Uint64(word[:]))
}
