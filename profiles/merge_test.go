package profiles_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/autotune/autotune/profiles"
)

func TestMergeIgnoresOrderAndGrouping(t *testing.T) {
	branded, arm := zen3(), profiles.CPU{Arch: "arm64", Model: 0xd0c}
	branded.Brand = "AMD EPYC"
	inputs := []*profiles.Bundle{
		bundleOf(zen3(), square(64, 1, 256, 1), square(64, 2, 256, 1)),
		bundleOf(branded, square(64, 1, 512, 2), square(128, 1, 256, 1)),
		bundleOf(zen3(), square(128, 1, 768, 1)),
		bundleOf(arm, square(64, 1, 256, 1)),
		parse(t, v2),
		everything(),
		withModels(model(2, 7, 1)),
		withNotes("two things", "three things"),
		parse(t, v1),
	}
	merged, _ := profiles.Merge(inputs...)
	want := encode(t, merged)
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		random.Shuffle(len(inputs), func(i, j int) { inputs[i], inputs[j] = inputs[j], inputs[i] })
		cut := random.IntN(len(inputs))
		part, _ := profiles.Merge(inputs[:cut]...)
		whole, _ := profiles.Merge(append(slices.Clone(inputs[cut:]), part)...)
		if got := encode(t, whole); got != want {
			t.Fatalf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestMergeConflicts(t *testing.T) {
	noGain, surer := square(64, 1, 0, 3), square(64, 1, 512, 1)
	noGain.Plan, surer.Measured.Low = nil, 1.15
	old := square(64, 1, 256, 1)
	for name, c := range map[string]struct {
		winner    profiles.Entry
		conflicts int
	}{
		"a later plan":          {square(64, 1, 512, 2), 1},
		"a later lack of gain":  {noGain, 1},
		"a higher assured gain": {surer, 1},
		"the same plan again":   {square(64, 1, 256, 2), 0},
	} {
		merged, conflicts := profiles.Merge(bundleOf(zen3(), old), bundleOf(zen3(), c.winner))
		if got, want := encode(t, merged), encode(t, bundleOf(zen3(), c.winner)); got != want || len(conflicts) != c.conflicts {
			t.Errorf("%s: %d conflicts, and\n%s", name, len(conflicts), got)
		}
		if c.conflicts > 0 && conflicts[0].Dropped.Plan.KC != old.Plan.KC {
			t.Errorf("%s: %v", name, conflicts[0])
		}
	}
}
