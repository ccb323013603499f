package engine

import (
	"errors"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/trials"
	"github.com/autotune/autotune/profiles"
)

// tunerBoard is that of the "autotune tune" that started this process, and otherwise nil.
var tunerBoard = joinTuner(os.Getenv(trials.Variable))

func joinTuner(folder string) *trials.Board {
	if folder == "" {
		return nil
	}
	board, err := trials.Join(folder)
	if err != nil {
		slog.Warn("autotune: "+trials.Variable+" is set, but the program runs without the tuner", "error", err)
	}
	return board
}

// These are the reasons for which an engine is not observed, though the program is not at fault.
var (
	ErrTurnedOff  = errors.New(profileVariable + " is off")
	ErrOtherTuner = errors.New("autotune tune is tuning this program")
)

// Observe has the engine follow a board's orders until [Engine.StopObserving]. It returns the overrides
// that earlier tuners left.
func (e *Engine) Observe(board *trials.Board) (overrides []Override, err error) {
	s := e.update(func(s *Settings) {
		switch {
		case s.closed:
			err = errors.New("the engine is closed")
		case s.Forced != nil:
			err = errors.New(reasons[Forced])
		case s.Profile.Origin == TurnedOff:
			err = ErrTurnedOff
		case tunerBoard != nil:
			err = ErrOtherTuner
		case s.board != nil:
			err = errors.New("the engine is being tuned already")
		default:
			s.board, err = board, nil
		}
	})
	if err != nil {
		return nil, err
	}
	return slices.Clone(s.Overrides), nil
}

// StopObserving ends [Engine.Observe].
func (e *Engine) StopObserving() { e.update(func(s *Settings) { s.board = nil }) }

// A timing is the part of a choice that serves a call whose time a tuner wants.
type timing struct {
	board  *trials.Board
	sample trials.Sample
	start  time.Time
}

// observe returns c, or if the orders want this call timed, a choice in its place whose clock is running.
func (e *Engine) observe(cache *planCache, c *Choice) *Choice {
	orders := cache.board.Orders()
	if orders == nil {
		return c
	}
	limit := e.limit(cache.processors)
	var sample trials.Sample
	plan, isTimed := cache.board.Pick(orders, c.trialPlace(orders, limit), c.work, &sample)
	if !isTimed {
		return c
	}
	sample.Shape = c.shape
	sample.ThreadLimit = int32(limit)
	sample.LoadsNoProfile = cache.Profile == noProfile

	timed := spareChoices.Get().(*Choice)
	if plan == nil {
		timed.Call = c.Call
	} else {
		s := plans.Schedule(c.shape, c.fitOrHeuristic(plan, limit))
		timed.Call.Bind(&s, e.poolOptions(cache.processors))
	}
	c.Done()
	timed.timing = timing{board: cache.board, sample: sample, start: time.Now()}
	return timed
}

// trialPlace returns the place among the orders of the trial that takes the choice's calls, or -1.
func (c *Choice) trialPlace(orders *trials.Orders, limit int) int {
	known := c.trial.Load()
	if uint32(known>>32) == orders.Generation {
		return int(int32(known))
	}
	place := orders.Find(c.shape, limit)
	c.trial.Store(uint64(orders.Generation)<<32 | uint64(uint32(place)))
	return place
}

// fitOrHeuristic checks a tuner's plan as it would a profile's. The heuristic's takes the place of one that
// cannot run the call, such as the zero plan.
func (c *Choice) fitOrHeuristic(plan *profiles.Plan, limit int) profiles.Plan {
	if fit, ok := plans.FitUnder(c.shape.Problem, *plan, limit); ok {
		return fit
	}
	heuristic := c.heuristic.Load()
	if heuristic == nil {
		heuristic = new(plans.Heuristic(c.shape.Problem, plans.Host(), limit))
		c.heuristic.Store(heuristic)
	}
	return *heuristic
}

// Timed reports whether a tuner wants the time of the call.
func (c *Choice) Timed() bool { return c.timing.board != nil }

// DoneInTurn is [Choice.Done] for a call that was dispatched together with others, and so needs to be told how
// long it waited for those, and how long it took itself.
func (c *Choice) DoneInTurn(waited, took time.Duration) {
	if c.Timed() {
		c.report(c.timing.start.Add(waited+took), took)
	}
	c.Done()
}

func (c *Choice) report(end time.Time, took time.Duration) {
	t := &c.timing
	t.sample.Took = took
	t.sample.Demand = recentDemand(end)
	t.board.Report(t.sample, end)
	*t = timing{}
}
