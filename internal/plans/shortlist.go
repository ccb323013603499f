package plans

import (
	"math"
	"slices"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/profiles"
)

const (
	// ThreadWork is the least work, as [Work] counts it, for which a second thread is worth weighing.
	ThreadWork = 32 << 10
	// taskWork is the least work for one more task.
	taskWork = 256 << 10
	// streamPrefetch is far enough ahead to hide the latency of memory when several rows stream at once.
	streamPrefetch = 4
	// panelPrefetch is the same for the one to four panels of a tile of weights.
	panelPrefetch = 32
	// streamBytes of weights make a tile's streams long. Some greater distances between them
	// cost a fifth of the bandwidth.
	streamBytes = 1 << 20
)

// byRule returns the plan of a problem that has nothing to choose but its threads: ReLU and small products.
func (m *Model) byRule(p profiles.Problem, limit int) (plan profiles.Plan, ruled bool) {
	kernels, threadWork := m.kernels[micro.Small][p.Type], 4*ThreadWork
	if p.Op.Elementwise() {
		// A short one finds its values in the caller's cache, and must not drag them out.
		kernels, threadWork = m.kernels[micro.Elementwise][profiles.F32], 16*ThreadWork
	} else if !isDense(p) || kernels == nil || !IsSmall(p.M, p.N, p.K) {
		return plan, false
	}
	shares := min(Work(p)/float64(threadWork), 1<<30)
	plan.Kernel, plan.Threads = kernels[0].Name, max(int(min(shares, 2*math.Sqrt(shares), float64(limit), maxThreads)), 1)
	plan.Tasks = min(int(shares)/16/plan.Threads, 8)
	return fitThreads(p, kernels[0], plan), true
}

// A candidate is a fitted plan with its nanoseconds.
type candidate struct {
	plan   profiles.Plan
	kernel *micro.Kernel
	time   float64
}

// A shortlist weighs plans for one problem. There are far too many to weigh them all in microseconds, so
// it settles one kind of choice at a time: the tile, the blocks, the threads, and then details.
type shortlist struct {
	*Model
	problem profiles.Problem
	size    int
	log     *[]Prediction // nil unless every plan is wanted
}

// cheapest returns the best plan that the model finds.
func (m *Model) cheapest(p profiles.Problem, limit int, log *[]Prediction) candidate {
	s := shortlist{m, p, ElementBytes(p), log}
	best, tiles := candidate{time: math.Inf(1)}, s.bestTiles()
	var other candidate // the best of the other orientation
	for i := range tiles {
		c := &tiles[i]
		if c.kernel == nil || c.time > best.time {
			continue
		}
		if s.block(c); c.time < best.time {
			best, *c = *c, best
		}
		if c.kernel != nil && c.plan.Swap != best.plan.Swap && (other.kernel == nil || c.time < other.time || other.plan.Swap == best.plan.Swap) {
			other = *c
		}
	}
	if limit = min(limit, maxThreads); limit > 1 && Work(p) >= 2*ThreadWork {
		near := other.kernel != nil && other.plan.Swap != best.plan.Swap && other.time < 1.1*best.time
		if s.thread(&best, limit); near {
			if s.thread(&other, limit); other.time < best.time {
				best = other
			}
		}
	}
	s.refine(&best)
	return best
}

// try fits and weighs a plan for best's kernel, and makes it the best if it is cheaper.
func (s *shortlist) try(best *candidate, plan profiles.Plan) {
	p, k := &s.problem, best.kernel
	plan.Share = plan.Share || p.Batch > 1 && (plan.Threads == 1 || plan.Split == profiles.SplitBatch)
	if plan = fitProduct(*p, k, plan); plan == best.plan {
		return
	}
	time := s.time(p, k, &plan, s.StateOf(*p), nil)
	if time >= best.time && s.log == nil || ScratchFor(*p, k, plan).CallerBytes > maxScratch {
		return
	}
	if s.log != nil && !slices.ContainsFunc(*s.log, func(old Prediction) bool { return old.Plan == plan }) {
		*s.log = append(*s.log, Prediction{plan, time / 1e9})
	}
	if time < best.time {
		best.plan, best.time = plan, time
	}
}

