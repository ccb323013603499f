package plans

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// cpus holds an identity for each instruction set.
var cpus = map[string]profiles.CPU{
	"go":         {Arch: "riscv64"},
	"avx2":       {Arch: "amd64", Features: []string{"avx2", "f16c", "fma"}},
	"avx512":     {Arch: "amd64", Features: []string{"avx2", "avx512bw", "avx512dq", "avx512f", "avx512vl", "f16c", "fma"}},
	"avx512vnni": {Arch: "amd64", Features: []string{"avx2", "avx512bw", "avx512dq", "avx512f", "avx512vbmi", "avx512vl", "avx512vnni", "f16c", "fma"}},
	"avx512bf16": {Arch: "amd64", Features: []string{"avx2", "avx512bf16", "avx512bw", "avx512dq", "avx512f", "avx512vbmi", "avx512vl", "avx512vnni", "f16c", "fma"}},
	"avx512vbmi": {Arch: "amd64", Features: []string{"avx2", "avx512bw", "avx512dq", "avx512f", "avx512vbmi", "avx512vl", "f16c", "fma"}},
	"neon":       {Arch: "arm64", Features: []string{"asimd"}},
	"neondot":    {Arch: "arm64", Features: []string{"asimd", "asimddp"}},
	"neoni8mm":   {Arch: "arm64", Features: []string{"asimd", "asimddp", "i8mm"}},
}

// A source draws the arguments of the package's functions.
type source struct{ *rand.Rand }

func newSource() source { return source{rand.New(rand.NewPCG(1, 2))} }

func pick[T any](s source, choices ...T) T { return choices[s.IntN(len(choices))] }

func (s source) coin() bool { return s.IntN(2) == 0 }

func (s source) problem() profiles.Problem {
	size := func() int { return 1 + s.IntN(pick(s, 1, 5, 40, 300, 5000, 200_000, math.MaxInt32-32)) }
	p := profiles.Problem{M: size(), N: size(), K: size()}
	switch s.IntN(8) {
	case 0:
		p.Op, p.M, p.K = pick(s, profiles.ReLU, profiles.ReLUInPlace, profiles.ReLUGradient), 1, 1
	case 1, 2, 3:
		p.Op, p.TransB, p.BF16Input = profiles.Weights, true, s.coin()
		p.Type = pick(s, profiles.F32, profiles.F16, profiles.BF16, profiles.SFP, profiles.Q8_0, profiles.Q4_0, profiles.Q4_K)
		block, _ := p.Type.Block()
		p.K = max(p.K/block, 1) * block
	default:
		p.Type, p.TransA, p.TransB, p.Aliased = pick(s, profiles.F32, profiles.F64), s.coin(), s.coin(), s.coin()
		if s.IntN(4) == 0 {
			p.Op, p.Batch, p.SharedA, p.SharedB = profiles.BatchMatMul, 1+size(), s.coin(), s.coin()
		}
	}
	if s.IntN(4) == 0 {
		p = p.WithFastMath()
	}
	return p
}

// cpu returns an identity whose caches and topology may be unknown, tiny or absurd.
func (s source) cpu() profiles.CPU {
	cpu := cpus[pick(s, micro.ISAs...).Name]
	if s.IntN(8) == 0 {
		cpu = profiles.CPU{Arch: pick(s, "amd64", "arm64")}
	}
	count := func() int { return pick(s, 0, 1, 2, 6, 192, 1<<20) }
	for _, cache := range []*profiles.Cache{&cpu.L1, &cpu.L2, &cpu.L3} {
		*cache = profiles.Cache{Bytes: pick(s, 0, 1, 1000, 32<<10, 1<<20, 32<<20, math.MaxInt32, math.MaxInt), SharedBy: count()}
	}
	cpu.Topology = profiles.Topology{Sockets: count(), Cores: count(), FastCores: count(), LogicalCPUs: count()}
	return cpu
}

func (s source) limit() int { return pick(s, 1, 2, 3, 8, 192, 5000, 1<<20) }

