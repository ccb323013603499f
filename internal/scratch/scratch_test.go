package scratch

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"
	"weak"
)

func TestAllocate(t *testing.T) {
	for _, size := range []int{1, 63, 4096, 2*hugePageBytes - 1, 2 * hugePageBytes, 3*hugePageBytes + 5} {
		memory := Allocate(size)
		if len(memory) != size || uintptr(unsafe.Pointer(&memory[0]))%lineBytes != 0 || slices.Max(memory) != 0 {
			t.Errorf("Allocate(%d) gives %d bytes at %p, the largest %d", size, len(memory), memory, slices.Max(memory))
		}
	}
}

func TestClassesGrowWithWork(t *testing.T) {
	var classes []Class
	for work := 1.0; !math.IsInf(work, 1); work *= 2 {
		classes = append(classes, ClassOf(work))
	}
	if !slices.IsSorted(classes) || classes[0] != 0 || slices.Max(classes) != Enclosing-1 {
		t.Errorf("got classes %v", slices.Compact(classes))
	}
}

// classSize brings every class up to date with GOMAXPROCS, and returns how many buffers each should lend.
func classSize() int {
	for i := range classes {
		classes[i].followGOMAXPROCS()
	}
	return runtime.GOMAXPROCS(0) + spare
}

func TestMemoryDoesNotGrowWithCallers(t *testing.T) {
	const size = 100
	most := classSize()
	var (
		callers sync.WaitGroup
		seen    sync.Map
	)
	for id := range 500 {
		callers.Go(func() {
			for range 10 {
				b := Take(1, size)
				seen.Store(b, true)
				b.Bytes[size-1] = byte(id)
				if runtime.Gosched(); b.Bytes[size-1] != byte(id) {
					t.Error("two callers hold one buffer")
				}
				b.Return()
			}
		})
	}
	callers.Wait()
	buffers := 0
	for range seen.Range {
		buffers++
	}
	if buffers > most {
		t.Errorf("the callers took %d buffers, want at most %d", buffers, most)
	}
}

func TestFullClassHoldsUpOnlyItsOwn(t *testing.T) {
	held := make([]*Buffer, classSize())
	for i := range held {
		held[i] = Take(2, 1)
	}
	if b := TryTake(2, 1); b != nil {
		t.Fatalf("a class lends more than %d buffers", len(held))
	}
	for _, other := range []Class{1, 3, Enclosing + 2} {
		b := TryTake(other, 1)
		if b == nil {
			t.Fatalf("class %d has no buffer while class 2 is full", other)
		}
		b.Return()
	}
	got := make(chan *Buffer)
	go func() { got <- Take(2, 5000) }()
	for classes[2].waiting.Load() == 0 {
		runtime.Gosched()
	}
	held[0].Return()
	if b := <-got; b != held[0] || len(b.Bytes) < 5000 {
		t.Errorf("the waiter got %p with %d bytes, want %p with 5000", b, len(b.Bytes), held[0])
	}
	for _, b := range held {
		b.Return()
	}
}

// borrow returns a buffer, and a function that says whether its memory has been collected.
func borrow() (*Buffer, func() bool) {
	b := Take(0, 1<<16)
	memory := weak.Make(&b.Bytes[0])
	return b, func() bool {
		runtime.GC()
		return memory.Value() == nil
	}
}

func TestReleaseSparesLoans(t *testing.T) {
	b, collected := borrow()
	if Release(); collected() {
		t.Error("memory on loan was released")
	}
	b.Return()
	if Release(); !collected() {
		t.Error("idle memory was kept")
	}
}

func TestReleaseUnusedSparesWhatIsUsedMeanwhile(t *testing.T) {
	used, unused := Take(4, 1), Take(5, 1)
	used.Return()
	unused.Return()
	synctest.Test(t, func(*testing.T) {
		for range 3 { // a later release must not hide the use from an earlier one
			ReleaseUnused(time.Second)
			Take(4, 1).Return()
			time.Sleep(400 * time.Millisecond)
		}
		time.Sleep(time.Second)
	})
	if used.size.Load() == 0 || unused.size.Load() != 0 {
		t.Errorf("the used buffer has %d bytes and the unused one %d", used.size.Load(), unused.size.Load())
	}
}

func TestIdleMemoryGoesAndLeavesNoTimer(t *testing.T) {
	b, collected := borrow()
	b.Return()
	armed := func() bool {
		sweeper.Lock()
		defer sweeper.Unlock()
		return sweeper.armed
	}
	for waits := 0; armed() && waits < 600; waits++ {
		time.Sleep(idleAfter / 20)
	}
	if armed() || !collected() {
		t.Errorf("sweeper armed: %v; memory collected: %v", armed(), collected())
	}
}

// Goroutines have stacks of their own, and so start their search at different buffers.
func TestAFreeBufferIsReusedFromAnyStack(t *testing.T) {
	Release()
	var first *Buffer
	done := make(chan struct{})
	defer close(done)
	for range 32 {
		taken := make(chan *Buffer)
		go func() {
			taken <- Take(0, 4096)
			<-done
		}()
		b := <-taken
		b.Return()
		if first = cmp.Or(first, b); b != first {
			t.Fatal("a second buffer was filled while the first was free")
		}
	}
}
