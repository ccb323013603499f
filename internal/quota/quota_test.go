package quota

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestThreadsFollowsGOMAXPROCSAtOnce(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	if got := Threads(); got != 1 {
		t.Errorf("got %d threads with GOMAXPROCS=1", got)
	}
	runtime.GOMAXPROCS(runtime.NumCPU() + 3)
	if got, want := Threads(), systemLimit(); got != want || got < 1 || got > runtime.NumCPU() {
		t.Errorf("got %d threads on %d CPUs, want %d", got, runtime.NumCPU(), want)
	}
}

func TestOversubscribeLeavesOnlyGOMAXPROCS(t *testing.T) {
	many := runtime.NumCPU() + 3
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(many))
	before := Threads()
	restore := Oversubscribe()
	during := Recent()
	if restore(); during != many || Recent() != before {
		t.Errorf("got %d threads and then %d, want %d and then %d", during, Recent(), many, before)
	}
}

func TestLimitIsReadOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := 0
		limit := newCachedLimit(func() int { reads++; return reads })
		for i, step := range []struct {
			wait time.Duration
			want int
		}{{0, 1}, {999 * time.Millisecond, 1}, {2 * time.Millisecond, 2}, {time.Hour, 3}, {time.Millisecond, 3}} {
			time.Sleep(step.wait)
			if got := limit.get(); got != step.want {
				t.Errorf("call %d got reading %d, want %d", i, got, step.want)
			}
		}
	})
}

func TestRereadingDoesNotAllocate(t *testing.T) {
	if allocs := testing.AllocsPerRun(5, func() { system.value.Store(0); Threads() }); allocs != 0 {
		t.Errorf("a reading allocates %v times", allocs)
	}
}

func BenchmarkThreads(b *testing.B) {
	for b.Loop() {
		Threads()
	}
}
