package learn

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// The fit is on logarithms, of times and of costs, so an error of 0.01 is 1% and no cost can be negative.
const (
	// levelWeight is how much a timing's overall level counts, beside the ratios within it.
	levelWeight = 0.15
	// usualError is the scale of a smooth Huber loss: errors beyond it pull no harder on the costs.
	usualError = 0.06
	// contention is how far behind the best a plan has a third of the weight. Choosing needs the model
	// to be right about the good plans, not the bad ones.
	contention = 0.4
	// leaning pulls each cost towards its start, which is all that decides one that no timing counted.
	leaning = 0.01
	// mostCost is the nanoseconds that a profile allows a cost.
	mostCost = 1e6
)

// A count is how often a plan does the term with an index.
type count struct {
	term  int
	stage uint8
	times float64
}

// An observation is one plan of a timing.
type observation struct {
	counts     []count
	logSeconds float64
}

// A regression holds the timings as counted for one set of cache sizes.
type regression struct {
	groups [][]observation
	// prior is the log cost that each term leans on.
	prior []float64
}

func newRegression(timings []timing, cacheBytes [3]int, prior []float64) *regression {
	model, terms := plans.NewModel(&profiles.Model{CacheBytes: cacheBytes}, plans.Host()), plans.Terms()
	r := &regression{prior: prior}
	for _, t := range timings {
		group := make([]observation, len(t.Plans))
		for i, plan := range t.Plans {
			group[i] = observation{make([]count, 0, 40), math.Log(t.Seconds[i] * 1e9)}
			for term, times := range model.Counts(t.Problem, plan, t.Cache) {
				if times > 0 {
					group[i].counts = append(group[i].counts, count{term, uint8(terms[term].Stage), times})
				}
			}
		}
		r.groups = append(r.groups, group)
	}
	return r
}

// predict returns the log of the observation's time. If slopes is not nil, it gets the change of that
// with the log of each cost.
func (o *observation) predict(costs, slopes []float64) float64 {
	var stages [3]float64
	for _, c := range o.counts {
		stages[c.stage] += c.times * costs[c.term]
	}
	total, byStage := plans.Combine(stages)
	for i := 0; slopes != nil && i < len(o.counts); i++ {
		c := o.counts[i]
		slopes[c.term] = c.times * costs[c.term] * byStage[c.stage] / total
	}
	return math.Log(total)
}

// judge returns the errors of a group's predictions, and how much each matters. slopes is nil, or has a
// row of zeros for each observation.
func judge(group []observation, costs, slopes []float64) (errs, weights []float64) {
	errs, weights = make([]float64, len(group)), make([]float64, len(group))
	bestSeen, bestPredicted := math.Inf(1), math.Inf(1)
	for i := range group {
		var row []float64
		if slopes != nil {
			row = slopes[i*len(costs):][:len(costs)]
		}
		errs[i] = group[i].predict(costs, row)
		bestSeen, bestPredicted = min(bestSeen, group[i].logSeconds), min(bestPredicted, errs[i])
	}
	for i, o := range group {
		weights[i] = math.Exp(-min(o.logSeconds-bestSeen, errs[i]-bestPredicted) / contention)
		errs[i] -= o.logSeconds
	}
	return errs, weights
}

func median(values []float64) float64 {
	return stat.Quantile(0.5, stat.Empirical, slices.Sorted(slices.Values(values)), nil)
}

func exponentials(logs []float64) []float64 {
	values := make([]float64, len(logs))
	for i, x := range logs {
		values[i] = min(math.Exp(x), mostCost)
	}
	return values
}

// step is one round of Gauss-Newton with reweighting. It returns better log costs.
func (r *regression) step(logCosts []float64) []float64 {
	n, costs := len(logCosts), exponentials(logCosts)
	normal, gradient := make([]float64, n*n), make([]float64, n)
	engine := kernels.NewEngine(kernels.Config{Threads: 1})
	var slopes, residuals []float64
	for chunk := range slices.Chunk(r.groups, 32) {
		slopes, residuals = slopes[:0], residuals[:0]
		for _, group := range chunk {
			slopes = append(slopes, make([]float64, len(group)*n)...)
			residuals = append(residuals, linearise(group, costs, slopes[len(slopes)-len(group)*n:])...)
		}
		rows := kernels.Dense(len(residuals), n, slopes)
		kernels.Gemm(engine, 1, rows.T(), rows, 1, kernels.Dense(n, n, normal))
		kernels.Gemm(engine, 1, kernels.Dense(1, len(residuals), residuals), rows, 1, kernels.Dense(1, n, gradient))
	}
	for i := range n {
		normal[i*n+i] += 2 * leaning // half of it damps the step
		gradient[i] += leaning * (logCosts[i] - r.prior[i])
	}
	var factors mat.Cholesky
	var change mat.VecDense
	if !factors.Factorize(mat.NewSymDense(n, normal)) || factors.SolveVecTo(&change, mat.NewVecDense(n, gradient)) != nil {
		return logCosts
	}
	next := slices.Clone(logCosts)
	for i := range next {
		next[i] -= min(max(change.AtVec(i), -1), 1)
	}
	return next
}

