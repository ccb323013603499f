package plans

import "github.com/autotune/autotune/profiles"

// A worker on a distant core takes so many more nanoseconds for a call, and for each row of C that it shares with
// another thread. Threads must gain that much, since the system moves them.
const distantHandOff, distantRow = 1600, 40

// DistantLoss returns the seconds that one fitted plan may lose beyond another, once the workers lie on distant cores.
func DistantLoss(p profiles.Problem, plan, other profiles.Plan) float64 {
	return max(distantTime(p, plan)-distantTime(p, other), 0) / 1e9
}

func distantTime(p profiles.Problem, plan profiles.Plan) float64 {
	switch {
	case plan.Threads == 1:
		return 0
	case cutsRows(Swapped(p, plan.Swap), &plan):
		return distantHandOff + distantRow*float64(p.M)*float64(max(p.Batch, 1))
	}
	return distantHandOff
}

// cutsRows reports whether a threaded plan gives neighbouring parts of the caller's rows of C to different
// tasks, which then write the same lines. The problem is as the loops see it.
func cutsRows(p profiles.Problem, plan *profiles.Plan) bool {
	return plan.Split != profiles.SplitK && plan.Split != profiles.SplitBatch && Across(p.M, p.N, plan) > 1 != plan.Swap
}
