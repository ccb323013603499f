package plans

import (
	"sync"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// This file has all that speaks of the machine that the program runs on.

// Host returns this CPU, less the features that this build cannot use.
var Host = sync.OnceValue(func() profiles.CPU {
	cpu := profiles.ThisCPU()
	if !micro.HasAssembly {
		cpu.Features = nil
	}
	return cpu
})

// HostTools returns the routines of this CPU's best instruction set.
var HostTools = sync.OnceValue(func() *micro.Tools { return &BestISA(new(Host())).Tools })

var hostHeuristic = sync.OnceValue(func() *Model { return newHeuristic(Host()) })

// SmallKernel returns this machine's kernel for small products of a type, or nil if it has none.
func SmallKernel(t profiles.Type) *micro.Kernel {
	if kernels := hostHeuristic().kernels[micro.Small][t]; kernels != nil {
		return kernels[0]
	}
	return nil
}

// Schedule returns that of a fitted plan on this machine.
func Schedule(shape profiles.Shape, plan profiles.Plan) (s schedule.Schedule) {
	s.Derive(&shape.Problem, &plan, micro.Lookup(plan.Kernel), shape.Strides, hostHeuristic().ways)
	return s
}

// FitUnder is [Fit] on this machine, with the plan's threads cut to a limit.
func FitUnder(p profiles.Problem, plan profiles.Plan, limit int) (profiles.Plan, bool) {
	plan.Threads = min(plan.Threads, limit)
	return Fit(p, Host(), plan)
}

// FitOrHeuristic is [FitUnder], but returns the heuristic's plan in place of one that cannot run the problem,
// such as the zero plan.
func FitOrHeuristic(p profiles.Problem, plan profiles.Plan, limit int) profiles.Plan {
	if fit, ok := FitUnder(p, plan, limit); ok {
		return fit
	}
	return Heuristic(p, Host(), limit)
}

// Refit fits a plan of one problem to another on this machine. A block that covered its dimension still does.
func Refit(plan profiles.Plan, from, to profiles.Problem) (profiles.Plan, bool) {
	old, next := schedule.Swapped(from, plan.Swap), schedule.Swapped(to, plan.Swap)
	stretch := func(block, oldSize, nextSize int) int {
		if block >= oldSize {
			return min(max(block, nextSize), maxBlock)
		}
		return block
	}
	plan.KC = stretch(plan.KC, old.K, next.K)
	plan.MC = stretch(plan.MC, old.M, next.M)
	plan.NC = stretch(plan.NC, old.N, next.N)
	return Fit(to, Host(), plan)
}
