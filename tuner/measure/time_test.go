package measure

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autotune/autotune/profiles"
)

// A script logs the calls of subjects that take exact times on the fake clock of package synctest.
type script struct {
	strings.Builder
	last string
}

// subject's calls take d, and twice that straight after another subject's, as if caches were refilled.
func (s *script) subject(name string, d time.Duration, cache profiles.CacheState) *Subject {
	return &Subject{Cache: cache, Run: func() {
		if time.Sleep(d); s.last != name {
			time.Sleep(d)
		}
		s.last = name
		s.WriteString(name)
	}}
}

func onFakeClock(t *testing.T, test func(*testing.T)) {
	measured := timerOverhead
	defer func() { timerOverhead = measured }()
	timerOverhead = func() time.Duration { return 0 }
	synctest.Test(t, test)
}

func wantTimes(t *testing.T, got Times, rounds int, want time.Duration) {
	t.Helper()
	if len(got) != rounds {
		t.Fatalf("got %d times, want %d", len(got), rounds)
	}
	for _, seconds := range got {
		if math.Abs(seconds/want.Seconds()-1) > 1e-9 {
			t.Fatalf("got %v, want %v each time", got, want)
		}
	}
}

func TestInterleavedSubjectsAreRewarmedAndShuffled(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var log script
		a, b := log.subject("a", 10*time.Microsecond, profiles.Warm), log.subject("b", time.Millisecond, profiles.Warm)
		var lastOfRound string
		times, err := Time(t.Context(), Options{Rounds: 64, Progress: func(int) { lastOfRound += log.last }}, a, b)
		if err != nil {
			t.Fatal(err)
		}
		wantTimes(t, times[0], 64, 10*time.Microsecond)
		wantTimes(t, times[1], 64, time.Millisecond)
		if strings.Count(lastOfRound, "a") != 32 || !strings.Contains(lastOfRound, "aa") {
			t.Errorf("the order is not balanced and random: %s", lastOfRound)
		}
		if calls := strings.Count(log.String(), "a"); calls < 64*100 || calls > 64*130 {
			t.Errorf("%d short calls, want batches of about 100", calls)
		}
	})
}

func TestLongCallsAreNotRewarmed(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var log script
		a, b := log.subject("a", time.Second, profiles.Warm), log.subject("b", time.Second, profiles.Warm)
		if _, err := Time(t.Context(), Options{Rounds: 5}, a, b); err != nil || log.Len() != 2*(1+5) {
			t.Errorf("calls %s, %v; want a warm-up and five samples of each", &log, err)
		}
	})
}

func TestColdSamplesAreOneCallAndPrepareIsNotTimed(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var log script
		s := log.subject("a", time.Microsecond, profiles.ColdWeights)
		s.Prepare = func() { time.Sleep(time.Hour); log.WriteString("|") }
		times, _ := Time(t.Context(), Options{Rounds: 3}, s)
		wantTimes(t, times[0], 3, time.Microsecond)
		if !strings.HasSuffix(log.String(), "a|a|a|a") {
			t.Errorf("calls %s", &log)
		}
	})
}

func TestTimerOverheadIsRemoved(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		timerOverhead = func() time.Duration { return time.Millisecond }
		times, _ := Time(t.Context(), Options{}, new(script).subject("a", 10*time.Millisecond, profiles.Warm))
		wantTimes(t, times[0], 1, 9*time.Millisecond)
	})
}

func TestCoarseClockKeepsBatchesShort(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		// Calls take 100 µs, on a clock that ticks once in 15 ms.
		const callsPerTick, rounds = 150, 30
		calls := 0
		s := &Subject{Cache: profiles.Warm, Run: func() {
			if calls++; calls%callsPerTick == 0 {
				time.Sleep(15 * time.Millisecond)
			}
		}}
		times, _ := Time(t.Context(), Options{Rounds: rounds}, s)
		if median := times[0].Median(); calls > rounds*4*callsPerTick || median < 50e-6 || median > 200e-6 {
			t.Errorf("%d calls give a median of %v s", calls, median)
		}
	})
}

func TestEndingEarlyKeepsWholeRounds(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		a := &Subject{Cache: profiles.Warm, Run: func() { time.Sleep(time.Second) }}
		b := &Subject{Cache: profiles.Warm, Run: a.Run}
		ctx, cancel := context.WithTimeout(t.Context(), 6500*time.Millisecond) // in the third round
		defer cancel()
		times, err := Time(ctx, Options{Rounds: 100}, a, b)
		if !errors.Is(err, context.DeadlineExceeded) || len(times[0]) != 2 || len(times[1]) != 2 {
			t.Errorf("cancelled: %v, %v", times, err)
		}
		for least, want := range map[int]int{0: 3, 2: 3, 5: 5} {
			times, err = Time(t.Context(), Options{Rounds: 100, LeastRounds: least, Budget: 7 * time.Second}, a, b)
			if err != nil || len(times[0]) != want || len(times[1]) != want {
				t.Errorf("out of budget, with at least %d rounds: %v, %v", least, times, err)
			}
		}
	})
}

func TestSummary(t *testing.T) {
	got := Times{9, 2, 4, 40, 5, 3, 6, 7}.Summary()
	if want := (Summary{Runs: 8, Median: 5.5, Mean: 9.5, Min: 2, Spread: (7 - 3) / 5.5, MedianOverMin: 2.75}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
