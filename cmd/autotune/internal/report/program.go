package report

import (
	"fmt"
	"io"

	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner"
)

// Program prints what tuning a program has gained it, the ranges that won the most time, and how to use the profile.
func Program(w io.Writer, r *tuner.ProgramResult, target Target) error {
	var out document
	out.paragraph(programSummary(r)...)
	table := newTable("range", "threads", "of the time in products", "gain (95% interval)", "what changed")
	for _, o := range r.Ranges[:min(len(r.Ranges), mostGains)] {
		e := o.Entry
		table.Row(e.Range(), e.ThreadLimit, percent(o.Share), measuredGain(e.Measured), planChanges(o.Heuristic, *e.Plan))
	}
	out.table(table)
	if more := len(r.Ranges) - mostGains; more > 0 {
		out.paragraph(plural(more, "more range") + " won less; --json lists all.")
	}
	if r.LeftOut != "" {
		out.paragraph("Left out: " + r.LeftOut + ".")
	}
	if r.Busy {
		out.paragraph("The machine was busy with other work, which hides gains. No thread count was changed, and no plan taken back for its threads.")
	}
	if target.Path != "" && (len(r.Ranges) > 0 || r.Withdrawn || r.Unsaved) {
		out.paragraph(profileAdvice(r.Backup, r.Unsaved, target)...)
	}
	if r.LoadsNoProfile && len(r.Ranges) > 0 {
		out.paragraph("Warning: the program has an engine from NewEngine that loads no profile. It gains only once it calls LoadDefault or Load on that.")
	}
	return out.write(w)
}

func programSummary(r *tuner.ProgramResult) []string {
	var headline string
	switch {
	case r.Withdrawn:
		headline = fmt.Sprintf("No gain: the profile's plans made the program run %v as fast, so it now leaves the program's calls to the heuristic.", r.Gain)
	case len(r.Ranges) == 0 && r.Tried <= r.Searched: // which counts the heuristic's plan for each
		headline = "Nothing was tuned: the program made too few calls to compare any plans. Raise --budget."
	case len(r.Ranges) == 0:
		headline = "No measurable gain: no plan was confirmed to beat the heuristic on the program's calls."
	case r.Gain == paired.Gain{}:
		headline = "The profile has plans for the program, but their gain from end to end is not measured: " +
			"the run was too short, or ended with other work than it began with."
	case r.Gain.Slower():
		headline = fmt.Sprintf("No gain: the profile's plans made the program run %v as fast, but other work on the machine may be why.", r.Gain)
	case r.Gain.Faster():
		headline = fmt.Sprintf("The program runs %v as fast from end to end, and its products %v.", r.Gain, r.ProductGain)
	default:
		headline = fmt.Sprintf("No measurable gain from end to end: the program runs %v as fast, and its products %v.", r.Gain, r.ProductGain)
	}
	return []string{
		headline,
		fmt.Sprintf("It spends %s of its time in products, small ones apart, and entries cover %s of that.", percent(r.ProductShare), percent(r.Covered)),
		fmt.Sprintf("Tried %s for %s on %s, in %s and %s.",
			plural(r.Tried, "plan"), plural(r.Searched, "range"), plural(r.Calls, "call"), plural(r.Runs, "run"), duration(r.Seconds)),
	}
}

// ProgramJSON prints what [Program] does, as JSON.
func ProgramJSON(w io.Writer, r *tuner.ProgramResult, target Target) error {
	return JSON(w, struct {
		Profile string `json:"profile"`
		*tuner.ProgramResult
	}{target.Path, r})
}
