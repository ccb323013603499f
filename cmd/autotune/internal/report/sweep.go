package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/cliff"
)

// Sweep is the result of a sweep, with what only the command line knows about it.
type Sweep struct {
	// Subject says what was swept, such as "f32 256×n×256 NN, warm, stock gonum".
	Subject string `json:"subject"`
	*cliff.Result
	Cliffs []sweepCliff `json:"cliffs"`
}

type sweepCliff struct {
	cliff.Cliff
	Reproduce string `json:"reproduce"`
	Number    int    `json:"-"`
	Headline  string `json:"-"`
}

// NewSweep prepares a result for printing. command returns the command line for other axes.
func NewSweep(r *cliff.Result, options cliff.Options, command func(vary []string) string) *Sweep {
	s := &Sweep{Subject: sweepSubject(r.Axes, options), Result: r, Cliffs: []sweepCliff{}}
	for i, c := range r.Cliffs {
		headline := fmt.Sprintf("%s is %s slower than %s (a %s of %s to %s)",
			r.Label(c.Slow), percent(c.Loss), r.Label(c.Fast), c.Kind, percent(c.Low), percent(c.High))
		s.Cliffs = append(s.Cliffs, sweepCliff{c, command(c.Vary), i + 1, headline})
	}
	return s
}

// variedProblem spells a problem with the names of the sizes that vary.
func variedProblem(axes []cliff.Axis, p profiles.Problem) string {
	var varied []string
	for _, axis := range axes {
		varied = append(varied, axis.Sizes()...)
	}
	size := func(name string, fixed int) string {
		if slices.Contains(varied, name) {
			return name
		}
		return strconv.Itoa(fixed)
	}
	layout := p.Trans()
	if p.Op == profiles.Weights {
		layout = "weights"
	}
	shape := size("m", p.M) + "×" + size("n", p.N) + "×" + size("k", p.K)
	if axes[0].Name == "size" || axes[len(axes)-1].Name == "size" {
		shape = "squares"
	}
	return fmt.Sprint(p.Type, " ", shape, " ", layout, when(p.Batch > 0, fmt.Sprint(", batch of ", p.Batch)), when(p.FastMath, ", fast math"))
}

func sweepSubject(axes []cliff.Axis, c cliff.Options) string {
	parts := []string{variedProblem(axes, c.Problem), c.Cache.String()}
	if c.Threads > 0 && !slices.ContainsFunc(axes, func(a cliff.Axis) bool { return a.Name == "threads" }) {
		parts = append(parts, plural(c.Threads, "thread"))
	}
	if c.BLAS != nil {
		parts = append(parts, "stock gonum")
	}
	if c.Pin != "" {
		parts = append(parts, c.Pin)
	}
	return printable(strings.Join(parts, ", "))
}

// Verdict returns a sentence on how many cliffs there are, and one on the worst point.
func (s *Sweep) Verdict() []string {
	verdict := []string{"No cliff of 10% or more was confirmed."}
	if len(s.Cliffs) > 0 {
		verdict[0] = plural(len(s.Cliffs), "cliff") + " of 10% or more."
	}
	if w := s.Worst; w != nil {
		again := ", and at " + percent(w.Again) + " when measured again"
		if w.Again == 0 {
			again = "; that is unconfirmed, for lack of time"
		} else if math.Abs(w.Again-w.Share) > 0.1 {
			again = "; that is unconfirmed, since fresh runs gave " + percent(w.Again)
		}
		verdict = append(verdict, fmt.Sprintf("The worst point, %s, runs at %s of the median of its ten neighbours%s.",
			s.Label(w.Point), percent(w.Share), again))
	}
	return verdict
}

// Cautions returns every warning as a line to print.
func (s *Sweep) Cautions() (lines []string) {
	for _, warning := range s.Warnings {
		lines = append(lines, "Warning: "+warning)
	}
	if s.Busy {
		lines = append(lines, busyWarning)
	}
	return lines
}

