package tuner

import (
	"cmp"
	"errors"
	"slices"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// Guesses, good enough to share out a budget.
const (
	usualShare   = 0.7   // of the machine's limit that a call reaches
	callOverhead = 50e-9 // seconds
	fillRate     = 1e9   // bytes a second at which operands are built
)

const (
	// leastSamples is the smallest search worth starting: about one try of every switch.
	leastSamples = 40
	// fairSamples is the smallest search worth more than a longer one at a reduced size.
	fairSamples = 100
	// slowShare is the part of the budget that any problem may need, however little it weighs.
	slowShare = 0.25
	// reduceStep is what a size shrinks by, so that it keeps its edges, blocks and aliasing.
	reduceStep = 256
)

// A job is one distinct problem of the workload. Its times are in seconds.
type job struct {
	Outcome
	setup     measure.Setup
	count     float64
	heuristic profiles.Plan
	stored    profiles.Entry // zero if there is none

	call     float64 // estimated until it is measured
	least    float64 // below which tuning is not worth starting
	allotted float64
}

// weight returns the time that the workload spends on the job.
func (j *job) weight() float64 { return j.count * j.call }

// jobsOf groups a workload by problem, since a profile holds one plan for each. The most frequent
// item gives the cache state, strides and fused steps.
func jobsOf(w workload.Workload) ([]*job, error) {
	if len(w.Items) == 0 {
		return nil, errors.New("the workload has no problems")
	}
	var jobs []*job
	byProblem, most := map[profiles.Problem]*job{}, map[profiles.Problem]int64{}
	for _, item := range w.Items {
		p, count := item.Problem, max(1, item.Count)
		setup := measure.SetupOf(item)
		if err := measure.Validate(p, setup); err != nil {
			return nil, err
		}
		j := byProblem[p]
		if j == nil {
			j = &job{Outcome: Outcome{Problem: p, Verdict: NotReached}}
			jobs, byProblem[p] = append(jobs, j), j
		}
		j.count += float64(count)
		if count > most[p] {
			j.Cache, j.setup, most[p] = item.Cache, setup, count
		}
	}
	return jobs, nil
}

// queue returns the jobs that have a verdict, in the order to run them: those never searched first,
// by weight, and then those searched longest ago.
func queue(jobs []*job, verdict Verdict) []*job {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return j.Verdict != verdict })
	slices.SortStableFunc(jobs, func(a, b *job) int {
		return cmp.Or(a.stored.Measured.Date.Compare(b.stored.Measured.Date), cmp.Compare(b.weight(), a.weight()))
	})
	return jobs
}

// markTooSlow sets aside the jobs that need more than slowShare of the budget, unless they are as
// large a part of the workload.
func markTooSlow(jobs []*job, budget float64) {
	total := totalWeight(jobs)
	for _, j := range jobs {
		if j.admission(total) > budget {
			j.Verdict = TooSlow
		}
	}
}

// admission returns the least budget in which j is not too slow for a workload of a total weight.
func (j *job) admission(total float64) float64 { return j.least / max(slowShare, j.weight()/total) }

// needs estimates the budgets that a workload calls for, if surveying it takes so many seconds.
func needs(jobs []*job, surveying float64) Needs {
	const slack = 1.25 // the next run's estimates will differ
	total := totalWeight(jobs)
	quickest, sum, admission := jobs[0].least, 0.0, 0.0
	for _, j := range jobs {
		quickest, sum, admission = min(quickest, j.least), sum+j.least, max(admission, j.admission(total))
	}
	return Needs{One: slack * (surveying + quickest), All: slack * (surveying + max(sum, admission))}
}

// allot shares out seconds among jobs, in their order, as far as they go. Half follows the
// workload's time. The rest is spread evenly, because small problems have the most to gain and take
// as many measurements as large ones.
func allot(jobs []*job, seconds float64) (admitted, waiting []*job) {
	total, spare := totalWeight(jobs), seconds
	for _, j := range jobs {
		if j.least > spare {
			waiting = append(waiting, j)
			continue
		}
		j.allotted = min(spare, max(j.least, seconds/2*j.weight()/total))
		spare -= j.allotted
		admitted = append(admitted, j)
	}
	for _, j := range admitted {
		j.allotted += spare / float64(len(admitted))
	}
	return admitted, waiting
}

func totalWeight(jobs []*job) (total float64) {
	for _, j := range jobs {
		total += j.weight()
	}
	return total
}

// sampleTime estimates the wall time of one sample of a call.
func (r *run) sampleTime(call float64, cache profiles.CacheState) float64 {
	if cache == profiles.Warm {
		return 2 * (call + batchLength.Seconds()) // a batch, and as long to warm up
	}
	return r.flushTime + call
}

// searchSampleTime estimates the wall time of a search's sample of p, which is j's problem or a
// reduced one. Most are a plan's first, so they include its check and its warm-up.
func (r *run) searchSampleTime(j *job, p profiles.Problem) float64 {
	call := j.call * volume(p) / volume(j.Problem)
	return r.sampleTime(call, j.Cache) + call
}

// leastRoundsTime estimates the wall time of the fewest rounds that confirm a plan in a cache state.
func (r *run) leastRoundsTime(j *job, cache profiles.CacheState) float64 {
	plans := 2.0
	if j.stored.Plan != nil {
		plans++
	}
	rounds := leastPairs
	if cache == j.Cache {
		rounds = max(rounds, r.Rounds)
	}
	return plans * (j.call + float64(rounds)*r.sampleTime(j.call, cache))
}

// confirmTime estimates the wall time of the shortest confirmation.
func (r *run) confirmTime(j *job) float64 {
	build := float64(measure.Memory(j.Problem, j.setup)) / fillRate
	return build + r.leastRoundsTime(j, j.Cache) + r.leastRoundsTime(j, opposite(j.Cache))
}

func (r *run) leastTime(j *job) float64 {
	return (1+overrun)*r.confirmTime(j) + leastSamples*r.searchSampleTime(j, r.sizeToSearch(j, 0))
}

// sizeToSearch returns j's problem, reduced as far as it takes for a fair search in so many seconds,
// or else as far as it goes.
func (r *run) sizeToSearch(j *job, seconds float64) profiles.Problem {
	p := j.Problem
	for fairSamples*r.searchSampleTime(j, p) > seconds {
		largest := slices.MaxFunc([]*int{&p.M, &p.K, &p.N}, func(a, b *int) int { return cmp.Compare(*a, *b) })
		// A short call is measured no sooner for being shorter, and ReLU's plan is all about its size.
		short := j.call*volume(p)/volume(j.Problem) < 1e-3
		if *largest < 2*reduceStep || short || p.Op.Elementwise() {
			break
		}
		*largest -= *largest / 2 / reduceStep * reduceStep
	}
	return p
}

func volume(p profiles.Problem) float64 { return float64(p.M) * float64(p.N) * float64(p.K) }
