package profiles_test

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/autotune/autotune/profiles"
)

// v2 must load for ever: add fixtures, and never edit this one.
//
//go:embed testdata/v2.json
var v2 string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t testing.TB, text string) *profiles.Bundle {
	t.Helper()
	b, err := profiles.Parse("p.json", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func encode(t testing.TB, b *profiles.Bundle) string {
	t.Helper()
	data, err := b.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// edited returns the fixture with the first occurrence of each old text replaced by the new one after it.
func edited(t testing.TB, oldAndNew ...string) string {
	t.Helper()
	text := v2
	for i := 0; i < len(oldAndNew); i += 2 {
		if !strings.Contains(text, oldAndNew[i]) {
			t.Fatalf("the fixture has no %s", oldAndNew[i])
		}
		text = strings.Replace(text, oldAndNew[i], oldAndNew[i+1], 1)
	}
	return text
}

func zen3() profiles.CPU {
	return profiles.CPU{
		Arch: "amd64", Vendor: "AuthenticAMD", Family: 25, Model: 1, Features: []string{"avx2", "f16c", "fma"},
		L1: profiles.Cache{Bytes: 32 << 10}, L2: profiles.Cache{Bytes: 512 << 10}, L3: profiles.Cache{Bytes: 32 << 20},
	}
}

// square returns an entry for an n×n×n product, measured on the given day.
func square(n, limit, kc, day int) profiles.Entry {
	return profiles.Entry{
		Problem: profiles.Problem{M: n, N: n, K: n}, ThreadLimit: limit,
		Plan:     &profiles.Plan{Kernel: "f32-avx2-6x16", KC: kc, MC: 96, NC: 256, Threads: 1},
		Measured: profiles.Measurement{Gain: 1.2, Low: 1.1, High: 1.3, Date: time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)},
	}
}

func bundleOf(cpu profiles.CPU, entries ...profiles.Entry) *profiles.Bundle {
	b := new(profiles.Bundle)
	p := b.For(cpu)
	for _, e := range entries {
		p.Put(e)
	}
	return b
}

func TestVersionTwoLoads(t *testing.T) {
	b := parse(t, v2)
	p, match := b.Match(zen3())
	if match != profiles.Exact || len(p.Entries) != 3 || len(p.Models) != 1 || len(p.Notes) != 1 || len(p.PassedOver) != 0 {
		t.Fatalf("match %v, profile %+v", match, p)
	}
	want := profiles.Entry{
		Problem:     profiles.Problem{Type: profiles.F64, M: 512, N: 256, K: 1024, TransA: true, TransB: true, Aliased: true},
		ThreadLimit: 4,
		Plan: &profiles.Plan{
			Kernel: "f64-avx2-6x8", KC: 512, MC: 72, NC: 128, PackA: true, PackB: true, Swap: true, Down: true,
			Prefetch: 8, Threads: 3, Split: profiles.SplitMN, Tasks: 2,
		},
		Measured: profiles.Measurement{
			Cache: profiles.Cold, Gain: 1.1, Low: 1.05, High: 1.15, HeuristicSeconds: 0.0022, PlanSeconds: 0.002,
			Pairs: 20, Date: time.Date(2026, 1, 2, 3, 4, 6, 0, time.UTC),
		},
		Source: "p.json",
	}
	if got, _ := p.Find(want.Range(), 4); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	weights := profiles.Problem{Op: profiles.Weights, Type: profiles.Q4_0, M: 1, N: 4096, K: 4096, TransB: true, BF16Input: true}
	if got, ok := p.Lookup(profiles.Shape{Problem: weights}, 2); !ok || got.Plan != nil || got.Measured.Cache != profiles.ColdWeights {
		t.Errorf("the entry without a plan is %+v", got)
	}
	if got, want := encode(t, b), strings.NewReplacer("\r", "", `"version": 2`, `"version": 3`).Replace(v2); got != want {
		t.Errorf("the fixture is rewritten as\n%s", got)
	}
}

func TestFilesAsUsersSaveThem(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(v2)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	var generic any
	if err := json.Unmarshal([]byte(v2), &generic); err != nil {
		t.Fatal(err)
	}
	sorted, _ := json.MarshalIndent(generic, "", "\t")
	want := encode(t, parse(t, v2))
	for name, text := range map[string]string{
		"byte order mark": "\ufeff" + v2,
		"CRLF":            strings.ReplaceAll(v2, "\n", "\r\n"),
		"UTF-16":          string(wide),
		"sorted keys":     string(sorted),
		"upper-case type": edited(t, `"q4_0"`, `"Q4_0"`),
	} {
		if got := encode(t, parse(t, text)); got != want {
			t.Errorf("%s: read as\n%s", name, got)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"", "empty"},
		{" \n", "empty"},
		{v2[:700], "truncated"},
		{v2 + v2, "not JSON"},
		{edited(t, `"plans": [`, `"plans": [,`), "line 17: truncated or not JSON"},
		{`{"profiles":[]}`, `no "version"`},
		{edited(t, `"version": 2`, `"version": 4`), "newer release"},
		{"m,n,k\n", "not JSON"},
		{"[1]", `no "version"`},
		{"null", `no "version"`},
		{`{"version":2}`, `no "profiles"`},
		{`{"version":2,"profiles":{}}`, "starts with"},
		{`{"version":2,"profiles":[{}]}`, `no "cpu"`},
		{`{"profiles":7,"version":4}`, "newer release"},
		{edited(t, `"version": 2`, `"version": -1`), `no "version"`},
		{edited(t, `"m":48`, `"m":0`), "line 23: f32 0x48x48 NN, thread limit 1: m is 0"},
		{edited(t, `"k":48`, `"k":1e30`), "problem.k cannot be"},
		{edited(t, `"n":48`, `"n":"48"`), "problem.n cannot be"},
		{edited(t, `"kc":256`, `"kc":-256`), "kc is -256"},
		{edited(t, `"nc":48`, `"nc":2000000000`), "nc is 2000000000"},
		{edited(t, `"threads":1`, `"threads":0`), "threads is 0"},
		{edited(t, `"tasks":2`, `"tasks":1000000`), "tasks is 1000000"},
		{edited(t, `"thread_limit": 1`, `"thread_limit": -1`), "thread_limit is -1"},
		{edited(t, `"gain":1.25`, `"gain":1e300`), "gain is 1e+300"},
		{edited(t, `03:04:05Z`, `03:04:05+24:00`), "date is 2026-01-02 03:04:05 +2400"},
		{edited(t, `"kernel":"f32-avx2-6x16",`, ``), "names no kernel"},
		{edited(t, `f32-avx2-6x16`, `\u001b[2J`), "control characters"},
		{edited(t, `"bytes":32768`, `"bytes":-1`), "cpu: a cache's bytes is -1"},
		{edited(t, `3 tensors`, strings.Repeat("x", 9000)), "limit of 8 KiB"},
		{v2 + strings.Repeat(" ", 16<<20), "limit of 16 MiB"},
	} {
		_, err := profiles.Parse("p.json", []byte(c.text))
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "p.json") {
			t.Errorf("got %v, want an error with the file and %q", err, c.want)
		}
	}
}

func TestManyTinyValuesCostBoundedMemory(t *testing.T) {
	text := []byte(`{"version":2,"profiles":[{"notes":[""` + strings.Repeat(`,""`, 1_000_000) + "]}]}")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := profiles.Parse("p.json", text)
	runtime.ReadMemStats(&after)
	if err == nil || !strings.Contains(err.Error(), "limit of 50000") {
		t.Errorf("got %v, want the limit on notes", err)
	}
	if spent := after.TotalAlloc - before.TotalAlloc; spent > 256<<20 { // reading them all would take ten times that
		t.Errorf("allocated %d MiB", spent>>20)
	}
}

func TestUnknownFieldsAndNamesAreRefused(t *testing.T) {
	for want, text := range map[string]string{
		`line 2: unknown field "in_file"`:   edited(t, `"version": 2`, `"version": 2, "in_file": [1, 2]`),
		`unknown field "in_profile"`:        edited(t, `"cpu": {`, `"in_profile": {"a": null}, "cpu": {`),
		`unknown field "in_format_1"`:       strings.Replace(v1, `"cpu": {`, `"in_format_1": 1, "cpu": {`, 1),
		`unknown field "model_2"`:           edited(t, `"cpu": {`, `"model_2": {"thread_limit": 2}, "cpu": {`),
		`cpu: unknown field "in_cache"`:     edited(t, `"bytes":32768`, `"bytes":32768,"in_cache":8`),
		`line 23: unknown field "in_plan"`:  edited(t, `"mc":48`, `"mc":48,"in_plan":1`),
		`cost model: unknown field "trees"`: edited(t, `"margin"`, `"trees": [1], "margin"`),
		`unknown type "fp4"`:                edited(t, `"q4_0"`, `"fp4"`),
		`unknown cache state "tepid"`:       edited(t, `"warm"`, `"tepid"`),
	} {
		if _, err := profiles.Parse("p.json", []byte(text)); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want the file to be unsupported, with %s", err, want)
		}
	}
}

