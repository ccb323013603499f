package micro

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/autotune/autotune/profiles"
)

// ISA is an instruction set.
type ISA struct {
	Name     string
	Arch     string
	Features []string
	// It has so many vector Registers, each of VectorBytes.
	Registers, VectorBytes int
	Tools
	// IntegerPeak runs K rounds of PeakFMAs independent dot products of two vectors of bytes.
	IntegerPeak Routine
}

// RunsOn reports whether the CPU has the instruction set.
func (isa *ISA) RunsOn(cpu *profiles.CPU) bool {
	if isa.Arch != cpu.Arch && isa != Portable {
		return false
	}
	for _, feature := range isa.Features {
		if !cpu.Has(feature) {
			return false
		}
	}
	return true
}

// Form says how a micro-kernel reads B and sums.
type Form uint8

// The forms.
const (
	// Outer keeps one sum for each element of C, and reads rows of B.
	Outer Form = iota
	// Dot reads rows of A and columns of B, which must both be contiguous. It sums in 64 bytes of
	// lanes, and folds these in halves. Terms that fill no whole line go to the last lanes, and the
	// line that ends with them must be readable.
	Dot
	// Panels is Outer on stored weights; see [Layout].
	Panels
	// Small is Outer for a whole small product, with one routine for each width; see [SmallArgs].
	Small
	// Elementwise is ReLU, which has no tile.
	Elementwise
)

// A Family is the routines for every tile of one instruction set, form and type.
type Family struct {
	ISA  *ISA
	Form Form
	Type profiles.Type
	// Unit is the number of columns by which tiles grow: a vector, a panel or, for Dot, one.
	Unit int
	// Shallow routines add ShallowDepth terms, in order, to each of the sums at C. They go along Cols
	// columns, a multiple of 64 bytes, with A in registers.
	Shallow Strip
	// Straight routines, of which there is one for each K up to Tallest, set C = A·B with no tiles: they keep in
	// registers all of a narrow B, or else up to StraightRows rows of A. They take [SmallArgs] with any Rows and Cols.
	Straight Strip
	// Winograd is nil unless the tiles use that identity.
	Winograd *Winograd
	// SuperBlocks says that activations have one scale for each 256, so that the scales of groups apply in integers.
	SuperBlocks bool
	// packPairs is zero unless the family multiplies pairs; see pairs.go.
	packPairs Routine
	// shapes lists the tiles that a plan can name, the heuristic's favourite first.
	shapes []shape
	// widths holds the routines for tiles of one column, two columns and so on.
	widths    []Strip
	favourite *Kernel
}

// ShallowDepth is the depth of a block that [Family.Shallow] serves.
const ShallowDepth = 8

// StraightRows is the most rows that a Straight routine takes at a time.
const StraightRows = 3

// StraightVectors is the most vectors of each row of B that a Straight routine keeps in registers.
const StraightVectors = 6

// GoesStraight reports whether [Family.Straight] is the way to a product of so many columns and a depth.
func (f *Family) GoesStraight(cols, k int) bool {
	return k <= f.Straight.Tallest && 2*cols > f.Unit
}

// HoldsB reports whether a Straight routine keeps all of B in registers, at so many columns and a depth.
func (f *Family) HoldsB(cols, k int) bool {
	return cols <= min((f.ISA.Registers-1)/(k+1), StraightVectors)*f.Unit
}

// SharingRows is how many rows of a tall, narrow tile share each vector.
const SharingRows = 4

// LeastSharingRows is the height from which a tile is tall enough for that.
const LeastSharingRows = 9

// SharesVectors reports whether the rows of a tile do so. It must then have more than one term, and
// neither prefetch nor carry on from other sums.
func (f *Family) SharesVectors(rows, cols int) bool {
	return f.ISA.VectorBytes == 64 && f.Winograd == nil && rows >= LeastSharingRows && 2*cols <= f.Unit
}

type shape struct{ rows, cols int }

// These are the chains of products of the caller's own matrices.
const (
	OuterChain = 256
	DotChain   = 4096
)

