package ranges

import (
	"math/rand/v2"
	"slices"

	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// mostSamples is how many shapes stand for a range.
const mostSamples = 12

// Samples returns shapes that stand for a group of the given ones: its largest, its smallest, and then some between
// those. A tuner with operands of its own can time any size. So where only one size varies, the samples span the
// group's whole octave, within the sizes of its family, and the ranges of a family leave no gaps.
func (g *Group) Samples(shapes []profiles.Shape) []profiles.Shape {
	var all []profiles.Shape
	for _, i := range g.Members {
		all = append(all, shapes[i])
	}
	if extents := Varying(g.family); len(extents) == 1 && extents[0] < profiles.ExtentStrideA {
		all = append(all, g.between(all[0], extents[0])...)
	}
	slices.SortFunc(all, Compare)
	all = slices.Compact(all)
	if len(all) == 1 {
		return all
	}
	inner := all[1 : len(all)-1]
	rand.Shuffle(len(inner), func(i, j int) { inner[i], inner[j] = inner[j], inner[i] })
	return append([]profiles.Shape{all[len(all)-1], all[0]}, inner[:min(len(inner), mostSamples-2)]...)
}

// between returns shapes like a member, at both ends of its octave along an extent and at random sizes within it.
func (g *Group) between(member profiles.Shape, extent int) (shapes []profiles.Shape) {
	top := int64(1) << octave(member.Extents()[extent])
	least := max(int(top/2)+1, g.family.Smallest().Extents()[extent])
	most := int(min(top, int64(g.family.Largest().Extents()[extent])))
	sizes := []int{least, least + 1, most - 1, most} // the very ends may be of another kind, since powers of two alias
	for range 4 * mostSamples {
		sizes = append(sizes, least+rand.IntN(most-least+1))
	}
	for _, size := range sizes {
		extents := member.Extents()
		extents[extent] = min(max(size, least), most)
		if shape := member.WithExtents(extents); g.admits(shape) {
			shapes = append(shapes, shape)
		}
	}
	return shapes
}

// admits reports whether a call could have a made-up shape, and would then be like the group's members.
func (g *Group) admits(shape profiles.Shape) bool {
	p, strides := shape.Problem, shape.Strides
	possible := shape == profiles.ShapeOf(p.WithStrides(strides), strides[0], strides[1], strides[2])
	return possible && schedule.SumsByDots(p) == g.Key.byDots && !schedule.SkipsDispatch(p)
}

// Varying returns the extents in which the shapes of a range differ, in the order of [profiles.Extents].
func Varying(r profiles.Range) (extents []int) {
	most := r.Largest().Extents()
	for extent, least := range r.Smallest().Extents() {
		if least != most[extent] {
			extents = append(extents, extent)
		}
	}
	return extents
}

// Compare orders the shapes of a range by their extents.
func Compare(a, b profiles.Shape) int {
	x, y := a.Extents(), b.Extents()
	return slices.Compare(x[:], y[:])
}
