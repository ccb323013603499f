package tuner

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

func TestJobsGroupByProblem(t *testing.T) {
	p, q := profiles.Problem{M: 2, N: 3, K: 4}, profiles.Problem{M: 5, N: 3, K: 4}
	jobs, _, err := jobsOf(workload.Workload{Items: []workload.Item{
		{Problem: p, Count: 2}, {Problem: q, Count: 1}, {Problem: p, Count: 7, Cache: profiles.Warm, StrideA: 9},
	}})
	if err != nil || len(jobs) != 2 {
		t.Fatalf("got %d jobs, %v", len(jobs), err)
	}
	if j := jobs[0]; j.count != 9 || j.Cache != profiles.Warm || j.setup().StrideA != 9 {
		t.Errorf("got %+v", j)
	}
	if _, _, err := jobsOf(warm(profiles.Problem{M: 1})); err == nil {
		t.Error("accepted a problem without columns")
	}
}

func TestAllotFollowsWeightAboveAFloor(t *testing.T) {
	jobs := []*job{{Outcome: &Outcome{}, count: 3, cost: measure.Estimate{Call: 1}, least: 1}, {Outcome: &Outcome{}, count: 1, cost: measure.Estimate{Call: 1}, least: 1}, {Outcome: &Outcome{}, count: 1, cost: measure.Estimate{Call: 1e-12}, least: 3}}
	allot(jobs, 60)
	for i, want := range []float64{22.5 + 9, 7.5 + 9, 3 + 9} {
		if math.Abs(jobs[i].allotted-want) > 1e-6 {
			t.Errorf("job %d has %v s, want %v", i, jobs[i].allotted, want)
		}
	}
}

func TestThousandJobsFitTheBudget(t *testing.T) {
	var jobs []*job
	for i := range 1000 {
		jobs = append(jobs, &job{Outcome: &Outcome{}, count: 1, cost: measure.Estimate{Call: 1e-4 * float64(1+i)}, least: 0.2})
	}
	admitted, waiting := allot(queue(jobs, ""), 60)
	total := 0.0
	for _, j := range admitted {
		total += j.allotted
	}
	if math.Abs(total-60) > 1e-6 || len(admitted) < 299 || len(admitted)+len(waiting) != 1000 || admitted[0] != jobs[999] {
		t.Errorf("%d jobs take %v s, and %d wait", len(admitted), total, len(waiting))
	}
}

func TestQueueResumes(t *testing.T) {
	searched := func(day int, call float64) *job {
		date := time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)
		return &job{Outcome: &Outcome{}, count: 1, cost: measure.Estimate{Call: call}, searched: date}
	}
	recent, old, light, heavy := searched(2, 9), searched(1, 8), &job{Outcome: &Outcome{}, count: 1, cost: measure.Estimate{Call: 1}}, &job{Outcome: &Outcome{}, count: 2, cost: measure.Estimate{Call: 1}}
	if got := queue([]*job{recent, old, light, heavy}, ""); !slices.Equal(got, []*job{heavy, light, old, recent}) {
		t.Errorf("got %v", got)
	}
}

func TestTooSlow(t *testing.T) {
	dominant, minor, quick := &job{Outcome: &Outcome{}, count: 90, cost: measure.Estimate{Call: 1}, least: 40}, &job{Outcome: &Outcome{}, count: 9, cost: measure.Estimate{Call: 1}, least: 40}, &job{Outcome: &Outcome{}, count: 1, cost: measure.Estimate{Call: 1}, least: 10}
	markTooSlow([]*job{dominant, minor, quick}, 60)
	if dominant.Verdict == TooSlow || minor.Verdict != TooSlow || quick.Verdict == TooSlow {
		t.Errorf("got %q, %q, %q", dominant.Verdict, minor.Verdict, quick.Verdict)
	}
}

func TestSizeToSearch(t *testing.T) {
	p := profiles.Problem{Op: profiles.Weights, Type: profiles.Q4_0, M: 130, N: 4100, K: 11008, TransB: true}
	j := &job{Outcome: &Outcome{Problem: p, Cache: profiles.Warm}, cost: measure.Estimate{Call: 0.1}}
	if got, _ := j.sizeToSearch(60); got != p {
		t.Errorf("reduced to %v with time to spare", got)
	}
	got, _ := j.sizeToSearch(3)
	if volume(got) > volume(p)/10 || volume(got) < volume(p)/25 || got.M != p.M || got.N%256 != p.N%256 || got.K%256 != 0 {
		t.Errorf("reduced to %v", got)
	}
}

