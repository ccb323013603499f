package paired

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestLastingIntervalHoldsTheNextMeasurement(t *testing.T) {
	const runs, visits = 1000, 12
	random := rand.New(rand.NewPCG(1, 0))
	measure := func() Gain {
		ratios := make([]float64, visits)
		for i := range ratios {
			ratios[i] = math.Exp(0.05 * random.NormFloat64())
		}
		return Lasting(ratios, 0.95, 0.15)
	}
	held := 0
	for range runs {
		if stated, next := measure(), measure(); stated.Low <= next.Ratio && next.Ratio <= stated.High {
			held++
		}
	}
	if held < runs*93/100 || held > runs*99/100 {
		t.Errorf("%d of %d intervals held the next measurement, want about 95%%", held, runs)
	}
}

func TestLastingIntervalHasAFloor(t *testing.T) {
	for ratio, want := range map[float64]string{1: "1.00× [0.99, 1.01]", 2: "2.00× [1.80, 2.22]", 0.5: "0.50× [0.45, 0.55]"} {
		if got := Lasting(slices.Repeat([]float64{ratio}, 6), 0.95, 0.15).String(); got != want {
			t.Errorf("six visits that agree give %s, want %s", got, want)
		}
	}
	if got := Lasting(slices.Repeat([]float64{2}, 5), 0.95, 0.15); got.Low != 0 || !math.IsInf(got.High, 1) {
		t.Errorf("five visits give %+v, want no interval", got)
	}
}
