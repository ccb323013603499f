package measure

import (
	"testing"
	"time"

	"github.com/autotune/autotune/profiles"
)

func TestFloorTakesTheLimitThatBinds(t *testing.T) {
	const peak, cached, memory = 100e9, 200e9, 10e9
	later := time.Now().Add(time.Hour)
	limits := Limits{known: map[limitKey]limit{
		{true, int(profiles.F32), 1}:  {peak, later},
		{true, int(profiles.Q4_0), 1}: {4 * peak, later},
		{false, 16 << 10, 1}:          {cached, later},
		{false, 0, 1}:                 {memory, later},
	}}
	square, vector := profiles.Problem{M: 40, N: 40, K: 40}, profiles.Problem{Op: profiles.ReLU, M: 1, N: 3000, K: 1}
	for _, c := range []struct {
		p     profiles.Problem
		cache profiles.CacheState
		want  Floor
	}{
		{square, profiles.Warm, Floor{128000 / peak, ByPeak}},
		{square, profiles.ColdWeights, Floor{128000 / peak, ByPeak}},
		{square, profiles.Cold, Floor{19200 / memory, ByMemory}},
		{profiles.Problem{M: 1, N: 40, K: 40}, profiles.ColdWeights, Floor{6400 / memory, ByMemory}},
		{profiles.Problem{Op: profiles.Weights, Type: profiles.Q6_K, M: 500, N: 10, K: 256}, profiles.ColdWeights, Floor{2560000 / (4 * peak), ByIntegerPeak}},
		{profiles.Problem{Op: profiles.Weights, Type: profiles.F16, M: 500, N: 10, K: 256}, profiles.ColdWeights, Floor{2560000 / peak, ByPeak}},
		{vector, profiles.Warm, Floor{24000 / cached, ByCache}},
	} {
		if got, err := limits.Floor(t.Context(), c.p, c.cache, 1); err != nil || got != c.want {
			t.Errorf("%v, %v: got %v, %v; want %v", c.p, c.cache, got, err, c.want)
		}
	}
}
