package live

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/quota"
)

func TestDemandCountsTheProgramsGoroutines(t *testing.T) {
	defer quota.Oversubscribe()()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	e := &program{Engine: new(engine.Engine)}
	e.Threads()
	// The runtime's own goroutines come and go, and its counts are not of one instant.
	reaches := func(want float64) bool {
		for start := time.Now(); time.Since(start) < 10*time.Second; {
			if e.Demand() == want {
				return true
			}
		}
		return false
	}
	if !reaches(0.25) {
		t.Errorf("one goroutine on four processors has a demand of %v", e.Demand())
	}
	var others sync.WaitGroup
	defer others.Wait()
	var stop atomic.Bool
	defer stop.Store(true)
	for range 7 {
		others.Go(func() {
			for !stop.Load() {
				runtime.Gosched()
			}
		})
	}
	if !reaches(2) {
		t.Errorf("eight goroutines on four processors have a demand of %v", e.Demand())
	}
}
