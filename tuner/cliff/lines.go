package cliff

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/workload"
)

// A line is the calls of a workload that differ only in one size, or in several that are equal and move together.
type line struct {
	axis Axis
	// calls counts them by the value of that size, and secondsAt has their estimated time.
	calls, secondsAt map[int]float64
	// heaviest is the item that takes the most time, and seconds the estimated time of them all.
	heaviest workload.Item
	seconds  float64
}

// withOtherAxes returns the line and, if it is one shape whose sizes never vary, the lines along its N and K.
func (l *line) withOtherAxes() []*line {
	lines := []*line{l}
	if len(l.calls) > 1 {
		return lines
	}
	for _, axis := range []Axis{{Name: "n"}, {Name: "k"}} {
		if _, value, ok := keyOf(l.heaviest, axis); ok {
			other := *l
			other.axis = axis
			other.calls = map[int]float64{value: float64(l.heaviest.Count)}
			other.secondsAt = map[int]float64{value: l.seconds}
			lines = append(lines, &other)
		}
	}
	return lines
}

// A lineKey is a shape whose sizes along an axis are cleared.
type lineKey struct {
	axis  string
	shape profiles.Shape
}

// keyOf returns an item's line along an axis and its value there, or false if it lies on none.
func keyOf(item workload.Item, axis Axis) (key lineKey, value int, ok bool) {
	key = lineKey{axis.Name, item.Shape()}
	p := &key.shape.Problem
	if p.Op.Elementwise() || p.Op == profiles.Weights && axis.Name != "m" {
		return key, 0, false
	}
	p.Aliased = false // which follows from the sizes
	value = *sizeNamed(p, axis.Sizes()[0])
	for _, name := range axis.Sizes() {
		if *sizeNamed(p, name) != value {
			return key, 0, false
		}
		*sizeNamed(p, name) = 0
	}
	return key, value, true
}

// linesOf returns the lines of a workload, the heaviest first, and the estimated seconds of all of it. An item goes to the
// line through it that has the most sizes. If its sizes never vary, that is along M.
func linesOf(w workload.Workload) (lines []*line, seconds float64) {
	var axes []Axis
	for _, name := range axisNames {
		if axis := (Axis{Name: name}); axis.Sizes() != nil {
			axes = append(axes, axis)
		}
	}
	values := map[lineKey]map[int]bool{}
	for _, item := range w.Items {
		for _, axis := range axes {
			if key, value, ok := keyOf(item, axis); ok {
				if values[key] == nil {
					values[key] = map[int]bool{}
				}
				values[key][value] = true
			}
		}
	}

	model, byKey := plans.NewModel(nil, plans.Host()), map[lineKey]*line{}
	heaviest := map[*line]float64{}
	for _, item := range w.Items {
		time := float64(item.Count) * model.RoughSeconds(item.Problem)
		seconds += time
		axis := slices.MaxFunc(axes, func(a, b Axis) int {
			keyA, _, onA := keyOf(item, a)
			keyB, _, onB := keyOf(item, b)
			return cmp.Compare(countIf(onA, values[keyA]), countIf(onB, values[keyB]))
		})
		key, value, ok := keyOf(item, axis)
		if !ok {
			continue
		}
		l := byKey[key]
		if l == nil {
			l = &line{axis: axis, calls: map[int]float64{}, secondsAt: map[int]float64{}}
			byKey[key] = l
			lines = append(lines, l)
		}
		l.calls[value] += float64(item.Count)
		l.secondsAt[value] += time
		l.seconds += time
		if time > heaviest[l] {
			l.heaviest, heaviest[l] = item, time
		}
	}
	slices.SortStableFunc(lines, func(a, b *line) int { return cmp.Compare(b.seconds, a.seconds) })
	return lines, seconds
}

func countIf(on bool, values map[int]bool) int {
	if !on {
		return 0
	}
	return len(values)
}

// vary returns the axis to sweep: the sizes that take the most time, each with its neighbours.
func (l *line) vary() string {
	const mostPoints, reach = 256, 8
	weight := func(size int) float64 { return l.calls[size] * float64(size) }
	sizes := slices.SortedFunc(maps.Keys(l.calls), func(a, b int) int { return cmp.Or(cmp.Compare(weight(b), weight(a)), a-b) })
	points := map[int]bool{}
	for _, size := range sizes {
		for near := max(size-reach, 1); near <= size+reach && len(points) < mostPoints; near++ {
			if l.fits(near) {
				points[near] = true
			}
		}
	}
	var words []string
	for _, size := range slices.Sorted(maps.Keys(points)) {
		words = append(words, strconv.Itoa(size))
	}
	return l.axis.Name + "=" + strings.Join(words, ",")
}

// fits reports whether the rows of a size fit within the strides of the line's padded operands.
func (l *line) fits(size int) bool {
	shape := l.heaviest.Shape()
	for _, name := range l.axis.Sizes() {
		*sizeNamed(&shape.Problem, name) = size
	}
	for operand, stride := range shape.Strides {
		if _, cols := shape.Problem.Stored(operand); stride != 0 && cols > stride {
			return false
		}
	}
	return true
}