func TestEmptyBundleReadsBack(t *testing.T) {
	if b := parse(t, encode(t, new(profiles.Bundle))); len(b.Profiles) != 0 {
		t.Errorf("got %+v", b)
	}
}

func TestEncodeRefusesWhatParseWould(t *testing.T) {
	infinite := square(8, 1, 256, 1)
	infinite.Measured.High = math.Inf(1)
	for _, e := range []profiles.Entry{square(0, 1, 256, 1), infinite} {
		if _, err := bundleOf(zen3(), e).Encode(); err == nil {
			t.Errorf("%+v was written", e)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(v2))
	f.Add([]byte(v1))
	f.Add([]byte(v1WithModel))
	f.Add([]byte(encode(f, everything())))
	f.Add([]byte(`{"version":2,"profiles":[{"cpu":{"arch":"x"},"plans":[{"problem":{"op":"x"}}]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		b, err := profiles.Parse("p.json", data)
		if err != nil {
			return
		}
		if bytes.HasPrefix(data, []byte("{")) && !json.Valid(data) {
			t.Fatal("read, though it is not JSON")
		}
		once, err := b.Encode()
		if err != nil {
			t.Fatalf("read but not written: %v", err)
		}
		if twice := encode(t, parse(t, string(once))); !bytes.Equal(once, []byte(twice)) {
			t.Fatalf("a rewrite changes\n%s\ninto\n%s", once, twice)
		}
	})
}
