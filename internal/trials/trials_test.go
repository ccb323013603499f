package trials

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/autotune/autotune/profiles"
)

var shape = profiles.Shape{Problem: profiles.Problem{M: 100, N: 100, K: 100}, Strides: profiles.Strides{0, 101, 0}}

func trialOf(b *Board, challengers int) Trial {
	t := Trial{ID: b.NewTrial(), Range: profiles.RangeOf(shape), ThreadLimit: 1, Leader: profiles.Plan{Kernel: "leader"}}
	for i := range challengers {
		t.Challengers = append(t.Challengers, profiles.Plan{Kernel: "challenger", KC: i})
	}
	return t
}

// call returns the plan that the orders give one call, and reports it.
func call(b *Board) *profiles.Plan {
	orders, sample := b.Orders(), Sample{Shape: shape, Took: time.Microsecond}
	if orders == nil {
		return nil
	}
	plan, timed := b.Pick(orders, orders.Find(shape, 1), 1e6, &sample)
	if timed {
		b.Report(sample, time.Now())
	}
	return plan
}

func collect(b *Board) (samples []Sample) {
	b.Collect(func(s *Sample) { samples = append(samples, *s) })
	return samples
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachRoundIsAPairAndItsMirrorImage(t *testing.T) {
	const rounds = 999
	b := NewBoard()
	trial := trialOf(b, 3)
	trial.Calls = rounds * RoundCalls
	check(t, b.Post(Orders{Trials: []Trial{trial}}))
	leaderOpens := 0
	for round := range rounds {
		plans := [RoundCalls]profiles.Plan{*call(b), *call(b), *call(b), *call(b)}
		challenger := plans[0]
		if plans[0] == trial.Leader {
			leaderOpens++
			challenger = plans[1]
		}
		if plans[0] != plans[3] || plans[1] != plans[2] || plans[0] == plans[1] || challenger != trial.Challengers[round%3] {
			t.Fatalf("round %d is %v", round, plans)
		}
	}
	if leaderOpens < 420 || leaderOpens > 580 {
		t.Errorf("the leader opens %d of %d rounds", leaderOpens, rounds)
	}
	if !b.Spent(&trial) || call(b) != nil {
		t.Error("the trial goes on past its calls")
	}
}

func TestSamplesArriveWholeFromManyGoroutines(t *testing.T) {
	b := NewBoard()
	var callers sync.WaitGroup
	for caller := range 4 {
		callers.Go(func() {
			for i := range 3 * ringSamples {
				n := caller<<20 + i
				b.Report(Sample{Shape: profiles.Shape{Problem: profiles.Problem{M: n}}, Took: time.Duration(n)}, time.Now())
			}
		})
	}
	for range 50 {
		for _, s := range collect(b) {
			if s.Shape.Problem.M != int(s.Took) || s.Elapsed < 0 {
				t.Errorf("got %+v", s)
			}
		}
	}
	callers.Wait()
	for range ringSamples + 5 {
		b.Report(Sample{}, time.Now())
	}
	if got := len(collect(b)); got != ringSamples {
		t.Errorf("a ring that has overflowed gives %d samples", got)
	}
}

func TestATrialCarriesOnInTheNextProcessAndEndsWithItsTuner(t *testing.T) {
	folder := t.TempDir()
	tuner, err := Create(folder)
	check(t, err)
	defer func() { check(t, tuner.Close()) }()
	collect(tuner)
	check(t, tuner.Post(Orders{Trials: []Trial{trialOf(tuner, 1)}}))
	tuner.lease.Store(time.Now().Add(time.Hour).UnixNano())
	for run := range 3 {
		program, err := Join(folder)
		check(t, err)
		if run == 2 {
			tuner.lease.Store(time.Now().Add(-time.Hour).UnixNano())
		}
		if plan := call(program); (plan == nil) != (run == 2) {
			t.Errorf("run %d gets the plan %v", run, plan)
		}
		check(t, program.Close())
	}
	samples := collect(tuner)
	if !tuner.Joined() || len(samples) != 2 || samples[1].Turn != 1 || samples[0].ByChallenger == samples[1].ByChallenger || samples[0].Shape != shape {
		t.Errorf("got %+v", samples)
	}
}

func TestAProgramSurvivesABadFolder(t *testing.T) {
	folder := t.TempDir()
	tuner, err := Create(folder)
	check(t, err)
	defer func() { check(t, tuner.Close()) }()
	check(t, tuner.Post(Orders{Trials: []Trial{trialOf(tuner, 1)}}))
	tuner.lease.Store(time.Now().Add(time.Hour).UnixNano())
	for _, orders := range []string{`{"Trials": [`, `{"Trials": [{"ThreadLimit": 1, "Range": {"problem": {"m": 100, "n": 100, "k": 100}}}], "Stretch": -1}`} {
		check(t, os.WriteFile(tuner.file.ordersPath(1), []byte(orders), 0o600))
		program, err := Join(folder)
		check(t, err)
		if plan := call(program); plan != nil {
			t.Errorf("%s gives the plan %v", orders, plan)
		}
		check(t, program.Close())
	}

	check(t, os.WriteFile(filepath.Join(folder, tunerFile), []byte("protocol 0"), 0o600))
	if _, err := Join(folder); err == nil || tuner.Stranger() != Identity() {
		t.Errorf("another release's board gives %v, and is told %q", err, tuner.Stranger())
	}
	if _, err := Join(filepath.Join(folder, "missing")); err == nil {
		t.Error("a missing folder gives no error")
	}
}
