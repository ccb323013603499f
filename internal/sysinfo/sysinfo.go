// Package sysinfo asks the operating system about the machine's processors.
package sysinfo

import "sync"

// This describes the machine that the program runs on. Its Order must not be changed.
var This = sync.OnceValue(ask)

// Machine is what the system says, in the terms of profiles.CPU. What it does not say is zero.
type Machine struct {
	Vendor, Brand string
	Family, Model int
	L1, L2, L3    Cache
	Topology      Topology
	// Order lists the system's numbers for the logical CPUs, in the order in which threads should take them:
	// fast cores, then slow cores, then SMT siblings, each socket by socket. It is empty except on Linux.
	Order []int
}

// Cache is one instance of a cache level.
type Cache struct{ Bytes, SharedBy, Ways, LineBytes int }

// Topology counts the processors.
type Topology struct{ Sockets, Cores, FastCores, LogicalCPUs int }
