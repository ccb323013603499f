package audit

import (
	"fmt"
	"slices"

	"github.com/autotune/autotune/profiles"
)

// Overlaps names the entries of a profile that lose some or all of their shapes to an entry with another plan.
// It leaves out exact sizes within a range, which are meant to come first.
func Overlaps(p *profiles.Profile) (notes []string) {
	const mostNamed = 10
	type rivalry struct {
		problem     profiles.Problem
		threadLimit int
	}
	earlier, count := map[rivalry][]profiles.Entry{}, 0
	for _, e := range slices.SortedFunc(slices.Values(p.Entries), profiles.ComparePrecedence) {
		own, key := e.Range(), rivalry{e.Problem, e.ThreadLimit}
		if !own.Exact() {
			key.problem = e.Problem.Unsized()
		}
		first := slices.IndexFunc(earlier[key], func(rival profiles.Entry) bool {
			return rival.Range().Overlaps(own) && rival.Choice() != e.Choice()
		})
		earlier[key] = append(earlier[key], e)
		if first < 0 {
			continue
		}
		count++
		if count <= mostNamed {
			notes = append(notes, overlapNote(earlier[key][first], e))
		}
	}
	if count > mostNamed {
		notes = append(notes, fmt.Sprintf("in all, %d entries overlap one that comes first", count))
	}
	return notes
}

func overlapNote(first, second profiles.Entry) string {
	if first.Range().Covers(second.Range()) {
		return fmt.Sprintf("%s, lies within %v, which comes first", second.Label(), first.Range())
	}
	return fmt.Sprintf("%s, overlaps %v, which serves the shapes that they share", second.Label(), first.Range())
}
