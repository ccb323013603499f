package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/autotune/autotune/internal/formats"
	"github.com/autotune/autotune/profiles"
)

// A shape is a tile's rows and columns.
type shape struct{ rows, cols int }

// A family lists the tiles that plans can name for one form and type. Every smaller tile is
// generated too, for the edges. The first shape serves where no cost model chooses.
type family struct {
	form   form
	format format
	shapes []shape
	// These two are for engines with FastMath. mix is zero unless the tiles use Winograd's identity.
	mix         mix
	superBlocks bool
}

// isPlainOuter reports whether the family comes with the routines for small, shallow and straight products.
func (f family) isPlainOuter() bool { return f.form == outer && f.mix == mix{} }

// routinePrefix starts the names of the family's routines.
func (f family) routinePrefix() string {
	prefix := fmt.Sprintf("%s_%s", f.format.name, f.form)
	switch {
	case f.mix != mix{}:
		return fmt.Sprintf("%s_winograd%d_%d", prefix, f.mix.pairs, f.mix.singles)
	case f.superBlocks:
		return prefix + "_super"
	}
	return prefix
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
		name: "avx512bf16", arch: "amd64", features: append(avx512Features, "avx512vbmi", "avx512vnni", "avx512bf16"), vectorBytes: 64, vectors: 32,
		newMachine: func(r *routine) machine { return &bf16Dot{vbmi{x86{routine: r, vnni: true}}} }, toolsOf: "avx512",
		families: []family{{form: panels, format: bf16, shapes: []shape{{6, 64}, {8, 48}, {12, 32}}}, {form: panels, format: sfp, shapes: []shape{{8, 32}, {3, 64}}}},
	},
	{
		name: "avx512vnni", arch: "amd64", features: append(avx512Features, "avx512vnni"), vectorBytes: 64, vectors: 32,
		newMachine: func(r *routine) machine { return &x86{routine: r, vnni: true} }, toolsOf: "avx512",
		families: firstOfEach(quantised(plain, shape{6, 64}, shape{8, 32}, shape{8, 48}), quantised(others, shape{8, 48}, shape{6, 32}, shape{2, 64}),
			bySuperBlocks(shape{6, 32}, shape{8, 32})),
	},
	{
		name: "avx512vbmi", arch: "amd64", features: append(avx512Features, "avx512vbmi"), vectorBytes: 64, vectors: 32,
		newMachine: func(r *routine) machine { return &vbmi{x86{routine: r}} }, toolsOf: "avx512",
		families: []family{{form: panels, format: sfp, shapes: []shape{{8, 32}, {4, 48}, {3, 64}}}},
	},
	{
		name: "avx512", arch: "amd64", features: avx512Features, vectorBytes: 64, vectors: 32,
		newMachine: func(r *routine) machine { return &x86{routine: r} },
		families: firstOfEach(avx512Dense, []family{
			{form: panels, format: f32, shapes: []shape{{6, 64}, {12, 32}}},
			{form: panels, format: f16, shapes: []shape{{6, 64}, {12, 32}}},
			{form: panels, format: bf16, shapes: []shape{{6, 64}, {12, 32}}},
			{form: panels, format: sfp, shapes: []shape{{4, 64}, {8, 32}}},
		}, quantised(plain, shape{6, 32}, shape{2, 64}), quantised(others, shape{6, 32}),
			bySuperBlocks(shape{6, 32}), byWinograd([]mix{{1, 1}, {1, 2}}, shape{8, 32})),
	},
	{
		name: "avx2", arch: "amd64", features: []string{"avx2", "fma", "f16c"}, vectorBytes: 32, vectors: 16,
		newMachine: func(r *routine) machine { return &x86{routine: r} },
		families: firstOfEach(avx2Dense, []family{
			{form: panels, format: f32, shapes: []shape{{6, 16}, {3, 32}, {1, 64}}},
			{form: panels, format: f16, shapes: []shape{{6, 16}, {3, 32}, {1, 64}}},
			{form: panels, format: bf16, shapes: []shape{{6, 16}, {3, 32}, {1, 64}}},
			{form: panels, format: sfp, shapes: []shape{{4, 16}, {1, 32}}},
		},
			// Signed codes take a second register for each vector.
			quantised([]profiles.Type{profiles.Q8_0}, shape{4, 16}, shape{5, 16}, shape{2, 32}),
			quantised([]profiles.Type{profiles.IQ4_NL, profiles.IQ4_XS}, shape{4, 16}, shape{1, 32}),
			quantised([]profiles.Type{profiles.Q4_0, profiles.Q4_1}, shape{6, 16}, shape{4, 16}, shape{2, 32}),
			quantised(others, shape{6, 16}, shape{4, 16}, shape{1, 32}),
			bySuperBlocks(shape{4, 16}), byWinograd([]mix{{2, 1}, {3, 2}}, shape{4, 16}),
		),
	},
	{
		name: "neondot", arch: "arm64", features: []string{"asimd", "asimddp"}, vectorBytes: 16, vectors: 32,
		newMachine: func(r *routine) machine { return &neon{routine: r, sdot: true} }, toolsOf: "neon",
		families: firstOfEach(quantised(plain, shape{6, 16}, shape{4, 16}, shape{2, 32}), quantised(others, shape{4, 16})),
	},
	{ // it gains on some CPUs and loses on others, so it comes second and is left to the tuner
		name: "neoni8mm", arch: "arm64", features: []string{"asimd", "asimddp", "i8mm"}, vectorBytes: 16, vectors: 32,
		newMachine: func(r *routine) machine { return &i8mm{neon{routine: r, sdot: true}} }, toolsOf: "neon",
		families: quantised(others, shape{4, 16}),
	},
	{
		name: "neon", arch: "arm64", features: []string{"asimd"}, vectorBytes: 16, vectors: 32,
		newMachine: func(r *routine) machine { return &neon{routine: r} },
		families: firstOfEach(neonDense, []family{
			{form: panels, format: f32, shapes: []shape{{6, 16}, {3, 32}}},
			{form: panels, format: f16, shapes: []shape{{6, 16}, {3, 32}}},
			{form: panels, format: bf16, shapes: []shape{{6, 16}, {3, 32}}},
			{form: panels, format: sfp, shapes: []shape{{3, 16}, {1, 32}}},
		}, quantised(plain, shape{4, 16}, shape{1, 32}), quantised(others, shape{3, 16})),
	},
}

