package loops

// An event is something that the loops do and the cost model counts.
type event uint8

const (
	blockEvent    event = iota // a cache block
	assemblyEvent              // a call of a micro-kernel
	tileEvent                  // a tile, for each chain
	copyEvent                  // an element that is packed, or moved into or out of a staged C
	widenEvent                 // a 16-bit value that is widened
	carryEvent                 // a sum of a block that is shallower than a chain
	events
)

// A tally counts the events of a call on one thread. Only tests set one, to hold the cost model to the loops.
type tally [events]int

func (t *tally) add(e event, count int) {
	if t != nil {
		t[e] += count
	}
}
