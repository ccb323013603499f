package kernels

import (
	"github.com/autotune/autotune/kernels/internal/loops"
	"github.com/autotune/autotune/kernels/internal/micro"
	"github.com/autotune/autotune/kernels/internal/plans"
	"github.com/autotune/autotune/profiles"
)

// shortcuts lets small products pass by the plan cache, so that they need no memory however many
// shapes there are.
type shortcuts struct {
	// byType is nil where the engine has another plan for all calls, or the CPU no such kernel.
	byType [profiles.F64 + 1]*loops.Small
	// tuned has a bit for the shape of each small problem that the profile has a plan for. A shape that
	// shares such a bit just takes the long way.
	tuned [1 << tunedBits / 64]uint64
}

const tunedBits = 12

func tunedBit(m, n, k int) (word uint32, bit uint64) {
	hash := (uint32(m)<<20 + uint32(n)<<10 + uint32(k)) * 0x9e3779b1 >> (32 - tunedBits)
	return hash / 64, 1 << (hash % 64)
}

func newShortcuts(fixed *profiles.Plan, book *planBook) (s shortcuts) {
	cpu := plans.Host()
	for _, t := range [...]profiles.Type{profiles.F32, profiles.F64} {
		if fixed == nil {
			s.byType[t] = loops.SmallOf(plans.SmallKernel(t))
		} else if plans.Check(profiles.Problem{M: 1, N: 1, K: 1, Type: t}, cpu, *fixed) == nil {
			s.byType[t] = loops.SmallOf(micro.Lookup(fixed.Kernel))
		}
	}
	if fixed != nil || book == nil {
		return s
	}
	for p, entries := range book.entries {
		for _, e := range entries {
			if word, bit := tunedBit(p.M, p.N, p.K); e.Plan != nil && p.Op == profiles.MatMul && plans.IsSmall(p.M, p.N, p.K) {
				s.tuned[word] |= bit
			}
		}
	}
	return s
}

// shortcut counts a small product and returns what runs it, or returns nil if it must be dispatched.
//
// An atomic addition would take as long as the smallest products. So two goroutines that have the same
// set of counters, and call at the same instant, may count as one.
//
//go:norace
func (e *Engine) shortcut(t profiles.Type, m, n, k int) *loops.Small {
	cache := e.cache.Load()
	if cache == nil {
		cache = e.firstCache()
	}
	small := cache.shortcuts.byType[t]
	if word, bit := tunedBit(m, n, k); small == nil || cache.shortcuts.tuned[word]&bit != 0 || e.closed.Load() {
		return nil
	}
	e.ownCounts().small++
	return small
}

//go:norace
func (c *callCounts) smallCalls() uint64 { return uint64(c.small) }
