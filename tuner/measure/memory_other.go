//go:build !linux

package measure

import "math"

func availableMemory() int64 { return math.MaxInt64 }
