package engine

import (
	"math"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/quota"
)

// demandLasts is the least time between two looks at the scheduler, which take its lock.
const demandLasts = 2 * time.Millisecond

var demand struct {
	bits atomic.Uint32 // of the latest reading

	reading    sync.Mutex
	readAt     time.Time
	goroutines [2]metrics.Sample
}

// recentDemand returns the program's goroutines that run or wait to, for each processor.
func recentDemand(now time.Time) float32 {
	if demand.reading.TryLock() {
		if now.Sub(demand.readAt).Abs() >= demandLasts {
			demand.readAt = now
			demand.bits.Store(math.Float32bits(readDemand(&demand.goroutines)))
		}
		demand.reading.Unlock()
	}
	return math.Float32frombits(demand.bits.Load())
}

func readDemand(goroutines *[2]metrics.Sample) float32 {
	goroutines[0].Name = "/sched/goroutines/running:goroutines"
	goroutines[1].Name = "/sched/goroutines/runnable:goroutines"
	metrics.Read(goroutines[:])
	callers := int(goroutines[0].Value.Uint64()+goroutines[1].Value.Uint64()) - pool.Awake()
	return float32(callers) / float32(quota.Recent())
}
