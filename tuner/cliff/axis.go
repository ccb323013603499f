package cliff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The limits of a sweep.
const (
	maxPoints = 10_000
	maxValue  = 1 << 30
	maxWidth  = 1024 // of threads and of callers
)

var axisNames = []string{"m", "n", "k", "m+n", "m+k", "n+k", "size", "stride", "threads", "callers", "kc", "mc", "nc", "kernel", "values"}

// An Axis is something that a sweep varies, with the values it takes.
type Axis struct {
	Name string `json:"name"`
	// Values holds whole numbers in rising order, or names.
	Values []string `json:"values"`
}

// Sizes returns those of "m", "n" and "k" that the axis sets.
func (a Axis) Sizes() []string {
	switch a.Name {
	case "size":
		return []string{"m", "n", "k"}
	case "m", "n", "k", "m+n", "m+k", "n+k":
		return strings.Split(a.Name, "+")
	}
	return nil
}

func (a Axis) overlaps(other Axis) bool {
	return a.Name == other.Name || slices.ContainsFunc(a.Sizes(), func(size string) bool { return slices.Contains(other.Sizes(), size) })
}

// Numbers returns the values as numbers, or nil if they are names.
func (a Axis) Numbers() []float64 {
	var numbers []float64
	for _, v := range a.Values {
		x, err := strconv.Atoi(v)
		if err != nil {
			return nil
		}
		numbers = append(numbers, float64(x))
	}
	return numbers
}

// parseAxis reads an element of [Options.Vary]. kernels is what "kernel=all" stands for.
func parseAxis(text string, kernels []string) (Axis, error) {
	name, list, ok := strings.Cut(strings.ToLower(text), "=")
	axis := Axis{Name: strings.TrimSpace(name)}
	if !ok || !slices.Contains(axisNames, axis.Name) {
		return axis, fmt.Errorf("want NAME=VALUES, such as n=960:1088:8, with a name among %s", strings.Join(axisNames, ", "))
	}
	items := strings.Split(strings.ReplaceAll(list, " ", ""), ",")
	if known, named := map[string][]string{"kernel": kernels, "values": {"normal", "subnormal"}}[axis.Name]; named {
		if slices.Equal(items, []string{"all"}) {
			items = known
		}
		for _, item := range items {
			if !slices.Contains(known, item) {
				return axis, fmt.Errorf("%q is unknown (want all, or some of %s)", item, strings.Join(known, ", "))
			}
			if !slices.Contains(axis.Values, item) {
				axis.Values = append(axis.Values, item)
			}
		}
		return axis, nil
	}
	most := maxValue
	if axis.Name == "threads" || axis.Name == "callers" {
		most = maxWidth
	}
	var numbers []int
	for _, item := range items {
		var err error
		numbers, err = appendRange(numbers, item, most)
		if err != nil {
			return axis, err
		}
	}
	slices.Sort(numbers)
	for _, x := range slices.Compact(numbers) {
		axis.Values = append(axis.Values, strconv.Itoa(x))
	}
	return axis, nil
}

// appendRange appends the numbers of FIRST, FIRST:LAST, FIRST:LAST:STEP or FIRST:LAST:xFACTOR.
func appendRange(numbers []int, text string, most int) ([]int, error) {
	parts := strings.Split(text, ":")
	if len(parts) > 3 {
		return nil, fmt.Errorf("%q is not FIRST:LAST:STEP", text)
	}
	if len(parts) == 1 {
		parts = append(parts, text)
	}
	parts = append(parts, "1")
	var geometric bool
	parts[2], geometric = strings.CutPrefix(parts[2], "x")
	var bounds [3]int64 // a product of two of them must not overflow
	for i := range bounds {
		x, err := strconv.Atoi(parts[i])
		if err != nil || x < 1 || x > most {
			return nil, fmt.Errorf("%q is not a whole number from 1 to %d", parts[i], most)
		}
		bounds[i] = int64(x)
	}
	first, last, step := bounds[0], bounds[1], bounds[2]
	if first > last || geometric && step == 1 {
		return nil, fmt.Errorf("the range %q does not rise", text)
	}
	for x := first; x <= last; {
		if len(numbers) == maxPoints {
			return nil, fmt.Errorf("more than %d values", maxPoints)
		}
		numbers = append(numbers, int(x))
		if geometric {
			x *= step
		} else {
			x += step
		}
	}
	return numbers, nil
}
