package loops

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/autotune/autotune/internal/formats"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

// operands are dense random inputs of a float32 or Q4_0 problem.
type operands struct {
	profiles.Problem
	a, b unsafe.Pointer
}

func randomValues(r *rand.Rand, n int) []float32 {
	values := unsafe.Slice((*float32)(unsafe.Pointer(&scratch.Allocate(4 * n)[0])), n)
	for i := range values {
		values[i] = 2*r.Float32() - 1
	}
	return values
}

func newOperands(p profiles.Problem) operands {
	r, count := rand.New(rand.NewPCG(1, 2)), max(p.Batch, 1)
	o := operands{Problem: p, a: unsafe.Pointer(&randomValues(r, count*p.M*p.K)[0])}
	if p.Op != profiles.Weights {
		o.b = unsafe.Pointer(&randomValues(r, count*p.K*p.N)[0])
		return o
	}
	values, size := p.Type.Block()
	raw, format := make([]byte, p.N*p.K/values*size), formats.Of(p.Type)
	for i := range raw {
		if raw[i] = byte(r.Uint32()); i%size == 1 {
			raw[i] = 0x2c // the upper half of the block's scale, which is then about 1/16
		}
	}
	panels := scratch.Allocate(schedule.CeilDiv(p.N, formats.PanelCols) * format.PanelBytes(p.K))
	plans.BestISA(new(plans.Host())).Arrange(format, panels, raw, p.K)
	o.b = unsafe.Pointer(&panels[0])
	return o
}

func (o operands) result() []float32 {
	return randomValues(rand.New(rand.NewPCG(3, 4)), max(o.Batch, 1)*o.M*o.N)
}

func (o operands) bind(plan profiles.Plan, options pool.Options) *Call {
	c := new(Call)
	c.Bind(new(plans.Schedule(profiles.Shape{Problem: o.Problem}, plan)), options)
	return c
}

// multiply sets out to the product.
func (o operands) multiply(c *Call, out []float32) {
	if o.Op == profiles.Weights {
		new(c.Layer(o.a, o.b, 0, unsafe.Pointer(&out[0]), one(4), Fused{})).Run()
		return
	}
	steps := Steps{A: 4 * o.M * o.K, B: 4 * o.K * o.N, C: 4 * o.M * o.N}
	if o.SharedA {
		steps.A = 0
	}
	if o.SharedB {
		steps.B = 0
	}
	c.Multiply(o.a, o.b, unsafe.Pointer(&out[0]), one(4), 0, max(o.Batch, 1), steps)
}

// BenchmarkReplay shows how much work a plan for many threads adds, on a machine that lacks them. One
// thread does all of its tasks, by turns with the plan for one thread, and "work" is the median ratio of
// their times. Traffic between cores is not in it.
func BenchmarkReplay(b *testing.B) {
	for _, p := range []profiles.Problem{
		{M: 128, N: 4096, K: 11008, Op: profiles.Weights, Type: profiles.Q4_0, TransB: true},
		profiles.Problem{M: 2048, N: 2048, K: 2048}.Dense(),
	} {
		b.Run(fmt.Sprintf("%v-%dx%dx%d", p.Type, p.M, p.N, p.K), func(b *testing.B) {
			o := newOperands(p)
			for _, limit := range []int{16, 64} {
				for _, share := range []bool{false, true} {
					b.Run(fmt.Sprintf("limit=%d/share=%t", limit, share), func(b *testing.B) { o.replay(b, limit, share) })
				}
			}
		})
	}
}

func (o operands) replay(b *testing.B, limit int, share bool) {
	chosen := plans.Heuristic(o.Problem, plans.Host(), limit)
	plan := chosen
	plan.Share = share
	plan, ok := plans.Fit(o.Problem, plans.Host(), plan)
	if !ok || plan.Share != share {
		b.Skipf("%v has nothing to share, or no room for it", chosen)
	}
	b.Logf("%v (the heuristic's choice: %t)", plan, plan == chosen)

	options, out := pool.Options{Processors: 1, NoSpin: true}, o.result()
	single, many := o.bind(plans.Heuristic(o.Problem, plans.Host(), 1), options), o.bind(plan, options)
	seconds := func(c *Call) float64 {
		start := time.Now()
		o.multiply(c, out)
		return time.Since(start).Seconds()
	}
	o.multiply(single, out) // Each first call allocates its scratch memory.
	o.multiply(many, out)
	var ratios []float64
	for b.Loop() {
		ratios = append(ratios, seconds(many)/seconds(single))
	}
	slices.Sort(ratios)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ratios[len(ratios)/2], "work")
	b.ReportMetric(float64(plan.Threads*max(plan.Tasks, 1)), "tasks")
}
