package profiles

import (
	"fmt"
	"strings"
)

// Split says along which dimensions a product is cut into tasks for threads.
type Split uint8

// The splits.
const (
	SplitN     Split = iota // columns of C
	SplitM                  // rows of C
	SplitMN                 // a grid over C
	SplitK                  // depth; the parts are added up in order, so the bits stay the same
	SplitBatch              // whole products of a batch
)

var splitNames = []string{"n", "m", "mn", "k", "batch"}

// String returns "n", "m", "mn", "k" or "batch".
func (s Split) String() string { return nameOf(splitNames, s) }

// MarshalText returns the split's name.
func (s Split) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a split's name in any letter case.
func (s *Split) UnmarshalText(text []byte) error { return parseName(s, splitNames, "split", text) }

// Plan is one way to run a problem. Unless that has FastMath, every legal plan gives the same bits.
//
// With Swap set, the other fields describe the swapped product. A ReLU plan has only Kernel,
// Threads and Tasks, and a plan with a kernel for small products only Kernel and any threads of a batch.
type Plan struct {
	// Kernel names the micro-kernel by type, instruction set and tile, such as "f32-avx2-6x16".
	Kernel string `json:"kernel"`
	// KC, MC and NC are the depth, rows and columns of a cache block.
	KC int `json:"kc,omitempty"`
	MC int `json:"mc,omitempty"`
	NC int `json:"nc,omitempty"`
	// PackA and PackB copy each block of the operand to scratch memory. Without them it is read in place,
	// as is a B with a stride of one, which a copy would not change.
	PackA bool `json:"pack_a,omitempty"`
	PackB bool `json:"pack_b,omitempty"`
	// Swap computes Cᵀ = Bᵀ·Aᵀ, so that vectors run along M.
	Swap bool `json:"swap,omitempty"`
	// Down walks a block's tiles down its columns, not across its rows.
	Down bool `json:"down,omitempty"`
	// Prefetch is how many cache lines ahead the micro-kernel asks for the operand it streams.
	Prefetch int `json:"prefetch,omitempty"`
	// Lookahead fetches the next blocks of A and B while the present ones are multiplied.
	Lookahead bool `json:"lookahead,omitempty"`
	// Threads is the most threads the call uses.
	Threads int `json:"threads"`
	// Split and Tasks say how the work is cut, and into how many tasks for each thread.
	// They are zero on one thread.
	Split Split `json:"split,omitempty"`
	Tasks int   `json:"tasks,omitempty"`
	// Across is how many tasks of a grid lie side by side. Zero makes them as square as they can be.
	Across int `json:"across,omitempty"`
	// Share has the threads, and the products of a batch, pack an operand once between them.
	Share bool `json:"share,omitempty"`
	// RowsFirst has each block of A meet every block of B, and not the other way round.
	RowsFirst bool `json:"rows_first,omitempty"`
	// ColumnsA gives the copy of A contiguous columns, not rows.
	ColumnsA bool `json:"columns_a,omitempty"`
	// PrefetchA is how many columns ahead the micro-kernel asks for an A whose columns are contiguous.
	PrefetchA int `json:"prefetch_a,omitempty"`
	// NoPrefetchC stops the micro-kernel from asking for each tile of a large C before it sums it.
	NoPrefetchC bool `json:"no_prefetch_c,omitempty"`
}

// String returns the plan on one line, such as "f32-avx2-6x16 kc=256 mc=96 nc=256 pack-b threads=1".
func (p Plan) String() string {
	words := []string{p.Kernel}
	add := func(present bool, format string, args ...any) {
		if present {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	add(p.KC != 0, "kc=%d mc=%d nc=%d", p.KC, p.MC, p.NC)
	add(p.PackA, "pack-a")
	add(p.ColumnsA, "columns-a")
	add(p.PackB, "pack-b")
	add(p.Swap, "swap")
	add(p.Down, "down")
	add(p.RowsFirst, "rows-first")
	add(p.Prefetch != 0, "prefetch=%d", p.Prefetch)
	add(p.PrefetchA != 0, "prefetch-a=%d", p.PrefetchA)
	add(p.NoPrefetchC, "no-prefetch-c")
	add(p.Lookahead, "lookahead")
	add(p.Share, "share")
	add(true, "threads=%d", p.Threads)
	add(p.Threads > 1, "split=%v tasks=%d", p.Split, p.Tasks)
	add(p.Across != 0, "across=%d", p.Across)
	return strings.Join(words, " ")
}
