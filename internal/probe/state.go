package probe

import (
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/internal/scratch"
)

// DropScratch gives up the idle scratch memory, so that later calls pack their operands elsewhere.
func DropScratch() { scratch.Release() }

// RouseWorkers leaves the workers of so many threads spinning, as a run of threaded calls would.
func RouseWorkers(threads int, pinned bool) {
	pool.Rouse(threads, pool.Options{Processors: quota.Threads(), Pin: pinned})
}
