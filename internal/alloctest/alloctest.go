// Package alloctest lets tests find allocations that only a few calls make.
//
// [testing.AllocsPerRun] rounds those down to none, and runs without workers.
package alloctest

import (
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"
)

// A stretch ends after so many calls or, if they are slow, before the timers that allocate once a second can spoil each one.
const (
	stretchCalls = 4096
	stretchTime  = 300 * time.Millisecond
)

// WantNone fails the test unless call can be repeated for a long stretch in which the process allocates
// nothing. A few stretches may fail, while buffers and the caches of each processor fill.
func WantNone(t *testing.T, name any, call func()) {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes sync.Pool drop items")
	}
	tries := 20 + 4*runtime.GOMAXPROCS(0)
	for range tries {
		if cleanStretch(call) {
			return
		}
	}
	t.Errorf("%v allocates in each of %d stretches of calls", name, tries)
}

func cleanStretch(call func()) bool {
	most := stretchCalls
	if testing.Short() {
		most = 16
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for start, calls := time.Now(), 0; calls < most && time.Since(start) < stretchTime; calls++ {
		call()
	}
	runtime.ReadMemStats(&after)
	return after.Mallocs == before.Mallocs
}
