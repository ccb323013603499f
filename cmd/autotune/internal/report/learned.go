package report

import (
	"fmt"
	"strings"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner"
)

// learned adds what a cost model says of this CPU, and what it gains on shapes that it has not seen.
func (d *document) learned(r *tuner.Result) {
	m := r.Model
	if !m.Verdict.Searched() {
		cause := "Time ran out"
		if r.Interrupted {
			cause = "Interrupted"
		}
		d.paragraph(cause + " before the cost model was judged, so none was saved.")
		return
	}
	if m.Findings != nil {
		d.table(findingsTable(m.Findings, r.ThreadLimit))
		d.paragraph(partsThatDiffer(m.Findings.Parts))
	}
	state := m.Cache.String()
	if m.Cache == profiles.ColdWeights {
		state = "dense products warm, weights cold"
	}
	lines := []string{fmt.Sprintf("Fitted a cost model on %s and judged it on %d others, in %s with a limit of %s (%s).",
		plural(m.Fitted, "shape"), m.Judged, duration(m.Seconds), plural(r.ThreadLimit, "thread"), state)}
	if m.Departures > 0 {
		lines = append(lines, fmt.Sprintf("It changed the plan of %d, each for a predicted gain over %s, and %d of those lost over 5%%. In the opposite cache state: %v.",
			m.Departures, percent(m.Margin), m.Losses, m.Opposite))
	}
	d.paragraph(append(lines, modelVerdict(m))...)
}

func modelVerdict(m *tuner.ModelOutcome) string {
	const unseen = "Gain on unseen shapes: %v (geometric mean, 95%% interval)."
	switch m.Verdict {
	case tuner.Tuned:
		return fmt.Sprintf(unseen, m.Gain)
	case tuner.Kept:
		return fmt.Sprintf("The stored cost model stays, as the new one, at %v, was not confirmed over it. "+unseen, m.Gain, m.Stored)
	case tuner.Removed:
		why := "it was measured against an earlier heuristic"
		if m.Stored.Ratio > 0 {
			why = fmt.Sprintf("it now loses, at %v", m.Stored)
		}
		return fmt.Sprintf("The stored cost model was removed, as %s. The new one, at %v, was not confirmed.", why, m.Gain)
	case tuner.LosesOpposite:
		return fmt.Sprintf("The cost model gained %v on unseen shapes but lost in the opposite cache state, so it was not saved.", m.Gain)
	}
	return fmt.Sprintf("No measurable gain on unseen shapes: %v. The cost model was not saved.", m.Gain)
}

func findingsTable(f *tuner.Findings, threads int) *Table {
	t := newTable("what tuning learned", "this CPU", "the heuristic")
	row := func(question string, answer func(tuner.Traits) string) {
		t.Row(question, answer(f.Model), answer(f.Heuristic))
	}
	from := func(size int, text string) string {
		if size == 0 {
			return "never"
		}
		return "from " + text
	}
	if threads > 1 {
		row("a second thread pays, in f32", func(a tuner.Traits) string {
			return from(a.SecondThread, fmt.Sprintf("%[1]dx%[1]dx%[1]d", a.SecondThread))
		})
	}
	row("packing a B of 1000x1000 pays", func(a tuner.Traits) string { return from(a.PackB, plural(a.PackB, "row")) })
	row("large products get the tile", func(a tuner.Traits) string { return a.LargeKernel })
	for level, reported := range f.ReportedCacheBytes {
		row(fmt.Sprintf("usable L%d cache", level+1)+when(reported > 0, ", of "+byteSize(reported)+" reported"),
			func(a tuner.Traits) string { return byteSize(a.CacheBytes[level]) })
	}
	return t
}

// partsThatDiffer names the few parts of a call's time that are furthest from the default costs.
func partsThatDiffer(parts []tuner.PartCost) string {
	const most, leastRatio = 3, 1.1
	var named []string
	for _, part := range parts {
		if len(named) < most && (part.Ratio > leastRatio || part.Ratio < 1/leastRatio) {
			named = append(named, fmt.Sprintf("%s %.2f× (%s of a call)", part.Name, part.Ratio, percent(part.Share)))
		}
	}
	if named == nil {
		return "Every part of a call takes about as long as the default costs predict."
	}
	return "Time here, over what the default costs predict: " + strings.Join(named, ", ") + "."
}
