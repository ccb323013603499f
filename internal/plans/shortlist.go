package plans

import (
	"math"
	"slices"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// A candidate is a fitted plan with its nanoseconds. The zero value is none.
type candidate struct {
	plan   profiles.Plan
	kernel *micro.Kernel
	time   float64
}

// A shortlist weighs plans for one problem. There are far too many to weigh them all in microseconds, so
// it settles one kind of choice at a time:
//
//	the tile ──▶ the blocks ──▶ the threads ──▶ the details
//	             blockings.go   threads.go      details.go
type shortlist struct {
	*Model
	problem profiles.Problem
	// size is that of an element, and l1, l2 and l3 are what each cache holds, in elements.
	size       int
	l1, l2, l3 int
	log        *[]Prediction // nil unless every plan is wanted
}

// cheapest returns the best plan that the model finds. With FastMath that is the plan of any other engine, unless a
// kernel that needs FastMath is clearly faster.
func (m *Model) cheapest(p profiles.Problem, limit int, log *[]Prediction) candidate {
	const clearlyFaster = 1.06
	size := schedule.ElementBytes(&p)
	s := shortlist{
		Model: m, problem: p, size: size, log: log,
		l1: m.cacheBytes[0] / size, l2: m.cacheBytes[1] / size, l3: m.cacheBytes[2] / size,
	}
	plain := s.complete(s.bestTiles(), limit)
	if tiles := s.fastMathTiles(); tiles[0].kernel != nil {
		if fast := s.complete(tiles, limit); clearlyFaster*fast.time < plain.time {
			return fast
		}
	}
	return plain
}

// complete gives some tiles their blocks, threads and details, and returns the best.
func (s *shortlist) complete(tiles [3]candidate, limit int) candidate {
	// The other orientation gets threads too if it takes less than so many times as long on one.
	const nearlyAsGood = 1.1
	best, other := s.bestOnOneThread(tiles)
	limit = min(limit, maxThreads)
	if limit > 1 && schedule.Work(s.problem) >= 2*ThreadWork {
		contends := other.kernel != nil && other.time < nearlyAsGood*best.time
		s.addThreads(&best, limit)
		if contends {
			s.addThreads(&other, limit)
		}
		if contends && other.time < best.time {
			best = other
		}
	}
	s.refine(&best)
	return best
}

// bestOnOneThread blocks some tiles. It returns the best plan, and any best of those that differ from it in Swap.
func (s *shortlist) bestOnOneThread(tiles [3]candidate) (best, other candidate) {
	var plain, swapped candidate
	best.time = math.Inf(1)
	for _, c := range tiles {
		if c.kernel == nil || c.time > best.time { // its arithmetic alone takes longer
			continue
		}
		s.block(&c)
		if c.time < best.time {
			best = c
		}
		ofItsKind := &plain
		if c.plan.Swap {
			ofItsKind = &swapped
		}
		if ofItsKind.kernel == nil || c.time < ofItsKind.time {
			*ofItsKind = c
		}
	}
	if best.plan.Swap {
		return best, plain
	}
	return best, swapped
}

// try fits and weighs a plan for best's kernel, and makes it the best if it is cheaper.
func (s *shortlist) try(best *candidate, plan profiles.Plan) {
	p, k := &s.problem, best.kernel
	if p.Batch > 1 && (plan.Threads == 1 || plan.Split == profiles.SplitBatch) {
		plan.Share = true // an operand of all the products is then packed once, which costs nothing
	}
	fitProduct(p, k, &plan)
	if plan == best.plan {
		return
	}
	time := s.time(p, k, &plan, s.StateOf(*p), nil)
	wanted := time < best.time || s.log != nil
	if !wanted || !fitsScratch(p, k, &plan) {
		return
	}
	if s.log != nil && !slices.ContainsFunc(*s.log, func(old Prediction) bool { return old.Plan == plan }) {
		*s.log = append(*s.log, Prediction{plan, time / 1e9})
	}
	if time < best.time {
		best.plan, best.time = plan, time
	}
}

// bestTiles ranks kernels by their arithmetic alone. It returns the two best of the better way to multiply, and
// between them the best of the other way: swapped or not, or for weights, decoded by packing or not.
func (s *shortlist) bestTiles() [3]candidate {
	// The second way copies more, so its arithmetic must take less than this share of the first's.
	const clearlyBetter = 0.9
	p := &s.problem
	var first, second [2]candidate
	switch dot, swap := schedule.UsesDot(p); {
	case dot:
		first = s.bestTwo(s.kernels[micro.Dot][elementType(p)], swap)
	case schedule.IsDense(p):
		first = s.bestTwo(s.kernels[micro.Outer][elementType(p)], false)
		second = s.bestTwo(s.kernels[micro.Outer][elementType(p)], true)
	default:
		first = s.bestTwo(s.kernels[micro.Panels][p.Type], false)
		second = s.bestTwo(s.kernels[micro.Outer][profiles.F32], false)
	}
	if first[0].kernel == nil || second[0].kernel != nil && second[0].time < clearlyBetter*first[0].time {
		first, second = second, first
	}
	return [3]candidate{first[0], second[0], first[1]}
}

// fastMathTiles returns the best of the kernels that need FastMath, if any serves the problem.
func (s *shortlist) fastMathTiles() [3]candidate {
	p := &s.problem
	if !p.FastMath || p.M <= fewRows {
		return [3]candidate{}
	}
	t := elementType(p)
	if micro.Quantised(p.Type) {
		t = p.Type
	}
	return [3]candidate{s.bestTwo(s.fastMath[t], false)[0]}
}

// bestTwo returns those of some kernels whose arithmetic takes the least time, with the whole problem as one block.
func (s *shortlist) bestTwo(kernels []*micro.Kernel, swap bool) (best [2]candidate) {
	p := &s.problem
	seen := schedule.Swapped(*p, swap)
	plan := profiles.Plan{KC: maxBlock, MC: seen.M, NC: seen.N, Swap: swap, PackB: seen.TransB, Threads: 1}
	var c counter
	for _, k := range kernels {
		if !serves(k, p) {
			continue
		}
		c.start(s.Model, p, k, &plan)
		c.countTiles()
		if k.Form == micro.Outer && p.Op == profiles.Weights {
			c.add(decodeValue, float64(p.N)*float64(p.K))
		}
		time := c.times[Compute] + c.times[Serial]
		place := 1
		switch {
		case best[0].kernel == nil || time < best[0].time:
			best[1] = best[0]
			place = 0
		case best[1].kernel != nil && time >= best[1].time:
			continue
		}
		best[place] = candidate{plan: profiles.Plan{Kernel: k.Name, Swap: swap}, kernel: k, time: time}
	}
	return best
}

// evenBlock returns a multiple of grain that cuts a dimension into nearly equal blocks of about the
// most that is given, so that no sliver is left over.
func evenBlock(dimension, most, grain int) int {
	most = min(max(most, grain), maxBlock/2)
	overhang := most / 8 // which is too little for another block
	count := schedule.CeilDiv(max(dimension-overhang, 1), most)
	return schedule.RoundUp(schedule.CeilDiv(dimension, count), grain)
}
