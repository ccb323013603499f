package report

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner"
)

// Target says where a profile was saved. It is zero if none was.
type Target struct {
	Path string
	// Store says that Path is the user's store.
	Store bool
	// Override is the value of AUTOTUNE_PROFILE, which hides the store.
	Override string
}

// Tuning prints the gain on the workload, the problems that gained most, what came of the cost model,
// and how to use the profile.
func Tuning(w io.Writer, r *tuner.Result, notes []string, target Target) error {
	var out document
	out.paragraph(tuningSummary(r)...)
	out.table(bestGains(r))
	out.paragraph(append(tuningNotes(r), notes...)...)
	if r.Busy {
		out.paragraph(busyWarning)
	}
	if r.Concluded() && target.Path != "" {
		out.paragraph(profileAdvice(r, target)...)
	}
	return out.write(w)
}

func tuningSummary(r *tuner.Result) (lines []string) {
	faster, unreached, tried := r.Count(tuner.Tuned), r.Count(tuner.NotReached), 0
	for _, o := range r.Outcomes {
		tried += o.Tried
	}
	switch {
	case faster > 0:
		lines = []string{fmt.Sprintf("The workload runs %v as fast as untuned.", r.Gain)}
	case unreached < len(r.Outcomes):
		lines = []string{"No measurable gain on the workload."}
	}
	if m := r.Model; m != nil && m.Verdict == tuner.Tuned {
		lines = append(lines, fmt.Sprintf("Other shapes run %v as fast by the cost model, in the mean of %d that it had not seen.", m.Gain, m.Unseen))
	} else if m != nil {
		lines = append(lines, fmt.Sprintf("No new cost model was saved: on unseen shapes it gained %v, and %v in the opposite cache state.", m.Gain, m.Opposite))
	}
	return append(lines, fmt.Sprintf("Of %s, %d faster, %d without a gain and %d not reached, from %s in %s on %s.",
		plural(len(r.Outcomes), "problem"), faster, r.Count(tuner.NoGain), unreached,
		plural(tried, "plan"), duration(r.Seconds), plural(r.ThreadLimit, "thread")))
}

// mostGains is how many problems the summary shows.
const mostGains = 12

func bestGains(r *tuner.Result) *Table {
	tuned := slices.DeleteFunc(slices.Clone(r.Outcomes), func(o tuner.Outcome) bool { return o.Verdict != tuner.Tuned })
	slices.SortStableFunc(tuned, func(a, b tuner.Outcome) int { return cmp.Compare(b.Gain.Ratio, a.Gain.Ratio) })
	table := newTable("problem", "cache", "gain (95% interval)", "of the limit", "what changed")
	for _, o := range tuned[:min(len(tuned), mostGains)] {
		table.Row(o.Problem, o.Cache, o.Gain, percent(o.Floor.Seconds/o.After)+" of "+o.Floor.By, planChanges(*o.Heuristic, *o.Plan))
	}
	return table
}

// planChanges returns the words of a plan that another lacks, and those of the other that it has cleared.
func planChanges(from, to profiles.Plan) string {
	before, after := strings.Fields(from.String()), strings.Fields(to.String())
	changes := slices.DeleteFunc(slices.Clone(after), func(word string) bool { return slices.Contains(before, word) })
	for _, word := range before[1:] {
		name, _, number := strings.Cut(word, "=")
		kept := slices.ContainsFunc(after, func(word string) bool { return word == name || strings.HasPrefix(word, name+"=") })
		if !kept && name != "split" && name != "tasks" { // those go with the threads
			changes = append(changes, name+cmp.Or(when(number, "=0"), "=off"))
		}
	}
	return strings.Join(changes, " ")
}