// bestTiles returns, by their arithmetic alone, the two best kernels, and the best that goes the other way: swapped
// or not, and for weights decoded by packing or not.
func (s *shortlist) bestTiles() (best [3]candidate) {
	p := &s.problem
	first, second := new([2]candidate), new([2]candidate)
	weigh := func(places *[2]candidate, kernels []*micro.Kernel, swap bool) {
		var t tally
		plan := profiles.Plan{KC: maxBlock, Swap: swap}
		for _, k := range kernels {
			if !serves(k, *p) {
				continue
			}
			t.start(s.Model, p, k, swap)
			plan.PackB, t.plan, t.stages = t.p.TransB, &plan, [3]float64{}
			if t.countTiles(); k.Form == micro.Outer && p.Op == profiles.Weights {
				t.add(decodeValue, float64(t.n)*float64(t.k))
			}
			switch c := (candidate{profiles.Plan{Kernel: k.Name, Swap: swap}, k, t.stages[Arithmetic] + t.stages[Serial]}); {
			case places[0].kernel == nil || c.time < places[0].time:
				places[0], places[1] = c, places[0]
			case places[1].kernel == nil || c.time < places[1].time:
				places[1] = c
			}
		}
	}
	switch dot, swap := usesDot(*p); {
	case dot:
		weigh(first, s.kernels[micro.Dot][elementType(*p)], swap)
	case isDense(*p):
		weigh(first, s.kernels[micro.Outer][elementType(*p)], false)
		weigh(second, s.kernels[micro.Outer][elementType(*p)], true)
	default:
		weigh(first, s.kernels[micro.Panels][p.Type], false)
		weigh(second, s.kernels[micro.Outer][profiles.F32], false)
	}
	if first[0].kernel == nil || second[0].kernel != nil && second[0].time < 0.9*first[0].time {
		first, second = second, first
	}
	return [3]candidate{first[0], second[0], first[1]}
}

