package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/tuner"
)

func TestTuningSaysWhyProblemsAreLeft(t *testing.T) {
	done, left := tuner.Outcome{Verdict: tuner.NoGain, Before: 1, After: 1}, tuner.Outcome{Verdict: tuner.NotReached}
	needs := tuner.Needs{One: 2.1, All: 130}
	for _, c := range []struct {
		result    tuner.Result
		want, not string
	}{
		{tuner.Result{Outcomes: []tuner.Outcome{left}}, "Searched 0 of 1", "measurable gain"},
		{tuner.Result{Outcomes: []tuner.Outcome{done, left}, Needs: needs}, "--budget 3m", "whole workload"},
		{tuner.Result{Outcomes: []tuner.Outcome{done, left}, Interrupted: true}, "Interrupted before 1 problem", "Time ran out"},
	} {
		var out strings.Builder
		if err := Tuning(&out, &c.result, nil, Target{}); err != nil || !strings.Contains(out.String(), c.want) || strings.Contains(out.String(), c.not) {
			t.Errorf("want %q and not %q, got %v and\n%s", c.want, c.not, err, &out)
		}
	}
	if got := NothingTuned(&tuner.Result{Outcomes: []tuner.Outcome{left, left}, Needs: needs}); !strings.Contains(got, "--budget 3s, and all 2 need about 3m") {
		t.Errorf("got %q", got)
	}
}

func TestTuningPromisesNothingOfAnUnsavedProfile(t *testing.T) {
	for _, unsaved := range []bool{false, true} {
		var out strings.Builder
		r := tuner.Result{Outcomes: []tuner.Outcome{{Verdict: tuner.Tuned, Before: 2, After: 1}}, Unsaved: unsaved}
		err := Tuning(&out, &r, nil, Target{Path: "store.json", Store: true})
		if text := out.String(); err != nil || strings.Contains(text, "load it") == unsaved || strings.Contains(text, "Not saved") != unsaved {
			t.Errorf("unsaved is %v: got %v and\n%s", unsaved, err, text)
		}
	}
}

func TestTuningCountsTheProblemsThatItDoesNotList(t *testing.T) {
	r := tuner.Result{Outcomes: slices.Repeat([]tuner.Outcome{{Verdict: tuner.TooSlow}, {Verdict: tuner.NotReached}}, 5000)}
	var out strings.Builder
	err := Tuning(&out, &r, nil, Target{})
	if text := out.String(); err != nil || len(text) > 2000 || !strings.Contains(text, "4990 more") || !strings.Contains(text, "before 5000") {
		t.Errorf("got %v and\n%.2000s", err, text)
	}
}
