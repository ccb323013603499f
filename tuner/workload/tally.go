package workload

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/autotune/autotune/profiles"
)

// A tally builds a workload from calls that a user cannot edit: those of a model or a record.
// It adds up the calls of each shape. What cannot be run it lists, and goes on.
type tally struct {
	items      []Item
	index      map[profiles.Shape]int
	passedOver map[string][]string // names, by reason

	// repeats multiplies the counts of the calls that are added.
	repeats int64

	allOps    float64
	lackedOps map[string]float64 // by reason
}

func newTally() *tally {
	return &tally{repeats: 1, index: map[profiles.Shape]int{}, passedOver: map[string][]string{}, lackedOps: map[string]float64{}}
}

func (t *tally) add(item Item) {
	item.Count = min(item.Count, math.MaxInt64/t.repeats) * t.repeats
	t.allOps += float64(item.Count) * item.Problem.Flops()
	if err := item.check(); err != nil {
		t.passOver(cmp.Or(item.Label, "a problem"), err.Error())
		return
	}
	i, ok := t.index[item.Shape()]
	if !ok {
		t.index[item.Shape()] = len(t.items)
		t.items = append(t.items, item)
		return
	}
	sum := &t.items[i]
	sum.Count += min(item.Count, math.MaxInt64-sum.Count)
	const longLabel = 60
	switch {
	case slices.Contains(strings.Split(sum.Label, ", "), item.Label):
	case len(sum.Label) < longLabel:
		sum.Label += ", " + item.Label
	case !strings.HasSuffix(sum.Label, "…"):
		sum.Label += ", …"
	}
}

func (t *tally) passOver(name, reason string) {
	t.passedOver[reason] = append(t.passedOver[reason], name)
}

// lack counts the work of a product whose weights are of a type without kernels.
func (t *tally) lack(item Item, typ string) {
	reason, ops := lackReason(typ), float64(t.repeats)*float64(item.Count)*item.Problem.Flops()
	t.allOps += ops
	t.lackedOps[reason] += ops
}

func lackReason(typ string) string { return "no kernels for " + typ }

func (t *tally) workload() Workload {
	w := Workload{Items: t.items}
	for _, reason := range slices.Sorted(maps.Keys(t.passedOver)) {
		share := ""
		if ops, ok := t.lackedOps[reason]; ok {
			share = fmt.Sprintf(", which has %.3g%% of the operations", 100*ops/t.allOps)
		}
		w.notef("passed over %s: %s%s", listNames(t.passedOver[reason]), reason, share)
	}
	return w
}

// listNames returns each name once, with the number of times it occurs: "attn_v (32), output".
func listNames(names []string) string {
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	list := slices.Sorted(maps.Keys(counts))
	const most = 20
	if len(list) > most+1 {
		list = append(list[:most], fmt.Sprintf("and %d more", len(list)-most))
	}
	for i, name := range list {
		if counts[name] > 1 {
			list[i] = fmt.Sprintf("%s (%d)", name, counts[name])
		}
	}
	return strings.Join(list, ", ")
}
