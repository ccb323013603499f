package workload

import (
	"cmp"
	"slices"

	"github.com/autotune/autotune/profiles"
)

// A decoder attends to a whole number of spans of its cache and masks the rest, so that its products have few shapes.
const (
	attentionSpan = 128
	mostSpans     = 8
)

// attention describes that of some like layers of a decoder.
type attention struct {
	attentionSizes
	layers int
}

// attentionSizes are those of one layer. Several heads of queries may share one of keys and values.
type attentionSizes struct {
	heads, sharedHeads int
	keySize, valueSize int
	// A layer sees the whole context or, if it has a window, only so many of the latest positions.
	context, window int
}

// attentionOf returns one for each kind of layer that attends.
func attentionOf(keys ggufKeys) (kinds []attention) {
	heads, sharedHeads := keys.sizes("attention.head_count"), keys.sizes("attention.head_count_kv")
	if sharedHeads == nil {
		sharedHeads = heads
	}
	// The other layers of a hybrid model are recurrent. It either gives them no heads, or states an interval.
	interval := max(keys.size("full_attention_interval"), 1)
	for layer := interval - 1; layer < min(keys.size("block_count"), mostLayers); layer += interval {
		s := attentionSizes{heads: heads.at(layer), sharedHeads: sharedHeads.at(layer), context: keys.size("context_length")}
		if s.heads == 0 || s.sharedHeads == 0 {
			continue
		}
		s.keySize = cmp.Or(keys.size("attention.key_length"), keys.size("embedding_length")/s.heads)
		s.valueSize = cmp.Or(keys.size("attention.value_length"), s.keySize)
		if hasWindow(keys, layer) {
			s.window = keys.size("attention.sliding_window")
			s.keySize = cmp.Or(keys.size("attention.key_length_swa"), s.keySize)
			s.valueSize = cmp.Or(keys.size("attention.value_length_swa"), s.valueSize)
		}
		if i := slices.IndexFunc(kinds, func(a attention) bool { return a.attentionSizes == s }); i >= 0 {
			kinds[i].layers++
		} else {
			kinds = append(kinds, attention{s, 1})
		}
	}
	return kinds
}

// hasWindow reads the pattern of sliding windows: a list, or the period whose last layer alone has none.
func hasWindow(keys ggufKeys, layer int) bool {
	switch pattern := keys.value("attention.sliding_window_pattern").(type) {
	case []bool:
		return layer < len(pattern) && pattern[layer]
	case int64:
		return pattern > 0 && int64(layer+1)%pattern != 0
	}
	return false
}

// addTo adds the products of one pass over a cache of float16, as examples/llama makes them: a batch over the
// shared heads, each with the rows of all its queries. The layers are dealt out over the lengths of the cache,
// each of which gets at least one.
func (a attention) addTo(t *tally, rows int) {
	if min(a.keySize, a.valueSize) < 1 || a.heads%a.sharedHeads != 0 {
		return
	}
	first := (rows-1)/attentionSpan + 1
	longest := cmp.Or(a.context, maxSize)
	if a.window > 0 && a.window < longest-rows {
		longest = a.window + rows - 1
	}
	spans := min(max((longest-1)/attentionSpan+2-first, 0), mostSpans)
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
