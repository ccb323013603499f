package probe

import "github.com/autotune/autotune/kernels/internal/scratch"

// DropScratch gives up the idle scratch memory, so that later calls pack their operands elsewhere.
func DropScratch() { scratch.Release() }