// plain lists the formats that are quickest to unpack, and so gain from wide tiles of few rows.
// others stands for each quantised format that an instruction set has not listed yet.
var plain, others = []profiles.Type{profiles.Q8_0, profiles.Q4_0, profiles.Q4_1}, []profiles.Type(nil)

// quantised returns families of the same shapes.
func quantised(types []profiles.Type, shapes ...shape) (families []family) {
	for _, f := range formats.All {
		if f.Integers != nil && (types == nil || slices.Contains(types, f.Type)) {
			families = append(families, family{form: panels, format: stored(f.Type), shapes: shapes})
		}
	}
	return families
}

// bySuperBlocks returns families of the same shapes for the formats that have super-blocks.
func bySuperBlocks(shapes ...shape) (families []family) {
	for _, f := range formats.All {
		if f.Integers != nil && f.Scales.Present() {
			families = append(families, family{form: panels, format: stored(f.Type), shapes: shapes, superBlocks: true})
		}
	}
	return families
}

// byWinograd returns the families of float32 and float64 for each mix. The shapes are those of float32.
func byWinograd(mixes []mix, shapes ...shape) (families []family) {
	var halved []shape
	for _, s := range shapes {
		halved = append(halved, shape{s.rows, s.cols / 2})
	}
	for _, m := range mixes {
		families = append(families, family{form: outer, format: f32, shapes: shapes, mix: m}, family{form: outer, format: f64, shapes: halved, mix: m})
	}
	return families
}

// firstOfEach keeps the first family of each kind.
func firstOfEach(lists ...[]family) (families []family) {
	for _, f := range slices.Concat(lists...) {
		if !slices.ContainsFunc(families, func(g family) bool { return g.routinePrefix() == f.routinePrefix() }) {
			families = append(families, f)
		}
	}
	return families
}

// A form is named as in package micro.
type form string

const (
	outer  form = "Outer"
	dot    form = "Dot"
	small  form = "Small"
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
