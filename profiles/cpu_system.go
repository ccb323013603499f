package profiles

import "github.com/autotune/autotune/profiles/internal/system"

func askSystem() machine {
	m := system.Ask()
	return machine{order: m.Order, CPU: CPU{
		Vendor: m.Vendor, Brand: m.Brand, Family: m.Family, Model: m.Model,
		L1: Cache(m.L1).known(), L2: Cache(m.L2).known(), L3: Cache(m.L3).known(), Topology: Topology(m.Topology),
	}}
}
