// Package system asks the operating system about the machine's processors.
package system

// Machine is what the system says, in the terms of profiles.CPU. What it does not say is zero.
type Machine struct {
	Vendor, Brand string
	Family, Model int
	L1, L2, L3    Cache
	Topology      Topology
	// Order lists the logical CPUs as profiles.CPUOrder does.
	Order []int
}

// Cache is one instance of a cache level.
type Cache struct{ Bytes, SharedBy, Ways, LineBytes int }

// Topology counts the processors.
type Topology struct{ Sockets, Cores, FastCores, LogicalCPUs int }
