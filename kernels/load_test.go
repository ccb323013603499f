package kernels_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/profiles/profilestore"
	"github.com/autotune/autotune/tuner/probe"
)

// markedPrefetch tells the plans of these tests from the heuristic's.
const markedPrefetch = 101

func squareProblem(n int) profiles.Problem { return profiles.Problem{M: n, N: n, K: n}.Dense() }

func markedEntry(p profiles.Problem, limit int) profiles.Entry {
	plan := plans.Heuristic(p, plans.Host(), limit)
	if plan.KC == 0 { // the kernel for small products has no prefetch
		plan, _ = plans.Fit(p, plans.Host(), plainPlan(kernelsFor(p)[0]))
	}
	plan.Prefetch = markedPrefetch
	return profiles.Entry{Problem: p, ThreadLimit: limit, Plan: &plan, Measured: profiles.Measurement{Gain: 1.5, Low: 1.4, High: 1.6}}
}

func bundleFor(cpu profiles.CPU, entries ...profiles.Entry) *profiles.Bundle {
	b := new(profiles.Bundle)
	for _, e := range entries {
		b.For(cpu).Put(e)
	}
	return b
}

// squareBundle has a plan for n×n×n on one thread of this CPU.
func squareBundle(n int) *profiles.Bundle {
	return bundleFor(profiles.ThisCPU(), markedEntry(squareProblem(n), 1))
}

func saveProfile(t testing.TB, path string, data []byte) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o444); err != nil {
		t.Fatal(err)
	}
	return path
}

func serialEngine() *kernels.Engine { return kernels.NewEngine(kernels.Config{Threads: 1}) }

// runsTuned multiplies n×n×n, checks the result, and reports whether the call counted as tuned.
func runsTuned(t *testing.T, e *kernels.Engine, n int) bool {
	t.Helper()
	before, twos, out := e.Status(), kernels.Dense(n, n, slices.Repeat([]float32{2}, n*n)), make([]float32, n*n)
	kernels.Gemm(e, 1, twos, twos, 0, kernels.Dense(n, n, out))
	compare(t, out, slices.Repeat([]float32{float32(4 * n)}, n*n), n)

	after, x := e.Status(), e.Explain(squareProblem(n))
	tuned := after.TunedCalls == before.TunedCalls+1
	if tuned == (after.HeuristicCalls == before.HeuristicCalls+1) || x.Tuned != tuned || tuned != (x.Plan.Prefetch == markedPrefetch) {
		t.Fatalf("one call took the status from %+v to %+v, and is explained as %+v", before, after, x)
	}
	return tuned
}

// asNewUser gives the test an empty store, whose path it returns, and a log of its own.
func asNewUser(t *testing.T, variable string) (store string, log *bytes.Buffer) {
	t.Helper()
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, home)
	}
	t.Setenv("AUTOTUNE_PROFILE", variable)
	log, previous := new(bytes.Buffer), slog.Default()
	slog.SetDefault(slog.New(slog.NewJSONHandler(log, nil)))
	t.Cleanup(func() { slog.SetDefault(previous) })
	return must(profilestore.DefaultPath()), log
}

func TestVariableThenProgramThenStore(t *testing.T) {
	const inVariable, inProgram, inStore = 5, 6, 7
	file := saveProfile(t, filepath.Join(t.TempDir(), "p.json"), must(squareBundle(inVariable).Encode()))
	for _, c := range []struct {
		variable       string
		program, store bool
		origin         kernels.Origin
		tuned          int
	}{
		{file, true, true, kernels.FromVariable, inVariable},
		{filepath.Dir(file), false, true, kernels.FromVariable, inVariable},
		{"off", true, true, kernels.TurnedOff, 0},
		{"", true, true, kernels.FromProgram, inProgram},
		{"", false, true, kernels.FromStore, inStore},
		{"", false, false, kernels.FromNowhere, 0},
	} {
		store, log := asNewUser(t, c.variable)
		if c.store {
			saveProfile(t, store, must(squareBundle(inStore).Encode()))
		}
		e := serialEngine()
		if e.LoadDefault(); c.program {
			if err := e.Use(squareBundle(inProgram), profiles.Exact); err != nil {
				t.Fatal(err)
			}
		}
		for _, n := range []int{inVariable, inProgram, inStore} {
			if runsTuned(t, e, n) != (n == c.tuned) {
				t.Errorf("%+v: the plan for size %d is %+v", c, n, e.Explain(squareProblem(n)))
			}
		}
		s, overridden := e.Status(), c.program && c.variable != ""
		if s.Origin != c.origin || log.Len() > 0 || (len(s.Rejected) > 0) != overridden {
			t.Errorf("%+v: status %+v, log %q", c, s, log)
		}
		if c.origin == kernels.FromVariable && (len(s.Sources) != 1 || filepath.Clean(s.Sources[0]) != file) {
			t.Errorf("%+v: the sources are %q", c, s.Sources)
		}
	}
}

