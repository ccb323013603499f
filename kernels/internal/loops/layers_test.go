package loops

import (
	"slices"
	"testing"

	"github.com/autotune/autotune/kernels/internal/plans"
	"github.com/autotune/autotune/kernels/internal/pool"
	"github.com/autotune/autotune/profiles"
)

// Results cannot show whether layers share their rounding, as the bits are the same either way.
func TestLayersThatRoundAlikeRoundOnce(t *testing.T) {
	for _, test := range []struct {
		formats []profiles.Type
		want    []role
	}{
		{[]profiles.Type{profiles.Q4_0, profiles.F16, profiles.Q8_0, profiles.Q4_1}, []role{rounds, apart, reuses, reuses}},
		{[]profiles.Type{profiles.F16, profiles.Q4_0, profiles.F16}, []role{apart, apart, apart}},
	} {
		var layers []Layer
		for _, format := range test.formats {
			p := profiles.Problem{M: 4, N: 32, K: 256, Op: profiles.Weights, Type: format, TransB: true}
			call := Bind(p, plans.Heuristic(p, plans.Host(), 1), Strides{A: p.K, C: p.N}, pool.Options{})
			layers = append(layers, Layer{call: &call, product: call.product})
		}
		assignRoles(layers)
		if !slices.EqualFunc(layers, test.want, func(l Layer, want role) bool { return l.role == want }) {
			t.Errorf("%v do not have the roles %v", test.formats, test.want)
		}
	}
}
