package tuner

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// The tests in this file give the figures of docs/model.md. They time the real machine, so they run only when asked.
var (
	judgedShapes   = flag.String("shapes", "", "judge cost models on this `workload`, such as drawn:SEED:COUNT or drawn-weights:SEED:COUNT")
	judgedProfiles = flag.String("profiles", "", "the profile `files` to judge, with commas between")
	threadLimit    = flag.Int("threads", 0, "the thread `limit` (default: all)")
	searchTime     = flag.Duration("search", 250*time.Millisecond, "search each of -shapes for this `long`")
	wrongSeed      = flag.Uint64("wrong", 0, "the `seed` of wrong defaults, to judge as they are or to fit from")
	fitPath        = flag.String("fit", "", "fit a cost model from the -wrong defaults, and write it to this `file`")
	fitBudget      = flag.Duration("budget", DefaultBudget, "the `budget` of the tune that -fit stands for")
	eachShape      = flag.Bool("each", false, "print every shape's plans and times")
)

// wrongDefaults stands in for a CPU that the defaults were not fitted on: each cache is off by four, one
// way or the other, and each cost by up to three.
func wrongDefaults(seed uint64) profiles.Model {
	random, right := rand.New(rand.NewPCG(seed, 0)), plans.NewModel(nil, plans.Host())
	wrong := profiles.Model{Costs: map[string]float64{}, Measured: profiles.Measurement{Cache: profiles.ColdWeights}}
	for i, term := range plans.Terms() {
		if term.Name != "" {
			wrong.Costs[term.Name] = right.Costs()[i] * math.Pow(3, 2*random.Float64()-1)
		}
	}
	for level, size := range right.CacheBytes() {
		wrong.CacheBytes[level] = int(min(float64(size)*[]float64{0.25, 4}[random.IntN(2)], 1<<30))
	}
	return wrong
}

// TestFitFromWrongDefaults writes its model unconfirmed, for [TestDistanceFromTheBest] to judge.
func TestFitFromWrongDefaults(t *testing.T) {
	if *fitPath == "" || *wrongSeed == 0 {
		t.Skip("takes a minute of a quiet machine; give -fit FILE -wrong SEED")
	}
	r, err := newRun(workload.Workload{}, Options{Budget: *fitBudget, Threads: *threadLimit})
	if err != nil {
		t.Fatal(err)
	}
	next, err := r.newDraw(t.Context(), profiles.ColdWeights, rand.Uint64())
	if err != nil {
		t.Fatal(err)
	}
	model, shapes, err := r.fit(t.Context(), wrongDefaults(*wrongSeed), duration((1-judgingShare)*time.Until(r.deadline).Seconds()), next)
	if err != nil {
		t.Fatal(err)
	}
	model.Measured.Baseline, model.Measured.Date = plans.Digest(), time.Now()
	if _, err := profiles.Update(*fitPath, func(b *profiles.Bundle) { b.For(profiles.ThisCPU()).PutModel(model) }); err != nil {
		t.Fatal(err)
	}
	t.Logf("fitted on %d shapes; the caches went from %v to %v", shapes, wrongDefaults(*wrongSeed).CacheBytes, model.CacheBytes)
}

// A chooser is one way to give every problem a plan.
type chooser struct {
	name   string
	choose func(profiles.Problem) profiles.Plan
}

// choosers returns the heuristic and then, for each profile, what a program gets and what its model ranks
// first. The latter never falls back on the heuristic, which a CPU with wrong defaults would not have.
func choosers(t *testing.T, threads int) []chooser {
	first := func(name string, m *profiles.Model) chooser {
		model := plans.NewModel(m, plans.Host())
		return chooser{name, func(p profiles.Problem) profiles.Plan { return startOf(model, p, threads) }}
	}
	all := []chooser{first("heuristic", nil)}
	if *wrongSeed != 0 {
		all = append(all, first("wrong defaults", new(wrongDefaults(*wrongSeed))))
	}
	for path := range strings.FieldsFuncSeq(*judgedProfiles, func(r rune) bool { return r == ',' }) {
		bundle, err := profiles.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		engine := kernels.NewEngine(kernels.Config{Threads: threads})
		if err := engine.Use(bundle, profiles.Exact); err != nil {
			t.Fatal(err)
		}
		all = append(all, chooser{filepath.Base(path), func(p profiles.Problem) profiles.Plan { return engine.Explain(p).Plan }})
		if model, found := bundle.For(profiles.ThisCPU()).ModelFor(threads); found {
			all = append(all, first(filepath.Base(path)+", no margin", &model))
		}
	}
	return all
}

// A course times the plans of one shape.
type course struct {
	*testing.T
	item    workload.Item
	threads int
}

func (c course) visit() *bench {
	b, err := newBench(c.item.Problem, measure.SetupOf(c.item), c.threads, nil)
	if err != nil {
		c.Fatal(err)
	}
	return b
}

