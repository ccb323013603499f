package kernels

import (
	"testing"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

// winner returns an entry whose plan differs from the heuristic's by its prefetch, which marks it.
func winner(p profiles.Problem, limit, mark int, gain float64) profiles.Entry {
	plan := plans.Heuristic(p, plans.Host(), limit)
	plan.Prefetch = mark
	return profiles.Entry{Problem: p, ThreadLimit: limit, Plan: &plan, Measured: profiles.Measurement{Gain: gain, Low: gain, High: gain}}
}

func bookOf(t *testing.T, entries ...profiles.Entry) *planBook {
	t.Helper()
	bundle := new(profiles.Bundle)
	for _, e := range entries {
		bundle.For(profiles.ThisCPU()).Put(e)
	}
	book, err := newPlanBook(bundle, FromProgram, profiles.Exact)
	if err != nil || len(book.rejected) > 0 {
		t.Fatal(err, book)
	}
	return book
}

func cube(n int) profiles.Problem { return profiles.Problem{M: n, N: n, K: n} }

func TestOtherThreadLimits(t *testing.T) {
	tiny, large := cube(4), cube(2000)
	serial, spread := winner(large, 64, 101, 1.5), winner(tiny, 64, 101, 1.5)
	serial.Plan.Threads, spread.Plan.Threads = 1, 4
	gainless := profiles.Entry{Problem: tiny, ThreadLimit: 2}
	for _, c := range []struct {
		name    string
		entries []profiles.Entry
		want    verdict
		mark    int // 0 for the heuristic
	}{
		{"64 threads", []profiles.Entry{winner(large, 64, 101, 1.5)}, otherLimit, 0},
		{"one thread that beat 64", []profiles.Entry{serial}, otherLimit, 0},
		{"one thread that never met two", []profiles.Entry{winner(large, 1, 101, 1.5)}, otherLimit, 0},
		{"more threads than the limit", []profiles.Entry{spread}, otherLimit, 0},
		{"one thread on both sides", []profiles.Entry{winner(tiny, 64, 101, 1.5)}, tunedUnderOtherLimit, 101},
		{"its own limit first", []profiles.Entry{winner(tiny, 1, 101, 2), winner(tiny, 2, 102, 1.1), winner(tiny, 64, 103, 2)}, tunedHere, 102},
		{"no gain under its own limit", []profiles.Entry{winner(tiny, 1, 101, 2), gainless}, noGain, 0},
	} {
		p := c.entries[0].Problem
		want := plans.Heuristic(p, plans.Host(), 2)
		if c.mark != 0 {
			want.Prefetch = c.mark
		}
		if d := bookOf(t, c.entries...).decide(p, 2); d.why != c.want || d.plan != want {
			t.Errorf("%s: got %v because %s, want %v because %s", c.name, d.plan, reasons[d.why], want, reasons[c.want])
		}
	}
}

// BenchmarkChoose times the choice of a plan for shapes that have no entry.
func BenchmarkChoose(b *testing.B) {
	for name, models := range map[string][]profiles.Model{"heuristic": nil, "model": {{ThreadLimit: 2}}, "smaller model": {{ThreadLimit: 1}}} {
		b.Run(name, func(b *testing.B) {
			book, err := newPlanBook(&profiles.Bundle{Profiles: []*profiles.Profile{{CPU: profiles.ThisCPU(), Models: models}}}, FromProgram, profiles.Exact)
			if err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				book.choose(profiles.Problem{M: 8 + i%509, N: 40 + i%1021, K: 130 + i%251}, 2)
			}
		})
	}
}
