// Package learn fits a cost model to the timings of a search, and compares it with the heuristic on drawn shapes.
//
// The fit is a robust regression on logarithms, of times and of costs, so an error of 0.01 is 1% and no cost
// can be negative. Only the ratios among plans that were timed side by side count in full, so the
// machine's drift cancels.
package learn

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
)

const (
	// levelWeight is how much a group's overall level counts, beside the ratios within it.
	levelWeight = 0.15
	// usualError is the scale of a smooth Huber loss: errors beyond it pull no harder on the costs.
	usualError = 0.06
	// contention is how far behind the best a plan has a third of the weight. Choosing needs the model
	// to be right about the good plans, not the bad ones.
	contention = 0.4
	// leaning pulls each cost towards its start, which is all that decides one that no timing counted.
	leaning = 0.01
	// errorsInMargin is the least gain that a model acts on, in its typical errors. It picks the plan that
	// it flatters most, so with one such error one shape in twenty would lose, and with five one in a hundred.
	errorsInMargin = 5
	// mostCost is the nanoseconds that a profile allows a cost.
	mostCost = 1e6
	// mostGroups bounds the time and memory of a fit. Past it, a new group takes the place of an old one.
	mostGroups = 4000
)

// A Regression holds timings, and the costs that explain them best.
type Regression struct {
	start  *plans.Model
	model  profiles.Model
	groups []group
	// These have an element for each term: the log cost that it leans on, and its latest.
	prior, logCosts []float64
}

// A group is plans of one problem that were timed side by side.
type group struct {
	observations []observation
	weight       float64
}

type observation struct {
	counts     []count
	logSeconds float64
}

// A count is how often a plan does the term with an index.
type count struct {
	term     uint16
	category plans.Category
	times    float32
}

// NewRegression starts from a model's costs on a CPU, and keeps its thread limit and cache state.
func NewRegression(start profiles.Model, cpu profiles.CPU) *Regression {
	r := &Regression{start: plans.NewModel(&start, cpu), model: start}
	for _, cost := range r.start.Costs() {
		r.prior = append(r.prior, math.Log(max(cost, 1e-9)))
	}
	r.logCosts = slices.Clone(r.prior)
	return r
}

// Add takes the seconds of plans that were timed side by side, with the weight that they should have.
func (r *Regression) Add(p profiles.Problem, cache profiles.CacheState, timed []profiles.Plan, seconds []float64, weight float64) {
	g, terms := group{weight: weight}, plans.Terms()
	for i, plan := range timed {
		if !r.start.Weighs(plan) {
			continue
		}
		o := observation{logSeconds: math.Log(seconds[i] * 1e9)}
		for term, times := range r.start.Counts(p, plan, cache) {
			if times > 0 {
				o.counts = append(o.counts, count{uint16(term), terms[term].Category, float32(times)})
			}
		}
		g.observations = append(g.observations, o)
	}
	switch {
	case len(g.observations) < 2:
	case len(r.groups) < mostGroups:
		r.groups = append(r.groups, g)
	default: // the lighter of two, so that what is kept is of many problems
		i, j := rand.IntN(mostGroups), rand.IntN(mostGroups)
		if r.groups[j].weight < r.groups[i].weight {
			i = j
		}
		r.groups[i] = g
	}
}

// Fit returns the model that explains the timings best.
func (r *Regression) Fit() profiles.Model {
	if len(r.groups) == 0 {
		return r.model
	}
	// A machine that is slower all round has all its costs higher, also those that nothing counted.
	for _, logs := range [][]float64{r.prior, r.logCosts} {
		_, level := r.assess(logs)
		floats.AddConst(-level, logs)
	}
	for range 3 {
		r.step()
	}
	margin, _ := r.assess(r.logCosts)
	r.model.Margin = min(errorsInMargin*margin, 1)
	r.model.Costs = map[string]float64{}
	for i, cost := range exponentials(r.logCosts) {
		if name := plans.Terms()[i].Name; name != "" {
			r.model.Costs[name] = cost
		}
	}
	return r.model
}

