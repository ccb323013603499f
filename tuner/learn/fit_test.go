package learn

import (
	"compress/gzip"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
)

// timed is plans of one problem, with the seconds that bench/timings recorded for them.
type timed struct {
	Problem profiles.Problem
	Cache   profiles.CacheState
	Plans   []profiles.Plan
	Seconds []float64
}

func readTimings(t *testing.T) (profiles.CPU, []timed) {
	t.Helper()
	file, err := os.Open("testdata/timings.json.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	var recording struct {
		CPU    profiles.CPU
		Groups []timed
	}
	if err := json.NewDecoder(text).Decode(&recording); err != nil {
		t.Fatal(err)
	}
	return recording.CPU, recording.Groups
}

// judge returns how much slower than the fastest a model's favourite plan was, in the geometric mean, and the
// model's mean error on the ratios among plans.
func judge(m *plans.Model, groups []timed) (regret, meanError float64) {
	var regrets, errs []float64
	for _, g := range groups {
		var predicted, misses []float64
		for i, plan := range g.Plans {
			predicted = append(predicted, m.Seconds(g.Problem, plan, g.Cache))
			if m.Weighs(plan) {
				misses = append(misses, math.Log(predicted[i]/g.Seconds[i]))
			}
		}
		regrets = append(regrets, g.Seconds[floats.MinIdx(predicted)]/slices.Min(g.Seconds))
		level := paired.Median(misses)
		for _, miss := range misses {
			errs = append(errs, math.Abs(miss-level))
		}
	}
	return stat.GeometricMean(regrets, nil), stat.Mean(errs, nil)
}

func TestTheHeuristicChoosesPlansThatWereFast(t *testing.T) {
	cpu, groups := readTimings(t)
	var regrets []float64
	for _, g := range groups {
		if i := slices.Index(g.Plans, plans.Heuristic(g.Problem, cpu, 1)); i >= 0 {
			regrets = append(regrets, g.Seconds[i]/slices.Min(g.Seconds))
		}
	}
	if len(regrets) < len(groups)*4/5 {
		t.Fatalf("only %d of %d choices were recorded; if the others are meant, run bench/timings", len(regrets), len(groups))
	}
	if regret := stat.GeometricMean(regrets, nil); regret > 1.04 {
		t.Errorf("its plans took %.3f times as long as the fastest", regret)
	}
	if regret, meanError := judge(plans.NewModel(nil, cpu), groups); regret > 1.03 || meanError > 0.078 {
		t.Errorf("its favourites took %.3f times as long as the fastest, and its error is %.3f", regret, meanError)
	}
}

// The fit starts from costs that are each wrong by a random factor, as they may be on a CPU of another kind.
func TestAFitPredictsTimingsThatItHasNotSeen(t *testing.T) {
	cpu, groups := readTimings(t)
	seen, unseen := groups[:len(groups)*3/4], groups[len(groups)*3/4:]
	heuristic := plans.NewModel(nil, cpu)
	start := profiles.Model{ThreadLimit: 1, Costs: map[string]float64{}}
	random := rand.New(rand.NewPCG(1, 2))
	for i, cost := range heuristic.Costs() {
		start.Costs[plans.Terms()[i].Name] = cost * math.Exp(random.NormFloat64())
	}
	r := NewRegression(start, cpu)
	for _, g := range seen {
		r.Add(g.Problem, g.Cache, g.Plans, g.Seconds, 1)
	}
	r.Fit()
	fitted := r.Fit()

	_, wanted := judge(heuristic, unseen)
	_, before := judge(plans.NewModel(&start, cpu), unseen)
	_, after := judge(plans.NewModel(&fitted, cpu), unseen)
	if before < 1.2*wanted || after > 1.05*wanted {
		t.Errorf("fitting took the error from %.3f to %.3f, and the heuristic's is %.3f", before, after, wanted)
	}
}
