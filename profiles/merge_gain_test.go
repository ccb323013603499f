package profiles_test

import (
	"testing"

	"github.com/autotune/autotune/profiles"
)

func TestMergeKeepsTheHigherAssuredGainOfOneDate(t *testing.T) {
	cpu := profiles.CPU{Arch: "amd64", Vendor: "Other"}
	bundle := func(kernel string, low float64) *profiles.Bundle {
		b := new(profiles.Bundle)
		b.For(cpu).Put(profiles.Entry{
			Problem: profiles.Problem{M: 9, N: 9, K: 9}, ThreadLimit: 1, Plan: &profiles.Plan{Kernel: kernel, Threads: 1},
			Measured: profiles.Measurement{Gain: 1.5, Low: low, High: 1.9},
		})
		return b
	}
	// Each name wins once, so that the order of the text cannot decide.
	for better, worse := range map[string]string{"a": "b", "b": "a"} {
		merged, conflicts := profiles.Merge(bundle(worse, 1.1), bundle(better, 1.4))
		if got := merged.For(cpu).Entries; len(got) != 1 || got[0].Plan.Kernel != better || len(conflicts) != 1 {
			t.Errorf("kept %+v with conflicts %v, want kernel %s", got, conflicts, better)
		}
	}
}
