package cliff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
)

func (s *Sweep) points() int {
	n := 1
	for _, axis := range s.blank.Axes {
		n *= len(axis.Values)
	}
	return n
}

func (s *Sweep) layOutPoints() error {
	var illegal error
	legal := 0
	s.trials, s.blank.Points = nil, nil
	for i := range s.points() {
		t := trial{problem: s.options.Problem, strides: s.options.Strides, cache: s.options.Cache, limit: s.options.Threads}
		pins, rest := s.options.Pin, i
		var at []string
		for _, axis := range s.blank.Axes {
			value := axis.Values[rest%len(axis.Values)]
			at, rest = append(at, value), rest/len(axis.Values)
			if t.set(axis.Name, value) {
				pins += " " + axis.Name + "=" + value
			}
		}
		if err := t.validate(); err != nil {
			return err
		}
		t = t.settled()
		s.blank.Points = append(s.blank.Points, Point{
			At: at, Problem: t.problem.String(), Intensity: t.problem.Flops() / measure.Bytes(t.problem),
		})
		engine, err := s.engine(t.limit)
		if err != nil {
			return err
		}
		t, err = s.planned(i, t, engine, pins)
		if err != nil {
			t, illegal = trial{}, cmp.Or(illegal, fmt.Errorf("%s: %w", s.blank.Label(i), err))
		} else {
			legal++
		}
		s.trials = append(s.trials, t)
		s.blank.Points[i].Plan = t.plan
		s.blank.Points[i].Tuned = t.tuning == tuned
	}
	if legal == 0 {
		return illegal
	}
	if illegal != nil {
		s.blank.warn("%d points have no legal plan and are left out, such as %v", s.points()-legal, illegal)
	}
	return nil
}

func (s *Sweep) engine(limit int) (e *kernels.Engine, err error) {
	if s.engines[limit] == nil && s.options.BLAS == nil {
		s.engines[limit] = kernels.NewEngine(kernels.Config{Threads: limit})
		if load := s.options.LoadProfile; load != nil {
			err = load(s.engines[limit])
		} else {
			s.engines[limit].LoadDefault()
		}
	}
	return s.engines[limit], err
}

// planned gives a point's trial its plan, and warns of the first that cannot run as it was asked to.
func (s *Sweep) planned(point int, t trial, e *kernels.Engine, pins string) (trial, error) {
	if s.options.BLAS != nil {
		return t, nil
	}
	if t.limit > s.cpus {
		t.limit = s.cpus
		s.blank.warnOnce("too many threads: ", "this process may use %d, so higher limits run as that", s.cpus)
	}
	x := e.ExplainShape(profiles.ShapeOf(t.problem, t.strides[0], t.strides[1], t.strides[2]))
	switch {
	case pins != "":
	case x.Tuned:
		t.tuning = tuned
	case x.Entry != nil && x.Entry.Plan == nil && x.Entry.ThreadLimit == t.limit:
		t.tuning = tunedWithoutGain
	}
	plan := plans.WithBlocks(t.problem, x.Plan)
	if err := plan.Set(pins); err != nil {
		return t, err
	}
	t, err := t.withPlan(plan)
	asked := t.plan
	_ = asked.Set(pins) // they have just been read
	if t.limit == 1 {
		asked.Threads, asked.Split, asked.Tasks = 1, 0, 0
	}
	if err == nil && asked != t.plan {
		var rules []string
		for _, name := range blockNames {
			if blockOf(asked, name) != blockOf(t.plan, name) {
				rules = append(rules, "; "+t.blockRule(name))
			}
		}
		s.blank.warnOnce("some plans are adjusted to fit their problem: ", "%s runs %v%s", s.blank.Label(point), t.plan, strings.Join(slices.Compact(rules), ""))
	}
	return t, err
}
