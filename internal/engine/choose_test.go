package engine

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

func profileOf(t *testing.T, entries ...profiles.Entry) *Profile {
	t.Helper()
	bundle := new(profiles.Bundle)
	for _, e := range entries {
		bundle.For(profiles.ThisCPU()).Put(e)
	}
	profile, err := newProfile(bundle, FromProgram, profiles.Exact)
	if err != nil || len(profile.rejected) > 0 {
		t.Fatal(err, profile)
	}
	return profile
}

func cube(n int) profiles.Problem { return profiles.Problem{M: n, N: n, K: n} }

func TestOtherThreadLimits(t *testing.T) {
	tiny, large := profiles.Problem{Op: profiles.Weights, M: 4, N: 16, K: 4, TransB: true}, cube(2000)
	serial, spread := winner(large, 64, 101, 1.5), winner(tiny, 64, 101, 1.5)
	serial.Plan.Threads, spread.Plan.Threads = 1, 4
	gainless := profiles.Entry{Problem: tiny, ThreadLimit: 2}
	for _, c := range []struct {
		name    string
		entries []profiles.Entry
		want    Source
		mark    int // 0 for the heuristic
	}{
		{"64 threads", []profiles.Entry{winner(large, 64, 101, 1.5)}, NoEntry, 0},
		{"one thread that beat 64", []profiles.Entry{serial}, NoEntry, 0},
		{"one thread that never met two", []profiles.Entry{winner(large, 1, 101, 1.5)}, NoEntry, 0},
		{"more threads than the limit", []profiles.Entry{spread}, NoEntry, 0},
		{"one thread on both sides", []profiles.Entry{winner(tiny, 64, 101, 1.5)}, EntryOfOtherLimit, 101},
		{"its own limit first", []profiles.Entry{winner(tiny, 1, 101, 2), winner(tiny, 2, 102, 1.1), winner(tiny, 64, 103, 2)}, EntryHere, 102},
		{"no gain under its own limit", []profiles.Entry{winner(tiny, 1, 101, 2), gainless}, EntryWithoutGain, 0},
	} {
		p := c.entries[0].Problem
		want := plans.Heuristic(p, plans.Host(), 2)
		if c.mark != 0 {
			want.Prefetch = c.mark
		}
		if d := profileOf(t, c.entries...).choose(profiles.Shape{Problem: p}, 2); d.Source != c.want || d.Plan != want {
			t.Errorf("%s: got %v because %s, want %v because %s", c.name, d.Plan, reasons[d.Source], want, reasons[c.want])
		}
	}
}

// BenchmarkChoose times the choice of a plan for shapes that have no entry.
func BenchmarkChoose(b *testing.B) {
	for name, models := range map[string][]profiles.Model{"heuristic": nil, "model": {{ThreadLimit: 2}}, "smaller model": {{ThreadLimit: 1}}} {
		b.Run(name, func(b *testing.B) {
			profile, err := newProfile(&profiles.Bundle{Profiles: []*profiles.Profile{{CPU: profiles.ThisCPU(), Models: models}}}, FromProgram, profiles.Exact)
			if err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				profile.choose(profiles.Shape{Problem: profiles.Problem{M: 8 + i%509, N: 40 + i%1021, K: 130 + i%251}}, 2)
			}
		})
	}
}
