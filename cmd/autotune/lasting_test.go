package main

import (
	"encoding/json"
	"flag"
	"math"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
)

var (
	tunings   = flag.Int("tunings", 0, "measure whether gains last, over so `many` runs of tune")
	tuneFlags = flag.String("tune-flags", "", "give those runs these `flags`")
)

// TestGainsLast tunes, and then has new processes measure each plan that was kept.
func TestGainsLast(t *testing.T) {
	if *tunings == 0 {
		t.Skip("takes minutes of a quiet machine; give -tunings")
	}
	const processes = 3
	var plans, held, samples, samplesHeld, losers, failedChecks int
	for range *tunings {
		path := filepath.Join(t.TempDir(), "profile.json")
		// TestMain puts the command on the path.
		if out, err := exec.Command("autotune", append(strings.Fields("tune "+*tuneFlags), "-o", path)...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		bundle, err := profiles.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		measured := map[string][]paired.Gain{}
		for range processes {
			gains, failures := checkInNewProcess(t, path)
			for label, gain := range gains {
				measured[label] = append(measured[label], gain)
			}
			if len(gains) > 0 && len(failures) > 0 {
				failedChecks++
				t.Errorf("check --measure: %q", failures)
			}
		}
		for _, e := range bundle.For(profiles.ThisCPU()).Entries {
			stated, gains := paired.Gain{Ratio: e.Measured.Gain, Low: e.Measured.Low, High: e.Measured.High}, measured[e.Label()]
			if len(gains) == 0 {
				continue
			}
			var ratios measure.Times
			for _, g := range gains {
				ratios, samples = append(ratios, math.Round(1000*g.Ratio)/1000), samples+1
				samplesHeld += count(stated.Low <= g.Ratio && g.Ratio <= stated.High)
			}
			mean := paired.GeoMean(gains).Ratio
			plans, held, losers = plans+1, held+count(stated.Low <= mean && mean <= stated.High), losers+count(mean < 1)
			t.Logf("%s, %v: stated %v, then %v", e.Label(), e.Measured.Cache, stated, ratios)
		}
	}
	t.Logf("%d tunings kept %d plans, of which %d lose. Their intervals hold %d of %d means of %d new processes, and %d of %d single ones. %d checks failed.",
		*tunings, plans, losers, held, plans, processes, samplesHeld, samples, failedChecks)
	if plans == 0 {
		t.Skip("no plan was kept, so there is no interval to judge")
	}
	if 10*held < 9*plans {
		t.Error("want at least 90% of the intervals to hold the mean")
	}
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

// checkInNewProcess returns the gains that check --measure finds, by the labels of their entries.
func checkInNewProcess(t *testing.T, path string) (gains map[string]paired.Gain, failures []string) {
	out, status := exec.Command("autotune", "check", "--measure", "--json", "--profile", path).Output()
	var report struct {
		Measured struct {
			Trials []struct {
				Entry struct {
					Problem     profiles.Problem
					ThreadLimit int `json:"thread_limit"`
				}
				Gain paired.Gain
			}
			Failures []string
		}
	}
	if err := json.Unmarshal(out, &report); err != nil {
		t.Fatal(err, status)
	}
	gains = map[string]paired.Gain{}
	for _, trial := range report.Measured.Trials {
		gains[profiles.Entry{Problem: trial.Entry.Problem, ThreadLimit: trial.Entry.ThreadLimit}.Label()] = trial.Gain
	}
	return gains, report.Measured.Failures
}