// linearise fills in a group's rows of the least-squares problem, and returns their residuals. Both are
// taken relative to the group's own level.
func linearise(group []observation, costs, slopes []float64) []float64 {
	n := len(costs)
	errs, weights := judge(group, costs, slopes)
	centre := median(errs)
	for i, e := range errs {
		weights[i] /= math.Hypot(1, (e-centre)/usualError)
	}
	level, meanSlopes, total := stat.Mean(errs, weights), make([]float64, n), floats.Sum(weights)
	for i, w := range weights {
		floats.AddScaled(meanSlopes, w/total, slopes[i*n:][:n])
	}
	removed := 1 - levelWeight/math.Hypot(1, level/(4*usualError))
	for i, w := range weights {
		row := slopes[i*n:][:n]
		floats.AddScaled(row, -removed, meanSlopes)
		floats.Scale(math.Sqrt(w), row)
		errs[i] = (errs[i] - removed*level) * math.Sqrt(w)
	}
	return errs
}

// assess returns the mean loss of the ratios within groups, the typical error among the plans that
// contend, and the typical error of a group's level.
func (r *regression) assess(logCosts []float64) (loss, margin, level float64) {
	costs, contenders, levels := exponentials(logCosts), []float64{}, []float64{}
	var total float64
	for _, group := range r.groups {
		errs, weights := judge(group, costs, nil)
		centre := median(errs)
		levels = append(levels, centre)
		for i, e := range errs {
			loss, total = loss+weights[i]*(math.Hypot(1, (e-centre)/usualError)-1), total+weights[i]
			if weights[i] > 0.7 {
				contenders = append(contenders, math.Abs(e-centre))
			}
		}
	}
	return loss / total, median(contenders), median(levels)
}

func logarithms(m *plans.Model) []float64 {
	logs := m.Costs()
	for i, cost := range logs {
		logs[i] = math.Log(max(cost, 1e-9))
	}
	return logs
}

// fit returns the model that explains the timings best. It leans on start, and sets out from latest.
func fit(timings []timing, start, latest profiles.Model) profiles.Model {
	if len(timings) == 0 {
		return latest
	}
	cpu := plans.Host()
	from := plans.NewModel(&latest, cpu)
	prior, logCosts, sizes := logarithms(plans.NewModel(&start, cpu)), logarithms(from), from.CacheBytes()
	r := newRegression(timings, sizes, prior)
	// A machine that is slower all round has all its costs higher, also those that nothing counted.
	for _, logs := range [][]float64{prior, logCosts} {
		_, _, level := r.assess(logs)
		floats.AddConst(-level, logs)
	}
	for range 4 {
		logCosts = r.step(logCosts)
	}
	sizes = fitCaches(timings, sizes, prior, logCosts)
	r = newRegression(timings, sizes, prior)
	for range 5 {
		logCosts = r.step(logCosts)
	}

	model := profiles.Model{Costs: map[string]float64{}, CacheBytes: sizes, Measured: profiles.Measurement{Cache: start.Measured.Cache}}
	_, model.Margin, _ = r.assess(logCosts)
	model.Margin = min(model.Margin, 1)
	for i, cost := range exponentials(logCosts) {
		if name := plans.Terms()[i].Name; name != "" {
			model.Costs[name] = cost
		}
	}
	return model
}

// fitCaches moves each size up or down for as long as the timings are then explained clearly better.
func fitCaches(timings []timing, sizes [3]int, prior, logCosts []float64) [3]int {
	// A cache's size shows in a few hundred timings, and the latest are of the best plans.
	const mostTimings, clearly = 400, 0.99
	timings = timings[max(len(timings)-mostTimings, 0):]
	lossAt := func(sizes [3]int) float64 {
		r := newRegression(timings, sizes, prior)
		loss, _, _ := r.assess(r.step(r.step(logCosts)))
		return loss
	}
	least := lossAt(sizes)
	for _, level := range []int{1, 0, 2} {
		first := sizes[level]
		for _, factor := range []float64{1 / 1.6, 1.6} {
			for sizes[level] == first || cmp.Compare(sizes[level], first) == cmp.Compare(factor, 1) {
				next := sizes
				next[level] = int(min(float64(sizes[level])*factor, 1<<30)) &^ 1023
				next = plans.NewModel(&profiles.Model{CacheBytes: next}, plans.Host()).CacheBytes() // within its bounds
				loss := lossAt(next)
				if loss > clearly*least {
					break
				}
				sizes, least = next, loss
			}
		}
	}
	return sizes
}
