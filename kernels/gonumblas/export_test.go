package gonumblas

import (
	"testing"

	"github.com/autotune/autotune/internal/micro"
)

// UseISA chooses the vector routines until the test ends.
func UseISA(t *testing.T, isa *micro.ISA) {
	previous := hostISA
	hostISA = isa
	t.Cleanup(func() { hostISA = previous })
}