// Chain returns how many terms along K are summed before the sum is added to C. Short chains keep
// the error of deep products small; long ones touch C less often.
func (f *Family) Chain() int {
	switch {
	case f.Form == Dot:
		return DotChain
	case f.Winograd != nil:
		return WinogradChain
	case Quantised(f.Type):
		return 1024
	}
	return OuterChain
}

// NeedsFastMath reports whether the family rounds in a way of its own.
func (f *Family) NeedsFastMath() bool { return f.Winograd != nil || f.SuperBlocks }

// Favourite returns the kernel of the family's first shape.
func (f *Family) Favourite() *Kernel { return f.favourite }

// Sibling returns the favourite kernel of another form, for the same instruction set and element type.
func (f *Family) Sibling(form Form) *Kernel {
	for _, k := range Kernels {
		if k.ISA == f.ISA && k.Type == f.Type && k.Form == form {
			return k
		}
	}
	return nil
}

// A Kernel is a tile shape that a plan can name. Its family serves the edges.
type Kernel struct {
	*Family
	Name       string
	Rows, Cols int
	// Plain is nil unless the kernel uses Winograd's identity. It is then the same tile without.
	Plain *Kernel
}

// Kernels lists every kernel of every architecture. Within one, better instruction sets come first.
var Kernels, byName = listKernels()

// Lookup returns the kernel of that name, or nil.
func Lookup(name string) *Kernel { return byName[name] }

func listKernels() (list []*Kernel, byName map[string]*Kernel) {
	byName = make(map[string]*Kernel)
	for _, f := range append(vectorFamilies, portableFamilies()...) {
		for _, s := range f.shapes {
			k := &Kernel{Family: f, Name: f.name(s), Rows: s.rows, Cols: s.cols}
			list, f.favourite = append(list, k), cmp.Or(f.favourite, k)
			byName[k.Name] = k
		}
	}
	for _, k := range list {
		if k.Winograd != nil {
			plain := slices.IndexFunc(list, func(other *Kernel) bool { return other.ISA == k.ISA && other.Type == k.Type && other.Form == Outer })
			k.Plain = &Kernel{Family: list[plain].Family, Rows: k.Rows, Cols: k.Cols}
		}
	}
	return list, byName
}

func (f *Family) name(s shape) string {
	switch {
	case f.Form == Elementwise:
		return "relu-" + f.ISA.Name
	case f.Form == Small:
		return fmt.Sprintf("%v-%s-small", f.Type, f.ISA.Name)
	case f.Form == Dot:
		return fmt.Sprintf("%v-%s-dot%dx%d", f.Type, f.ISA.Name, s.rows, s.cols)
	case f.Winograd != nil:
		paired := 2 * f.Winograd.Pairs
		return fmt.Sprintf("%v-%s-%dx%d-winograd%dof%d", f.Type, f.ISA.Name, s.rows, s.cols, paired, paired+f.Winograd.Singles)
	case f.SuperBlocks:
		return fmt.Sprintf("%v-%s-%dx%d-super", f.Type, f.ISA.Name, s.rows, s.cols)
	case f.Form == Panels && f.Type == profiles.F32:
		return fmt.Sprintf("f32w-%s-%dx%d", f.ISA.Name, s.rows, s.cols)
	}
	return fmt.Sprintf("%v-%s-%dx%d", f.Type, f.ISA.Name, s.rows, s.cols)
}

// A Strip is the routines for tiles of one width.
type Strip struct {
	// first serves tiles of one row. Taller tiles follow it in the jump table.
	first Routine
	// Tallest is the most rows that a tile can have.
	Tallest int
}

// Strip returns the routines for tiles of cols columns, which no kernel of the family exceeds.
func (f *Family) Strip(cols int) Strip { return f.widths[cols-1] }

// Widest returns the most columns of a tile of at least so many rows.
func (f *Family) Widest(rows int) (cols int) {
	for cols < len(f.widths) && f.widths[cols].Tallest >= rows {
		cols++
	}
	return cols
}

// Tile returns the routine for tiles of the given height.
func (s Strip) Tile(rows int) Routine {
	if s.first < 0 {
		return s.first
	}
	return s.first + Routine(rows-1)
}