// plan returns a plan with a kernel for the problem, and any value in every other field.
func (s source) plan(p profiles.Problem, cpu profiles.CPU) (plan profiles.Plan) {
	for _, field := range reflect.ValueOf(&plan).Elem().Fields() {
		number := 1 + s.IntN(pick(s, 4, 64, 64, 64, 300, 5000, maxBlock))
		if s.IntN(20) == 0 {
			number = pick(s, math.MinInt, -1, 0, maxBlock, maxBlock+1, math.MaxInt32, math.MaxInt)
		}
		switch {
		case field.Kind() == reflect.Bool:
			field.SetBool(s.coin())
		case field.CanInt():
			field.SetInt(int64(number))
		case field.CanUint():
			field.SetUint(pick[uint64](s, 0, 1, 2, 3, 3, 4, 255))
		}
	}
	for {
		if k := pick(s, micro.Kernels...); k.ISA.RunsOn(&cpu) && serves(k, &p) {
			plan.Kernel = k.Name
			return plan
		}
	}
}

// checkFitted fails unless a plan is legal, already fitted, and within what the loops and the pool rely on.
func checkFitted(t *testing.T, p profiles.Problem, cpu profiles.CPU, plan profiles.Plan, limit int) {
	t.Helper()
	if again, ok := Fit(p, cpu, plan); !ok || again != plan {
		t.Fatalf("%v on %+v: %v fits to %v (%v)", p, cpu, plan, again, Check(p, cpu, plan))
	}
	var s schedule.Schedule
	s.Derive(&p, &plan, micro.Lookup(plan.Kernel), schedule.AnyStrides, usualWays)
	if bytes := s.Scratch().CallerBytes; bytes < 0 || bytes > maxScratch {
		t.Fatalf("%v: %v takes %d bytes of scratch", p, plan, bytes)
	}
	if plan.Threads < 1 || plan.Threads > min(limit, maxThreads) || plan.Threads > 1 && (plan.Tasks < 1 || plan.Tasks > maxTasks) {
		t.Fatalf("%v: %v under a limit of %d threads", p, plan, limit)
	}
	k := micro.Lookup(plan.Kernel)
	if k.Form == micro.Elementwise || k.Form == micro.Small {
		return
	}
	// A block that straddled the end of a chain would change the order of summation.
	if min(plan.KC, plan.MC, plan.NC) < 1 || plan.MC%k.Rows != 0 || plan.NC%k.Cols != 0 || plan.KC%k.Chain() != 0 && k.Chain()%plan.KC != 0 {
		t.Fatalf("%v: the blocks of %v do not suit its kernel", p, plan)
	}
}

func TestFitRefusesOrBoundsAnyPlan(t *testing.T) {
	const cases = 50_000
	s, accepted := newSource(), 0
	for range cases {
		p, cpu := s.problem(), s.cpu()
		plan := s.plan(p, cpu)
		fitted, ok := Fit(p, cpu, plan)
		if err := Check(p, cpu, plan); ok != (err == nil) {
			t.Fatalf("%v, %v: Fit says %v and Check %v", p, plan, ok, err)
		}
		if ok {
			checkFitted(t, p, cpu, fitted, plan.Threads)
			accepted++
		}
	}
	if accepted < cases/10 {
		t.Errorf("only %d of %d plans were accepted", accepted, cases)
	}
}

// TestTheDeepestSplitHasItsScratch matters where an int has 32 bits.
func TestTheDeepestSplitHasItsScratch(t *testing.T) {
	p, cpu := profiles.Problem{M: 3, N: 46, K: math.MaxInt32}, cpus["avx2"]
	plan := Heuristic(p, cpu, 8)
	plan.Threads, plan.Split = 8, profiles.SplitK
	fitted, _ := Fit(p, cpu, plan)
	checkFitted(t, p, cpu, fitted, 8)
}

