package kernels

import (
	"errors"
	"fmt"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/internal/watch"
	"github.com/autotune/autotune/profiles"
)

func init() {
	watch.Open = func(engine any) watch.Engine {
		e := engine.(*Engine)
		if e == nil {
			e = Default()
		}
		return &watched{e, [...]metrics.Sample{
			{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"},
		}}
	}
}

// watched has the methods of [watch.Engine], which are no part of an engine's API.
type watched struct {
	*Engine
	goroutines [2]metrics.Sample
}

func (e *watched) Watch(w watch.Watcher) ([]watch.Lesson, error) {
	switch book := e.book(); {
	case e.closed.Load():
		return nil, errors.New("the engine is closed")
	case e.config.Plan != nil:
		return nil, errors.New("the engine runs the plan that it was given")
	case book != nil && book.origin == TurnedOff:
		return nil, watch.ErrTurnedOff
	case !e.watcher.CompareAndSwap(nil, &w):
		return nil, errors.New("the engine is being tuned already")
	}
	return slices.Clone(e.allLessons()), nil
}

func (e *watched) Unwatch() { e.watcher.Store(nil) }

func (e *watched) Teach(lessons []watch.Lesson) {
	loading.Lock()
	defer loading.Unlock()
	e.lessons.Store(&lessons)
	e.setBook(e.book())
}

func (e *watched) Plans(p profiles.Problem, limit int) (own, now profiles.Plan) {
	own, _ = e.ownPlan(e.book(), p, limit)
	if l := e.lesson(p, limit, own); l != nil {
		return own, l.Plan
	}
	return own, own
}

func (e *watched) Ranked(p profiles.Problem, limit int) []plans.Prediction {
	if m := e.book().modelFor(limit); m != nil && limit <= m.stored.ThreadLimit {
		return m.Ranked(p, limit)
	}
	return plans.NewModel(nil, plans.Host()).Ranked(p, limit)
}

func (e *watched) Demand() float64 {
	metrics.Read(e.goroutines[:])
	callers := int(e.goroutines[0].Value.Uint64()+e.goroutines[1].Value.Uint64()) - pool.Awake()
	return float64(callers) / float64(quota.Recent())
}

func (e *Engine) allLessons() []watch.Lesson {
	if lessons := e.lessons.Load(); lessons != nil {
		return *lessons
	}
	return nil
}

// lesson returns the one that puts another plan in place of the engine's own, or nil.
func (e *Engine) lesson(p profiles.Problem, limit int, own profiles.Plan) (last *watch.Lesson) {
	lessons := e.allLessons()
	for i := range lessons {
		if l := &lessons[i]; l.Entry.Problem == p && l.Entry.ThreadLimit == limit && l.Own == own {
			last = l
		}
	}
	return last
}

// lessonFor returns the lesson that a problem's calls follow, or nil.
func (e *Engine) lessonFor(book *planBook, p profiles.Problem, limit int) *watch.Lesson {
	own, _ := e.ownPlan(book, p, limit)
	return e.lesson(p, limit, own)
}

// liveChanges describes the lessons that calls follow now.
func (e *Engine) liveChanges(limit int) (changes []string) {
	lessons := e.allLessons()
	for i := range lessons {
		if l := &lessons[i]; l == e.lessonFor(e.book(), l.Entry.Problem, limit) {
			changes = append(changes, fmt.Sprintf("%v: %v, %s", l.Entry.Problem, l.Plan, l.Reason))
		}
	}
	return changes
}

// A timing is the part of a choice that serves a call which a watcher has picked.
type timing struct {
	watcher watch.Watcher
	ticket  watch.Ticket
	start   time.Time
}

// show returns c, or if the watcher picks the call, a choice in its place whose clock is running.
func (e *Engine) show(w watch.Watcher, cache *planCache, c *choice) *choice {
	ticket, picked := w.Pick(&c.problem, c.work)
	if !picked {
		return c
	}
	timed := spareChoices.Get().(*choice)
	*timed = *c
	timed.borrowed = true
	c.done()
	if ticket.Plan != nil {
		p, strides := timed.signature.problem()
		timed.call.Bind(p, fitted(p, *ticket.Plan, e.limit(cache.processors)), strides, e.poolOptions(cache))
	}
	timed.timing = timing{w, ticket, time.Now()}
	return timed
}

// giveBack ends the loan of a choice, whose call had a share of the time since it was dispatched.
func (c *choice) giveBack(share float64) {
	if t := &c.timing; t.watcher != nil {
		t.watcher.Done(&c.problem, t.ticket, time.Duration(share*float64(time.Since(t.start))))
		*t = timing{}
	}
	spareChoices.Put(c)
}
