package curve

import (
	"context"
	_ "embed"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

//go:embed testdata/noise.txt
var recording string

// noise holds real timings in the order they were taken. The machine flips between two speeds
// 1.6 times apart, drifts, and has outliers.
var noise = func() (times []float64) {
	_, body, _ := strings.Cut(recording, "\n")
	for field := range strings.FieldsSeq(body) {
		t, err := strconv.ParseFloat(field, 64)
		if err != nil {
			panic(err)
		}
		times = append(times, t)
	}
	return times
}()

// noisy returns a sampler for a curve of true rates. Its noise is a block bootstrap of the
// recording, which keeps the drift.
func noisy(seed uint64, truth []float64) Sampler {
	const meanBlock = 200
	rng := rand.New(rand.NewPCG(seed, 1))
	at := rng.IntN(len(noise))
	return func(point int) (float64, error) {
		if at++; rng.IntN(meanBlock) == 0 {
			at = rng.IntN(len(noise))
		}
		return noise[at%len(noise)] / truth[point], nil
	}
}

func exact(truth []float64) Sampler {
	return func(point int) (float64, error) { return 1 / truth[point], nil }
}

// sizes returns a line of n points whose scale counts up from first.
func sizes(first, n int) Line {
	var l Line
	for i := range n {
		l.Points, l.Scale = append(l.Points, i), append(l.Scale, float64(first+i))
	}
	return l
}

const rounds = 15

func survey(t *testing.T, take Sampler, line Line) []Rate {
	t.Helper()
	rates, err := take.Survey(t.Context(), line.Points, rounds)
	if err != nil {
		t.Fatal(err)
	}
	return rates
}

func find(t *testing.T, take Sampler, line Line) []Cliff {
	t.Helper()
	cliffs, _, err := take.Find(t.Context(), survey(t, take, line), []Line{line})
	if err != nil {
		t.Fatal(err)
	}
	return cliffs
}

func flat(n int) []float64 { return slices.Repeat([]float64{1}, n) }

func TestFindsPlantedCliffsInRealNoise(t *testing.T) {
	const points, seeds = 33, 100
	for name, slowed := range map[string]func(i, at int) bool{
		"dip":       func(i, at int) bool { return i == at },
		"step down": func(i, at int) bool { return i >= at },
		"step up":   func(i, at int) bool { return i <= at },
	} {
		found, named := 0, 0
		for seed := range seeds {
			at, truth := 4+seed%(points-8), flat(points)
			for i := range truth {
				if slowed(i, at) {
					truth[i] = 0.85
				}
			}
			for _, c := range find(t, noisy(uint64(seed), truth), sizes(960, points)) {
				if c.Slow == at {
					found++
					if c.Dip == (name == "dip") {
						named++
					}
				}
			}
		}
		t.Logf("%s of 15%%: found %d of %d, %d of the right kind", name, found, seeds, named)
		if found < 95 || named < 90 {
			t.Errorf("%s: want at least 95 found and 90 of the right kind", name)
		}
	}
}

func TestFlatSweepsRaiseFewFalseCliffs(t *testing.T) {
	const seeds = 100
	for _, points := range []int{2, 33, 150} {
		alarms := 0
		for seed := range uint64(seeds) {
			if len(find(t, noisy(seed, flat(points)), sizes(960, points))) > 0 {
				alarms++
			}
		}
		t.Logf("%d points: a false cliff in %d of %d sweeps", points, alarms, seeds)
		if alarms > 5 {
			t.Errorf("%d points: want at most 5", points)
		}
	}
}

func TestKindsOfCliff(t *testing.T) {
	type found struct {
		slow, fast int
		dip        bool
	}
	for _, c := range []struct {
		name  string
		line  Line
		truth []float64
		want  []found
	}{
		{"one point", sizes(1, 1), flat(1), nil},
		{"two points", sizes(1000, 2), []float64{1, 0.5}, []found{{1, 0, false}}},
		{"too shallow", sizes(1000, 3), []float64{1, 0.92, 1}, nil},
		{"fixed costs fading", sizes(1, 5), []float64{1, 1.9, 2.7, 3.3, 3.8}, nil},
		{"a wide dip is one cliff", sizes(1000, 5), []float64{1, 0.6, 0.6, 0.9, 0.9}, []found{{1, 0, true}}},
		{"a valley is two steps", sizes(1000, 6), []float64{1, 0.6, 0.6, 0.6, 0.6, 0.9}, []found{{1, 0, false}, {4, 5, false}}},
		{"no order", Line{Points: []int{0, 1, 2}}, []float64{0.5, 0.95, 1}, []found{{0, 2, true}}},
	} {
		var got []found
		for _, cliff := range find(t, exact(c.truth), c.line) {
			got = append(got, found{cliff.Slow, cliff.Fast, cliff.Dip})
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestAFlukeOfTheSurveyIsNoCliff(t *testing.T) {
	line := sizes(1000, 3)
	rates := survey(t, exact([]float64{1, 0.5, 1}), line)
	if cliffs, undecided, _ := exact(flat(3)).Find(t.Context(), rates, []Line{line}); len(cliffs)+undecided > 0 {
		t.Errorf("got %v and %d undecided, want nothing", cliffs, undecided)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if cliffs, undecided, _ := exact(flat(3)).Find(ended, rates, []Line{line}); len(cliffs) > 0 || undecided != 1 {
		t.Errorf("with no time left: got %v and %d undecided, want the one dip undecided", cliffs, undecided)
	}
}

func TestSurveyRemovesDrift(t *testing.T) {
	now := 0.0
	take := func(int) (float64, error) { now++; return 1.5 + 0.5*math.Sin(now/50), nil }
	rates := survey(t, take, sizes(1, 40))
	for i, r := range rates {
		if math.Abs(r.Value/rates[0].Value-1) > 0.01 || r.High/r.Low > 1.03 {
			t.Errorf("point %d of a flat curve: %+v, but point 0: %+v", i, r, rates[0])
		}
	}
}

func TestSurveyOfOneSample(t *testing.T) {
	rates, err := exact([]float64{1}).Survey(t.Context(), []int{0}, 1)
	if want := (Rate{1, 1, 1, 1}); err != nil || rates[0] != want {
		t.Errorf("got %v, %v; want %v", rates, err, want)
	}
}

func TestSurveyThatEndsInItsFirstRound(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	samples := 0
	rates, err := Sampler(func(int) (float64, error) {
		if samples++; samples == 3 {
			cancel()
		}
		return 1, nil
	}).Survey(ctx, []int{0, 1, 2, 3, 4}, 9)
	if measured := slices.DeleteFunc(rates, func(r Rate) bool { return r.Runs == 0 }); err != nil || len(measured) != 3 {
		t.Errorf("got %v, error %v", measured, err)
	}
}

func TestSurveyReturnsTheSamplersError(t *testing.T) {
	broken := errors.New("broken")
	take := Sampler(func(int) (float64, error) { return 0, broken })
	if _, err := take.Survey(t.Context(), []int{0}, 1); !errors.Is(err, broken) {
		t.Errorf("got %v, want %v", err, broken)
	}
}

func TestWorst(t *testing.T) {
	truth, line := flat(60), sizes(1, 60)
	truth[2], truth[30] = 0.5, 0.8 // the first has too few neighbours to count
	for seed := range uint64(10) {
		take := noisy(seed, truth)
		low, err := take.Worst(t.Context(), survey(t, take, line), []Line{line}, 2*rounds)
		if err != nil || low.Point != 30 || math.Abs(low.Again-0.8) > 0.07 {
			t.Errorf("seed %d: got %+v, %v; want 30 at 0.80", seed, low, err)
		}
	}
}

func TestWorstIsTheSurveysEvenIfFreshRunsDiffer(t *testing.T) {
	surveyed, later, line := flat(20), flat(20), sizes(1, 20)
	surveyed[8], later[11] = 0.5, 0.25
	rates := survey(t, exact(surveyed), line)
	low, err := exact(later).Worst(t.Context(), rates, []Line{line}, rounds)
	if err != nil || low.Point != 8 || math.Abs(low.Share-0.5) > 1e-9 || math.Abs(low.Again-1) > 1e-9 {
		t.Errorf("got %+v, %v; want 8 at 0.5, and at 1 again", low, err)
	}
	if low, _ := exact(later).Worst(t.Context(), rates, []Line{line}, 3); low.Point != 8 || low.Again != 0 {
		t.Errorf("after three fresh rounds: got %+v, want 8 and no second figure", low)
	}
}
