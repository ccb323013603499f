package report

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/profiles"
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
		{tuner.Result{Outcomes: []tuner.Outcome{left}}, "Of 1 problem, 0 faster, 0 without a gain and 1 not reached", "measurable gain"},
		{tuner.Result{Outcomes: []tuner.Outcome{done, left}, Needs: needs}, "--budget 3m", "as fast"},
		{tuner.Result{Outcomes: []tuner.Outcome{done, left}, Interrupted: true}, "Tuning again starts", "--budget"},
	} {
		var out strings.Builder
		if err := Tuning(&out, Workload{Result: &c.result}, Target{}); err != nil || !strings.Contains(out.String(), c.want) || strings.Contains(out.String(), c.not) {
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
		r := tuner.Result{Outcomes: []tuner.Outcome{{Verdict: tuner.NoGain}}, Unsaved: unsaved}
		err := Tuning(&out, Workload{Result: &r}, Target{Path: "store.json", Store: true})
		if text := out.String(); err != nil || strings.Contains(text, "load it") == unsaved || strings.Contains(text, "Not saved") != unsaved {
			t.Errorf("unsaved is %v: got %v and\n%s", unsaved, err, text)
		}
	}
}

func TestTuningLeadsWithTheGainAndSaysWhatChanged(t *testing.T) {
	var from, to profiles.Plan
	if err := errors.Join(from.Set("f32-any-6x16 kc=256 mc=6 nc=16 pack-b prefetch=4 threads=2 tasks=1"), to.Set("f32-any-6x16 kc=32 mc=6 nc=16 swap threads=1")); err != nil {
		t.Fatal(err)
	}
	gain := paired.Gain{Ratio: 1.05, Low: 1.04, High: 1.06}
	r := tuner.Result{Gain: gain, Model: &tuner.ModelOutcome{Verdict: tuner.Tuned, Gain: gain, Unseen: 300}}
	r.Outcomes = slices.Repeat([]tuner.Outcome{{Verdict: tuner.Tuned, Heuristic: &from, Plan: &to, After: 1}, {Verdict: tuner.NotReached}}, 5000)
	r.Outcomes[9998].Gain.Ratio = 3
	var out strings.Builder
	err := Tuning(&out, Workload{Result: &r}, Target{})
	text := out.String()
	if err != nil || len(text) > 3000 || !strings.HasPrefix(text, "The workload runs 1.05× [1.04, 1.06] as fast") {
		t.Fatalf("got %v and\n%.3000s", err, text)
	}
	for _, want := range []string{"300 other shapes", "3.00×", "  kc=32 swap threads=1 pack-b=off prefetch=0\n", "4988 more", "5000 not reached"} {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in\n%s", want, text)
		}
	}
}

func TestAGuessedCacheStateNeverHeadlinesTheBetterGain(t *testing.T) {
	small, large := paired.Gain{Ratio: 1.01, Low: 1, High: 1.02}, paired.Gain{Ratio: 1.3, Low: 1.2, High: 1.4}
	for want, gains := range map[string][2]paired.Gain{
		"The workload runs 1.01× [1.00, 1.02] as fast with operands in cache, and 1.30× [1.20, 1.40] with operands in memory.": {large, small},
		"The workload runs 1.01× [1.00, 1.02] as fast with operands in memory, and 1.30× [1.20, 1.40] with operands in cache.": {small, large},
	} {
		outcome := tuner.Outcome{Verdict: tuner.Tuned, Heuristic: new(profiles.Plan), Plan: new(profiles.Plan), Gain: gains[0], Opposite: gains[1]}
		var out strings.Builder
		err := Tuning(&out, Workload{Result: &tuner.Result{Gain: gains[0], Opposite: gains[1], Outcomes: []tuner.Outcome{outcome}}}, Target{})
		if err != nil || !strings.HasPrefix(out.String(), want) {
			t.Errorf("got %v and\n%s\nwant %s", err, &out, want)
		}
	}
}

func TestWithoutAWorkloadTuningOpensWithWhatProgramsCanExpect(t *testing.T) {
	gain := paired.Gain{Ratio: 1.03, Low: 1.02, High: 1.04}
	for want, model := range map[string]*tuner.ModelOutcome{
		"Your programs can expect no gain from this run: it was too short": nil,
		"Your programs can expect no gain from this run: its cost model":   {Verdict: tuner.NoGain},
		"Your programs' products can expect to run 1.03×":                  {Verdict: tuner.Tuned, Gain: gain, Opposite: gain},
	} {
		var out strings.Builder
		err := Tuning(&out, Workload{Result: &tuner.Result{Model: model, Outcomes: []tuner.Outcome{{Verdict: tuner.NoGain}}}, General: true}, Target{})
		if lines := strings.Split(out.String(), "\n"); err != nil || !strings.HasPrefix(lines[0], want) || !strings.Contains(lines[1], "tune -- COMMAND") {
			t.Errorf("got %v and\n%s\nwant %s", err, &out, want)
		}
	}
}

func TestAProgramsSummaryClaimsOnlyWhatWasMeasured(t *testing.T) {
	won := []tuner.RangeOutcome{{Entry: profiles.Entry{Plan: new(profiles.Plan)}}}
	for want, r := range map[string]tuner.ProgramResult{
		"The program runs 1.12× [1.10, 1.14] as fast from end to end": {Ranges: won, Gain: paired.Gain{Ratio: 1.12, Low: 1.1, High: 1.14}},
		"No measurable gain from end to end":                          {Ranges: won, Gain: paired.Gain{Ratio: 1.01, Low: 0.99, High: 1.03}},
		"The profile has plans for the program, but":                  {Ranges: won},
		"No gain: the profile's plans":                                {Withdrawn: true, Gain: paired.Gain{Ratio: 0.9, Low: 0.85, High: 0.95}},
		"No measurable gain: no plan":                                 {Searched: 1, Tried: 9},
		"Nothing was tuned":                                           {Searched: 1, Tried: 1},
	} {
		r.ProductShare, r.Covered = 0.75, 0.5
		var out strings.Builder
		err := Program(&out, &r, Target{})
		if text := out.String(); err != nil || !strings.HasPrefix(text, want) || !strings.Contains(text, "75% of its time in products, small ones apart, and entries cover 50%") {
			t.Errorf("got %v and\n%s\nwant %s", err, text, want)
		}
	}
}

func TestTrialsNameTheirPhase(t *testing.T) {
	var out strings.Builder
	log := NewTrialLog(&out)
	log.Add(tuner.Trial{})
	log.Add(tuner.Trial{Confirming: true})
	if err := log.Flush(); err != nil || !strings.Contains(out.String(), ",search,") || !strings.Contains(out.String(), ",confirm,") {
		t.Errorf("got %v and\n%s", err, &out)
	}
}
