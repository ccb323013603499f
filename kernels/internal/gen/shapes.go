package main

import "slices"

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
			{panels, q8_0, []shape{{4, 16}, {5, 16}, {2, 32}}},
			{panels, q4_0, []shape{{6, 16}, {4, 16}, {2, 32}}},
			{panels, q4_1, []shape{{6, 16}, {4, 16}, {2, 32}}},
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

func quantised(shapes ...shape) []family {
	return []family{{panels, q8_0, shapes}, {panels, q4_0, shapes}, {panels, q4_1, shapes}}
}

// A form is named as in package micro.
type form string

const (
	outer  form = "Outer"
	dot    form = "Dot"
	panels form = "Panels"
)

// A format is an element type or a weight format, with the step of its panels (see micro.Layout).
type format struct {
	name             string
	size             int // of an element of C
	depth, stepBytes int
}

const panelCols = 16

var (
	f32  = format{"F32", 4, 1, 64}
	f64  = format{"F64", 8, 1, 0}
	f16  = format{"F16", 4, 1, 32}
	bf16 = format{"BF16", 4, 2, 64}
	sfp  = format{"SFP", 4, 4, 64}
	q8_0 = format{"Q8_0", 4, 32, 34 * panelCols}
	q4_0 = format{"Q4_0", 4, 32, 18 * panelCols}
	q4_1 = format{"Q4_1", 4, 32, 20 * panelCols}
)
