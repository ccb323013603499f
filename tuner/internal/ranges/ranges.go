// Package ranges groups the shapes of a workload into ranges, each of which is searched once.
//
// Shapes of one kind are first sorted into families. A size or stride that takes only a few values does not vary:
// it tells one product of the program from another, so each value starts a family of its own. What is left takes
// many values, and is cut at the powers of two:
//
//	5×384×384, 6×384×384, … 200×384×384     →  5-8×384×384, 9-16×384×384, … 129-200×384×384
//	5×1536×384, 6×1536×384, … 200×1536×384  →  5-8×1536×384, 9-16×1536×384, … 129-200×1536×384
//	1×1000×384                              →  1×1000×384
package ranges

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

const (
	// leastValues is how many a size must take to count as varying.
	leastValues = 6
	// leastShapes is how many make a range where several sizes vary. Fewer are more likely near by chance.
	leastShapes = 3
)

// A Group is shapes that one plan should serve.
type Group struct {
	// Range is the smallest that holds the members.
	Range profiles.Range
	// Members holds their places among the shapes that were grouped.
	Members []int
	// Key stays the same when more shapes join the group.
	Key Key
	// family is the range of all that vary together with the members.
	family profiles.Range
}

// A Key is a shape with each varying size replaced by its octave, negated, and each varying stride by -1.
type Key struct {
	shape profiles.Shape
	// byDots keeps apart the shapes that no one kernel can serve.
	byDots bool
}

// Of groups distinct shapes. The groups are in the order of their first members.
func Of(shapes []profiles.Shape) []Group {
	g := grouping{shapes: shapes}
	var free []int
	for i, shape := range shapes {
		if schedule.SkipsDispatch(shape.Problem) {
			g.addExact(i)
		} else {
			free = append(free, i)
		}
	}
	for _, family := range partition(free, func(i int) profiles.Shape { return identity(shapes[i]) }) {
		g.split(family)
	}
	slices.SortFunc(g.groups, func(a, b Group) int { return cmp.Compare(a.Members[0], b.Members[0]) })
	return g.groups
}

// identity returns what can never vary within a family: the shape's kind, and the size of stored weights.
func identity(shape profiles.Shape) profiles.Shape {
	kind := shape.Kind()
	if shape.Problem.Op == profiles.Weights {
		kind.Problem.N = shape.Problem.N
		kind.Problem.K = shape.Problem.K
	}
	return kind
}

type grouping struct {
	shapes []profiles.Shape
	groups []Group
}

// split divides a family by the extent with the fewest values, until all that differ take many.
func (g *grouping) split(family []int) {
	var varying []int
	fewest, fewestValues := -1, leastValues
	for extent := range (profiles.Extents{}) {
		switch values := g.countValues(family, extent); {
		case values == leastValues:
			varying = append(varying, extent)
		case values > 1 && values < fewestValues:
			fewest, fewestValues = extent, values
		}
	}
	if fewest < 0 {
		g.cut(family, varying)
		return
	}
	for _, part := range partition(family, func(i int) int { return g.shapes[i].Extents()[fewest] }) {
		g.split(part)
	}
}

// countValues counts those of an extent, up to leastValues.
func (g *grouping) countValues(family []int, extent int) int {
	values := make([]int, 0, leastValues)
	for _, i := range family {
		if value := g.shapes[i].Extents()[extent]; !slices.Contains(values, value) {
			values = append(values, value)
		}
		if len(values) == leastValues {
			break
		}
	}
	return len(values)
}

// cut makes groups of a family in which the given extents vary, and no others differ.
func (g *grouping) cut(family, varying []int) {
	keyOf := func(i int) Key {
		extents := g.shapes[i].Extents()
		for _, extent := range varying {
			if extent < profiles.ExtentStrideA {
				extents[extent] = -octave(extents[extent])
			} else {
				extents[extent] = -1
			}
		}
		return Key{g.shapes[i].WithExtents(extents), schedule.SumsByDots(g.shapes[i].Problem)}
	}
	whole := g.rangeOf(family)
	for _, members := range partition(family, keyOf) {
		if len(varying) > 1 && len(members) < leastShapes {
			g.addExact(members...)
			continue
		}
		g.groups = append(g.groups, Group{Range: g.rangeOf(members), Members: members, Key: keyOf(members[0]), family: whole})
	}
}

// octave returns 0 for 1, 1 for 2, 2 for 3 and 4, 3 for 5 to 8, and so on.
func octave(size int) int { return bits.Len(uint(size - 1)) }

// addExact gives each of some shapes a group of its own.
func (g *grouping) addExact(members ...int) {
	for _, i := range members {
		shape := g.shapes[i]
		r := profiles.RangeOf(shape)
		g.groups = append(g.groups, Group{Range: r, Members: []int{i}, Key: Key{shape, schedule.SumsByDots(shape.Problem)}, family: r})
	}
}

func (g *grouping) rangeOf(members []int) profiles.Range {
	shapes := make([]profiles.Shape, len(members))
	for i, member := range members {
		shapes[i] = g.shapes[member]
	}
	return profiles.RangeOf(shapes[0], shapes[1:]...)
}

// partition divides places by a key, and keeps their order.
func partition[K comparable](places []int, keyOf func(int) K) (parts [][]int) {
	partOf := map[K]int{}
	for _, place := range places {
		key := keyOf(place)
		part, found := partOf[key]
		if !found {
			part = len(parts)
			partOf[key] = part
			parts = append(parts, nil)
		}
		parts[part] = append(parts[part], place)
	}
	return parts
}
