package live

import (
	"cmp"
	"slices"
	"time"

	"github.com/autotune/autotune/profiles"
)

const (
	// mostProblems is the size of the census. A problem with more than one part in so many of the time
	// is sure of a place, however many others there are.
	mostProblems = 128
	// A problem is worth tuning once it has leastShare of the time, on leastSamples.
	leastShare   = 0.01
	leastSamples = 8
	// halfLife is the seconds of multiplying after which a call counts half as much.
	halfLife = 10

	// tryingShare is the part of the time spent multiplying that trials may lose. With the sampling, and
	// a round that ends in debt, that stays under 2%.
	tryingShare = 0.015
	// mostCredit is the seconds that can be saved up for trials.
	mostCredit = 0.05

	// readings is about how many looks at the scheduler decide whether the cores are full.
	readings = 128
)

// crowding says whether the program's goroutines fill the cores by themselves.
type crowding uint8

const (
	quiet crowding = iota
	crowded
)

func (c crowding) String() string {
	return [...]string{quiet: "cores are free", crowded: "callers fill the cores"}[c]
}

// A load is what must stay the same for two times to be compared.
type load struct {
	crowding crowding
	limit    int
}

// A census says where the program's time goes, from a sample of its calls.
type census struct {
	problems []tally // at most mostProblems
	// recent is the seconds that the tallies are shares of, and spent all seconds so far.
	recent float64
	spent  [crowded + 1]float64
	// credit is the seconds that trials may still lose.
	credit float64

	load   load
	demand float64 // at the last reading
	full   float64 // the share of recent readings that found no core free

	ticks, reads       int
	lastRead, lastTick time.Time
}

type tally struct {
	problem profiles.Problem
	seconds float64
	samples int
	// missed is the most seconds that the problem can have had before it got its place.
	missed   float64
	progress [crowded + 1]progress
}

// read takes in the goroutines for each processor, and the thread limit.
func (c *census) read(demand float64, limit int) {
	full := 0.0
	if c.demand = demand; demand >= 1 && limit > 1 { // under a limit of one there is no thread to give up
		full = 1
	}
	c.reads++
	switch c.full += (full - c.full) / float64(min(c.reads, readings)); {
	case c.full > 0.75:
		c.load.crowding = crowded
	case c.full < 0.25:
		c.load.crowding = quiet
	}
	c.load.limit = limit
}

// usual returns the crowding in which the program has multiplied the longest.
func (c *census) usual() crowding {
	if c.spent[crowded] > c.spent[quiet] {
		return crowded
	}
	return quiet
}

func (c *census) add(p *profiles.Problem, seconds float64) {
	seconds /= max(c.demand, 1) // the rest was spent waiting for a processor
	c.spent[c.load.crowding] += seconds
	c.credit = min(c.credit+tryingShare*seconds, mostCredit)

	t := c.find(p)
	if t == nil {
		t = c.admit(p)
	}
	t.seconds += seconds
	t.samples++
	if c.recent += seconds; c.recent > 2*halfLife {
		c.recent /= 2
		for i := range c.problems {
			c.problems[i].seconds /= 2
			c.problems[i].missed /= 2
		}
	}
}

func (c *census) find(p *profiles.Problem) *tally {
	for i := range c.problems {
		if c.problems[i].problem == *p {
			return &c.problems[i]
		}
	}
	return nil
}

// admit gives a problem a free place, or else that of the least, as in Metwally's Space-Saving.
func (c *census) admit(p *profiles.Problem) *tally {
	if len(c.problems) < mostProblems {
		c.problems = append(c.problems, tally{problem: *p})
		return &c.problems[len(c.problems)-1]
	}
	least := &c.problems[0]
	for i := range c.problems {
		if t := &c.problems[i]; t.seconds+t.missed < least.seconds+least.missed {
			least = t
		}
	}
	*least = tally{problem: *p, missed: least.seconds + least.missed}
	return least
}

// heavy returns the problems that are worth tuning, the costliest first.
func (c *census) heavy() (heavy []tally) {
	for _, t := range c.problems {
		if t.samples >= leastSamples && t.seconds >= leastShare*c.recent {
			heavy = append(heavy, t)
		}
	}
	slices.SortFunc(heavy, func(a, b tally) int { return cmp.Compare(b.seconds, a.seconds) })
	return heavy
}
