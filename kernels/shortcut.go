package kernels

import (
	"unsafe"

	"github.com/autotune/autotune/internal/loops"
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/shortcut"
	"github.com/autotune/autotune/profiles"
)

// Package gonumblas relies on this.
var _ [0]struct{} = [unsafe.Offsetof(Engine{}.gate)]struct{}{}

// openGate lets those small products take the short way that get the rule's plan, from the engine's
// book or fixed plan. A program that is being recorded takes the long way, where calls are recorded.
func (e *Engine) openGate() {
	if recording && e.config.Plan == nil {
		return
	}
	for {
		book := e.book()
		if e.gate.Set(shortcuts(e.config.Plan, book)); e.closed.Load() {
			e.gate.Set(nil)
		}
		if e.book() == book { // or else a later table may have been overwritten
			return
		}
	}
}

func shortcuts(fixed *profiles.Plan, book *planBook) *shortcut.Table {
	table := new(shortcut.Table)
	for _, t := range [...]profiles.Type{profiles.F32, profiles.F64} {
		if fixed == nil {
			table.ByType[t] = loops.SmallOf(plans.SmallKernel(t))
		} else if _, ok := plans.Fit(profiles.Problem{M: 1, N: 1, K: 1, Type: t}, plans.Host(), *fixed); ok {
			table.ByType[t] = loops.SmallOf(micro.Lookup(fixed.Kernel))
		}
	}
	if fixed != nil || book == nil {
		return table
	}
	for p, entries := range book.entries {
		for _, e := range entries {
			if e.Plan != nil && p.Op == profiles.MatMul && plans.IsSmall(p.M, p.N, p.K) {
				table.Exclude(p.M, p.N, p.K)
			}
		}
	}
	return table
}

// Generic code is compiled in its user's package, where functions of our internal packages are inlined only
// by way of these.

func isSmall(m, n, k int) bool { return plans.IsSmall(m, n, k) }

func rangesMeet(x unsafe.Pointer, xBytes int, y unsafe.Pointer, yBytes int) bool {
	return shortcut.RangesMeet(x, xBytes, y, yBytes)
}
