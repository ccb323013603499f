// Package scratch lends out the memory that calls pack their operands into.
//
// Each class has a fixed number of buffers, a few more than there are processors, so memory does
// not grow with the number of callers; the others wait, as they would for a processor. Calls are
// classed by their length, so a short one never waits for a long one. Buffers that go unused for a
// second or two are left to the garbage collector.
package scratch

import (
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// A Class is a set of buffers. Whoever holds one of a class must not wait for another of the same.
type Class int

const (
	lengths = 6
	// Enclosing classes are for code that holds a buffer while it calls the kernels.
	Enclosing Class = lengths

	spare     = 2
	idleAfter = time.Second
)

// ClassOf returns the class of a call that does so many multiply-adds. Each class spans a factor of
// 16. Add Enclosing for the matching enclosing class.
func ClassOf(work float64) Class {
	return Class(min((bits.Len64(uint64(min(work, 1<<50))>>21)+3)/4, lengths-1))
}

// A Buffer is memory on loan.
type Buffer struct {
	// Bytes starts on a cache line and holds whatever its last user left.
	Bytes    []byte
	size     atomic.Int64 // of Bytes, for those who do not hold the loan
	taken    atomic.Bool
	returned atomic.Int64 // the generation in which its last loan ended
	class    *class
	_        cpu.CacheLinePad
}

func (b *Buffer) hold(bytes []byte) {
	b.Bytes = bytes
	b.size.Store(int64(len(bytes)))
}

type class struct {
	buffers []Buffer
	open    atomic.Int32 // how many of them may be lent
	waiting atomic.Int32
	freed   chan struct{}
}

var (
	classes = newClasses()

	// generation stands in for the clock, which is too slow to read. Each planned sweep starts a new one.
	generation atomic.Int64

	sweeper struct {
		sync.Mutex
		armed bool
	}
)

func newClasses() *[2 * lengths]class {
	var all [2 * lengths]class
	for i := range all {
		c := &all[i]
		c.buffers = make([]Buffer, max(runtime.NumCPU(), runtime.GOMAXPROCS(0))+spare)
		c.freed = make(chan struct{}, len(c.buffers))
		for j := range c.buffers {
			c.buffers[j].class = c
		}
		c.followGOMAXPROCS()
	}
	return &all
}

func (c *class) followGOMAXPROCS() {
	c.open.Store(int32(min(runtime.GOMAXPROCS(0)+spare, len(c.buffers))))
}

// Take returns a buffer of at least size bytes, waiting for one if need be.
func Take(id Class, size int) *Buffer {
	if b := TryTake(id, size); b != nil {
		return b
	}
	c := &classes[id]
	c.waiting.Add(1)
	defer c.waiting.Add(-1)
	for {
		if b := c.take(size); b != nil {
			return b
		}
		<-c.freed
	}
}

// TryTake is like Take, but returns nil if it would have to wait or to jump the queue.
func TryTake(id Class, size int) *Buffer {
	c := &classes[id]
	if c.waiting.Load() == 0 {
		if b := c.take(size); b != nil {
			return b
		}
	}
	c.followGOMAXPROCS() // for the next try
	return nil
}

// take grows a buffer only if no free one is large enough.
func (c *class) take(size int) *Buffer {
	b := c.claim(size)
	if b == nil {
		b = c.claim(0)
		if b == nil {
			return nil
		}
	}
	if len(b.Bytes) < size {
		b.hold(Allocate(size))
		armSweeper()
	}
	return b
}

func (c *class) claim(size int) *Buffer {
	open := uint32(c.open.Load())
	// A goroutine starts at the same buffer each time, and so finds it in its core's cache.
	i := uint32(uint64(GoroutineHash()) * uint64(open) >> 32)
	for range open {
		if b := &c.buffers[i]; b.size.Load() >= int64(size) && !b.taken.Load() && b.taken.CompareAndSwap(false, true) {
			return b
		}
		i++
		if i == open {
			i = 0
		}
	}
	return nil
}

// GoroutineHash returns a number that tends to stay the same within a goroutine and to differ
// between goroutines. It comes from the address of the stack.
func GoroutineHash() uint32 {
	var onStack byte
	return uint32(uintptr(unsafe.Pointer(&onStack))>>13) * 0x9e3779b1
}

// Return ends the loan.
func (b *Buffer) Return() {
	if now := generation.Load(); b.returned.Load() != now {
		b.returned.Store(now)
	}
	b.free()
}

func (b *Buffer) free() {
	b.taken.Store(false)
	if b.class.waiting.Load() > 0 {
		select {
		case b.class.freed <- struct{}{}:
		default:
		}
	}
}

// Release drops the memory of every buffer that is not on loan.
func Release() { sweep(generation.Add(1)) }

// ReleaseUnused drops the memory of the buffers that nobody uses within the grace, from now on.
func ReleaseUnused(grace time.Duration) {
	since := generation.Add(1)
	time.AfterFunc(grace, func() { sweep(since) })
}

// sweep drops the memory of buffers unused since a generation began, and reports whether any may be left.
func sweep(since int64) (left bool) {
	for i := range classes {
		classes[i].followGOMAXPROCS()
		for j := range classes[i].buffers {
			b := &classes[i].buffers[j]
			if b.size.Load() > 0 && b.returned.Load() < since && b.taken.CompareAndSwap(false, true) {
				if b.returned.Load() < since { // a loan may just have ended
					b.hold(nil)
				}
				b.free()
			}
			left = left || b.size.Load() > 0
		}
	}
	return left
}

// armSweeper starts sweeps that go on until no memory is left, so an idle program has no timer.
func armSweeper() {
	sweeper.Lock()
	defer sweeper.Unlock()
	if !sweeper.armed {
		sweeper.armed = true
		planSweep()
	}
}

func planSweep() {
	since := generation.Add(1)
	time.AfterFunc(idleAfter, func() {
		sweeper.Lock()
		defer sweeper.Unlock()
		sweeper.armed = sweep(since)
		if sweeper.armed {
			planSweep()
		}
	})
}
