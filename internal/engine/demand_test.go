package engine

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/quota"
)

func TestDemandCountsTheProgramsGoroutines(t *testing.T) {
	defer quota.Oversubscribe()()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	quota.Threads()
	var goroutines [2]metrics.Sample
	// The runtime's own goroutines come and go, and its counts are not of one instant.
	reaches := func(want float32) bool {
		for start := time.Now(); time.Since(start) < 10*time.Second; {
			if readDemand(&goroutines) == want {
				return true
			}
		}
		return false
	}
	if !reaches(0.25) {
		t.Errorf("one goroutine on four processors has a demand of %v", readDemand(&goroutines))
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
		t.Errorf("eight goroutines on four processors have a demand of %v", readDemand(&goroutines))
	}
}
