package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/autotune/autotune/tuner"
	"github.com/autotune/autotune/tuner/measure"
)

// tooNoisy is the gain that a search must be able to detect before "no measurable gain" means much.
const tooNoisy = 1.05

// Target says where a profile was saved. It is zero if none was.
type Target struct {
	Path string
	// Store says that Path is the user's store.
	Store bool
	// Override is the value of AUTOTUNE_PROFILE, which hides the store.
	Override string
}

// Tuning prints what came of each problem and of the cost model, and how to use the profile.
func Tuning(w io.Writer, r *tuner.Result, notes []string, target Target) error {
	var out document
	if len(r.Outcomes) > 0 {
		out.searches(r, notes)
	} else {
		out.paragraph(notes...)
	}
	if r.Model != nil {
		out.learned(r)
	}
	if r.Busy {
		out.paragraph(busyWarning)
	}
	if r.Concluded() && target.Path != "" {
		out.paragraph(profileAdvice(r, target)...)
	}
	return out.write(w)
}

// searches adds a row for each problem that was searched, and the gain for the workload.
func (d *document) searches(r *tuner.Result, notes []string) {
	table := newTable("problem", "cache", "plan", "GFLOPS before", "after", "gain (95% interval)", "of the limit")
	count, planned := map[tuner.Verdict]int{}, false
	for _, o := range r.Outcomes {
		count[o.Verdict]++
		if !o.Verdict.Searched() {
			continue
		}
		plan := "heuristic"
		if o.Plan != nil && o.Verdict != tuner.Pinned {
			plan, planned = o.Plan.String(), true
		}
		limit := "-"
		if o.Floor.Seconds > 0 {
			limit = percent(o.Floor.Seconds/o.After) + " of " + o.Floor.By
		}
		table.Row(o.Problem, o.Cache, plan, tunedSpeed(o, o.Before), tunedSpeed(o, o.After), tunedGain(o), limit)
	}
	searched := r.Searched()

	d.table(table)
	d.paragraph(append(tuningNotes(r, count[tuner.NotReached]), notes...)...)
	summary := fmt.Sprintf("Searched %d of %s in %s with a limit of %s: %s, %d kept, %d removed.",
		searched, plural(len(r.Outcomes), "problem"), duration(r.Seconds), plural(r.ThreadLimit, "thread"),
		plural(count[tuner.Tuned], "new plan"), count[tuner.Kept], count[tuner.Removed])
	switch {
	case searched == 0:
		d.paragraph(summary)
	case planned:
		d.paragraph(summary, fmt.Sprintf("Gain for the whole workload: %v.", r.Gain))
	case searched < len(r.Outcomes):
		d.paragraph(summary, "No measurable gain for the problems searched.")
	default:
		d.paragraph(summary, "No measurable gain for the whole workload.")
	}
}

func tunedSpeed(o tuner.Outcome, seconds float64) string {
	if flops := measure.Flops(o.Problem); flops > 0 {
		return gflops(flops / seconds)
	}
	return gbPerSecond(measure.Bytes(o.Problem)/seconds) + " GB/s"
}

func tunedGain(o tuner.Outcome) string {
	switch {
	case o.Verdict == tuner.Tuned:
		return o.Gain.String()
	case o.Verdict == tuner.Kept:
		return o.Gain.String() + ", as stored"
	case o.ByModel:
		return o.Gain.String() + ", by the cost model"
	case o.Verdict == tuner.Pinned:
		return "none: pinned, as the cost model's choice lost"
	case o.Verdict == tuner.Removed:
		return "none: the stored plan no longer gains"
	case o.Verdict == tuner.LosesOpposite:
		return "none: the winner lost in the opposite cache state"
	case o.Detectable > tooNoisy:
		return "too noisy to tell under " + percent(o.Detectable-1)
	}
	return "no measurable gain"
}

func tuningNotes(r *tuner.Result, notReached int) (lines []string) {
	const mostNamed = 10
	noisy, tooSlow := 1.0, 0
	for _, o := range r.Outcomes {
		switch {
		case o.Verdict == tuner.TooSlow:
			if tooSlow++; tooSlow <= mostNamed {
				lines = append(lines, fmt.Sprintf("%v was skipped: it is too slow for this budget.", o.Problem))
			}
		case o.Reduced != nil && o.Verdict.Searched():
			size := fmt.Sprintf("%dx%dx%d", o.Reduced.M, o.Reduced.N, o.Reduced.K) + when(o.Reduced.Batch > 0, fmt.Sprint(",batch=", o.Reduced.Batch))
			lines = append(lines, fmt.Sprintf("%v was searched at the reduced size %s and confirmed at its own.", o.Problem, size))
		}
		if o.Verdict == tuner.NoGain && !o.ByModel {
			noisy = max(noisy, o.Detectable)
		}
	}
	if tooSlow > mostNamed {
		lines = append(lines, "Also too slow for this budget: "+plural(tooSlow-mostNamed, "more problem")+".")
	}
	if noisy > tooNoisy {
		lines = append(lines, "The machine was too noisy to tell for some problems: the smallest gain it could detect was as high as "+
			percent(noisy-1)+". Quiet it, or raise --budget.")
	}
	if notReached > 0 {
		cause := "Time ran out"
		if r.Interrupted {
			cause = "Interrupted"
		}
		lines = append(lines, cause+" before "+plural(notReached, "problem")+". Tuning again starts with those not yet tuned.")
	}
	if n := r.Searched(); n > 0 && n < len(r.Outcomes) && !r.Interrupted {
		lines = append(lines, "To search every problem in one run, give at least --budget "+roughBudget(r.Needs.All)+".")
	}
	return lines
}

// NothingTuned says why a run searched no problem, and what budget would do.
func NothingTuned(r *tuner.Result) string {
	switch {
	case len(r.Outcomes) == 0:
		return "nothing was tuned: the budget ended before a cost model was fitted and judged; give it 10s or more"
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
	if t.Learning {
		phase = "learn"
	} else if t.Confirming {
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
