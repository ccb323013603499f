package probe

import (
	"slices"
	"testing"
	"time"

	"github.com/autotune/autotune/profiles"
)

func TestCacheShare(t *testing.T) {
	const k, m = 1 << 10, 1 << 20
	// Sixteen cores with SMT, in two groups with an L3 each.
	cpu := profiles.CPU{
		L1: profiles.Cache{Bytes: 32 * k, SharedBy: 2}, L2: profiles.Cache{Bytes: m, SharedBy: 2},
		L3: profiles.Cache{Bytes: 32 * m, SharedBy: 16}, Topology: profiles.Topology{LogicalCPUs: 32},
	}
	for threads, want := range map[int]int{1: 32*k + m + 32*m, 2: 32*k + m + 32*m, 8: 32*k + m + 8*m, 32: 16*k + m/2 + 2*m} {
		if got := cachePerThread(cpu, threads); got != want {
			t.Errorf("%d threads: got %d, want %d", threads, got, want)
		}
	}
	if got := cachePerThread(profiles.CPU{}, 2); got != assumedCache/2 {
		t.Errorf("unknown caches: got %d", got)
	}
}

func TestEvictLeavesTheValuesAlone(t *testing.T) {
	buffer := Readable(3*callBytes + 5)
	want := slices.Clone(buffer)
	if Evict(buffer[1:], nil, buffer[:1]); !slices.Equal(buffer, want) {
		t.Error("the values changed")
	}
}

func TestAFlushThatDoesNothingIsFoundOut(t *testing.T) {
	for _, works := range []bool{true, false} {
		flushed := false
		timeRead := func([]byte) time.Duration {
			defer func() { flushed = false }()
			if flushed {
				return 700
			}
			return 100
		}
		if got := evicts(func([]byte) { flushed = works }, timeRead); got != works {
			t.Errorf("a flush that works: %v, and was found to: %v", works, got)
		}
	}
}
