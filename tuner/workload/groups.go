package workload

import (
	"cmp"
	"slices"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/internal/ranges"
)

// A Group is the items of one range of sizes, as the tuner would group them.
type Group struct {
	Range profiles.Range
	// Items holds their places, from the one that takes the most time.
	Items []int
	// Calls counts them all, and Share is their part of the time of all the groups.
	Calls int64
	Share float64
}

// ByRange groups items, given the seconds of one call of each. The group that takes the most time comes first.
func ByRange(items []Item, seconds []float64) (groups []Group) {
	var shapes []profiles.Shape
	var total float64
	placesOf := map[profiles.Shape][]int{}
	time := func(i int) float64 { return float64(items[i].Count) * seconds[i] }
	for i, item := range items {
		shape := item.Shape()
		if placesOf[shape] == nil {
			shapes = append(shapes, shape)
		}
		placesOf[shape] = append(placesOf[shape], i)
		total += time(i)
	}
	for _, found := range ranges.Of(shapes) {
		g := Group{Range: found.Range}
		for _, member := range found.Members {
			g.Items = append(g.Items, placesOf[shapes[member]]...)
		}
		for _, i := range g.Items {
			g.Calls += items[i].Count
			g.Share += time(i) / total
		}
		slices.SortStableFunc(g.Items, func(a, b int) int { return cmp.Compare(time(b), time(a)) })
		groups = append(groups, g)
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(b.Share, a.Share) })
	return groups
}