func TestCheckNamesTheCause(t *testing.T) {
	p, cpu := profiles.Problem{M: 50_000, N: 50_000, K: 50_000}, cpus["avx2"]
	kernelOf := func(p profiles.Problem, isa string) string { return "kernel=" + Heuristic(p, cpus[isa], 1).Kernel }
	for change, want := range map[string]error{
		"kernel=f32-abacus-1x1": errUnknownKernel,
		kernelOf(p, "avx512"):   errFeatures,
		kernelOf(p, "neon"):     errFeatures,
		kernelOf(p, "go"):       errPortable,
		kernelOf(profiles.Problem{M: 99, N: 1, K: 99}, "avx2"):                      errWrongKernel,
		kernelOf(profiles.Problem{M: 99, N: 99, K: 99, Type: profiles.F64}, "avx2"): errWrongKernel,
		"mc=70000":                errBlocks,
		"threads=5000":            errThreads,
		"tasks=100":               errThreads,
		"prefetch=1000":           errPrefetch,
		"kc=8192 nc=8192 pack-b":  errScratch,
		"kc=256 nc=256 threads=7": nil,
	} {
		plan := Heuristic(p, cpu, 1)
		if err := plan.Set(change); err != nil {
			t.Fatal(err)
		}
		if err := Check(p, cpu, plan); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", change, err, want)
		}
	}
}

func TestBestISA(t *testing.T) {
	for _, isa := range micro.ISAs {
		if got := BestISA(new(cpus[isa.Name])); got != isa && isa.Name != "neoni8mm" {
			t.Errorf("a CPU for %s gets %s", isa.Name, got.Name)
		}
	}
}

func TestI8MMIsLeftToTheTuner(t *testing.T) {
	cpu, p := cpus["neoni8mm"], profiles.Problem{Op: profiles.Weights, Type: profiles.Q4_K, M: 128, N: 512, K: 512, TransB: true}
	plan := Heuristic(p, cpu, 1)
	space, offered := NewSpace(p, cpu, 1, plan), false
	for point, i := space.Point(plan), 0; i < space.Axes[0].Len; i++ {
		point[0] = i
		other, _ := space.Plan(point)
		offered = offered || other.Kernel == "q4_k-neoni8mm-4x16"
	}
	if plan != Heuristic(p, cpus["neondot"], 1) || !offered {
		t.Errorf("the heuristic gives %v, and whether the search can try i8mm is %v", plan, offered)
	}
}

func TestHeuristicIsLegalAndFitted(t *testing.T) {
	s := newSource()
	for range 20_000 {
		p, cpu, limit := s.problem(), s.cpu(), s.limit()
		checkFitted(t, p, cpu, Heuristic(p, cpu, limit), limit)
	}
}

func TestSpaceStartsAtTheHeuristic(t *testing.T) {
	s := newSource()
	for range 5000 {
		p, cpu, limit := s.problem(), s.cpu(), s.limit()
		heuristic := Heuristic(p, cpu, limit)
		space := NewSpace(p, cpu, limit, heuristic)
		point := space.Point(heuristic)
		if centre, _ := space.Plan(point); centre != heuristic {
			t.Fatalf("%v: the space is around %v, want %v", p, centre, heuristic)
		}
		for i, axis := range space.Axes {
			point[i] = s.IntN(axis.Len)
		}
		if anywhere, ok := space.Plan(point); ok {
			checkFitted(t, p, cpu, anywhere, limit)
		} else if err := Check(p, cpu, anywhere); !errors.Is(err, errScratch) {
			t.Fatalf("the space under a limit of %d holds %v: %v", limit, anywhere, err)
		}
	}
}

func TestManyThreadsFindWorkAndShareTheirPacking(t *testing.T) {
	for name, cpu := range cpus {
		for _, limit := range []int{4, 16, 61, 64} {
			for _, p := range []profiles.Problem{
				{M: 1024, N: 1024, K: 1024}, {M: 4096, N: 4096, K: 4096, TransB: true}, {M: 8, N: 8, K: 1_000_000, TransB: true},
				{M: 128, N: 4096, K: 11008, TransB: true, Op: profiles.Weights, Type: profiles.Q4_0},
			} {
				plan := Heuristic(p.Dense(), cpu, limit)
				if plan.Threads < limit/2 || limit > 16 && p.Op == profiles.Weights && !plan.Share {
					t.Errorf("%s, %v, limit %d: %v", name, p, limit, plan)
				}
			}
		}
	}
}

