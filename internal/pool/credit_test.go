package pool

import (
	"testing"
	"time"
)

// replay gives a worker that has just woken the same job again and again, with a gap before each.
// It returns how many it does before its credit runs out, and how long it spins.
func replay(most int, work, gap time.Duration) (jobs int, spun time.Duration) {
	var c credit
	clock := time.Hour
	for c.lend(clock); jobs < most && gap <= c.left; jobs++ {
		c.spend(gap)
		spun, clock = spun+gap, clock+gap+work
		c.earn(clock)
	}
	return jobs, spun
}

func TestOnlyWorkPaysForSpinning(t *testing.T) {
	const us, jobs = time.Microsecond, 10_000
	for _, c := range []struct {
		work, gap time.Duration
		lasts     bool
	}{
		{us / 2, 2 * us, true},
		{10 * us, 15 * us, true},
		{200 * us, 100 * us, true},
		{us, 10 * us, false},
		{20 * us, 40 * us, false},
		{20 * us, 120 * us, false},
	} {
		done, spun := replay(jobs, c.work, c.gap)
		if (done == jobs) != c.lasts || spun > leastSpin+time.Duration(done)*(c.work+handOver) {
			t.Errorf("with %v of work after each gap of %v, a worker does %d jobs and spins for %v", c.work, c.gap, done, spun)
		}
	}
}

func TestCreditIsNotHoarded(t *testing.T) {
	var c credit
	if c.earn(time.Hour); c.left != mostSpin {
		t.Errorf("an hour of work pays for %v of spinning, want %v", c.left, mostSpin)
	}
}

func TestWorkerStopsSpinningWhenItsCreditIsSpent(t *testing.T) {
	dismissAll(t)
	fromWaking.until.Store(0)
	w := worker{patience: leastSpin, credit: credit{left: time.Hour}}
	if w.await() || w.credit.left > time.Hour-leastSpin || fromWaking.until.Load() != 0 {
		t.Errorf("a worker that lost patience has %v of an hour left, and a rest lasts until %d", w.credit.left, fromWaking.until.Load())
	}
	w = worker{core: 1, patience: 10 * time.Second, credit: credit{left: leastSpin}}
	if w.await() || w.patience <= 0 || fromWaking.until.Load() == 0 {
		t.Errorf("a worker without credit has %v of patience left, and a rest lasts until %d", w.patience, fromWaking.until.Load())
	}
	eventually(t, "the rest ends", func() bool { return !fromWaking.lasts() })
}

func TestWorkerEarnsCreditForItsTasks(t *testing.T) {
	dismissAll(t)
	job := pairJob(t, Options{NoSpin: true}, nothing, func() { time.Sleep(mostSpin) })
	floating[0].credit = credit{}
	job.Run(nil)
	if dismissAll(t); floating[0].credit.left != mostSpin {
		t.Errorf("the worker has %v of credit, want %v", floating[0].credit.left, mostSpin)
	}
}

func TestOnlyShortSpinningJobsRestFromWaking(t *testing.T) {
	needWorker(t)
	dismissAll(t)
	fromWaking.until.Store(int64(now() + time.Hour))
	defer fromWaking.until.Store(0)
	for _, c := range []struct {
		state              *run
		long, noSpin, want bool
	}{
		{parked, false, false, false},
		{absent, false, false, false},
		{parked, true, false, true},
		{parked, false, true, true},
		{nil, false, false, true},
	} {
		w := worker{wake: make(chan struct{}, 1)}
		w.offered.Store(c.state)
		if got := w.offer(&run{long: c.long, Options: Options{NoSpin: c.noSpin}}); got != c.want {
			t.Errorf("%+v: the offer is made: %v", c, got)
		}
	}
	for range 3 {
		if !(Options{}).HelpWouldBeLate() {
			t.Error("a short call expects help that it may not wake")
		}
	}
}