// block gives a kernel the best of a few ways to block the problem on one thread.
func (s *shortlist) block(c *candidate) {
	k, plan := c.kernel, c.plan
	p, l1, l2 := Swapped(s.problem, plan.Swap), s.cacheBytes[0], s.cacheBytes[1]
	c.time, plan.Threads, plan.KC = math.Inf(1), 1, k.Chain()
	depth := min(p.K, k.Chain())
	switch k.Form {
	case micro.Dot: // each row of A is read from end to end, as it is used only once
		plan.KC, plan.NC = 4*k.Chain(), p.N
		// With few columns, loads are the limit, and prefetches would double them. Loads that straddle lines need them.
		if p.N > 2 || p.K*s.size%lineBytes != 0 {
			plan.Prefetch = streamPrefetch
		}
		plan.MC = evenBlock(p.M, max(l2/2/s.size/min(p.K, plan.KC), 24), k.Rows)
		s.try(c, plan)
		plan.Down = true
		s.try(c, plan)
		return
	case micro.Panels:
		s.try(c, s.blockWeights(k, plan))
		return
	}

	// A tile's rows of A stay near, while a block of B comes from L2.
	plan.MC, plan.NC = evenBlock(p.M, 96*k.Chain()/max(depth, 8), k.Rows), evenBlock(p.N, min(l2/2/s.size/depth, 4096), k.Cols)
	if Straight(p, k, plan) { // every few rows read the whole block of B, so it must stay in L1
		plan.NC = evenBlock(p.N, 2*l1/3/s.size/depth, k.Cols)
	}
	if plan.Swap { // blocks of C pass through scratch memory, and each packs its B anew
		plan.MC = evenBlock(p.M, max(l2/4/s.size/plan.NC, 4*k.Rows), k.Rows)
	}
	if plan.Lookahead = !p.TransB && p.M <= plan.MC && p.K > s.cacheBytes[2]/8/s.size/p.N; plan.Lookahead {
		plan.Prefetch = streamPrefetch // unforeseen, a walk down a distant B would hide the merits of this way
	}
	s.try(c, plan)
	plan.Lookahead, plan.Prefetch = false, 0
	if p.M > 2*k.Rows && (!p.TransB || p.TransA) && p.K > l1/s.size/p.N {
		packed := plan
		packed.PackB, packed.PackA = true, p.TransA && p.N > 2*k.Cols
		s.try(c, packed)
	}
	// A tile's columns of B stay near, while a block of A comes from L2. But a shallow product is mostly stores, and
	// beyond L2 those must go along the rows.
	if p.M > k.Rows && p.N >= 2*k.Cols && (p.K > k.Chain()/2 || p.M < l2/2/s.size/p.N) {
		down := c.plan
		down.Down, down.MC = true, evenBlock(p.M, min(l2/2/s.size/depth, 64*k.Rows), k.Rows)
		if p.M > 8*k.Rows && p.K > k.Chain()/2 && !plan.Swap {
			down.NC, down.PackB = evenBlock(p.N, 6*k.Chain(), k.Cols), true
		}
		s.try(c, down)
	}
	// B is read in place, a few rows at a time and along them.
	if isDense(p) && !p.TransB && p.M <= maxCarryRows && p.N > k.Cols && p.K > l1/s.size/p.N {
		plan.Down, plan.Prefetch, plan.NC = true, streamPrefetch, evenBlock(p.N, pageBytes/s.size, k.Cols)
		for _, plan.KC = range [...]int{8, 16, 64} {
			s.try(c, plan)
		}
		if p.M <= k.Shallow.Tallest {
			plan.KC, plan.NC, plan.Prefetch = micro.ShallowDepth, evenBlock(p.N, l2/8/s.size/p.M, k.Cols), 0
			s.try(c, plan)
		}
	}
}

// blockWeights streams each panel of weights past a block of activations that stays in L2.
func (s *shortlist) blockWeights(k *micro.Kernel, plan profiles.Plan) profiles.Plan {
	p, valueBytes := &s.problem, 4
	if micro.Quantised(p.Type) || k.MultipliesPairs() {
		valueBytes = 2
	}
	plan.Prefetch = panelPrefetch
	plan.MC, plan.NC, plan.Down = evenBlock(p.M, 24*k.Rows, k.Rows), evenBlock(p.N, maxBlock, k.Cols), true
	held := p.M // the rows and columns that are used more than once
	if p.M > k.Rows {
		held = plan.MC + k.Cols/2
	}
	if plan.KC = evenBlock(p.K, s.cacheBytes[1]/2/valueBytes/held, k.Chain()); p.M <= k.Rows {
		plan.NC = evenBlock(p.N, streamBytes/micro.LayoutOf(p.Type).PanelBytes(min(p.K, plan.KC))*micro.PanelCols, k.Cols)
	}
	return plan
}

// thread weighs each split on all the threads that the work could feed, and then fewer threads and more tasks.
func (s *shortlist) thread(c *candidate, limit int) {
	alone, work := *c, min(Work(s.problem), 1<<40)
	p, k := Swapped(s.problem, c.plan.Swap), c.kernel
	c.time = math.Inf(1)
	plan := c.plan
	plan.Threads, plan.Tasks = int(min(float64(limit), work/ThreadWork)), 1
	for split, possible := range [...]bool{
		profiles.SplitN: k.Form != micro.Dot && p.N > k.Unit, profiles.SplitM: p.M > 1, profiles.SplitMN: plan.Threads > 3 && k.Form != micro.Dot,
		profiles.SplitK: splitsDepth(p, k), profiles.SplitBatch: p.Batch > 1,
	} {
		if plan.Split, plan.Share = profiles.Split(split), plan.Threads > 2; possible {
			s.try(c, plan)
		}
	}
	for plan = c.plan; plan.Threads > 3 && plan.Threads <= c.plan.Threads; {
		threads := plan.Threads
		plan.Threads /= 2
		if s.try(c, plan); c.plan.Threads == threads {
			break
		}
	}
	for _, tasks := range [...]int{2, 8} {
		if plan = c.plan; plan.Tasks >= tasks/4 && work >= float64(taskWork*plan.Threads*tasks) {
			plan.Tasks = tasks
			s.try(c, plan)
		}
	}
	if alone.time <= c.time+distantHandOff {
		*c = alone
	}
}

