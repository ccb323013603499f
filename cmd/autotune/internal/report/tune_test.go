package report

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/search/paired"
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

func TestTuningSaysWhatTheModelGainsAndLearned(t *testing.T) {
	findings := &tuner.Findings{
		Model:              tuner.Traits{SecondThread: 70, CacheBytes: [3]int{1: 768 << 10}, LargeKernel: "f32-any-6x16", PackB: 12},
		ReportedCacheBytes: [3]int{1: 1 << 20},
		Parts:              []tuner.PartCost{{Name: "packing", Share: 0.2, Ratio: 1.5}, {Name: "traffic", Share: 0.3, Ratio: 1.01}},
	}
	for verdict, wants := range map[tuner.Verdict][]string{
		tuner.Tuned: {
			"Gain on unseen shapes: 1.05× [1.04, 1.06]", "second thread pays, in f32 from 70x70x70 never", "from 12 rows",
			"L2 cache, of 1 MiB reported 768 KiB", "f32-any-6x16", "predict: packing 1.50× (20% of a call).", "Profile: p.json",
		},
		tuner.Kept:          {"stored cost model stays", "Gain on unseen shapes: 1.08×"},
		tuner.NoGain:        {"No measurable gain on unseen shapes", "not saved"},
		tuner.LosesOpposite: {"lost in the opposite cache state", "not saved"},
		tuner.Removed:       {"was removed"},
		tuner.NotReached:    {"Time ran out before the cost model was judged"},
	} {
		r := tuner.Result{ThreadLimit: 2, Model: &tuner.ModelOutcome{
			Verdict: verdict, Gain: paired.Gain{Ratio: 1.05, Low: 1.04, High: 1.06}, Stored: paired.Gain{Ratio: 1.08, Low: 1.07, High: 1.09}, Findings: findings,
		}}
		var out, data strings.Builder
		if err := errors.Join(Tuning(&out, &r, nil, Target{Path: "p.json"}), TuningJSON(&data, &r, nil, Target{})); err != nil {
			t.Fatal(err)
		}
		text := strings.Join(strings.Fields(out.String()), " ")
		for _, want := range wants {
			if !strings.Contains(text, want) || strings.Contains(text, "Searched") {
				t.Errorf("%s: want %q in\n%s", verdict, want, &out)
			}
		}
		if !strings.Contains(data.String(), `"second_thread_from": 70`) {
			t.Errorf("%s: got %s", verdict, &data)
		}
	}
}

func TestTrialsNameTheirPhase(t *testing.T) {
	var out strings.Builder
	log := NewTrialLog(&out)
	for _, trial := range []tuner.Trial{{}, {Confirming: true}, {Learning: true}, {Learning: true, Confirming: true}} {
		log.Add(trial)
	}
	if err := log.Flush(); err != nil || strings.Count(out.String(), ",learn,") != 2 || !strings.Contains(out.String(), ",search,") || !strings.Contains(out.String(), ",confirm,") {
		t.Errorf("got %v and\n%s", err, &out)
	}
}
