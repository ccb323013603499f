package main

import (
	"slices"
	"strings"

	"github.com/autotune/autotune/kernels/internal/formats"
	"github.com/autotune/autotune/profiles"
)

// A shape is a tile's rows and columns.
type shape struct{ rows, cols int }

// A family lists the tiles that plans can name for one form and type. Every smaller tile is
// generated too, for the edges. The first shape is the heuristic's choice for large problems.
type family struct {
	form   form
	format format
	shapes []shape
}

// An isa is an instruction set, and what is generated for it.
type isa struct {
	name, arch  string
	features    []string
	vectorBytes int
	vectors     int
	newMachine  func(*routine) machine
	// toolsOf names the instruction set that this one extends, and whose tools it uses.
	toolsOf  string
	families []family
}

var avx512Features = []string{"avx2", "fma", "f16c", "avx512f", "avx512bw", "avx512dq", "avx512vl"}

// isas lists the better instruction sets of an architecture first.
var isas = []*isa{
	{
		name: "avx512vnni", arch: "amd64", features: append(avx512Features, "avx512vnni"), vectorBytes: 64, vectors: 32,
		newMachine: func(r *routine) machine { return &x86{routine: r, vnni: true} }, toolsOf: "avx512",
		families: quantised(shape{6, 64}, shape{8, 32}),
	},
	{
		name: "avx512vbmi", arch: "amd64", features: append(avx512Features, "avx512vbmi"), vectorBytes: 64, vectors: 32,
		newMachine: func(r *routine) machine { return &vbmi{x86{routine: r}} }, toolsOf: "avx512",
		families: []family{{panels, sfp, []shape{{8, 32}, {4, 48}, {3, 64}}}},
	},
	{
		name: "avx512", arch: "amd64", features: avx512Features, vectorBytes: 64, vectors: 32,
		newMachine: func(r *routine) machine { return &x86{routine: r} },
		families: slices.Concat(avx512Dense, []family{
			{panels, f32, []shape{{6, 64}, {12, 32}}},
			{panels, f16, []shape{{6, 64}, {12, 32}}},
			{panels, bf16, []shape{{6, 64}, {12, 32}}},
			{panels, sfp, []shape{{4, 64}, {8, 32}}},
		}, quantised(shape{6, 32}, shape{2, 64})),
	},
	{
		name: "avx2", arch: "amd64", features: []string{"avx2", "fma", "f16c"}, vectorBytes: 32, vectors: 16,
		newMachine: func(r *routine) machine { return &x86{routine: r} },
		families: slices.Concat(avx2Dense, []family{
			{panels, f32, []shape{{6, 16}, {3, 32}, {1, 64}}},
			{panels, f16, []shape{{6, 16}, {3, 32}, {1, 64}}},
			{panels, bf16, []shape{{6, 16}, {3, 32}, {1, 64}}},
			{panels, sfp, []shape{{4, 16}, {1, 32}}},
			{panels, stored(profiles.Q8_0), []shape{{4, 16}, {5, 16}, {2, 32}}},
			{panels, stored(profiles.Q4_0), []shape{{6, 16}, {4, 16}, {2, 32}}},
			{panels, stored(profiles.Q4_1), []shape{{6, 16}, {4, 16}, {2, 32}}},
		}),
	},
	{
		name: "neondot", arch: "arm64", features: []string{"asimd", "asimddp"}, vectorBytes: 16, vectors: 32,
		newMachine: func(r *routine) machine { return &neon{routine: r, sdot: true} }, toolsOf: "neon",
		families: quantised(shape{6, 16}, shape{4, 16}, shape{2, 32}),
	},
	{
		name: "neon", arch: "arm64", features: []string{"asimd"}, vectorBytes: 16, vectors: 32,
		newMachine: func(r *routine) machine { return &neon{routine: r} },
		families: slices.Concat(neonDense, []family{
			{panels, f32, []shape{{6, 16}, {3, 32}}},
			{panels, f16, []shape{{6, 16}, {3, 32}}},
			{panels, bf16, []shape{{6, 16}, {3, 32}}},
			{panels, sfp, []shape{{3, 16}, {1, 32}}},
		}, quantised(shape{4, 16}, shape{1, 32})),
	},
}

func quantised(shapes ...shape) (families []family) {
	for _, f := range formats.All {
		if f.Integers != nil {
			families = append(families, family{panels, stored(f.Type), shapes})
		}
	}
	return families
}

// A form is named as in package micro.
type form string

const (
	outer  form = "Outer"
	dot    form = "Dot"
	panels form = "Panels"
)

// A format is an element type or a weight format.
type format struct {
	name string
	size int // of an element of C
	*formats.Format
}

const panelCols = formats.PanelCols

var (
	f32, f64       = stored(profiles.F32), format{"F64", 8, nil}
	f16, bf16, sfp = stored(profiles.F16), stored(profiles.BF16), stored(profiles.SFP)
)

func stored(t profiles.Type) format { return format{strings.ToUpper(t.String()), 4, formats.Of(t)} }

// depth returns the number of values along K in a step.
func (f format) depth() int { return 1 << f.Shift }
