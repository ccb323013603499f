package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/autotune/autotune/tuner/cliff"
)

// Study is the result of sweeping a workload, prepared for printing.
type Study struct {
	Workload string        `json:"workload"`
	Share    float64       `json:"share"`
	Sweeps   []studySweep  `json:"sweeps"`
	Cliffs   []costlyCliff `json:"cliffs"`
	Notes    []string      `json:"notes,omitempty"`
}

type studySweep struct {
	*Sweep
	// Product spells the problem with its sizes that vary, and Share is its part of the workload's time.
	Product string  `json:"product"`
	Share   float64 `json:"share"`
}

type costlyCliff struct {
	cliff.Costly
	Product string `json:"product"`
	// Sizes are the slow ones, and Instead the nearest that are not.
	Sizes     string `json:"sizes"`
	Instead   string `json:"instead"`
	Reproduce string `json:"reproduce"`
}

// NewStudy prepares a study for printing. command returns the command line of a sweep with other axes.
func NewStudy(workload string, notes []string, study *cliff.Study, command func(o cliff.Options, vary []string) string) *Study {
	s := &Study{Workload: workload, Share: study.Share, Notes: notes, Sweeps: []studySweep{}, Cliffs: []costlyCliff{}}
	for _, swept := range study.Sweeps {
		sweep := NewSweep(swept.Result, swept.Options, func(vary []string) string { return command(swept.Options, vary) })
		s.Sweeps = append(s.Sweeps, studySweep{sweep, variedProblem(swept.Axes, swept.Options.Problem), swept.Share})
	}
	for _, c := range study.Cliffs {
		sweep := s.Sweeps[c.Sweep]
		axis := sweep.Axes[0]
		sizes := axis.Name + "=" + axis.Values[min(c.Slow, c.Last)]
		if c.Last != c.Slow {
			sizes += "-" + axis.Values[max(c.Slow, c.Last)]
		}
		instead := axis.Values[c.Fast]
		if c.Recovers >= 0 {
			instead = axis.Values[min(c.Fast, c.Recovers)] + " or " + axis.Values[max(c.Fast, c.Recovers)]
		}
		s.Cliffs = append(s.Cliffs, costlyCliff{c, sweep.Product, sizes, instead, sweep.cliffAt(c.Slow).Reproduce})
	}
	return s
}

// Verdict returns a sentence on what the cliffs cost together.
func (s *Study) Verdict() string {
	var lost float64
	for _, c := range s.Cliffs {
		lost += c.Share
	}
	unfinished := slices.ContainsFunc(s.Sweeps, func(sweep studySweep) bool { return len(sweep.Warnings) > 0 })
	found := "No cliff costs the workload any time to speak of."
	switch {
	case len(s.Cliffs) > 0:
		found = fmt.Sprintf("The workload's products lose about %s of their time to %s.", percent(lost), plural(len(s.Cliffs), "cliff"))
	case unfinished:
		found = "No costly cliff is confirmed, but the search was not complete: see the warnings."
	}
	return fmt.Sprintf("%s The sizes swept take about %s of the time in products.", found, percent(s.Share))
}

// Cautions returns the workload's notes, and the warnings of each sweep under its name.
func (s *Study) Cautions() []string {
	lines := slices.Clone(s.Notes)
	for _, sweep := range s.Sweeps {
		if len(sweep.Warnings) > 0 {
			lines = append(lines, fmt.Sprintf("Warning: %s, along %s: %s", sweep.Product, sweep.Axes[0].Name, strings.Join(sweep.Warnings, "; ")))
		}
	}
	if slices.ContainsFunc(s.Sweeps, func(sweep studySweep) bool { return sweep.Busy }) {
		lines = append(lines, busyWarning)
	}
	return lines
}

// StudyText lists the costliest cliffs, explains the first few, and says what was swept.
func StudyText(w io.Writer, s *Study) error {
	const explained, listed = 3, 12
	var d document
	d.paragraph(s.Verdict())
	ranking := newTable("", "costs", "product", "slow sizes", "slower by", "fast sizes", "cause")
	for i, c := range s.Cliffs[:min(listed, len(s.Cliffs))] {
		ranking.Row(fmt.Sprintf("(%d)", i+1), percent(c.Share), c.Product, c.Sizes, percent(c.Loss), c.Instead, c.Cause)
	}
	d.table(ranking)
	if more := len(s.Cliffs) - listed; more > 0 {
		d.paragraph(fmt.Sprintf("%d more cost less; --json lists all.", more))
	}
	for i, c := range s.Cliffs[:min(explained, len(s.Cliffs))] {
		d.paragraph(fmt.Sprintf("(%d) %s", i+1, c.Why), "    Advice: "+c.Advice, "    Reproduce: "+c.Reproduce)
	}
	swept := newTable("swept", "of the time")
	for _, sweep := range s.Sweeps {
		axis := sweep.Axes[0]
		swept.Row(fmt.Sprintf("%s, %s from %s to %s", sweep.Product, axis.Name, axis.Values[0], axis.Values[len(axis.Values)-1]), percent(sweep.Share))
	}
	d.table(swept)
	d.paragraph(s.Cautions()...)
	return d.write(w)
}

// StudyJSON writes everything.
func StudyJSON(w io.Writer, s *Study) error { return JSON(w, s) }
