package workload

import (
	"math"
	"slices"
	"testing"

	"github.com/autotune/autotune/profiles"
)

func mustDraw(t *testing.T, o DrawOptions) []Item {
	t.Helper()
	w, err := Draw(o)
	if err != nil || len(w.Items) != o.Count {
		t.Fatalf("%+v: %d items and error %v", o, len(w.Items), err)
	}
	return w.Items
}

func TestDrawDense(t *testing.T) {
	o := DrawOptions{Seed: 7, Count: 3000, MinOps: 16, MaxOps: 6e4}
	items := mustDraw(t, o)
	shares := map[string]float64{}
	for _, item := range items {
		p := item.Problem
		if ops := 2 * p.M * p.N * p.K; ops < 16 || ops > 6e4 || item.Cache != profiles.Warm || p != p.Dense() || item.check() != nil {
			t.Fatalf("drew %+v", item)
		}
		shares[p.Type.String()] += 1.0 / 3000
		shares[p.Trans()] += 1.0 / 3000
	}
	for name, want := range map[string]float64{"f32": 2. / 3, "f64": 1. / 3, "NN": 1. / 3, "NT": 1. / 3, "TN": 1. / 6, "TT": 1. / 6} {
		if math.Abs(shares[name]-want) > .03 {
			t.Errorf("%s has a share of %.3f, want %.3f", name, shares[name], want)
		}
	}
	if !slices.Equal(items, mustDraw(t, o)) {
		t.Error("one seed gave two draws")
	}
	if o.Seed++; slices.Equal(items, mustDraw(t, o)) {
		t.Error("two seeds gave one draw")
	}
}

func TestDrawWeights(t *testing.T) {
	formats := []profiles.Type{profiles.F32, profiles.Q4_0, profiles.Q6_K}
	for i, item := range mustDraw(t, DrawOptions{Count: 300, Formats: formats}) {
		p := item.Problem
		if p.Op != profiles.Weights || p.Type != formats[i%3] || item.Cache != profiles.ColdWeights || item.check() != nil ||
			p.M > 512 || min(p.N, p.K) < 256 || max(p.N, p.K) > 16384 || (p.N|p.K)%64 != 0 || item.operandBytes() > 64<<20 {
			t.Fatalf("drew %+v", item)
		}
	}
}

func TestDrawByName(t *testing.T) {
	for name, o := range map[string]DrawOptions{
		"drawn":                         {Seed: 1, Count: 60, MinOps: 6e4, MaxOps: 2e9},
		"drawn:9:5":                     {Seed: 9, Count: 5, MinOps: 6e4, MaxOps: 2e9},
		"drawn::5:16-1e3":               {Seed: 1, Count: 5, MinOps: 16, MaxOps: 1e3},
		"drawn-weights:2:4::Q4_K,mxfp4": {Seed: 2, Count: 4, MinOps: 1e5, MaxOps: 4e9, Formats: []profiles.Type{profiles.Q4_K, profiles.MXFP4}},
	} {
		if w, err := Load(name, Options{}); err != nil || !slices.Equal(w.Items, mustDraw(t, o)) {
			t.Errorf("%s: error %v, or not the draw of %+v", name, err, o)
		}
	}
	for name, want := range map[string]string{
		"drawn:x":                  `the seed is "x"`,
		"drawn:1:0":                `the count is "0"`,
		"drawn:1:1:1e6":            "want LEAST-MOST",
		"drawn:1:1:3-3":            "too few shapes",
		"drawn:1:1:1e6-1e3":        "too few shapes",
		"drawn:1:1:1e15-1e16":      "too few shapes",
		"drawn:1:1::q4_0":          "too many fields",
		"drawn-weights:1:1:16-6e4": "too few shapes",
		"drawn-weights::::f64":     "not a format",
		"drawn-weights::::q9":      `unknown type "q9"`,
	} {
		_, err := Load(name, Options{})
		wantError(t, err, want)
	}
}
