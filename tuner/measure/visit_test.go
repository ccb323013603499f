package measure

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

func TestVisitsPlaceOperandsAsTheAllocatorDoes(t *testing.T) {
	p := profiles.Problem{M: 9, N: 1000, K: 10, Type: profiles.F64} // a small A, and a large B
	plan := plans.Heuristic(p, plans.Host(), 1)
	small, large := map[uintptr]bool{}, map[uintptr]bool{}
	for range 20 {
		v, err := NewVisit(p, Setup{}, 1)
		if err != nil {
			t.Fatal(err)
		}
		if err := v.Check(v.subjectOf(plan, profiles.Warm)); err != nil {
			t.Fatal(err)
		}
		small[uintptr(unsafe.Pointer(&v.a.data[0]))%4096] = true
		large[uintptr(unsafe.Pointer(&v.b.data[0]))%4096] = true
	}
	if len(small) < 3 || len(large) != 1 {
		t.Errorf("within a page, the small operand lay at %v and the large one at %v", small, large)
	}
}

func TestVisitTimesAPlanInEachCacheState(t *testing.T) {
	p := profiles.Problem{M: 4, N: 4, K: 4}
	plan := plans.Heuristic(p, plans.Host(), 1)
	v, err := NewVisit(p, Setup{}, 1)
	if err != nil {
		t.Fatal(err)
	}
	for _, cache := range []profiles.CacheState{profiles.Warm, profiles.ColdWeights} {
		times, err := v.Time(t.Context(), Options{Rounds: 2}, cache, plan)
		if s := v.runners[plan].subject; err != nil || len(times[0]) != 2 || (s.flush == nil) != (cache == profiles.Warm) {
			t.Errorf("%v: got %v, %v after a flush of %d bytes", cache, times, err, len(s.flush))
		}
	}
}

func TestGainComesFromTheSpreadBetweenVisits(t *testing.T) {
	visitsOf := func(ratios ...float64) (v Visits) {
		for _, ratio := range ratios {
			// Hundreds of rounds agree, but for a stall.
			v = append(v, []Times{append(slices.Repeat(Times{ratio}, 200), 50), slices.Repeat(Times{1}, 201)})
		}
		return v
	}
	if got := visitsOf(1.09, 1.1, 0.95, 1.09, 0.97, 1.08).Gain(0, 1, 0.95); got.Faster() {
		t.Errorf("a plan that lost two visits of six gains %v", got)
	}
	steady := visitsOf(1.09, 1.1, 1.08, 1.09, 1.11, 1.08)
	if got := steady.Gain(0, 1, 0.95); !got.Faster() || got.High > 1.15 || !steady.Gain(1, 0, 0.95).Slower() {
		t.Errorf("a plan that won every visit by about 9%% gains %v", got)
	}
	if got := steady.Times(0); len(got) != 6*201 || got.Median() != 1.09 {
		t.Errorf("%d times with a median of %v", len(got), got.Median())
	}
}
