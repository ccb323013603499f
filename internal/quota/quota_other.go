//go:build !linux

package quota

import (
	"errors"
	"fmt"
	"runtime"
)

func systemLimit() int { return runtime.NumCPU() }

// Pin binds a worker to a CPU on Linux. Here it returns an error.
func Pin(int) error {
	return fmt.Errorf("pinning threads on %s: %w", runtime.GOOS, errors.ErrUnsupported)
}