// unusableProfiles maps what the error must say to a file that no engine can use.
func unusableProfiles() map[string][]byte {
	good := must(squareBundle(5).Encode())
	foreign, unknown := profiles.ThisCPU(), markedEntry(squareProblem(5), 1)
	foreign.Vendor, unknown.Plan.Kernel = "Other", "f32-sme-16x16"
	return map[string][]byte{
		"the file is empty":  nil,
		"truncated":          good[:len(good)/2],
		"newer release":      bytes.Replace(good, []byte(`"version": 3`), []byte(`"version": 4`), 1),
		"m is -5":            bytes.Replace(good, []byte(`"m":5`), []byte(`"m":-5`), 1),
		"no profile matches": must(bundleFor(foreign, markedEntry(squareProblem(5), 1)).Encode()),
		"no such kernel":     must(bundleFor(profiles.ThisCPU(), unknown).Encode()),
	}
}

func TestFailedLoadKeepsTheProfileInUse(t *testing.T) {
	for want, data := range unusableProfiles() {
		e, path := serialEngine(), saveProfile(t, filepath.Join(t.TempDir(), "bad.json"), data)
		if err := e.Use(squareBundle(6), profiles.Exact); err != nil {
			t.Fatal(err)
		}
		err := e.Load(path, profiles.Similar)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Fatalf("got %v, want an error with the file and %q", err, want)
		}
		if !runsTuned(t, e, 6) || !slices.Equal(e.Status().Rejected, []string{err.Error()}) {
			t.Errorf("after %v the status is %+v", err, e.Status())
		}
	}
}

func TestImplicitLoadWarnsOnce(t *testing.T) {
	for want, data := range unusableProfiles() {
		for _, variable := range []string{"", filepath.Join(t.TempDir(), "bad.json")} {
			path, log := asNewUser(t, variable)
			if variable != "" {
				path = variable
			}
			saveProfile(t, path, data)
			e := serialEngine()
			if e.LoadDefault(); runsTuned(t, e, 5) || runsTuned(t, e, 6) {
				t.Errorf("%s: a call was tuned", want)
			}
			var line struct {
				Level   string
				Profile struct{ Match, Reasons any }
			}
			err := json.Unmarshal(log.Bytes(), &line) // fails on a second line
			if err != nil || line.Level != "WARN" || line.Profile.Match != "none" || !strings.Contains(fmt.Sprint(line.Profile.Reasons), want) {
				t.Errorf("the log is %q, want one warning with %q", log, want)
			}
		}
	}
}

func TestBadVariableIsNotReplaced(t *testing.T) {
	store, log := asNewUser(t, filepath.Join(t.TempDir(), "missing.json"))
	saveProfile(t, store, must(squareBundle(5).Encode()))
	e := serialEngine()
	e.LoadDefault()
	if err := e.Use(squareBundle(5), profiles.Similar); err == nil || runsTuned(t, e, 5) || !strings.Contains(log.String(), "missing.json") {
		t.Errorf("got error %v, status %+v and log %q", err, e.Status(), log)
	}
}

func TestGoodPlansOutliveBadOnes(t *testing.T) {
	unknown, huge := markedEntry(squareProblem(6), 1), markedEntry(squareProblem(7), 1)
	unknown.Plan.Kernel, huge.Plan.KC = "f32-sme-16x16", 1<<30
	data := must(bundleFor(profiles.ThisCPU(), markedEntry(squareProblem(5), 1), unknown, huge).Encode())
	folder := t.TempDir()
	saveProfile(t, filepath.Join(folder, "a.json"), data)
	saveProfile(t, filepath.Join(folder, "b.json"), data[:100])
	saveProfile(t, filepath.Join(folder, "c.json"), bytes.Replace(data, []byte(`"threads"`), []byte(`"unroll":2,"threads"`), 1))
	_, log := asNewUser(t, folder)

	e := serialEngine()
	if e.LoadDefault(); !runsTuned(t, e, 5) || runsTuned(t, e, 6) || runsTuned(t, e, 7) || e.Status().Plans != 1 {
		t.Errorf("the status is %+v", e.Status())
	}
	for _, want := range []string{"no such kernel", "kc, mc and nc must be", "unroll", "b.json: line"} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the warning lacks %q: %s", want, log)
		}
	}
}

func TestInsistingOnAnExactMatch(t *testing.T) {
	hidden, similar := profiles.ThisCPU(), profiles.ThisCPU()
	hidden.Brand, hidden.Topology.Sockets = "", 9
	similar.L3.Bytes += 1 << 20
	for want, cpu := range map[profiles.Match]profiles.CPU{profiles.Exact: hidden, profiles.Similar: similar} {
		for _, least := range []profiles.Match{profiles.Similar, profiles.Exact} {
			e := serialEngine()
			err := e.Use(bundleFor(cpu, markedEntry(squareProblem(5), 1)), least)
			if fits := want >= least; fits != (err == nil) || fits != runsTuned(t, e, 5) || fits != (e.Status().Match == want) {
				t.Errorf("a match that is %v, wanting %v: error %v, status %+v", want, least, err, e.Status())
			}
		}
	}
}

