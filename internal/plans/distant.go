package plans

import (
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// A worker on a distant core takes so many more nanoseconds for a call, and for each row of C that it writes together
// with another thread. The system moves threads at will, so a plan must gain that much over one that risks less. The
// heuristic, fitted models and the tuner's races all ask it of [DistantLoss].
const distantHandOff, distantRow = 1600, 40

// DistantLoss returns the seconds that one fitted plan may lose beyond another, once the workers lie on distant cores.
func DistantLoss(p profiles.Problem, plan, other profiles.Plan) float64 {
	return max(distantTime(&p, &plan)-distantTime(&p, &other), 0) / 1e9
}

func distantTime(p *profiles.Problem, plan *profiles.Plan) float64 {
	if plan.Threads == 1 {
		return 0
	}
	var s schedule.Schedule
	s.Derive(p, plan, micro.Lookup(plan.Kernel), profiles.Strides{}, usualWays)
	if s.CutsRowsOfC() {
		return distantHandOff + distantRow*float64(p.M)*float64(max(p.Batch, 1))
	}
	return distantHandOff
}
