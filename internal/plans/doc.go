// Package plans says which plans are legal for a problem, and which to use when no entry applies.
//
// [Fit] makes a plan legal and gives it one spelling: it rounds the blocks, switches on what the kernel needs, and
// clears what would have no effect. [NewSpace] lays out the plans around one for a search.
//
// A [Model] chooses a plan. It predicts a plan's time by counting what the plan's schedule does on its busiest
// thread, term by term, and multiplying each count by a cost in nanoseconds:
//
//	schedule ──▶ counts ──▶ × costs ──▶ √(compute² + memory²) + serial
//	             count.go    defaults.go,
//	             traffic.go  or a profile's
//
// There are too many plans to predict them all on a problem's first call, so shortlist.go settles one kind of
// choice at a time. With the default costs the model is the heuristic.
//
// Only the functions of host.go speak of the machine that they run on. All others depend on their arguments alone,
// so any machine can check any other's profile.
package plans