func TestProfileOfALargerMachine(t *testing.T) {
	const n = 300
	entry := markedEntry(squareProblem(n), 64)
	entry.Plan.Threads = 64
	_, log := asNewUser(t, saveProfile(t, filepath.Join(t.TempDir(), "p.json"), must(bundleFor(profiles.ThisCPU(), entry).Encode())))
	e := kernels.NewEngine(kernels.Config{Threads: 2})
	e.LoadDefault()
	if plan := e.Explain(entry.Problem).Plan; runsTuned(t, e, n) || plan != plans.Heuristic(entry.Problem, plans.Host(), e.Threads()) {
		t.Errorf("the plan is %v", plan)
	}
	if !strings.Contains(log.String(), "none was tuned under thread limit") {
		t.Errorf("the log is %q", log)
	}
}

func TestEngineSharesNothingWithItsCaller(t *testing.T) {
	e, b := serialEngine(), squareBundle(5)
	if err := e.Use(b, profiles.Exact); err != nil {
		t.Fatal(err)
	}
	b.Profiles[0].Entries[0].Plan.Kernel = "edited"
	e.Explain(squareProblem(5)).Entry.Plan.Kernel = "edited"
	if !runsTuned(t, e, 5) {
		t.Error("the plan is gone")
	}
}

func TestSwappingProfilesDuringCalls(t *testing.T) {
	const n, callers, calls = 20, 4, 200
	e, in := serialEngine(), kernels.Dense(n, n, uniform[float32](seeded(1), n*n))
	want := make([]float32, n*n)
	kernels.Gemm(e, 1, in, in, 0, kernels.Dense(n, n, want))
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			got := make([]float32, n*n)
			for i := range calls {
				err := e.Use(squareBundle(n+i%2), profiles.Exact)
				if kernels.Gemm(e, 1, in, in, 0, kernels.Dense(n, n, got)); err != nil || !slices.Equal(got, want) {
					t.Errorf("call %d failed or gave other bits: %v", i, err)
					return
				}
			}
		})
	}
	running.Wait()
	if s := e.Status(); s.TunedCalls == 0 || s.TunedCalls+s.HeuristicCalls != 1+callers*calls {
		t.Errorf("the status is %+v", s)
	}
}

// runWhateverLoads loads a list of entries as this CPU's profile, and checks the bits of each
// one's problem and of a nearby one. It returns the number of calls that got a tuned plan.
func runWhateverLoads(t *tester, entries string) uint64 {
	text := fmt.Sprintf(`{"version":1,"profiles":[{"cpu":%s,"plans":[%s]}]}`, must(json.Marshal(profiles.ThisCPU())), entries)
	b, err := profiles.Parse("p.json", []byte(text))
	e := kernels.NewEngine(kernels.Config{Threads: 2, FastMath: strings.Contains(entries, `"fast_math":true`)})
	if err != nil || e.Use(b, profiles.Similar) != nil {
		return 0
	}
	for _, entry := range b.For(profiles.ThisCPU()).Entries {
		nearby := entry.Problem
		nearby.N++
		for _, p := range []profiles.Problem{entry.Problem, nearby} {
			block, _ := p.Type.Block()
			dense := p.Op == profiles.MatMul && p.Type <= profiles.F64 && !p.BF16Input
			weights := p.Op == profiles.Weights && p.Type != profiles.F64 && p.K%block == 0 && p.TransB && !p.TransA
			relu := p.Op >= profiles.ReLU && p == profiles.Problem{Op: p.Op, M: 1, N: p.N, K: 1}
			if !dense && !weights && !relu {
				continue // no call has this problem
			}
			if x := e.Explain(p); x.Plan.Threads > e.Threads() {
				t.Fatalf("%v got %v", p, x.Plan)
			}
			switch {
			case float64(p.M)*float64(p.N)*float64(p.K) > 1<<16:
			case weights:
				checkLinear(t, e, p, entry.Plan)
			case dense && p.Type == profiles.F64:
				checkGemm[float64](t, e, p, entry.Plan)
			case dense:
				checkGemm[float32](t, e, p, entry.Plan)
			}
		}
	}
	return e.Status().TunedCalls
}

