package tuner

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/autotune/autotune/profiles"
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

// schedule yields the jobs that the time left has room for, each with its share in seconds. Time that
// one leaves goes to those after it, and last to any that seemed too slow.
func schedule(jobs []*job, left func() float64) iter.Seq2[*job, float64] {
	return func(yield func(*job, float64) bool) {
		markTooSlow(jobs, left())
		for _, verdict := range []Verdict{NotReached, TooSlow} {
			for admitted, waiting := allot(queue(jobs, verdict), left()); len(admitted) > 0; admitted, waiting = allot(waiting, left()) {
				planned := sum(admitted, func(j *job) float64 { return j.allotted })
				for _, j := range admitted {
					if !yield(j, left()*j.allotted/planned) {
						return
					}
					planned -= j.allotted
				}
			}
		}
	}
}

// queue returns the jobs that have a verdict, in the order to run them: those never searched first,
// by weight, and then those searched longest ago.
func queue(jobs []*job, verdict Verdict) []*job {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return j.Verdict != verdict })
	slices.SortFunc(jobs, func(a, b *job) int {
		return cmp.Or(a.searched.Compare(b.searched), cmp.Compare(b.weight(), a.weight()))
	})
	return jobs
}

// markTooSlow sets aside the jobs that need more than slowShare of the budget, unless they are as
// large a part of the workload.
func markTooSlow(jobs []*job, budget float64) {
	total := sum(jobs, (*job).weight)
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
	total := sum(jobs, (*job).weight)
	quickest, all, admission := jobs[0].least, 0.0, 0.0
	for _, j := range jobs {
		quickest, all, admission = min(quickest, j.least), all+j.least, max(admission, j.admission(total))
	}
	return Needs{One: slack * (surveying + quickest), All: slack * (surveying + max(all, admission))}
}

// allot shares out seconds among jobs, in their order, as far as they go. Half follows the
// workload's time. The rest is spread evenly, because small problems have the most to gain and take
// as many measurements as large ones.
func allot(jobs []*job, seconds float64) (admitted, waiting []*job) {
	total, spare := sum(jobs, (*job).weight), seconds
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

func sum[T any](items []T, of func(T) float64) (total float64) {
	for _, item := range items {
		total += of(item)
	}
	return total
}

// sizeToSearch returns j's problem, reduced as far as it takes for a fair search in so many seconds,
// or else as far as it goes, and the seconds of one sample of that.
func (j *job) sizeToSearch(seconds float64) (profiles.Problem, float64) {
	for p, cost := j.Problem, j.cost; ; {
		cost.Call = j.cost.Call * volume(p) / volume(j.Problem)
		// Most samples are a plan's first, so they include its check and its warm-up.
		sample := cost.Round(2, j.Cache, batchLength)/2 + cost.Call
		largest := slices.MaxFunc([]*int{&p.M, &p.K, &p.N, &p.Batch}, func(a, b *int) int { return cmp.Compare(*a, *b) })
		// A short call is measured no sooner for being shorter, and ReLU's plan is all about its size.
		if fairSamples*sample <= seconds || *largest < 2*reduceStep || cost.Call < 1e-3 || p.Op.Elementwise() {
			return p, sample
		}
		*largest -= *largest / 2 / reduceStep * reduceStep
	}
}

func volume(p profiles.Problem) float64 {
	return float64(max(1, p.Batch)) * float64(p.M) * float64(p.N) * float64(p.K)
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