// gains returns each plan's over the first, from so many fresh visits. Equal plans are timed once.
func (c course) gains(visits int, plans ...profiles.Plan) map[profiles.Plan]float64 {
	const rounds = 4
	gains, distinct := map[profiles.Plan]float64{}, []profiles.Plan{}
	for _, plan := range plans {
		if gains[plan] == 0 {
			gains[plan], distinct = 1, append(distinct, plan)
		}
	}
	if len(distinct) == 1 {
		return gains
	}
	all := make([]measure.Times, len(distinct))
	for range visits {
		times, err := c.visit().time(c.Context(), rounds, c.item.Cache, true, distinct...)
		if err != nil {
			c.Fatal(err)
		}
		for i := range all {
			all[i] = append(all[i], times[i]...)
		}
	}
	for i, plan := range distinct {
		gains[plan] = measure.Ratio(all[0], all[i])
	}
	return gains
}

func (c course) fastest(visits int, plans ...profiles.Plan) profiles.Plan {
	gains := c.gains(visits, plans...)
	return slices.MaxFunc(plans, func(a, b profiles.Plan) int { return cmp.Compare(gains[a], gains[b]) })
}

// best searches from the fastest of some plans. Its winner then has to beat them on other visits than
// those that give the figures, so that luck there does not count as distance.
func (c course) best(plans []profiles.Plan) profiles.Plan {
	space := spaceOf(c.item.Problem, c.fastest(1, plans...), c.threads)
	winner := search.Run(search.Default{}, space, plainMeter{c, c.visit(), time.Now()}, rand.Uint64())
	return c.fastest(2, append(slices.Clone(plans), winner)...)
}

// A plainMeter cares only for the shape's own cache state.
type plainMeter struct {
	course
	bench *bench
	start time.Time
}

func (m plainMeter) Spent() float64 { return time.Since(m.start).Seconds() / searchTime.Seconds() }

func (m plainMeter) Measure(plan profiles.Plan) float64 {
	times, err := m.bench.time(m.Context(), 1, m.item.Cache, false, plan)
	if err != nil {
		m.Fatal(err)
	}
	return times[0][0]
}

// A finish is how one chooser did on one shape.
type finish struct {
	course
	heuristic, plan, best profiles.Plan
	// gain is over the heuristic, and distance the plan's time over the best's.
	gain, distance float64
}

func TestDistanceFromTheBest(t *testing.T) {
	if *judgedShapes == "" {
		t.Skip("takes minutes of a quiet machine; give -shapes drawn:SEED:COUNT and -profiles FILE,FILE")
	}
	w, err := workload.Load(*judgedShapes, workload.Options{})
	if err != nil {
		t.Fatal(err)
	}
	threads := kernels.NewEngine(kernels.Config{Threads: *threadLimit}).Threads()
	all := choosers(t, threads)
	finishes := make([][]finish, len(all))
	for _, item := range w.Items {
		c, plans := course{t, item, threads}, []profiles.Plan{}
		for _, chooser := range all {
			plans = append(plans, chooser.choose(item.Problem))
		}
		best := c.best(plans)
		gains := c.gains(3, append(slices.Clone(plans), best)...)
		for i, plan := range plans {
			finishes[i] = append(finishes[i], finish{c, plans[0], plan, best, gains[plan], gains[best] / gains[plan]})
			if *eachShape {
				t.Logf("%v | %s | %.3f | %v | %.3f | %v", item.Problem, all[i].name, gains[plan], plan, gains[best], best)
			}
		}
	}

	var table, details strings.Builder
	fmt.Fprintf(&table, "%s, thread limit %d, %v of search each\n", w.Name, threads, *searchTime)
	table.WriteString("| Plans of | Time over the best's | Gain over the heuristic | Worst three gains, and timed again |\n|---|---|---|---|\n")
	for i, list := range finishes {
		var distances, gains []float64
		for _, f := range list {
			distances, gains = append(distances, f.distance), append(gains, f.gain)
		}
		d, g := overShapes(distances), overShapes(gains)
		fmt.Fprintf(&table, "| %s | %.3f [%.3f, %.3f] | %.3f [%.3f, %.3f] |", all[i].name, d.Ratio, d.Low, d.High, g.Ratio, g.Low, g.High)
		slices.SortFunc(list, func(a, b finish) int { return cmp.Compare(a.gain, b.gain) })
		for _, f := range list[:min(3, len(list))] {
			if f.gain < 1 {
				fmt.Fprintf(&table, " %v: %.3f, %.3f;", f.item.Problem, f.gain, f.gains(8, f.heuristic, f.plan)[f.plan])
				fmt.Fprintf(&details, "%s loses on %v:\n\t%v, against\n\t%v\n", all[i].name, f.item.Problem, f.plan, f.heuristic)
			}
		}
		table.WriteString(" |\n")
		f := slices.MaxFunc(list, func(a, b finish) int { return cmp.Compare(a.distance, b.distance) })
		fmt.Fprintf(&details, "%s is furthest from the best on %v, at %.2f:\n\t%v, against\n\t%v\n", all[i].name, f.item.Problem, f.distance, f.plan, f.best)
	}
	t.Logf("\n%s\n%s", &details, &table)
}
