package measure

import (
	"math"
	"math/rand/v2"
	"sync"
	"unsafe"

	"github.com/autotune/autotune/kernels"
)

const (
	pageBytes = 4096
	lineBytes = 64
	// arenaBytes is the most that an arena keeps for other problems than the present one.
	arenaBytes = 1 << 30
)

// slackBytes is how far an operand can move. Unless memory is short, it spans more pages than a TLB holds.
var slackBytes = sync.OnceValue(func() int { return int(min(16<<20, MemoryLimit()/64)) })

// An Arena holds the operands of many problems, so that building them again costs nothing. They share
// their memory, results included, and have room to move between samples. The zero value is ready for
// use by one goroutine.
type Arena struct {
	memory  map[patternKey][]byte
	weights map[layout]*kernels.Weights
}

func (a *Arena) has(key patternKey, l layout) bool {
	return a != nil && float64(len(a.memory[key])) >= math.Round(l.bytes())+float64(slackBytes())
}

func (a *Arena) hasWeights(l layout) bool { return a != nil && a.weights[l] != nil }

// makeRoom empties the arena if so many more bytes would make it too large.
func (a *Arena) makeRoom(bytes int64) {
	if a == nil || bytes == 0 {
		return
	}
	held := int64(0)
	for _, memory := range a.memory {
		held += int64(len(memory))
	}
	for _, w := range a.weights {
		held += int64(w.Bytes())
	}
	if a.memory == nil || held+bytes > min(arenaBytes, (held+MemoryLimit())/2) {
		a.memory, a.weights = map[patternKey][]byte{}, map[layout]*kernels.Weights{}
	}
}

// operand returns one that starts on a page boundary. Without an arena it has no room to move.
func (a *Arena) operand(l layout, key patternKey) (operand, error) {
	p, err := patternFor(key)
	size := int(math.Round(l.bytes()))
	switch {
	case err != nil || size == 0:
		return operand{layout: l, pattern: p}, err
	case a == nil:
		memory := filled(p, size)
		return operand{l, p, memory, memory}, nil
	case !a.has(key, l):
		a.memory[key] = filled(p, size+2*slackBytes()) // so that somewhat larger problems fit too
	}
	return operand{l, p, a.memory[key][:size], a.memory[key][:size+slackBytes()]}, nil
}

// storedWeights returns weights, and an operand that knows their values but has no memory.
func (a *Arena) storedWeights(l layout, key patternKey) (operand, *kernels.Weights, error) {
	p, err := patternFor(key)
	switch {
	case err != nil:
		return operand{}, nil, err
	case a.hasWeights(l):
		return operand{layout: l, pattern: p}, a.weights[l], nil
	}
	w, err := kernels.NewWeights(l.values, l.rows, l.cols, filled(p, int(math.Round(l.bytes()))))
	if a != nil {
		a.weights[l] = w
	}
	return operand{layout: l, pattern: p}, w, err
}

func filled(p *pattern, size int) []byte {
	memory := make([]byte, size+pageBytes)
	skip := int(-uintptr(unsafe.Pointer(&memory[0])) % pageBytes)
	memory = memory[skip : skip+size : skip+size]
	p.fill(memory)
	return memory
}

// moved returns the operands at other places, where their values differ but their sizes do not. Where they
// lie within a page can favour a plan by a tenth, so plans that are compared draw that from equal sources. Half
// of the time they start on pages, as large slices from make do, and otherwise on any cache line.
func (o *Operands) moved(within *rand.Rand) *Operands {
	moved, aligned := *o, within.IntN(2)
	for _, x := range []*operand{&moved.a, &moved.b, &moved.c} {
		if pages := (len(x.room) - len(x.data)) / pageBytes; pages > 0 {
			x.data = x.room[pageBytes*rand.IntN(pages)+(1-aligned)*lineBytes*within.IntN(pageBytes/lineBytes):][:len(x.data)]
		}
	}
	return &moved
}

// placements returns a source for [Operands.moved], which starts the same each time.
func (o *Operands) placements() *rand.Rand { return rand.New(rand.NewPCG(o.seed, 0)) }
