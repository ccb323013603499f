package workload

import (
	"cmp"

	"github.com/autotune/autotune/profiles"
)

// A decoder attends to a whole number of spans of its cache and masks the rest, so that its products have few shapes.
const (
	attentionSpan = 128
	mostSpans     = 8
)

// attention describes that of a decoder. Several heads of queries may share one of keys and values.
type attention struct {
	layers, heads, sharedHeads  int
	keySize, valueSize, context int
}

// addTo adds the products of one pass over a cache of float16, as examples/llama makes them: a batch over the
// shared heads, each with the rows of all its queries. The layers are dealt out over the lengths of the cache,
// each of which gets at least one.
func (a attention) addTo(t *tally, rows int) {
	if min(a.layers, a.keySize, a.valueSize) < 1 || a.heads%a.sharedHeads != 0 {
		return
	}
	first := (rows-1)/attentionSpan + 1
	spans := min(max((cmp.Or(a.context, maxSize)-1)/attentionSpan+2-first, 0), mostSpans)
	m := clampedProduct(rows, a.heads/a.sharedHeads)
	for i := range spans {
		length := clampedProduct(first+i, attentionSpan)
		for _, item := range []Item{
			dense(profiles.F16, m, length, a.keySize, "NT", "attention scores"),
			dense(profiles.F16, m, a.valueSize, length, "NN", "attention values"),
		} {
			item.Cache = profiles.ColdWeights
			if a.sharedHeads > 1 {
				item.Problem.Op, item.Problem.Batch = profiles.BatchMatMul, a.sharedHeads
			}
			t.add(item.times(int64(max((a.layers+spans-1-i)/spans, 1))))
		}
	}
}
