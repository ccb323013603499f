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
	"github.com/autotune/autotune/search/paired"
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

// Workload is what came of tuning one.
type Workload struct {
	*tuner.Result
	// General says that the user gave no workload, so that common shapes stood in for one.
	General bool     `json:"general,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// Tuning prints the gain on the workload, the problems that gained most, what came of the cost model,
// and how to use the profile.
func Tuning(w io.Writer, tuned Workload, target Target) error {
	var out document
	r := tuned.Result
	if tuned.General && r.Concluded() {
		out.paragraph(otherPrograms(r), "To tune your own program on its calls, run: autotune tune -- COMMAND [ARG...]")
		out.paragraph(workloadGain(r, "A suite of common shapes"), tuningCounts(r))
	} else {
		out.paragraph(slices.DeleteFunc([]string{workloadGain(r, "The workload"), modelGain(r.Model), tuningCounts(r)}, isEmpty)...)
	}
	out.table(bestGains(r))
	out.paragraph(append(tuningNotes(r), tuned.Notes...)...)
	if r.Busy {
		out.paragraph("The machine was busy with other work, which hides gains. From then on, no thread count was changed.")
	}
	if r.Concluded() && target.Path != "" {
		out.paragraph(profileAdvice(r.Backup, r.Unsaved, target)...)
	}
	return out.write(w)
}

func isEmpty(line string) bool { return line == "" }

// otherPrograms says what a run without a workload has done for the user's programs, whose shapes it has not seen.
func otherPrograms(r *tuner.Result) string {
	switch m := r.Model; {
	case m == nil:
		return "Your programs can expect no gain from this run: it was too short for a cost model."
	case m.Verdict != tuner.Tuned:
		return fmt.Sprintf("Your programs can expect no gain from this run: its cost model was not saved, since unseen shapes ran %s.",
			bothStates(m.Gain, m.Opposite, m.Cache))
	default:
		return fmt.Sprintf("Your programs' products can expect to run %s, as did %d unseen shapes in the mean.",
			bothStates(m.Gain, m.Opposite, m.Cache), m.Unseen)
	}
}

// bothStates gives the gains in a cache state that was a guess and in its opposite, the smaller first.
func bothStates(gain, opposite paired.Gain, state profiles.CacheState) string {
	const format = "%v as fast %s, and %v %s"
	places := [2]string{"with operands in memory", "with operands in cache"}
	if state == profiles.Warm {
		places[0], places[1] = places[1], places[0]
	}
	if opposite.Ratio < gain.Ratio {
		return fmt.Sprintf(format, opposite, places[1], gain, places[0])
	}
	return fmt.Sprintf(format, gain, places[0], opposite, places[1])
}

func workloadGain(r *tuner.Result, subject string) string {
	guessed := slices.DeleteFunc(slices.Clone(r.Outcomes), func(o tuner.Outcome) bool { return o.Opposite == paired.Gain{} })
	otherWay := func(o tuner.Outcome) bool { return o.Cache.Opposite() != guessed[0].Cache.Opposite() }
	switch {
	case r.Count(tuner.NotReached) == len(r.Outcomes):
		return ""
	case r.Count(tuner.Tuned) == 0:
		return subject + " has no measurable gain."
	case len(guessed) == 0:
		return fmt.Sprintf("%s runs %v as fast as untuned.", subject, r.Gain)
	case !slices.ContainsFunc(guessed, otherWay):
		return fmt.Sprintf("%s runs %s.", subject, bothStates(r.Gain, r.Opposite, guessed[0].Cache))
	}
	gains := []paired.Gain{r.Gain, r.Opposite}
	slices.SortFunc(gains, func(a, b paired.Gain) int { return cmp.Compare(a.Ratio, b.Ratio) })
	return fmt.Sprintf("%s runs %v or %v as fast, depending on which operands are in cache.", subject, gains[0], gains[1])
}

func modelGain(m *tuner.ModelOutcome) string {
	switch {
	case m == nil:
		return ""
	case m.Verdict == tuner.Tuned:
		return fmt.Sprintf("By the cost model, %d other shapes run in the mean %s.", m.Unseen, bothStates(m.Gain, m.Opposite, m.Cache))
	}
	return fmt.Sprintf("No new cost model was saved, since unseen shapes ran %s.", bothStates(m.Gain, m.Opposite, m.Cache))
}

func tuningCounts(r *tuner.Result) string {
	tried, ranges := 0, 0
	for _, o := range r.Outcomes {
		tried += o.Tried
		if !o.Exact() {
			ranges++
		}
	}
	searched := plural(len(r.Outcomes)-ranges, "problem")
	if ranges == len(r.Outcomes) {
		searched = plural(ranges, "range")
	} else if ranges > 0 {
		searched += " and " + plural(ranges, "range")
	}
	return fmt.Sprintf("Of %s, %d faster, %d without a gain and %d not reached, from %s in %s on %s.",
		searched, r.Count(tuner.Tuned), r.Count(tuner.NoGain), r.Count(tuner.NotReached),
		plural(tried, "plan"), duration(r.Seconds), plural(r.ThreadLimit, "thread"))
}

// mostGains is how many problems the summary shows.
const mostGains = 12

func bestGains(r *tuner.Result) *Table {
	tuned := slices.DeleteFunc(slices.Clone(r.Outcomes), func(o tuner.Outcome) bool { return o.Verdict != tuner.Tuned })
	slices.SortStableFunc(tuned, func(a, b tuner.Outcome) int { return cmp.Compare(b.Gain.Ratio, a.Gain.Ratio) })
	table := newTable("problem", "cache", "gain (95% interval)", "in the opposite state", "of the limit", "what changed")
	for _, o := range tuned[:min(len(tuned), mostGains)] {
		opposite := when(o.Opposite.Ratio > 0, fmt.Sprintf("%.2f×", o.Opposite.Ratio))
		table.Row(servedSizes(o), o.Cache, o.Gain, opposite, percent(o.Floor.Seconds/o.After)+" of "+o.Floor.By, planChanges(*o.Heuristic, *o.Plan))
	}
	return table
}

// servedSizes names the part of an outcome's range that its plan has got.
func servedSizes(o tuner.Outcome) string {
	if len(o.Entries) == 0 {
		return o.String()
	}
	return o.Entries[0].Range().String() + when(len(o.Entries) > 1, " and "+plural(len(o.Entries)-1, "more range"))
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
	case r.Busy && r.Seconds > r.Needs.One:
		return "nothing was tuned: other work competed for the cores; tune on a quiet machine"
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

func profileAdvice(backup string, unsaved bool, t Target) []string {
	lines := []string{"Profile: " + t.Path}
	if backup != "" {
		lines = append(lines, "The file was damaged. A copy of it is at "+backup)
	}
	if unsaved {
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
func TuningJSON(w io.Writer, tuned Workload, target Target) error {
	return JSON(w, struct {
		Profile string `json:"profile"`
		Workload
	}{target.Path, tuned})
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
	cache := t.Cache.String()
	if t.InProgram {
		cache = "program"
	}
	l.write(t.Problem.String(), cache, phase, t.Plan.String(), strconv.FormatFloat(t.Seconds, 'g', 5, 64))
}

func (l *TrialLog) write(cells ...string) { _ = l.out.Write(cells) } // Flush reports the error

// Flush writes what is buffered, and returns the first error that the log met.
func (l *TrialLog) Flush() error {
	l.out.Flush()
	return l.out.Error()
}
