package cliff

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune/autotune/profiles"
)

var blockNames = []string{"kc", "mc", "nc"}

func blockOf(plan profiles.Plan, name string) int {
	return []int{plan.KC, plan.MC, plan.NC}[slices.Index(blockNames, name)]
}

// fitAxes replaces the values on axes of block sizes by those that run, so that values which fit to
// one plan become one point. It returns a warning for each axis that changed.
func (s *Sweep) fitAxes() (warnings []string) {
	axes, step := slices.Clone(s.blank.Axes), 1
	for a, axis := range s.blank.Axes {
		if slices.Contains(blockNames, axis.Name) {
			if values, rule := s.fittedValues(axis, step); rule != "" {
				axes[a].Values = values
				warnings = append(warnings, fmt.Sprintf("%s runs only as %s, because %s", axis.Name, strings.Join(values, ", "), rule))
			}
		}
		step *= len(axis.Values)
	}
	s.blank.Axes = axes
	return warnings
}

// fittedValues returns the values that run on an axis whose points lie step apart, and the rule
// that makes them others, if they are. A value that fits differently along the other axis stays as it is.
func (s *Sweep) fittedValues(axis Axis, step int) (values []string, rule string) {
	runs, rules := make([][]int, len(axis.Values)), make([]string, len(axis.Values))
	for i, t := range s.trials {
		if at := i / step % len(axis.Values); t != (trial{}) && !t.small() {
			runs[at], rules[at] = append(runs[at], blockOf(t.plan, axis.Name)), t.blockRule(axis.Name)
		}
	}
	var sizes []int
	for at, asked := range axis.Numbers() {
		size := int(asked)
		if fits := slices.Compact(runs[at]); len(fits) == 1 && fits[0] != size {
			size, rule = fits[0], cmp.Or(rule, rules[at])
		}
		sizes = append(sizes, size)
	}
	slices.Sort(sizes)
	for _, size := range slices.Compact(sizes) {
		values = append(values, strconv.Itoa(size))
	}
	return values, rule
}

// carryRows is the most rows for which the kernels can stop within a chain.
const carryRows = 64

// blockRule says which values a block size can take in t's plan.
func (t trial) blockRule(name string) string {
	k := t.kernel()
	dot := strings.Contains(k.Name, "-dot")
	switch {
	case t.small():
		return "a kernel for small products has no blocks, so pin another, such as kernel=" + k.Name
	case name == "mc":
		return fmt.Sprintf("MC is a multiple of the tile's %d rows, and no more than covers the problem", k.Rows)
	case name == "nc" && dot:
		return "a dot-product kernel takes all columns at once"
	case name == "nc":
		return fmt.Sprintf("NC is a multiple of the tile's %d columns, and no more than covers the problem", k.Cols)
	}
	rule := fmt.Sprintf("KC is a multiple of the %d-term chain, and no more than covers K", k.Chain)
	if t.problem.Op == profiles.MatMul && !dot {
		rule += fmt.Sprintf(" (with at most %d rows it can also be a smaller power of two)", carryRows)
	}
	return rule
}
