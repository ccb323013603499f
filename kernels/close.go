package kernels

import (
	"github.com/autotune/autotune/kernels/internal/pool"
	"github.com/autotune/autotune/kernels/internal/scratch"
)

// Close ends the use of an engine: calls under way finish, and later ones panic. It gives back idle
// workers and scratch memory at once, which otherwise go after a second or two without calls.
// The default engine stays usable.
func (e *Engine) Close() {
	e.closed.Store(e != &defaultEngine)
	pool.Dismiss()
	scratch.Release()
}
