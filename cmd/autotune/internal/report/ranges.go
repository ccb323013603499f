package report

import (
	"fmt"

	"github.com/autotune/autotune/tuner/workload"
)

// mostRanges is how many of a workload's are printed.
const mostRanges = 20

// addRanges adds a table of where a workload's time goes. heaviest gives the further cells of a range's row, from the
// place of the item that takes the most of its time.
func (d *document) addRanges(items []workload.Item, seconds []float64, columns []string, heaviest func(item int) []any) {
	groups := workload.ByRange(items, seconds)
	t := newTable(append([]string{"of the time", "range", "calls"}, columns...)...)
	for _, g := range groups[:min(mostRanges, len(groups))] {
		t.Row(append([]any{percent(g.Share), g.Range, g.Calls}, heaviest(g.Items[0])...)...)
	}
	d.table(t)
	if len(groups) > mostRanges {
		var rest float64
		for _, g := range groups[mostRanges:] {
			rest += g.Share
		}
		d.paragraph(fmt.Sprintf("%d more take %s of the time together.", len(groups)-mostRanges, percent(rest)))
	}
	if len(items) > min(len(groups), mostRanges) {
		d.paragraph(fmt.Sprintf("A row describes the problem that takes the most time in its range; --json lists all %d.", len(items)))
	}
}
