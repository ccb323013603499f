package profiles

import "slices"

// CPU identifies a processor. It holds no host or user name.
type CPU struct {
	Arch   string `json:"arch"` // as GOARCH spells it
	Vendor string `json:"vendor"`
	Family int    `json:"family"`
	Model  int    `json:"model"`
	// Brand is for people only: virtual machines hide it, so matching ignores it.
	Brand string `json:"brand,omitempty"`
	// Features lists, sorted, those that kernels depend on: avx2, fma, f16c, avx512f, avx512bf16,
	// avx512bw, avx512dq, avx512vbmi, avx512vl, avx512vnni, asimd, asimddp and i8mm.
	Features []string `json:"features"`
	L1       Cache    `json:"l1d"`
	L2       Cache    `json:"l2"`
	L3       Cache    `json:"l3"`
	Topology Topology `json:"topology"`
}

// Cache describes one instance of a cache level. It is zero where the level is missing or unknown.
type Cache struct {
	Bytes int `json:"bytes"`
	// SharedBy is the number of logical CPUs that use the instance.
	SharedBy int `json:"shared_by,omitempty"`
	// Ways is the associativity, and LineBytes the size of a line. Each is 0 where the system does not say.
	Ways      int `json:"ways,omitempty"`
	LineBytes int `json:"line_bytes,omitempty"`
}

const maxWays, maxLineBytes = 1024, 4096

// known returns the cache without the figures that no cache has, which firmware does report.
func (c Cache) known() Cache {
	if c.Bytes <= 0 {
		return Cache{}
	}
	if c.Ways > maxWays {
		c.Ways = 0
	}
	if c.LineBytes > maxLineBytes {
		c.LineBytes = 0
	}
	return c
}

// Topology counts a machine's processors.
type Topology struct {
	Sockets int `json:"sockets"`
	Cores   int `json:"cores"`
	// FastCores is the number of cores of the fastest kind; it equals Cores where all are alike.
	FastCores   int `json:"fast_cores"`
	LogicalCPUs int `json:"logical_cpus"`
}

// Has reports whether the CPU has a feature, such as "avx2".
func (c CPU) Has(feature string) bool { return slices.Contains(c.Features, feature) }
