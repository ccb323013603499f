package trials

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/autotune/autotune/profiles"
)

// BatchTime is how often a tuner collects samples and posts orders. It does so on the program's cores.
const BatchTime = 100 * time.Millisecond

// A Sample is one timed call. It holds no pointer, since it may pass from one process to another.
type Sample struct {
	Shape       profiles.Shape
	ThreadLimit int32
	// Trial is the ID of the trial that took the call, or 0, and Turn counts that trial's earlier calls.
	Trial uint32
	Turn  uint64
	// Stretched says that the call was made under orders with a Stretch. Turn then counts the stretches.
	Stretched bool
	// ByChallenger says that it was a challenger's turn, and not the leader's.
	ByChallenger bool
	// LoadsNoProfile says that the engine has never looked for one, so it would not use what tuning saves.
	LoadsNoProfile bool
	// Weight is how many calls this one stands for. It is 0 if the call was timed only for its trial.
	Weight float32
	// Demand is the program's goroutines that run or wait to, for each processor.
	Demand float32
	// Took is the call's own time. Elapsed runs from the end of the process's last timed call, or from its start.
	Took, Elapsed time.Duration
}

const (
	ringSamples  = 1 << 14
	turnCounters = 1 << 12
	sampleWords  = (unsafe.Sizeof(Sample{}) + 7) / 8
)

// memory is what both sides use.
type memory struct {
	// generation is that of the latest orders.
	generation atomic.Uint64
	// processes counts those that have joined.
	processes atomic.Uint64
	// lease is when a tuner in another process counts as dead, and lastEnd when a call last ended. Both are Unix nanoseconds.
	lease, lastEnd atomic.Int64
	// calls counts all calls under orders with a Stretch, and turns those of each trial.
	calls atomic.Uint64
	turns [turnCounters]atomic.Uint64
	// reported counts the samples that have been put in the ring.
	reported atomic.Uint64
	ring     [ringSamples]slot
}

// A slot holds the sample with a number, counted from 1. The number is 0 while the words are being written.
type slot struct {
	number atomic.Uint64
	words  [sampleWords]atomic.Uint64
}

// A Board passes orders to a program and samples back. Any number of goroutines may use the program's side
// of it, and one the tuner's.
type Board struct {
	*memory
	orders atomic.Pointer[Orders]
	// file is nil unless the tuner is in another process.
	file *boardFile

	// The program's side. ended is when its last timed call did, and woke when it last sent on wake,
	// both since it started.
	started     time.Time
	ended, woke atomic.Int64
	reading     sync.Mutex
	wake        chan struct{}

	// The tuner's side.
	collected uint64
	lastTrial uint32
}

// NewBoard returns a board for a tuner within the program. Until orders are posted, no call is timed.
func NewBoard() *Board { return newBoard(new(memory), nil) }

func newBoard(m *memory, file *boardFile) *Board {
	return &Board{memory: m, file: file, started: time.Now(), wake: make(chan struct{}, 1)}
}

// Orders returns those in force, or nil if there are none.
func (b *Board) Orders() *Orders {
	if b.file != nil {
		return b.ordersFromFile()
	}
	return b.orders.Load()
}

// Pick decides on a call of so many multiply-adds, which belongs to the trial at a place, or to none at -1. It
// fills in the sample, and reports whether to time the call. If plan is not nil, that must run it.
func (b *Board) Pick(o *Orders, place int, work float64, s *Sample) (plan *profiles.Plan, timed bool) {
	switch {
	case work >= o.SampleWork:
		s.Weight = 1
	case work >= o.SampleWork*rand.Float64():
		s.Weight = float32(o.SampleWork / work)
	}
	if o.Stretch > 0 {
		s.Stretched = true
		s.Turn = (b.calls.Add(1) - 1) / uint64(o.Stretch)
		s.ByChallenger = challengerServes(0, s.Turn)
	}
	if place < 0 {
		return nil, s.Weight > 0
	}

	trial := &o.Trials[place]
	if o.Stretch == 0 {
		turn := b.turnsOf(trial.ID).Add(1) - 1
		if trial.Calls > 0 && turn >= trial.Calls {
			return nil, s.Weight > 0
		}
		s.Trial, s.Turn = trial.ID, turn
		s.ByChallenger = challengerServes(trial.ID, turn)
	}
	if s.ByChallenger {
		return trial.Challenger(s.Turn), true
	}
	return &trial.Leader, true
}

func (b *Board) turnsOf(trial uint32) *atomic.Uint64 { return &b.turns[trial%turnCounters] }

// Report leaves the sample of a call that ended at a time. A ring that is full loses its oldest.
func (b *Board) Report(s Sample, end time.Time) {
	since := int64(end.Sub(b.started))
	s.Elapsed = time.Duration(since - advance(&b.ended, since))
	b.lastEnd.Store(end.UnixNano())

	var words [sampleWords]uint64
	*(*Sample)(unsafe.Pointer(&words)) = s
	number := b.reported.Add(1)
	slot := &b.ring[number%ringSamples]
	slot.number.Store(0)
	for i, word := range words {
		slot.words[i].Store(word)
	}
	slot.number.Store(number)

	if since-b.woke.Load() >= int64(BatchTime) {
		b.woke.Store(since)
		select {
		case b.wake <- struct{}{}:
		default:
		}
	}
}

// advance moves a clock forward to now, and returns where it stood, or now if it was already past that.
func advance(clock *atomic.Int64, now int64) int64 {
	for {
		before := clock.Load()
		if before >= now {
			return now
		}
		if clock.CompareAndSwap(before, now) {
			return before
		}
	}
}

// Wake gets a message about every [BatchTime], for as long as this process reports samples.
// So a tuner that waits for it uses no CPU in an idle program.
func (b *Board) Wake() <-chan struct{} { return b.wake }

// NewTrial returns the ID for a trial that has had no call yet.
func (b *Board) NewTrial() uint32 {
	b.lastTrial = max(b.lastTrial+1, 1)
	b.turnsOf(b.lastTrial).Store(0)
	return b.lastTrial
}

// Spent reports whether a trial has taken all the calls that it may.
func (b *Board) Spent(t *Trial) bool { return t.Calls > 0 && b.turnsOf(t.ID).Load() >= t.Calls }

// Post puts new orders in force.
func (b *Board) Post(o Orders) error {
	o.Generation = uint32(b.generation.Load()) + 1
	if b.file != nil {
		if err := b.file.write(&o); err != nil {
			return err
		}
	}
	b.orders.Store(&o)
	b.generation.Store(uint64(o.Generation))
	return nil
}

// Collect calls take with each sample since its last call. It passes over one that is still being written.
func (b *Board) Collect(take func(*Sample)) {
	b.lease.Store(time.Now().Add(leaseTime).UnixNano())
	last := b.reported.Load()
	if last-b.collected > ringSamples {
		b.collected = last - ringSamples
	}
	var words [sampleWords]uint64
	for b.collected < last {
		b.collected++
		slot := &b.ring[b.collected%ringSamples]
		if slot.number.Load() != b.collected {
			continue
		}
		for i := range words {
			words[i] = slot.words[i].Load()
		}
		if slot.number.Load() == b.collected {
			take((*Sample)(unsafe.Pointer(&words)))
		}
	}
}

// LastEnd returns when the last timed call ended, in any process.
func (b *Board) LastEnd() time.Time { return time.Unix(0, b.lastEnd.Load()) }
