package tuner

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search"
	"github.com/autotune/autotune/tuner/measure"
)

// A simulation is a machine whose speed drifts, and that now and then loses the core.
type simulation struct {
	random        *rand.Rand
	jitter, stall float64 // the usual noise, and the chance of a stall
	placement     float64 // the spread of a plan's time between visits
	drift         float64
	still         bool // so that it does not drift
	samples       int
}

var (
	idleMachine = simulation{jitter: 0.04, stall: 0.02, placement: 0.005}
	busyMachine = simulation{jitter: 0.15, stall: 0.3, placement: 0.005}
	// On this one every visit is sure of a gain or a loss that the next does not find.
	fickleMachine = simulation{jitter: 0.005, placement: 0.05}
)

func (s simulation) seeded(seed int) *simulation {
	s.random = rand.New(rand.NewPCG(uint64(seed), 0))
	return &s
}

func (s *simulation) sample(seconds float64) float64 {
	s.samples++
	if !s.still {
		s.drift = 0.98*s.drift + 0.02*s.random.NormFloat64()
	}
	if s.random.Float64() < s.stall {
		seconds *= 1 + 10*s.random.Float64()
	}
	return seconds * math.Exp(s.drift+s.jitter*s.random.ExpFloat64())
}

// speeds holds the warm and cold times of plans, by their kernels' names.
type speeds map[string][2]float64

// hold makes all visits of a contest whose own cache state is warm.
func (s *simulation) hold(c contest, of speeds) *contest {
	visit := func(state, rounds int) (times []measure.Times) {
		plans := c.plans()
		times, placed := make([]measure.Times, len(plans)), make([]float64, len(plans))
		for i, plan := range plans {
			placed[i] = of[plan.Kernel][state] * math.Exp(s.placement*s.random.NormFloat64())
		}
		for range rounds {
			for _, i := range s.random.Perm(len(plans)) {
				times[i] = append(times[i], s.sample(placed[i]))
			}
		}
		return times
	}
	for range mostVisits {
		c.own, c.opposite = append(c.own, visit(0, mostRounds)), append(c.opposite, visit(1, oppositeRounds))
	}
	return &c
}

// As a search's meter, a simulation runs every candidate equally fast.
func (s *simulation) Measure(int) float64 { return s.sample(1) }
func (s *simulation) Spent() float64      { return float64(s.samples) / 200 }

var basePlan, newPlan, oldPlan = profiles.Plan{Kernel: "base"}, profiles.Plan{Kernel: "new"}, profiles.Plan{Kernel: "old"}

var challenge = contest{heuristic: basePlan, winner: newPlan}

func TestRule(t *testing.T) {
	same, faster, fastest := [2]float64{1, 1}, [2]float64{0.8, 0.8}, [2]float64{0.6, 0.6}
	for _, test := range []struct {
		name        string
		winner, old [2]float64 // no old plan if zero
		verdict     Verdict
		plan        *profiles.Plan
	}{
		{"gain", faster, [2]float64{}, Tuned, &newPlan},
		{"no gain", same, [2]float64{}, NoGain, nil},
		{"gain too small to keep", [2]float64{0.985, 1}, [2]float64{}, NoGain, nil},
		{"gain warm, tie cold", [2]float64{0.8, 1}, [2]float64{}, Tuned, &newPlan},
		{"gain warm, loss cold", [2]float64{0.8, 1.1}, [2]float64{}, LosesOpposite, nil},
		{"beats the stored plan", fastest, faster, Tuned, &newPlan},
		{"ties with the stored plan", faster, faster, Kept, &oldPlan},
		{"loses to the stored plan", faster, fastest, Kept, &oldPlan},
		{"stored plan ties with the heuristic", same, same, Kept, &oldPlan},
		{"stored plan loses", same, [2]float64{1.1, 1}, Removed, nil},
		{"stored plan loses cold", same, [2]float64{0.8, 1.1}, Removed, nil},
		{"stored plan stands in for a cold loser", [2]float64{0.6, 1.1}, faster, Kept, &oldPlan},
		{"winner stands in for a stored cold loser", faster, [2]float64{0.6, 1.1}, Tuned, &newPlan},
	} {
		c := challenge
		if test.old[0] > 0 {
			c.stored = &oldPlan
		}
		verdict, plan := steady(c, speeds{"base": same, "new": test.winner, "old": test.old}).rule()
		if verdict != test.verdict || !samePlan(plan, test.plan) {
			t.Errorf("%s: got %s, %v; want %s, %v", test.name, verdict, plan, test.verdict, test.plan)
		}
	}
}

// steady holds a contest on a machine without noise.
func steady(c contest, of speeds) *contest {
	return simulation{still: true}.seeded(0).hold(c, of)
}

func TestOutdatedPlanMustWinAgain(t *testing.T) {
	c := contest{heuristic: basePlan, winner: basePlan, stored: &oldPlan, outdated: true}
	for seconds, want := range map[float64]Verdict{1: Removed, 0.8: Kept} {
		if got, _ := steady(c, speeds{"base": {1, 1}, "old": {seconds, 1}}).rule(); got != want {
			t.Errorf("at %v of the heuristic's time it is %s, want %s", seconds, got, want)
		}
	}
}

func TestStallsDoNotHideALossInTheOppositeState(t *testing.T) {
	c := challenge
	c.own = slices.Repeat(measure.Visits{{{1}, {0.8}}}, 8)
	c.opposite = append(slices.Repeat(measure.Visits{{{1}, {1.3}}}, 7), []measure.Times{{4}, {1.3}})
	if got, _ := c.rule(); got != LosesOpposite {
		t.Errorf("got %s, want %s", got, LosesOpposite)
	}
}

const simulatedRuns = 300

func TestCopiesRarelyGain(t *testing.T) {
	copies := search.Space[int]{
		Axes: []search.Axis{{Len: 32}}, Start: search.Point{0},
		Candidate: func(p search.Point) (int, bool) { return p[0], true },
	}
	for name, machine := range map[string]simulation{"idle": idleMachine, "busy": busyMachine, "fickle": fickleMachine} {
		flattered, claimed := 0, 0
		for seed := range simulatedRuns {
			s := machine.seeded(seed)
			if search.Run(search.Random{}, copies, s, uint64(seed)) == 0 {
				continue
			}
			flattered++
			if _, plan := s.hold(challenge, speeds{"base": {1, 1}, "new": {1, 1}}).rule(); plan != nil {
				claimed++
			}
		}
		if flattered < simulatedRuns/2 || claimed > simulatedRuns*1/100 {
			t.Errorf("%s: of %d runs, a copy won the search in %d and was confirmed in %d", name, simulatedRuns, flattered, claimed)
		}
	}
}

func TestPlantedGainIsConfirmed(t *testing.T) {
	confirmed := 0
	for seed := range simulatedRuns {
		if _, plan := idleMachine.seeded(seed).hold(challenge, speeds{"base": {1.05, 1}, "new": {1, 1}}).rule(); plan != nil {
			confirmed++
		}
	}
	if confirmed < simulatedRuns*90/100 {
		t.Errorf("confirmed in %d of %d runs", confirmed, simulatedRuns)
	}
}

func TestDetectableFollowsNoise(t *testing.T) {
	detectable := func(machine simulation) float64 {
		return machine.seeded(1).hold(contest{heuristic: basePlan, winner: basePlan}, speeds{"base": {1, 1}}).detectable()
	}
	if idle, busy := detectable(idleMachine), detectable(busyMachine); idle > 1.05 || busy < 1.05 {
		t.Errorf("could detect %.3f when idle and %.3f when busy", idle, busy)
	}
}
