package pool

import (
	"sync/atomic"
	"testing"
)

func TestTogetherRunsEveryPartEachTime(t *testing.T) {
	var turns [3]atomic.Int32
	run := Together(len(turns), Options{Processors: 2}, func(thread int) { turns[thread].Add(1) })
	for want := int32(1); want <= 4; want++ {
		run()
		for thread := range turns {
			if got := turns[thread].Load(); got != want {
				t.Fatalf("part %d has run %d times, want %d", thread, got, want)
			}
		}
	}
}
