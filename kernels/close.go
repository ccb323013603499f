package kernels

import (
	"time"

	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/scratch"
)

// closeGrace is how long other engines have to show that they use what a closed one shared with them.
const closeGrace = 100 * time.Millisecond

// Close ends the use of an engine: calls under way finish, and later ones panic. Workers and scratch
// memory go a tenth of a second later, unless another engine uses them meanwhile. Without Close they
// go after a second or two without calls. The default engine stays usable.
func (e *Engine) Close() {
	if e != &defaultEngine {
		e.closed.Store(true)
		e.gate.Set(nil)
	}
	pool.DismissUnused(closeGrace)
	scratch.ReleaseUnused(closeGrace)
}
