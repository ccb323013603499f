// Package probe shows the tuner what the kernels keep to themselves: legal plans, bare
// micro-kernels, and loops that find the machine's limits. It is not a stable API.
package probe

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
)

// Host returns this CPU, less the features that this build cannot use.
func Host() profiles.CPU { return plans.Host() }

// Heuristic returns the plan that a problem gets when no profile applies.
func Heuristic(p profiles.Problem, cpu profiles.CPU, limit int) profiles.Plan {
	return plans.Heuristic(p, cpu, limit)
}

// Check returns why a plan cannot run a problem on a CPU, or nil if it can.
func Check(p profiles.Problem, cpu profiles.CPU, plan profiles.Plan) error {
	return plans.Check(p, cpu, plan)
}

// Fit returns the plan as it would run the problem, and whether it can. Plans that fit to the same
// value run alike.
func Fit(p profiles.Problem, cpu profiles.CPU, plan profiles.Plan) (profiles.Plan, bool) {
	return plans.Fit(p, cpu, plan)
}

// An Axis is one choice that a plan makes: its Name, its number of values Len, the heuristic's index
// Start, whether the values are Ordered, and a function to Set one on a plan.
type Axis = plans.Axis

// Space returns the choices worth trying for a problem. A point of the space is the heuristic's
// plan with every axis set, passed through [Fit].
func Space(p profiles.Problem, cpu profiles.CPU, limit int) []Axis { return plans.Space(p, cpu, limit) }

var widest = plans.BestISA(new(Host()))

// Peak runs about 50 µs of independent FMAs of type F32 or F64, on the widest vectors that the CPU
// has, and returns the number of floating-point operations.
func Peak(t profiles.Type) (flops float64) {
	const fmas = 300_000
	_, size := t.Block()
	rounds := fmas / widest.PeakFMAs
	widest.Peak[t].Call(&micro.Args{K: rounds})
	return float64(2 * rounds * widest.PeakFMAs * widest.VectorBytes / size)
}

// Read loads buf as fast as the CPU can, but for a remainder of under 256 bytes.
func Read(buf []byte) {
	// Several streams keep more cache lines in flight than one does.
	const callBytes = 256 << 10
	stream := len(buf) / micro.ReadBytes * lineBytes
	for done := 0; done < stream; done += callBytes {
		widest.Read.Call(&micro.Args{A: unsafe.Pointer(&buf[done]), ARow: stream, Ahead: 4 * lineBytes, K: min(callBytes, stream-done)})
	}
}

const lineBytes = 64