// oddEntries returns entries with numbers that no search would propose, as a file spells them.
func oddEntries(count int) (entries []string) {
	r, table := seeded(2), probe.Kernels(plans.Host())
	for range count {
		k := pick(r, table...)
		size := func() int { return pick(r, 1, 3, 17, 40, 40, 40, 1<<31-2) }
		block := func() int { return pick(r, 1, 2, 7, 33, 255, 257, 65535, 65536, 1<<30) }
		entry := markedEntry(squareProblem(1), pick(r, 1, 2, 2, 2, 1<<14))
		entry.Problem, *entry.Plan = problemFor(r, k, size(), size(), size()/2+1), randomPlan(r, k.Name)
		plan := entry.Plan
		plan.KC, plan.MC, plan.NC, plan.Prefetch = block(), block(), block(), pick(r, 0, 1, 256)
		plan.Threads, plan.Tasks = pick(r, 1, entry.ThreadLimit), pick(r, 0, 1, 64)
		entries = append(entries, string(must(json.Marshal(entry))))
	}
	return entries
}

func TestOddPlansGiveRightResults(t *testing.T) {
	checker, tuned := newTester(t), uint64(0)
	for _, entry := range oddEntries(scaled(1000)) {
		tuned += runWhateverLoads(checker, entry)
	}
	if tuned == 0 && !testing.Short() {
		t.Error("no call got a plan from a profile")
	}
}

// An entry that no call can have, such as one for a dense product of q4_0, must not upset the others.
func TestImpossibleProblemsDoNoHarm(t *testing.T) {
	r, table := seeded(3), probe.Kernels(plans.Host())
	coin, size := func() bool { return r.IntN(2) == 0 }, func() int { return pick(r, 1, 5, 64, 1<<31-2) }
	for range scaled(1000) {
		k := pick(r, table...)
		odd := profiles.Entry{ThreadLimit: pick(r, 2, 1<<14), Plan: new(randomPlan(r, k.Name)), Problem: profiles.Problem{
			Op: profiles.Op(r.IntN(5)), Type: pick(r, k.Type, profiles.Type(r.IntN(8))),
			M: size(), N: size(), K: size(), TransA: coin(), TransB: coin(), BF16Input: coin(), Aliased: coin(),
		}}
		e := serialEngine()
		if err := e.Use(bundleFor(profiles.ThisCPU(), odd, markedEntry(squareProblem(6), 1)), profiles.Exact); err != nil || !runsTuned(t, e, 6) {
			t.Fatalf("beside %+v: %v", odd, err)
		}
		if x := e.Explain(odd.Problem); x.Plan.Kernel == "" && len(e.Status().Rejected) == 0 {
			t.Fatalf("%+v can never serve (%s), and was not rejected", odd, x.Reason)
		}
	}
}

func TestExplainingAProblemThatNoCallHas(t *testing.T) {
	for _, p := range []profiles.Problem{
		{M: 8, N: 8, K: 64, Type: kernels.Q4_0},
		{M: 8, N: 8, K: 64, Op: profiles.Weights, Type: profiles.F64, TransB: true},
		{M: 8, N: 8, K: 64, Op: profiles.Weights, Type: kernels.F16},
		{M: 8, N: 8, K: 65, Op: profiles.Weights, Type: kernels.Q4_0, TransB: true},
		{M: 8, N: 8, K: 1, Op: profiles.ReLU},
		{M: 1, N: 8, K: 1, Op: 77},
	} {
		if x := serialEngine().Explain(p); x.Plan != (profiles.Plan{}) || !strings.HasPrefix(x.Reason, "no call has") {
			t.Errorf("%+v is explained as %+v", p, x)
		}
	}
}

func FuzzLoadAndMultiply(f *testing.F) {
	for _, entry := range oddEntries(30) {
		f.Add(entry)
	}
	f.Add(string(must(json.Marshal(markedEntry(profiles.Problem{M: 9, N: 40, K: 130}, 2)))))
	f.Add(string(must(json.Marshal(markedEntry(profiles.Problem{Op: profiles.ReLU, M: 1, N: 99, K: 1}, 2)))))
	f.Fuzz(func(t *testing.T, entries string) { runWhateverLoads(newTester(t), entries) })
}

func BenchmarkLoad1000Plans(b *testing.B) {
	var entries []profiles.Entry
	for i := range 1000 {
		entry := markedEntry(profiles.Problem{M: 40 + i, N: 1000, K: 300}, 1)
		m := &entry.Measured
		m.HeuristicSeconds, m.PlanSeconds, m.Pairs, m.Date = 1.2345e-3, 0.8231e-3, 280, time.Now()
		entries = append(entries, entry)
	}
	path := saveProfile(b, filepath.Join(b.TempDir(), "p.json"), must(bundleFor(profiles.ThisCPU(), entries...).Encode()))
	e := serialEngine()
	b.ReportAllocs()
	for b.Loop() {
		if err := e.Load(path, profiles.Exact); err != nil || e.Status().Plans != len(entries) {
			b.Fatal(err, e.Status())
		}
	}
}
