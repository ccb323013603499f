package report

import (
	"cmp"
	"fmt"
	"io"

	"github.com/autotune/autotune/cmd/autotune/internal/audit"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
)

func measuredText(e *profiles.Entry) string {
	if e.Plan != nil && e.Measured.Gain == 0 { // a cost model's choice, or one written by hand
		return "gain not measured"
	}
	m := e.Measured
	switch {
	case m.UnderLoad:
		return storedGain(e) + circumstances(m)
	case m.OppositeGain > 0:
		return fmt.Sprintf("%s, %v, and %.2f× %v%s", storedGain(e), m.Cache, m.OppositeGain, m.Cache.Opposite(), circumstances(m))
	}
	return fmt.Sprintf("%s, %v%s", storedGain(e), m.Cache, circumstances(m))
}

// circumstances continues a gain with how, when and by what it was measured.
func circumstances(m profiles.Measurement) (text string) {
	if m.UnderLoad {
		text += ", on a program's own calls"
	}
	if !m.Date.IsZero() {
		text += m.Date.Format(", 2006-01-02")
	}
	if m.Release != "" {
		text += ", autotune " + m.Release
	}
	return text
}

// modelSummary says how large a model is and what it gained.
func modelSummary(m *profiles.Model) string {
	return fmt.Sprintf("margin %s, %s: %v on %s%s", percent(m.Margin), plural(len(m.Costs), "cost"),
		measuredGain(m.Measured), plural(m.Measured.Pairs, "unseen shape"), circumstances(m.Measured))
}

func storedGain(e *profiles.Entry) string {
	if e.Plan == nil {
		return "no measurable gain"
	}
	return measuredGain(e.Measured).String()
}

func measuredGain(m profiles.Measurement) paired.Gain {
	return paired.Gain{Ratio: m.Gain, Low: m.Low, High: m.High}
}

// Changes prints the differences between two bundles, under the name of each CPU.
func Changes(w io.Writer, changes []audit.Change) error {
	if len(changes) == 0 {
		_, err := fmt.Fprintln(w, "No plan differs, and no cost model.")
		return err
	}
	var out document
	cpu := ""
	for _, c := range changes {
		if c.CPU.Name() != cpu {
			cpu = c.CPU.Name()
			out.paragraph(cpu)
		}
		if c.Before != nil || c.After != nil {
			out.entryChange(c)
		} else {
			out.modelChange(c)
		}
	}
	return out.write(w)
}

func (d *document) entryChange(c audit.Change) {
	lines := []string{c.Kind() + ": " + cmp.Or(c.After, c.Before).Label()}
	for i, e := range []*profiles.Entry{c.Before, c.After} {
		if e != nil {
			lines = append(lines, fmt.Sprintf("  %c %s: %s", "-+"[i], e.Choice(), measuredText(e)))
		}
	}
	d.paragraph(lines...)
}

func (d *document) modelChange(c audit.Change) {
	const mostCosts = 8
	before, after := c.BeforeModel, c.AfterModel
	lines := []string{c.Kind() + ": " + cmp.Or(after, before).Label()}
	for i, m := range []*profiles.Model{before, after} {
		if m != nil {
			lines = append(lines, fmt.Sprintf("  %c %s", "-+"[i], modelSummary(m)))
		}
	}
	moved := c.MovedCosts()
	for _, name := range moved[:min(len(moved), mostCosts)] {
		lines = append(lines, fmt.Sprintf("  %s: %s → %s", name, storedCost(before, name), storedCost(after, name)))
	}
	if len(moved) > mostCosts {
		lines = append(lines, fmt.Sprintf("  and %s; --json has all", plural(len(moved)-mostCosts, "more cost")))
	}
	d.paragraph(lines...)
}

func storedCost(m *profiles.Model, name string) string {
	if cost, found := m.Costs[name]; found {
		return fmt.Sprintf("%.5g ns", cost)
	}
	return "default"
}

