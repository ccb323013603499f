// Package workload says what to tune or time: problems, each with a count and a cache state.
//
// [Load] takes the name of a built-in suite or a file, and tells the kinds of file apart by their
// first bytes. A shape list or a record file gives its problems directly. A GGUF, safetensors or
// whisper.cpp model gives the products of one pass through the model, worked out from its headers
// alone. [Draw] gives random problems.
//
// Loading allocates no operands. It refuses a shape list over 256 MiB or 4 million rows, and a
// GGUF header over 64 MiB. A problem's operands may take 8 GiB. What cannot be run is an error in
// a shape list, which the user can edit; in a model or a record it is listed in the notes.
package workload

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/autotune/autotune/profiles"
)

// Limits on what is loaded.
const (
	maxListBytes    = 256 << 20
	maxLineBytes    = 1 << 16
	maxItems        = 4_000_000
	maxTensors      = 1 << 20 // in all the files of a model
	maxSize         = math.MaxInt32
	maxCount        = 1 << 53
	maxBatches      = 16
	maxOperandBytes = min(8<<30, math.MaxInt) // of one problem
)

// Workload is a list of problems to tune or time.
type Workload struct {
	// Name is the suite, file or shape that the workload came from.
	Name string
	// Items are in the order of their source. A shape list or a suite may have a problem twice.
	Items []Item
	// Notes tell the user what was passed over or assumed, a sentence each.
	Notes []string

	// Total, if not empty, says what the items' times add up to when multiplied by their counts.
	Total string

	usesBatches bool
}

// Item is one problem of a workload.
type Item struct {
	Problem profiles.Problem
	// Count is how often the workload makes the call. It is at least 1.
	Count int64
	// Cache is the state of the operands when a call starts. CacheKnown says that the user named it.
	// Otherwise it is a guess, and a plan must also hold in the opposite state.
	Cache      profiles.CacheState
	CacheKnown bool
	// Label says where the problem comes from. It may be empty, and may be a user's text.
	Label string

	// Scale, Bias and ReLU say which steps are fused into a product with stored weights.
	Scale, Bias, ReLU bool
	// StrideA, StrideB and StrideC are the row strides, in elements, that a shape, a list or a record gave.
	// They are zero if none was given.
	StrideA, StrideB, StrideC int
}

// newItem returns one call of p on dense operands, in p's default cache state.
func newItem(p profiles.Problem, label string) Item {
	item := Item{Problem: p.Dense(), Count: 1, Label: label}
	if p.Op == profiles.Weights {
		item.Cache = profiles.ColdWeights
	}
	return item
}

// dense returns a product of two matrices.
func dense(t profiles.Type, m, n, k int, trans, label string) Item {
	return newItem(profiles.Problem{Type: t, M: m, N: n, K: k, TransA: trans[0] == 'T', TransB: trans[1] == 'T'}, label)
}

// weights returns the product of m rows of activations with n rows of k stored weights.
func weights(t profiles.Type, m, n, k int, label string) Item {
	return newItem(profiles.Problem{Op: profiles.Weights, Type: t, M: m, N: n, K: k, TransB: true}, label)
}

// Shape returns the item's problem with its strides.
func (item Item) Shape() profiles.Shape {
	return profiles.ShapeOf(item.Problem, item.StrideA, item.StrideB, item.StrideC)
}

// times returns the item with a count.
func (item Item) times(count int64) Item {
	item.Count = count
	return item
}

// printable returns text from a file on one line, with nothing that a terminal would act on.
func printable(text string) string {
	isBlank := func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), isBlank), " ")
}

// States returns the item's cache state and then, unless that is known, the opposite one.
func (item Item) States() []profiles.CacheState {
	if item.CacheKnown {
		return []profiles.CacheState{item.Cache}
	}
	return []profiles.CacheState{item.Cache, item.Cache.Opposite()}
}

// SetCache names the cache state of every item.
func (w *Workload) SetCache(state profiles.CacheState) {
	for i := range w.Items {
		w.Items[i].Cache, w.Items[i].CacheKnown = state, true
	}
}

// SetFastMath makes every product a call on an engine with FastMath.
func (w *Workload) SetFastMath() {
	for i := range w.Items {
		w.Items[i].Problem = w.Items[i].Problem.WithFastMath()
	}
}

func (w *Workload) notef(format string, args ...any) {
	w.Notes = append(w.Notes, fmt.Sprintf(format, args...))
}

// noteOnce adds a note that many rows may give. It looks at the latest only, to stay linear.
func (w *Workload) noteOnce(note string) {
	if !slices.Contains(w.Notes[max(len(w.Notes)-16, 0):], note) {
		w.Notes = append(w.Notes, note)
	}
}

var errTooLarge = fmt.Errorf("the limit is %.0f GiB", float64(maxOperandBytes)/(1<<30))

// check returns an error if the item cannot be run, or its operands are past the limit.
func (item Item) check() error {
	p := item.Problem
	if min(p.M, p.N, p.K) < 1 {
		return fmt.Errorf("%v has a size below 1", p)
	}
	if block, _ := p.Type.Block(); p.K%block != 0 {
		return fmt.Errorf("%v needs K to be a multiple of %d, got %d", p.Type, block, p.K)
	}
	if bytes := item.operandBytes(); bytes > maxOperandBytes {
		return fmt.Errorf("%v needs %.4g GiB for its operands; %w", p, bytes/(1<<30), errTooLarge)
	}
	return nil
}

// operandBytes returns the size of the item's operands, as a float so that it cannot overflow.
func (item Item) operandBytes() float64 {
	p := item.Problem
	m, n, k := float64(p.M), float64(p.N), float64(p.K)
	values, bytes := p.Type.Block()
	size := float64(bytes) / float64(values)
	switch p.Op {
	case profiles.Weights:
		return (m*k+m*n)*4 + n*k*size
	case profiles.ReLUInPlace:
		return n * size
	case profiles.ReLU:
		return 2 * n * size
	case profiles.ReLUGradient:
		return 3 * n * size
	}
	strides, shared := [3]int{item.StrideA, item.StrideB, item.StrideC}, [3]bool{p.SharedA, p.SharedB}
	var total float64
	for i := range strides {
		rows, cols := p.Stored(i)
		copies := max(p.Batch, 1)
		if shared[i] {
			copies = 1
		}
		total += float64(copies) * float64(rows) * float64(max(cols, strides[i])) * float64(p.Sizes()[i])
	}
	return total
}