// series returns the points along the first axis for one value of the second, and the index of the first.
func (s *Sweep) series(i int) (points []cliff.Point, first int) {
	n := len(s.Axes[0].Values)
	return s.Points[i*n:][:n], i * n
}

func (s *Sweep) seriesCount() int { return len(s.Points) / len(s.Axes[0].Values) }

func (s *Sweep) seriesName(i int) string {
	if len(s.Axes) == 1 {
		return ""
	}
	return s.Axes[1].Name + "=" + s.Axes[1].Values[i]
}

// cliffAt returns the cliff whose slow point this is, or a zero one.
func (s *Sweep) cliffAt(point int) sweepCliff {
	if i := slices.IndexFunc(s.Cliffs, func(c sweepCliff) bool { return c.Slow == point }); i >= 0 {
		return s.Cliffs[i]
	}
	return sweepCliff{}
}

func (s *Sweep) fastest() float64 {
	top := 0.0
	for _, p := range s.Points {
		top = max(top, p.GFLOPS)
	}
	return top
}

// SweepText draws the curve, and explains the deepest cliffs.
func SweepText(w io.Writer, s *Sweep) error {
	const explained, listed = 3, 20
	var d document
	d.paragraph(fmt.Sprintf("%s: GFLOPS by %s", s.Subject, s.Axes[0].Name))
	if axis := s.Axes[0]; axis.Numbers() == nil || len(axis.Values) <= 4 {
		d.table(s.bars())
	} else {
		d.paragraph(s.curves()...)
	}
	d.paragraph(s.Verdict()...)
	rest := newTable()
	for _, c := range s.Cliffs[:min(listed, len(s.Cliffs))] {
		if c.Number > explained {
			rest.Row(fmt.Sprintf("(%d) %s", c.Number, c.Headline), c.Cause)
			continue
		}
		d.paragraph(fmt.Sprintf("(%d) %s", c.Number, c.Headline), fmt.Sprintf("    Cause: %s. %s", c.Cause, c.Why), "    Advice: "+c.Advice, "    Reproduce: "+c.Reproduce)
		tried := newTable("    change", "gap closed", "speed")
		for _, e := range c.Experiments {
			tried.Row("    "+e.Change, percent(e.Recovered), speedup(e.Speedup))
		}
		d.table(tried)
	}
	d.table(rest)
	if len(s.Cliffs) > explained {
		d.paragraph(fmt.Sprintf("With -o report.html, a page explains all %d.", len(s.Cliffs)))
	}
	for _, warning := range s.Cautions() {
		d.paragraph(warning)
	}
	return d.write(w)
}

func speedup(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }

func planText(plan profiles.Plan) string { return when(plan != profiles.Plan{}, plan.String()) }

// SweepJSON writes everything.
func SweepJSON(w io.Writer, s *Sweep) error { return JSON(w, s) }

// SweepCSV writes a row for each point.
func SweepCSV(w io.Writer, s *Sweep) error {
	var header []string
	for _, axis := range s.Axes {
		header = append(header, axis.Name)
	}
	rows := [][]string{append(header, "problem", "plan", "runs", "gflops", "low", "high", "cliff", "loss", "cause", "tuned")}
	// A figure is 0 if the point was not measured, or is no cliff.
	cell := func(x float64) string { return when(x != 0, strconv.FormatFloat(x, 'g', 5, 64)) }
	for i, p := range s.Points {
		c := s.cliffAt(i)
		rows = append(rows, slices.Concat(p.At, []string{
			p.Problem, planText(p.Plan), strconv.Itoa(p.Runs), cell(p.GFLOPS), cell(p.Low), cell(p.High),
			string(c.Kind), cell(c.Loss), string(c.Cause), strconv.FormatBool(p.Tuned),
		}))
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// hasInterval reports whether a point had enough runs for a 95% interval. With fewer, its bounds are only the extremes.
func hasInterval(p cliff.Point) bool { return p.Runs >= 6 }

func intervalText(p cliff.Point) string {
	if !hasInterval(p) {
		return "-"
	}
	return number(p.Low) + " to " + number(p.High)
}
