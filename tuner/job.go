package tuner

import (
	"time"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// A job is one distinct problem of the workload. There may be a million, so it is kept small.
type job struct {
	*Outcome
	item     *workload.Item // the most frequent, which gives the cache state, strides and fused steps
	count    float64
	searched time.Time // when an earlier run last did

	cost     measure.Estimate
	least    float64 // seconds below which tuning is not worth starting
	allotted float64
}

// weight returns the seconds that the workload spends on the job.
func (j *job) weight() float64 { return j.count * j.cost.Call }

func (j *job) setup() measure.Setup { return measure.SetupOf(*j.item) }

// jobsOf groups a workload by problem, since a profile holds one plan for each. The jobs write to
// the outcomes.
func jobsOf(w workload.Workload) ([]*job, []Outcome, error) {
	if err := measure.ValidateAll(w.Items); err != nil {
		return nil, nil, err
	}
	var jobs []*job
	outcomes, byProblem := make([]Outcome, len(w.Items)), make(map[profiles.Problem]*job, len(w.Items))
	for i, item := range w.Items {
		j := byProblem[item.Problem]
		if j == nil {
			j = &job{Outcome: &outcomes[len(jobs)]}
			j.Problem, j.Verdict = item.Problem, NotReached
			jobs, byProblem[item.Problem] = append(jobs, j), j
		}
		j.count += float64(max(1, item.Count))
		if j.item == nil || item.Count > j.item.Count {
			j.item, j.Cache = &w.Items[i], item.Cache
		}
	}
	return jobs, outcomes[:len(jobs)], nil
}
