package profiles_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/profiles"
)

const withRanges = `{"version": 3, "profiles": [{"cpu": {"arch": "amd64"}, "plans": [
	{"problem": {"op": "batch-matmul", "type": "f32", "m": 17, "n": 17, "k": 32, "batch": 12, "trans_b": true},
	 "up_to": {"m": 32, "n": 32}, "strides": {"a": "384", "b": "100-800", "c": "Dense"}, "thread_limit": 2, "plan": null,
	 "measured": {"opposite_gain": 1.5}}]}]}`

func TestARangeIsReadAndWritten(t *testing.T) {
	bundle := parse(t, withRanges)
	e := bundle.Profiles[0].Entries[0]
	if got, want := e.Label(), "f32 17-32x17-32x32 NT, batch of 12, lda=384, ldb=100-800, thread limit 2"; got != want || !e.Strides.C.Dense {
		t.Errorf("got %q, want %q", got, want)
	}
	if again := parse(t, encode(t, bundle)).Profiles[0].Entries[0]; !reflect.DeepEqual(again, e) {
		t.Errorf("it is written as %+v", again)
	}
}

func TestABadRangeIsRefusedWithItsCause(t *testing.T) {
	for _, c := range [][3]string{
		{`"m": 32`, `"m": 16`, "up_to.m is 16"},
		{`"m": 32`, `"rows": 32`, "unknown field"},
		{`"m": 32`, `"batch": 12`, "up_to.batch is 12"},
		{`"m": 32`, `"in_step": true, "m": 33`, "rise by the same amount"},
		{`"384"`, `"0"`, "a stride is"},
		{`"384"`, `"wide"`, "a stride is"},
		{`"100-800"`, `"800-100"`, "strides.b is 800-100"},
	} {
		if _, err := profiles.Parse("p", []byte(strings.Replace(withRanges, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s gives %v, want %q", c[1], err, c[2])
		}
	}
}

// The reference is the list of all the shapes in a range.
func TestCoversAndOverlapsAgreeWithTheShapesInARange(t *testing.T) {
	var all []profiles.Shape
	for i := range 4 * 4 * 4 {
		all = append(all, profiles.ShapeOf(profiles.Problem{M: 2 + i%4, N: 1 + i/4%4, K: 2}, []int{0, 5, 6, 7}[i/16], 0, 0))
	}
	random := rand.New(rand.NewPCG(1, 0))
	draw := func() (profiles.Range, []profiles.Shape) {
		for {
			a, b := all[random.IntN(len(all))], all[random.IntN(len(all))]
			if a.Kind() == b.Kind() {
				r := profiles.RangeOf(a, b)
				return r, slices.DeleteFunc(slices.Clone(all), func(s profiles.Shape) bool { return !r.Contains(s) })
			}
		}
	}
	for range 2000 {
		a, inA := draw()
		b, inB := draw()
		shared := slices.DeleteFunc(slices.Clone(inB), func(s profiles.Shape) bool { return !slices.Contains(inA, s) })
		overlapIsExact := !a.UpTo.InStep && !b.UpTo.InStep || len(shared) > 0
		if overlapIsExact && a.Overlaps(b) != (len(shared) > 0) || a.Covers(b) != (len(shared) == len(inB)) || inA[0] != a.Smallest() || inA[len(inA)-1] != a.Largest() {
			t.Fatalf("%v and %v share %d of %d shapes", a, b, len(shared), len(inB))
		}
	}
}

func TestSquaresAloneMakeARangeOfSquares(t *testing.T) {
	shape := func(m, n int) profiles.Shape { return profiles.Shape{Problem: profiles.Problem{M: m, N: n, K: 32}} }
	squares, all := profiles.RangeOf(shape(65, 65), shape(128, 128)), profiles.RangeOf(shape(65, 65), shape(128, 128), shape(70, 71))
	if !squares.Contains(shape(100, 100)) || squares.Contains(shape(65, 128)) || !all.Contains(shape(65, 128)) {
		t.Errorf("got %v and %v", squares, all)
	}
}

func TestTuningARangeReplacesOnlyWhatItMeasured(t *testing.T) {
	entry := func(least, most, limit int) profiles.Entry {
		shape := func(m int) profiles.Shape { return profiles.Shape{Problem: profiles.Problem{M: m, N: 9, K: 9}} }
		return profiles.NewEntry(profiles.RangeOf(shape(least), shape(most)), limit)
	}
	anyStrides := entry(20, 20, 1)
	anyStrides.Strides = profiles.StrideRanges{}
	exact := entry(19, 19, 1)
	exact.Plan, anyStrides.Plan = new(profiles.Plan), new(profiles.Plan)
	var p profiles.Profile
	for _, e := range []profiles.Entry{entry(17, 24, 1), entry(30, 40, 1), entry(17, 24, 2), exact, entry(21, 21, 1), anyStrides} {
		p.Put(e)
	}
	if padded := profiles.RangeOf(profiles.ShapeOf(anyStrides.Problem, 0, 0, 10)); anyStrides.ReplacedBy(padded, 1) {
		t.Error("tuning padded rows takes away the plan for dense ones")
	}
	p.Replace(entry(17, 32, 1).Range(), 1, entry(18, 28, 1))
	p.Replace(entry(20, 20, 1).Range(), 1, entry(20, 20, 1))
	if want := []profiles.Entry{entry(17, 24, 2), entry(18, 28, 1), exact, entry(20, 20, 1), entry(30, 40, 1)}; !reflect.DeepEqual(p.Entries, want) {
		t.Errorf("got %+v", p.Entries)
	}
}