// Threads that divide C read the least when their parts of A and of B are equally large.
func TestManyThreadsReadLittleMoreThanTheyMust(t *testing.T) {
	const mostExcess = 4.5
	for _, name := range []string{"avx2", "avx512vnni", "neondot"} {
		for _, limit := range []int{8, 16, 32, 64, 96} {
			for _, p := range []profiles.Problem{
				{M: 512, N: 4096, K: 4096, TransB: true, Op: profiles.Weights, Type: profiles.Q4_K},
				{M: 128, N: 11008, K: 4096, TransB: true, Op: profiles.Weights, Type: profiles.F16},
				{M: 2048, N: 2048, K: 2048}, {M: 4000, N: 500, K: 3000}, {M: 64, N: 64, K: 100_000}, {M: 1, N: 4096, K: 4096},
				{M: 512, N: 512, K: 64, Op: profiles.BatchMatMul, Batch: 12},
			} {
				plan := Heuristic(p.Dense(), cpus[name], limit)
				var s schedule.Schedule
				s.Derive(&p, &plan, micro.Lookup(plan.Kernel), profiles.Strides{}, usualWays)
				values, bytes := p.Type.Block()
				a := 4 * float64(p.M) * float64(p.K)
				b := float64(p.N) * float64(p.K) * float64(bytes) / float64(values)
				c := 4 * float64(p.M) * float64(p.N)
				if plan.Swap {
					a, b = b, a
				}
				read := a*float64(s.Grid.Across) + b*float64(s.Grid.Down) + c
				least := max(2*math.Sqrt(a*b*float64(plan.Threads)/float64(max(p.Batch, 1))), a+b) + c
				if read > mostExcess*least {
					t.Errorf("%s, %v: %v moves %.1f times the least", name, p, plan, read/least)
				}
			}
		}
	}
}

func TestAliasedRowsGetShortTiles(t *testing.T) {
	for name, cpu := range cpus {
		for _, p := range []profiles.Problem{
			{M: 1024, N: 16, K: 1024}, {M: 16, N: 4096, K: 4096, TransB: true}, {M: 500, N: 32, K: 2048, Type: profiles.F64},
			{M: 12, N: 4096, K: 4096, TransB: true, Op: profiles.Weights, Type: profiles.F16},
		} {
			if plan := Heuristic(p.Dense(), cpu, 1); micro.Lookup(plan.Kernel).Rows > 8 && !plan.PackA {
				t.Errorf("%s, %v: %v", name, p, plan)
			}
		}
	}
}

// BenchmarkChoose times the choice of a plan for a shape's first call, by the heuristic and by a fitted model.
func BenchmarkChoose(b *testing.B) {
	s, problems := newSource(), []profiles.Problem{}
	for len(problems) < 256 {
		size := func() int { return int(math.Exp(s.Float64() * math.Log(6000))) }
		p := profiles.Problem{M: size(), N: size(), K: size(), Type: profiles.Type(s.IntN(2)), TransA: s.coin(), TransB: s.coin()}
		if !schedule.IsSmall(p.M, p.N, p.K) && schedule.Work(p) < 4e8 {
			problems = append(problems, p.Dense())
		}
	}
	for name, fitted := range map[string]*profiles.Model{"heuristic": nil, "model": {Measured: profiles.Measurement{Cache: profiles.ColdWeights}}} {
		for _, limit := range []int{1, 2, 64} {
			b.Run(fmt.Sprint(name, "/", limit), func(b *testing.B) {
				m := NewModel(fitted, Host())
				for i := 0; b.Loop(); i++ {
					m.Choose(problems[i%len(problems)], limit)
				}
			})
		}
	}
}
