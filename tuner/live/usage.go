package live

import (
	"cmp"
	"slices"
	"time"

	"github.com/autotune/autotune/profiles"
)

const (
	// recentSamples is how many the shares of the time are taken from: some seconds of multiplying.
	recentSamples = 2048
	// A problem is worth tuning once it has leastShare of the time, on leastSamples.
	leastShare   = 0.01
	leastSamples = 8

	// tryingShare is the part of the time spent multiplying that trials may lose. With the sampling, and
	// a round that ends in debt, that stays under 2%.
	tryingShare = 0.015
	// mostCredit is the seconds that can be saved up for trials.
	mostCredit = 0.05

	// readings is about how many looks at the scheduler decide whether the cores are full.
	readings = 128
)

// pressure says whether the program's goroutines fill the cores by themselves.
type pressure uint8

const (
	coresFree pressure = iota
	coresFull
)

func (c pressure) String() string {
	return [...]string{coresFree: "cores are free", coresFull: "callers fill the cores"}[c]
}

// A load is what must stay the same for two times to be compared.
type load struct {
	pressure pressure
	limit    int
}

// Usage says where the program's time goes, from a sample of its calls.
type usage struct {
	// recent is a ring, which has taken in so many samples.
	recent  [recentSamples]share
	samples int
	// spent is all seconds so far.
	spent [coresFull + 1]float64
	// credit is the seconds that trials may still lose.
	credit float64

	load   load
	demand float64 // at the last reading
	full   float64 // the share of recent readings that found no core free

	ticks, reads       int
	lastRead, lastTick time.Time
}

// A share is the seconds that some calls of a problem took.
type share struct {
	problem profiles.Problem
	seconds float64
	samples int
}

// read takes in the goroutines for each processor, and the thread limit.
func (u *usage) read(demand float64, limit int) {
	full := 0.0
	if u.demand = demand; demand >= 1 && limit > 1 { // under a limit of one there is no thread to give up
		full = 1
	}
	u.reads++
	switch u.full += (full - u.full) / float64(min(u.reads, readings)); {
	case u.full > 0.75:
		u.load.pressure = coresFull
	case u.full < 0.25:
		u.load.pressure = coresFree
	}
	u.load.limit = limit
}

// usual returns the pressure in which the program has multiplied the longest.
func (u *usage) usual() pressure {
	if u.spent[coresFull] > u.spent[coresFree] {
		return coresFull
	}
	return coresFree
}

func (u *usage) add(p *profiles.Problem, seconds float64) {
	seconds /= max(u.demand, 1) // the rest was spent waiting for a processor
	u.spent[u.load.pressure] += seconds
	u.credit = min(u.credit+tryingShare*seconds, mostCredit)
	u.recent[u.samples%recentSamples] = share{*p, seconds, 1}
	u.samples++
}

// heavy returns the problems of some samples that are worth tuning, the costliest first.
func heavy(samples []share) (heavy []share) {
	byProblem, total := map[profiles.Problem]share{}, 0.0
	for _, s := range samples {
		sum := byProblem[s.problem]
		byProblem[s.problem], total = share{s.problem, sum.seconds + s.seconds, sum.samples + s.samples}, total+s.seconds
	}
	for _, s := range byProblem {
		if s.samples >= leastSamples && s.seconds >= leastShare*total {
			heavy = append(heavy, s)
		}
	}
	slices.SortFunc(heavy, func(a, b share) int { return cmp.Compare(b.seconds, a.seconds) })
	return heavy
}