func tuningNotes(r *tuner.Result) (lines []string) {
	const tooNoisy = 1.1 // a gain that should never go unnoticed
	noisy, reduced := 0, 0
	for _, o := range r.Outcomes {
		if o.Verdict == tuner.NoGain && o.Detectable > tooNoisy {
			noisy++
		}
		if o.Reduced != nil {
			reduced++
		}
	}
	if more := r.Count(tuner.Tuned) - mostGains; more > 0 {
		lines = append(lines, plural(more, "more problem")+" gained less; --json lists all.")
	}
	if reduced > 0 {
		lines = append(lines, plural(reduced, "slow problem")+" had the search at a reduced size, and the confirmation at full size.")
	}
	if noisy > 0 {
		lines = append(lines, "Noise could have hidden a gain of a tenth on "+plural(noisy, "problem")+". Tune on a quieter machine.")
	}
	switch {
	case r.Count(tuner.NotReached) == 0 || !r.Concluded():
	case r.Interrupted:
		lines = append(lines, "Tuning again starts with the problems not reached.")
	default:
		lines = append(lines, "Tuning again starts with the problems not reached. To reach all in one run, give at least --budget "+roughBudget(r.Needs.All)+".")
	}
	return lines
}

// NothingTuned says why a run searched no problem, and what budget would do.
func NothingTuned(r *tuner.Result) string {
	switch {
	case r.Needs.One == 0:
		return "nothing was tuned: the budget ended while the machine was being measured; give it a few seconds"
	case len(r.Outcomes) == 1:
		return "nothing was tuned: this problem needs about --budget " + roughBudget(r.Needs.One)
	}
	return fmt.Sprintf("nothing was tuned: the quickest problem needs about --budget %s, and all %d need about %s",
		roughBudget(r.Needs.One), len(r.Outcomes), roughBudget(r.Needs.All))
}

// roughBudget rounds seconds up, and writes them as --budget takes them.
func roughBudget(seconds float64) string {
	if seconds > 120 {
		return fmt.Sprintf("%.0fm", math.Ceil(seconds/60))
	}
	return fmt.Sprintf("%.0fs", math.Ceil(seconds))
}

func profileAdvice(r *tuner.Result, t Target) []string {
	lines := []string{"Profile: " + t.Path}
	if r.Backup != "" {
		lines = append(lines, "The file was damaged. A copy of it is at "+r.Backup)
	}
	if r.Unsaved {
		return append(lines[1:], "Not saved: "+t.Path+" lacks some or all of these results.")
	}
	if !t.Store {
		return append(lines,
			"To use it, set AUTOTUNE_PROFILE to that path, or embed the file in your program.",
			"To undo, unset the variable or delete the file.")
	}
	use := "Your programs that use the kernels load it by themselves."
	if t.Override != "" && t.Override != t.Path {
		use = "To use it, unset AUTOTUNE_PROFILE, which is now " + t.Override + "."
	}
	return append(lines, use, "To undo, delete the file, or set AUTOTUNE_PROFILE=off for one run.")
}

// TuningJSON prints what [Tuning] does, as JSON.
func TuningJSON(w io.Writer, r *tuner.Result, notes []string, target Target) error {
	return JSON(w, struct {
		Profile string `json:"profile"`
		*tuner.Result
		Notes []string `json:"notes,omitempty"`
	}{target.Path, r, notes})
}

// TrialLog writes the tuner's measurements as CSV.
type TrialLog struct{ out *csv.Writer }

// NewTrialLog starts a log with its header.
func NewTrialLog(w io.Writer) *TrialLog {
	l := &TrialLog{csv.NewWriter(w)}
	l.write("problem", "cache", "phase", "plan", "seconds")
	return l
}

// Add logs one measurement.
func (l *TrialLog) Add(t tuner.Trial) {
	phase := "search"
	if t.Confirming {
		phase = "confirm"
	}
	l.write(t.Problem.String(), t.Cache.String(), phase, t.Plan.String(), strconv.FormatFloat(t.Seconds, 'g', 5, 64))
}

func (l *TrialLog) write(cells ...string) { _ = l.out.Write(cells) } // Flush reports the error

// Flush writes what is buffered, and returns the first error that the log met.
func (l *TrialLog) Flush() error {
	l.out.Flush()
	return l.out.Error()
}
