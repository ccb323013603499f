package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/workload"
)

// A Call is a problem with the plan that it gets.
type Call struct {
	Problem string `json:"problem"`
	// Strides has those of A, B and C, with 0 for dense rows.
	Strides profiles.Strides `json:"strides,omitzero"`
	kernels.Explanation
}

// Explanation prints the plan that each call gets and why, and then the profile in use.
func Explanation(w io.Writer, calls []Call, s kernels.Status) error {
	var out document
	for _, c := range calls {
		from, byModel := "the heuristic", c.Tuned && c.Model != nil
		if byModel {
			from = "the cost model of the profile " + c.Model.Source
		} else if c.Tuned {
			from = "the profile " + c.Entry.Source
		}
		call := newTable().Row("problem", c.Problem+c.Strides.Suffix()).Row("thread limit", s.ThreadLimit).Row("plan", c.Plan).Row("from", from).Row("why", c.Reason)
		if e := c.Entry; e != nil && !byModel {
			call.Row("entry", e.Label()).Row("measured", measuredText(e))
		}
		if c.Model != nil {
			call.Row("cost model", modelSummary(c.Model))
		}
		if c.Schedule != nil {
			addSchedule(call, c.Schedule)
		}
		if c.Prediction != nil {
			addPrediction(call, c.Prediction, s.ModelThreadLimit > 0)
		}
		out.table(call)
	}
	out.table(profileTable(s))
	return out.write(w)
}

// WorkloadExplanation prints where a workload's time should go, with the plan of each range, and then the profile in
// use. It takes a call for each item.
func WorkloadExplanation(w io.Writer, items []workload.Item, calls []Call, s kernels.Status) error {
	heuristic, seconds := plans.NewModel(nil, plans.Host()), make([]float64, len(items))
	for i, c := range calls {
		if c.Prediction != nil {
			seconds[i] = c.Prediction.Seconds
		} else {
			seconds[i] = heuristic.RoughSeconds(items[i].Problem)
		}
	}
	var out document
	out.paragraph(fmt.Sprintf("Times are predicted, under a limit of %s. For one problem in full, give --shape.", plural(s.ThreadLimit, "thread")))
	out.addRanges(items, seconds, []string{"from", "plan"}, func(i int) []any {
		c := calls[i]
		return []any{sourceWord(c.Tuned, c.Tuned && c.Model != nil), c.Plan}
	})
	out.table(profileTable(s))
	return out.write(w)
}

func profileTable(s kernels.Status) *Table {
	profile := newTable().Row("origin", s.Origin)
	for _, source := range s.Sources {
		profile.Row("file", source)
	}
	if s.Match != profiles.NoMatch {
		model := "none"
		if s.ModelThreadLimit > 0 {
			model = "fitted on up to " + plural(s.ModelThreadLimit, "thread")
		}
		profile.Row("match", fmt.Sprintf("%v, tuned on %s", s.Match, s.CPU)).Row("plans", s.Plans).Row("for ranges", s.Ranges).Row("cost model", model)
	}
	for _, reason := range s.Rejected {
		profile.Row("rejected", reason)
	}
	return profile
}

func addSchedule(t *Table, s *kernels.Schedule) {
	t.Row("route", s.Route)
	t.Row("copies", cmp.Or(strings.Join(s.Copies, ", "), "none"))
	t.Row("tasks", s.Tasks)
	t.Row("scratch", byteSize(s.ScratchBytes))
}

func addPrediction(t *Table, p *kernels.Prediction, fitted bool) {
	by := cmp.Or(when(fitted, "the cost model"), "the default costs, which were not measured here")
	t.Row("predicted", fmt.Sprintf("%s, %v, by %s", duration(p.Seconds), p.Cache, by)).Row("parts", partsText(p))
	if p.RunnerUp != nil {
		t.Row("runner-up", fmt.Sprintf("%v: %s", p.RunnerUp, duration(p.RunnerUpSeconds)))
	}
}

// partsText gives the shares of a time from the largest down, but for those that hardly count.
func partsText(p *kernels.Prediction) string {
	const leastShare = 0.005
	names := slices.Sorted(maps.Keys(p.Parts))
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(p.Parts[b], p.Parts[a]) })
	var shares []string
	for _, name := range names {
		if share := p.Parts[name] / p.Seconds; share >= leastShare {
			shares = append(shares, name+" "+percent(share))
		}
	}
	return strings.Join(shares, ", ")
}