// PassedOver prints what lost a conflict as the bundles were read, and the conflicts of merging them.
func PassedOver(w io.Writer, conflicts []profiles.Conflict, bundles ...*profiles.Bundle) error {
	t := newTable()
	for _, b := range bundles {
		for _, p := range b.Profiles {
			for _, reason := range p.PassedOver {
				t.Row("passed over:", reason)
			}
		}
	}
	for _, c := range conflicts {
		t.Row("conflict:", c)
	}
	_, err := fmt.Fprint(w, t)
	return err
}

// Audit prints how a bundle fits each machine and, if drift is not nil, what its plans and cost models gain now.
func Audit(w io.Writer, path string, fits []audit.Fit, drift *audit.Drift) error {
	machines := newTable("machine", "match", "plans", "thread limit", "plans for that limit", "result")
	models := newTable("machine", "cost model for", "serves", "what it gained")
	var findings []string
	for _, f := range fits {
		result := "ok"
		if len(f.Failures) > 0 {
			result = "FAILED"
		}
		machines.Row(f.Machine.Name, f.Match, f.Plans, f.Machine.Threads, f.PlansAtLimit, result)
		for i, m := range f.Models {
			serves := "no"
			if m.ThreadLimit == f.ModelLimit {
				serves = "yes"
			} else if f.ModelLimit == 0 && i == len(f.Models)-1 {
				serves = "in part"
			}
			models.Row(f.Machine.Name, plural(m.ThreadLimit, "thread"), serves, modelSummary(&m))
		}
		for _, failure := range f.Failures {
			findings = append(findings, fmt.Sprintf("FAILED on %s: %s", f.Machine.Name, failure))
		}
		for _, note := range f.Notes {
			findings = append(findings, fmt.Sprintf("Note on %s: %s", f.Machine.Name, note))
		}
		for _, note := range f.LeftOut {
			findings = append(findings, fmt.Sprintf("Note from tuning, on %s: %s", f.Machine.Name, note))
		}
	}
	var out document
	out.paragraph("Profile " + path)
	out.table(machines)
	out.table(models)
	out.paragraph(findings...)
	if drift != nil {
		out.drift(drift)
	}
	return out.write(w)
}

func (d *document) drift(drift *audit.Drift) {
	models := newTable("cost model for", "drawn shapes", "with another plan", "gain")
	for _, t := range drift.Models {
		gain := "too few to tell"
		if !t.Unreached {
			gain = t.Gain.String()
		}
		models.Row(plural(t.ThreadLimit, "thread"), t.Drawn, t.Departures, gain)
	}
	d.table(models)
	trials := newTable("problem", "thread limit", "cache", "gain when tuned", "gain now")
	for _, t := range drift.Trials {
		trials.Row(t.Entry.Range(), t.Entry.ThreadLimit, t.Entry.Measured.Cache, storedGain(&t.Entry), t.Gain)
	}
	d.table(trials)
	var lines []string
	if drift.Trials != nil || drift.Models == nil {
		lines = append(lines, "Measured "+plural(len(drift.Trials), "plan")+".")
	}
	if len(drift.Trials) > 0 {
		lines = append(lines, fmt.Sprintf("Geometric mean gain over the heuristic: %v.", drift.Gain))
	}
	if drift.Unused > 0 {
		lines = append(lines, fmt.Sprintf("Left out %s tuned under a higher thread limit.", plural(drift.Unused, "plan")))
	}
	if drift.Unreached > 0 {
		lines = append(lines, fmt.Sprintf("Left out %s for lack of time: raise --budget.", plural(drift.Unreached, "plan")))
	}
	for _, t := range drift.Models {
		if t.Unreached {
			lines = append(lines, fmt.Sprintf("Timed too few shapes to check the cost model for %s: raise --budget.", plural(t.ThreadLimit, "thread")))
		}
	}
	for _, failure := range drift.Failures {
		lines = append(lines, "FAILED: "+failure)
	}
	d.paragraph(lines...)
}
