package ranges_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/internal/ranges"
)

func dense(m, n, k int) profiles.Shape {
	return profiles.Shape{Problem: profiles.Problem{M: m, N: n, K: k}.Dense()}
}

func weights(m, n, k int) profiles.Shape {
	return profiles.Shape{Problem: profiles.Problem{Op: profiles.Weights, Type: profiles.Q8_0, M: m, N: n, K: k, TransB: true}}
}

func each(least, most int, shapes ...func(int) profiles.Shape) (all []profiles.Shape) {
	for _, shape := range shapes {
		for size := least; size <= most; size++ {
			all = append(all, shape(size))
		}
	}
	return all
}

func TestGroups(t *testing.T) {
	for name, c := range map[string]struct {
		shapes []profiles.Shape
		want   string
	}{
		"rows vary, and near widths stay apart": {
			each(20, 40, func(m int) profiles.Shape { return dense(m, 1152, 384) }, func(m int) profiles.Shape { return dense(m, 1500, 384) }),
			"f32 20-32x1152x384 NN; f32 33-40x1152x384 NN; f32 20-32x1500x384 NN; f32 33-40x1500x384 NN",
		},
		"sizes move together": {
			each(60, 70, func(n int) profiles.Shape { return dense(n, n, 32) }),
			"f32 60-64x60-64x32 NN, in step; f32 65-70x65-70x32 NN, in step",
		},
		"a few sizes stay exact": {
			each(101, 103, func(m int) profiles.Shape { return dense(m, 100, 100) }),
			"f32 101x100x100 NN; f32 102x100x100 NN; f32 103x100x100 NN",
		},
		"the size of weights never varies": {
			each(1, 6, func(i int) profiles.Shape { return weights(1, 100+i, 32) }),
			"q8_0 1x101x32 weights; q8_0 1x102x32 weights; q8_0 1x103x32 weights; q8_0 1x104x32 weights; q8_0 1x105x32 weights; q8_0 1x106x32 weights",
		},
		"small products stay exact": {
			each(9, 14, func(m int) profiles.Shape { return dense(m, 8, 8) }),
			"f32 9x8x8 NN; f32 10x8x8 NN; f32 11x8x8 NN; f32 12x8x8 NN; f32 13x8x8 NN; f32 14x8x8 NN",
		},
		"padded rows stay apart from dense ones": {
			each(100, 110, func(stride int) profiles.Shape { return profiles.ShapeOf(dense(100, 100, 100).Problem, stride, 0, 0) }),
			"f32 100x100x100 NN; f32 100x100x100 NN, lda=101-110",
		},
		"no kernel serves both forms": {
			each(5, 10, func(n int) profiles.Shape { return dense(500, n, 500) }),
			"f32 500x5-7x500 NN; f32 500x8x500 NN; f32 500x9-10x500 NN",
		},
	} {
		var got []string
		for _, g := range ranges.Of(c.shapes) {
			got = append(got, g.Range.String())
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %s", name, strings.Join(got, "; "))
		}
	}
}

func TestEveryShapeIsInOneGroupThatHoldsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 100 {
		spread := [3]int{1 + random.IntN(300), 1 + random.IntN(300), 1 + random.IntN(8)}
		var shapes []profiles.Shape
		for range 1 + random.IntN(400) {
			shape := dense(1+random.IntN(spread[0]), 1+random.IntN(spread[1]), 64*(1+random.IntN(spread[2])))
			shapes = append(shapes, profiles.ShapeOf(shape.Problem, 0, 0, random.IntN(2)*333))
		}
		slices.SortFunc(shapes, ranges.Compare)
		shapes = slices.Compact(shapes)
		groupsOf, keys := make([]int, len(shapes)), map[ranges.Key]bool{}
		for _, g := range ranges.Of(shapes) {
			samples := g.Samples(shapes)
			sampled := profiles.RangeOf(samples[0], samples[1:]...)
			if keys[g.Key] || g.Range.Check() != nil || sampled.Check() != nil {
				t.Fatalf("%v has a key twice, or is no range", g.Range)
			}
			keys[g.Key] = true
			for _, i := range g.Members {
				groupsOf[i]++
				if !g.Range.Contains(shapes[i]) {
					t.Fatalf("%v lacks %v", g.Range, shapes[i])
				}
			}
		}
		if slices.Min(groupsOf) != 1 || slices.Max(groupsOf) != 1 {
			t.Fatalf("the shapes are in %v groups", groupsOf)
		}
	}
}

func TestSamplesLeaveNoGapBetweenTheRangesOfAFamily(t *testing.T) {
	var shapes []profiles.Shape
	for _, m := range []int{7, 12, 30, 50, 51, 90, 150} {
		shapes = append(shapes, weights(m, 384, 384))
	}
	var ends []int
	for _, g := range ranges.Of(shapes) {
		samples := g.Samples(shapes)
		ends = append(ends, samples[1].Problem.M, samples[0].Problem.M)
		if samples[0].Problem.M > 16 && len(samples) < 8 {
			t.Errorf("%v has only the samples %v", g.Range, samples)
		}
	}
	if want := []int{7, 8, 9, 16, 17, 32, 33, 64, 65, 128, 129, 150}; !slices.Equal(ends, want) {
		t.Errorf("the ranges end at %v, want %v", ends, want)
	}
}