// refine changes one detail of a plan after another, and keeps each change that gains. One that does not
// apply is undone by fitting, and so costs no prediction.
func (s *shortlist) refine(c *candidate) {
	p, k := Swapped(s.problem, c.plan.Swap), c.kernel
	change := func(edit func(plan *profiles.Plan)) {
		plan := c.plan
		edit(&plan)
		s.try(c, plan)
	}
	change(func(plan *profiles.Plan) { plan.PackA = !plan.PackA && p.N > k.Cols })
	change(func(plan *profiles.Plan) { plan.Share = !plan.Share })
	if k.Form == micro.Outer {
		if p.TransA && p.N > k.Cols {
			change(func(plan *profiles.Plan) { plan.PackA, plan.ColumnsA = true, true })
		}
		change(func(plan *profiles.Plan) { plan.PackB = !plan.PackB && p.M > k.Rows })
		change(func(plan *profiles.Plan) { plan.KC = s.otherDepth(p, k, plan) })
	}

	// The rest only bring data from beyond L2.
	m, n, depth := float64(p.M), float64(p.N), float64(p.K)
	if s.StateOf(s.problem) == profiles.Warm && (m*depth+depth*n+m*n)*float64(s.size*max(p.Batch, 1)) < float64(s.cacheBytes[1]/2) {
		return
	}
	if k.Form == micro.Outer && c.plan.NC >= 4*k.Cols {
		change(func(plan *profiles.Plan) { plan.NC = evenBlock(p.N, plan.NC/2, k.Cols) })
	}
	if k.Form == micro.Outer && c.plan.KC < k.Chain() { // longer rows stream better
		change(func(plan *profiles.Plan) { plan.NC = evenBlock(p.N, 4*plan.NC, k.Cols) })
	}
	if k.Form == micro.Outer && c.plan.NC < p.N && c.plan.PackA {
		change(func(plan *profiles.Plan) {
			plan.RowsFirst, plan.MC = true, evenBlock(p.M, s.cacheBytes[2]/8/s.size/plan.KC, k.Rows)
		})
	}
	if k.Form != micro.Panels {
		change(func(plan *profiles.Plan) { plan.Prefetch = streamPrefetch - plan.Prefetch })
	}
	change(func(plan *profiles.Plan) { plan.Lookahead = !plan.Lookahead })
	change(func(plan *profiles.Plan) { plan.PrefetchA = 2 * streamPrefetch })
	change(func(plan *profiles.Plan) { plan.NoPrefetchC = true })
}

// otherDepth returns the other KC that is worth weighing. A narrow block of B leaves room for depth.
func (s *shortlist) otherDepth(p profiles.Problem, k *micro.Kernel, plan *profiles.Plan) int {
	if plan.KC < k.Chain() {
		return 32
	}
	width := min(plan.NC, ceilDiv(p.N, Across(p.M, p.N, plan)))
	return evenBlock(p.K, min(s.cacheBytes[1]/2/s.size/width, 16*plan.KC), k.Chain())
}

// evenBlock returns a multiple of grain that cuts a dimension into nearly equal blocks of about the
// most that is given, so that no sliver is left over.
func evenBlock(dimension, most, grain int) int {
	most = min(max(most, grain), maxBlock/2)
	return roundUp(ceilDiv(dimension, ceilDiv(max(dimension-most/8, 1), most)), grain)
}