// predict returns the log of the observation's time. If slopes is not nil, it gets the change of that
// with the log of each cost.
func (o *observation) predict(costs, slopes []float64) float64 {
	var times [plans.Categories]float64
	for _, c := range o.counts {
		times[c.category] += float64(c.times) * costs[c.term]
	}
	total, byCategory := plans.Combine(times)
	if slopes != nil {
		for _, c := range o.counts {
			slopes[c.term] = float64(c.times) * costs[c.term] * byCategory[c.category] / total
		}
	}
	return math.Log(total)
}

// residuals returns the errors of a group's predictions, and how much each matters. slopes is nil, or has a
// row of zeros for each observation.
func (g group) residuals(costs, slopes []float64) (errs, weights []float64) {
	errs, weights = make([]float64, len(g.observations)), make([]float64, len(g.observations))
	bestSeen, bestPredicted := math.Inf(1), math.Inf(1)
	for i, o := range g.observations {
		var row []float64
		if slopes != nil {
			row = slopes[i*len(costs):][:len(costs)]
		}
		errs[i] = o.predict(costs, row)
		bestSeen = min(bestSeen, o.logSeconds)
		bestPredicted = min(bestPredicted, errs[i])
	}
	for i, o := range g.observations {
		weights[i] = math.Exp(-min(o.logSeconds-bestSeen, errs[i]-bestPredicted) / contention)
		errs[i] -= o.logSeconds
	}
	return errs, weights
}

func exponentials(logs []float64) []float64 {
	values := make([]float64, len(logs))
	for i, x := range logs {
		values[i] = min(math.Exp(x), mostCost)
	}
	return values
}

// step is one round of Gauss-Newton with reweighting.
func (r *Regression) step() {
	n, costs := len(r.logCosts), exponentials(r.logCosts)
	normal, gradient := make([]float64, n*n), make([]float64, n)
	// A fixed plan keeps these products out of a program's record.
	plan := plans.Heuristic(profiles.Problem{Type: profiles.F64, M: n, N: n, K: n, TransA: true}, plans.Host(), 1)
	engine := kernels.NewEngine(kernels.Config{Plan: &plan})
	var slopes, residuals []float64
	for chunk := range slices.Chunk(r.groups, 32) {
		slopes, residuals = slopes[:0], residuals[:0]
		for _, g := range chunk {
			slopes = append(slopes, make([]float64, len(g.observations)*n)...)
			residuals = append(residuals, g.linearise(costs, slopes[len(residuals)*n:])...)
		}
		rows := kernels.Dense(len(residuals), n, slopes)
		kernels.Gemm(engine, 1, rows.T(), rows, 1, kernels.Dense(n, n, normal))
		kernels.Gemm(engine, 1, kernels.Dense(1, len(residuals), residuals), rows, 1, kernels.Dense(1, n, gradient))
	}
	for i := range n {
		normal[i*n+i] += 2 * leaning // half of it damps the step
		gradient[i] += leaning * (r.logCosts[i] - r.prior[i])
	}
	var factors mat.Cholesky
	var change mat.VecDense
	if factors.Factorize(mat.NewSymDense(n, normal)) && factors.SolveVecTo(&change, mat.NewVecDense(n, gradient)) == nil {
		for i := range r.logCosts {
			r.logCosts[i] -= min(max(change.AtVec(i), -1), 1)
		}
	}
}

// linearise fills in a group's rows of the least-squares problem, and returns their residuals. Both are
// taken relative to the group's own level.
func (g group) linearise(costs, slopes []float64) []float64 {
	n := len(costs)
	errs, weights := g.residuals(costs, slopes)
	centre := paired.Median(errs)
	for i, e := range errs {
		weights[i] *= g.weight / math.Hypot(1, (e-centre)/usualError)
	}
	level := stat.Mean(errs, weights)
	total := floats.Sum(weights)
	meanSlopes := make([]float64, n)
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

// assess returns the typical error among the plans that contend, and that of a group's level.
func (r *Regression) assess(logCosts []float64) (margin, level float64) {
	const contending = 0.7 // the weight of a plan that is about 15% behind
	costs := exponentials(logCosts)
	var contenders, levels []float64
	for _, g := range r.groups {
		errs, weights := g.residuals(costs, nil)
		centre := paired.Median(errs)
		levels = append(levels, centre)
		for i, e := range errs {
			if weights[i] > contending {
				contenders = append(contenders, math.Abs(e-centre))
			}
		}
	}
	return paired.Median(contenders), paired.Median(levels)
}
