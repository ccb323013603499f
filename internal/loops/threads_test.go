package loops

import (
	"math"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

const crowd = 64

// crowdPlan returns a plan with small blocks that packs all it can.
func crowdPlan(t *testing.T, p profiles.Problem, split profiles.Split, share bool) profiles.Plan {
	t.Helper()
	kernel := plans.Heuristic(p, plans.Host(), 1).Kernel
	plan, ok := plans.Fit(p, plans.Host(), profiles.Plan{
		Kernel: kernel, KC: micro.Lookup(kernel).Chain(), MC: 24, NC: 128, PackA: true, PackB: true,
		Threads: crowd, Tasks: 2, Split: split, Share: share,
	})
	if !ok || plan.Split != split || plan.Share != share || plan.Threads != crowd {
		t.Fatalf("%v: the plan was fitted to %v", p, plan)
	}
	return plan
}

func (o operands) onOneThread() []float32 {
	out := o.result()
	o.multiply(o.bind(plans.Heuristic(o.Problem, plans.Host(), 1), pool.Options{}), out)
	return out
}

func requireBits(t *testing.T, c *Call, got, want []float32) {
	t.Helper()
	for i := range want {
		if math.Float32bits(got[i]) != math.Float32bits(want[i]) {
			t.Fatalf("%v: element %d is %v, want %v", c.Plan, i, got[i], want[i])
		}
	}
}

func TestACrowdOfThreadsGivesTheBitsOfOne(t *testing.T) {
	// The pool is sized when the process starts.
	if os.Getenv("GOMAXPROCS") != strconv.Itoa(crowd) {
		if testing.Short() {
			t.Skip("an emulated test cannot start itself")
		}
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$") //nolint:gosec // It is this test.
		child.Env = append(os.Environ(), "GOMAXPROCS="+strconv.Itoa(crowd))
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	for _, c := range []struct {
		profiles.Problem
		split profiles.Split
		share bool
	}{
		{profiles.Problem{M: 301, N: 1117, K: 600}, profiles.SplitMN, true},
		{profiles.Problem{M: 301, N: 517, K: 300, TransB: true}, profiles.SplitM, true},
		{profiles.Problem{M: 70, N: 2101, K: 300, TransA: true}, profiles.SplitN, true},
		{profiles.Problem{M: 70, N: 1100, K: 1024, Op: profiles.Weights, Type: profiles.Q4_0, TransB: true}, profiles.SplitN, true},
		{profiles.Problem{M: 8, N: 8, K: 100_003}, profiles.SplitK, false},
		{profiles.Problem{M: 3, N: 2, K: 300_001, TransB: true}, profiles.SplitK, false},
		{profiles.Problem{M: 250, N: 250, K: 20_001}, profiles.SplitK, false}, // in rounds
		{profiles.Problem{M: 7, N: 9, K: 11, Op: profiles.BatchMatMul, Batch: 5001, TransB: true}, profiles.SplitBatch, false},
		{profiles.Problem{M: 33, N: 70, K: 300, Op: profiles.BatchMatMul, Batch: 131, SharedA: true}, profiles.SplitBatch, true},
		{profiles.Problem{M: 33, N: 300, K: 70, Op: profiles.BatchMatMul, Batch: 131, SharedB: true}, profiles.SplitBatch, true},
		{profiles.Problem{M: 130, N: 300, K: 300, Op: profiles.BatchMatMul, Batch: 3}, profiles.SplitMN, true},
		{profiles.Problem{M: 431, N: 70, K: 70, Op: profiles.BatchMatMul, Batch: 5, SharedA: true}, profiles.SplitBatch, true}, // each is cut
	} {
		o := newOperands(c.Problem)
		call, want := o.bind(crowdPlan(t, c.Problem, c.split, c.share), pool.Options{Processors: crowd, NoSpin: true}), o.onOneThread()
		for range 3 {
			got := o.result()
			o.multiply(call, got)
			requireBits(t, call, got, want)
		}
	}
	stacks := make([]byte, 1<<20)
	if workers := strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "pool.(*worker).offer in goroutine"); workers < crowd-1 {
		t.Errorf("%d workers were started, want %d", workers, crowd-1)
	}
}

// The stalled packers go on only after the product is done. Until then their pieces hold NaN.
func TestAStalledPackerHoldsNobodyUp(t *testing.T) {
	o := newOperands(profiles.Problem{M: 130, N: 700, K: 300})
	c, got := o.bind(crowdPlan(t, o.Problem, profiles.SplitMN, true), pool.Options{Processors: 2}), o.result()
	caller := runner{Call: c, thread: pool.Thread{Scratch: scratch.Allocate(c.areas.CallerBytes)}}
	for i := range caller.thread.Scratch {
		caller.thread.Scratch[i] = 0xff
	}
	s := newTeam(c)
	s.product = c.product
	p := &s.product
	p.A.Data, p.B.Data, p.C.Data, p.Alpha = o.a, o.b, unsafe.Pointer(&got[0]), c.one
	s.openCopies(&caller)

	stalled := make(chan struct{})
	for _, operand := range []*sharedCopy{&s.copies.a, &s.copies.b} {
		go operand.fill(1, operand.PieceLines, 1, func(int, int) {
			stalled <- struct{}{}
			<-t.Context().Done()
		})
		<-stalled
	}
	s.splitC(&caller)
	requireBits(t, c, got, o.onOneThread())
	if s.copies.a.states[0].Load() != packed || s.copies.b.states[0].Load() != packed {
		t.Error("the other pieces were not shared")
	}
}