func TestLongBatchIsSearchedShorter(t *testing.T) {
	p := profiles.Problem{Op: profiles.BatchMatMul, M: 16, N: 16, K: 16, Batch: 1 << 20}
	j := &job{Outcome: &Outcome{Problem: p, Cache: profiles.Warm}, cost: measure.Estimate{Call: 0.1}}
	if got, sample := j.sizeToSearch(3); got.Single() != p.Single() || got.Batch < p.Batch/25 || fairSamples*sample > 3 {
		t.Errorf("reduced to %v, at %v s a sample", got, sample)
	}
}

func TestTotalGainWeighsByTime(t *testing.T) {
	tuned := &job{count: 3, cost: measure.Estimate{Call: 2}, Outcome: &Outcome{Plan: &newPlan, Gain: paired.Gain{Ratio: 2, Low: 1.5, High: 3}}}
	want := paired.Gain{Ratio: 8.0 / 5, Low: 8.0 / 6, High: 8.0 / 4}
	if got := totalGain([]*job{tuned, {Outcome: &Outcome{}, count: 1, cost: measure.Estimate{Call: 2}}}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNeededBudgetsAreEnough(t *testing.T) {
	const surveying = 0.5
	jobs := []*job{{Outcome: &Outcome{}, count: 90, cost: measure.Estimate{Call: 1}, least: 4}, {Outcome: &Outcome{}, count: 9, cost: measure.Estimate{Call: 1}, least: 40}, {Outcome: &Outcome{}, count: 1, cost: measure.Estimate{Call: 1}, least: 2}}
	n := needs(jobs, surveying)
	if admitted, _ := allot(jobs, n.One-surveying); len(admitted) != 1 {
		t.Errorf("%v s admit %d jobs, want 1", n.One, len(admitted))
	}
	markTooSlow(jobs, n.All)
	if admitted, _ := allot(queue(jobs, ""), n.All-surveying); len(admitted) != len(jobs) {
		t.Errorf("%v s admit %d jobs, want all", n.All, len(admitted))
	}
}

func TestTimeLeftOverGoesToLaterAndThenToSlowJobs(t *testing.T) {
	newJob := func(count, least float64) *job {
		return &job{Outcome: &Outcome{Verdict: NotReached}, count: count, cost: measure.Estimate{Call: 1}, least: least}
	}
	heavy, light, slow, hopeless := newJob(90, 1), newJob(4, 1), newJob(5, 30), newJob(1, 70)
	left := 60.0
	var order []*job
	for j, seconds := range schedule([]*job{hopeless, slow, light, heavy}, func() float64 { return left }) {
		if j == light && math.Abs(seconds-left) > 1e-6 {
			t.Errorf("the last quick job has %v s of the %v left", seconds, left)
		}
		order, j.Verdict, left = append(order, j), NoGain, left-10
	}
	if !slices.Equal(order, []*job{heavy, light, slow}) || hopeless.Verdict != TooSlow {
		t.Errorf("got %v, and the hopeless job is %s", order, hopeless.Verdict)
	}
}

func TestItineraryFitsItsTime(t *testing.T) {
	r := new(run)
	j := &job{Outcome: &Outcome{Problem: small, Cache: profiles.Warm}}
	var err error
	if j.cost, err = r.limits.Estimate(t.Context(), small, measure.Setup{}, j.Cache, 1); err != nil {
		t.Fatal(err)
	}
	j.cost.Call = 1
	last := r.itinerary(j, 2, 0)
	if last.visits != measure.LeastVisits || last.rounds != last.visits {
		t.Errorf("the shortest is %+v", last)
	}
	for seconds := last.seconds(); seconds < 1e4; seconds *= 1.1 {
		it := r.itinerary(j, 2, seconds)
		if it.seconds() > seconds || it.rounds < last.rounds || it.rounds > it.visits && it.rounds%(2*it.visits) != 0 {
			t.Errorf("%v s: %+v follows %+v", seconds, it, last)
		}
		last = it
	}
	if last.visits != mostVisits || last.rounds != mostVisits*mostRounds {
		t.Errorf("the longest is %+v", last)
	}
}
