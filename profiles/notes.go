package profiles

import (
	"slices"
	"strings"
	"unicode"
)

const (
	maxNotes     = 64
	maxNoteRunes = 500
	// moreNotes starts with a bracket, so that it sorts before the notes that are left out.
	moreNotes = "(there were more notes than a profile keeps)"
)

// tidyNotes sorts notes, drops repeats, and makes them short and safe to show. It refuses nothing,
// because a note, which may quote a file's name, must not cost the results of a tuning run.
func tidyNotes(notes []string) (tidy []string) {
	for _, note := range notes {
		words := strings.FieldsFunc(note, func(r rune) bool { return unicode.IsControl(r) || unicode.IsSpace(r) })
		runes := []rune(strings.Join(words, " "))
		if len(runes) > maxNoteRunes {
			runes = append(runes[:maxNoteRunes-1], '…')
		}
		if len(runes) > 0 {
			tidy = append(tidy, string(runes))
		}
	}
	slices.Sort(tidy)
	tidy = slices.Compact(tidy)
	if len(tidy) > maxNotes {
		if i, found := slices.BinarySearch(tidy, moreNotes); !found {
			tidy = slices.Insert(tidy, min(i, maxNotes-1), moreNotes)
		}
		tidy = tidy[:maxNotes]
	}
	return tidy
}
