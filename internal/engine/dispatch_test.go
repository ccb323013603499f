package engine

import (
	"cmp"
	"testing"

	"github.com/autotune/autotune/internal/view"
)

// Calls that differ in one respect must not crowd into a set, or they would push each other out.
func TestSimilarCallsAreAllRemembered(t *testing.T) {
	stored := func(rows, cols, stride int, transposed bool) view.Layout {
		if transposed {
			return view.Stored(cols, rows, stride, true)
		}
		return view.Stored(rows, cols, stride, false)
	}
	for transposes := range 8 {
		for varied, name := range []string{"m", "n", "k", "stride of a", "stride of b", "stride of c"} {
			e, first := new(Engine), make(map[Signature]*Choice)
			for range 2 {
				for step := range 40 {
					v := [...]int{8, 8, 8, 64, 64, 64}
					v[varied] += step
					s := Signature{
						A: stored(v[0], v[2], v[3], transposes&1 != 0), B: stored(v[2], v[1], v[4], transposes&2 != 0),
						C: stored(v[0], v[1], v[5], transposes&4 != 0),
					}
					c := e.Dispatch(&s)
					if first[s] = cmp.Or(first[s], c); first[s] != c {
						t.Fatalf("as %s varies, %+v is planned twice", name, s)
					}
				}
			}
		}
	}
}

func TestShapesThatRecurGetIntoAFullCache(t *testing.T) {
	e := New(Config{Threads: 1})
	cached := func(m, n int) bool {
		c := e.Dispatch(&Signature{A: view.Stored(m, 8, 8, false), B: view.Stored(8, n, n, false), C: view.Stored(m, n, n, false)})
		defer c.Done()
		return !c.borrowed
	}
	for i := range 14_000 {
		cached(1+i%120, 1+i/120)
	}
	var missed int
	for range 30 {
		missed = 0
		for i := range 1000 {
			if !cached(200+i%40, 1+i/40) {
				missed++
			}
		}
	}
	if missed > 5 {
		t.Errorf("%d of 1,000 recurring shapes are still planned afresh", missed)
	}
}

// BenchmarkDispatch times plan lookup and dispatch, which cost the same with a profile as without.
func BenchmarkDispatch(b *testing.B) {
	for _, test := range []struct {
		name         string
		side, shapes int // shapes is a power of two
	}{{"small", 8, 1}, {"threaded", 512, 1}, {"256-shapes", 8, 256}} {
		b.Run(test.name, func(b *testing.B) {
			e, calls := New(Config{}), make([]Signature, test.shapes)
			for i := range calls {
				m, n, k := test.side+i%16, test.side+i/16, test.side
				calls[i] = Signature{A: view.Stored(m, k, k, false), B: view.Stored(k, n, n, false), C: view.Stored(m, n, n, false)}
				e.Dispatch(&calls[i])
			}
			for i := 0; b.Loop(); i++ {
				e.Dispatch(&calls[i&(test.shapes-1)])
			}
		})
	}
}
