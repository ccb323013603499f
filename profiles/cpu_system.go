package profiles

import "github.com/autotune/autotune/profiles/internal/system"

func askSystem() machine {
	m := system.Ask()
	cache := func(c system.Cache) Cache { return newCache(c.Bytes, c.SharedBy) }
	return machine{order: m.Order, CPU: CPU{
		Vendor: m.Vendor, Brand: m.Brand, Family: m.Family, Model: m.Model,
		L1: cache(m.L1), L2: cache(m.L2), L3: cache(m.L3), Topology: Topology(m.Topology),
	}}
}
