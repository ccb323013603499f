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
		if a.Overlaps(b) != (len(shared) > 0) || a.Covers(b) != (len(shared) == len(inB)) || inA[0] != a.Smallest() || inA[len(inA)-1] != a.Largest() {
			t.Fatalf("%v and %v share %d of %d shapes", a, b, len(shared), len(inB))
		}
	}
}

func TestTuningARangeReplacesOnlyWhatItMeasured(t *testing.T) {
	entry := func(least, most, limit int) profiles.Entry {
		shape := func(m int) profiles.Shape { return profiles.Shape{Problem: profiles.Problem{M: m, N: 9, K: 9}} }
		return profiles.NewEntry(profiles.RangeOf(shape(least), shape(most)), limit)
	}
	anyStrides := entry(20, 20, 1)
	anyStrides.Strides = profiles.StrideRanges{}
	var p profiles.Profile
	for _, e := range []profiles.Entry{entry(17, 24, 1), entry(30, 40, 1), entry(17, 24, 2), entry(19, 19, 1), anyStrides} {
		p.Put(e)
	}
	p.Replace(entry(17, 32, 1).Range(), 1, entry(18, 28, 1))
	p.Replace(entry(20, 20, 1).Range(), 1, entry(20, 20, 1))
	if want := []profiles.Entry{entry(17, 24, 2), entry(18, 28, 1), entry(19, 19, 1), entry(20, 20, 1), entry(30, 40, 1)}; !reflect.DeepEqual(p.Entries, want) {
		t.Errorf("got %+v", p.Entries)
	}
}
