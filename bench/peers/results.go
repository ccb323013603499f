//go:build linux && cgo

package main

import (
	"context"
	"math"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
)

// A table holds the results at one thread limit.
type table struct {
	limit, rounds   int
	libraries       []*library
	rows            []row
	peak, bandwidth float64 // float32 operations and bytes, a second
}

// A row holds the results of one job.
type row struct {
	job        job
	candidates []*candidate
	// share is how much of the machine's limit the fastest peer reaches, and bound names that limit.
	share float64
	bound string
}

// noise is how far a peer may pass a measured limit before that counts.
const noise = 1.05

// best returns the fastest of the candidates that keep accepts, or nil. Candidates that were dropped
// earlier than another do not count, since their times come from fewer rounds.
func (r row) best(keep func(*candidate) bool) (best *candidate) {
	for _, c := range r.candidates {
		if keep(c) && (best == nil || len(c.times) > len(best.times) ||
			len(c.times) == len(best.times) && c.times.Median() < best.times.Median()) {
			best = c
		}
	}
	return best
}

func (r row) bestOf(l *library) *candidate {
	return r.best(func(c *candidate) bool { return c.library == l })
}

func (r row) fastestPeer() *candidate {
	return r.best(func(c *candidate) bool { return !c.library.ours })
}

func (r row) gflops(c *candidate) float64 {
	return float64(r.job.count()) * r.job.realProblem().Single().Flops() / c.times.Median() / 1e9
}

// streams says whether the job does little but read its weights.
func (j job) streams() bool { return j.stored() && j.M == 1 }

// ratio returns how many times as fast as the fastest peer one of ours is, if both ran.
func (r row) ratio(ours *library) (float64, bool) {
	peer, c := r.fastestPeer(), r.bestOf(ours)
	if peer == nil || c == nil {
		return 0, false
	}
	return paired.Compare(peer.times, c.times, 0.95).Ratio, true
}

// compareWithLimits sets the row's share. The machine's speed drifts, so limits that a peer seems
// to pass are measured again there and then.
func (r *row) compareWithLimits(ctx context.Context, limits *measure.Limits, threads int) error {
	peer := r.fastestPeer()
	if peer == nil {
		return nil
	}
	for _, l := range []*measure.Limits{limits, {Probe: limits.Probe}} {
		floor, err := l.Floor(ctx, r.job.realProblem(), r.job.cache(), threads)
		if err != nil {
			return err
		}
		if values, _ := r.job.Type.Block(); (values > 1 || r.job.Type == profiles.BF16) && floor.By == measure.ByPeak {
			break // Dot products of integers or bfloat16 can outrun FMA.
		}
		r.share, r.bound = floor.Seconds/peer.times.Median(), floor.By
		if r.share <= noise {
			break
		}
	}
	return nil
}

func (t *table) measureLimits(ctx context.Context, limits *measure.Limits) (err error) {
	t.peak, err = limits.Peak(ctx, profiles.F32, t.limit)
	if err != nil {
		return err
	}
	t.bandwidth, err = limits.Bandwidth(ctx, 0, t.limit)
	return err
}

// ours returns those of our libraries that ran.
func (t table) ours() (ours []*library) {
	for _, l := range t.libraries {
		if l.ours {
			ours = append(ours, l)
		}
	}
	return ours
}

// farBehind is the ratio under which a job counts as a clear loss.
const farBehind = 0.85

// A summary describes the ratios of one of our libraries.
type summary struct {
	count, behind int     // all of them, and those under farBehind
	mean, least   float64 // the mean is geometric
}

func (t table) summary(ours *library) summary {
	s, logs := summary{least: math.Inf(1)}, 0.0
	for _, r := range t.rows {
		if ratio, ok := r.ratio(ours); ok {
			logs, s.count, s.least = logs+math.Log(ratio), s.count+1, min(s.least, ratio)
			if ratio < farBehind {
				s.behind++
			}
		}
	}
	s.mean = math.Exp(logs / float64(s.count))
	return s
}
