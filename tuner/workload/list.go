package workload

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// readList reads a shape list: a table under a header, or one shape a line.
func readList(text string) (Workload, error) {
	t, err := splitLines(text)
	if err != nil {
		return Workload{}, err
	}
	w := Workload{Items: make([]Item, 0, len(t.lines)), Notes: t.notes}
	if start, separator, ok := t.findHeader(); ok {
		for _, title := range t.lines[:start] {
			w.notef("passed over line %d, above the header: %.60q", title.number, title.text)
		}
		err = w.addTable(t.lines[start:], separator)
	} else {
		err = w.addShapes(t.lines)
	}
	if err != nil {
		return Workload{}, err
	}
	return w, nil
}

var looksNumeric = regexp.MustCompile(`^[\s"]*\d+\s*[xX×*,;\s]\s*\d`)

// findHeader returns the index of the header, which may follow a title but not a shape.
func (t *listText) findHeader() (start int, separator rune, ok bool) {
	const maxTitleLines = 20
	for i, l := range t.lines {
		if separator, ok := headerSeparator(l.text); ok {
			return i, separator, true
		}
		if i == maxTitleLines || len(bareSizes(l.text)) == 3 && looksNumeric.MatchString(l.text) {
			break
		}
	}
	separator, ok = t.restoreHeader()
	return 0, separator, ok
}

// restoreHeader puts the comment back as a header if it names each cell of the first row, as NumPy and
// gnuplot write one. Otherwise the rows under "# n,m,k" would be read as m, n and k.
func (t *listText) restoreHeader() (separator rune, ok bool) {
	own, ok := headerSeparator(t.comment.text)
	if !ok || len(t.lines) == 0 {
		return 0, false
	}
	headings, first := splitRow(t.comment.text, own), t.lines[0].text
	var meanings []column
	for _, heading := range headings {
		if meaning := meaningOf(heading); meaning != unread {
			meanings = append(meanings, meaning)
		}
	}
	if slices.Contains(meanings, shapeColumn) ||
		slices.Equal(meanings, []column{mColumn, nColumn, kColumn}) && len(bareSizes(first)) == 3 {
		return 0, false // prose, or what a list without a header means anyway
	}
	for _, separator := range separators {
		if len(splitRow(first, separator)) == len(headings) {
			t.comment.text = strings.Join(headings, string(separator))
			t.lines = slices.Insert(t.lines, 0, t.comment)
			return separator, true
		}
	}
	return 0, false
}

// addShapes reads a list without a header.
func (w *Workload) addShapes(lines []line) error {
	for _, l := range lines {
		text, label, _ := strings.Cut(l.text, "#")
		r := row{labelColumn: cmp.Or(l.label, label)}
		text, err := r.cutOptions(strings.ReplaceAll(text, `"`, ""))
		sizes := bareSizes(text)
		if len(sizes) != 3 {
			return fmt.Errorf("line %d: %.60q is neither MxNxK nor a header with the columns m, n and k", l.number, l.text)
		}
		if err == nil {
			err = w.addRow(r, sizes)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", l.number, err)
		}
	}
	return nil
}

// bareSizes splits a line such as "1x2x3 # comment", "1,2,3" or "1 2 3". It takes one kind of
// separator only, so that "1,024x64" is not read as three sizes.
func bareSizes(line string) []string {
	line, _, _ = strings.Cut(line, "#")
	line = strings.TrimSpace(strings.TrimRight(strings.ReplaceAll(line, `"`, ""), " \t,;"))
	if sizes := splitShape(line); len(sizes) > 1 {
		return sizes
	}
	for _, separator := range []string{"\t", ";", ","} {
		if strings.Contains(line, separator) {
			return strings.Split(line, separator)
		}
	}
	return strings.Fields(line)
}

// totalLabels are what people and their spreadsheets call a row of totals.
var totalLabels = []string{
	"total", "totals", "totale", "grand total", "subtotal", "sum", "summe", "somme", "gesamt", "ergebnis", "average", "合计", "合計",
}

func isTotalLabel(cell string) bool {
	return slices.Contains(totalLabels, strings.ToLower(strings.Trim(cell, " \t:")))
}

// addTable reads a list whose first line is its header.
func (w *Workload) addTable(lines []line, separator rune) error {
	var text strings.Builder
	for _, l := range lines {
		text.WriteString(l.text)
		text.WriteByte('\n')
	}
	r := newRowReader(text.String(), separator)
	r.ReuseRecord = true
	var h header
	for {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: %w", lines[bad.StartLine-1].number, bad.Err)
		}
		at, _ := r.FieldPos(0)
		switch {
		case isHeader(cells): // again, where lists were joined
			h = w.parseHeader(cells, separator)
		case slices.ContainsFunc(cells, isTotalLabel):
			w.notef("passed over line %d, which sums up other rows", lines[at-1].number)
		case slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" }):
			err = w.addCells(h, cells, lines[at-1].label)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", lines[at-1].number, err)
		}
	}
}

func newRowReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord = separator, -1
	r.TrimLeadingSpace = separator != '\t' // that would swallow the tabs of empty cells
	return r
}

// splitRow returns the cells of a line, or none if it is not a row under that separator.
func splitRow(line string, separator rune) []string {
	cells, err := newRowReader(strings.TrimRight(line, " "), separator).Read()
	if err != nil {
		return nil
	}
	return cells
}

const separators = ",;\t| "

// headerSeparator returns the separator under which line is a header, if there is one.
func headerSeparator(line string) (rune, bool) {
	for _, separator := range separators {
		if (separator == ' ' || strings.ContainsRune(line, separator)) && isHeader(splitRow(line, separator)) {
			return separator, true
		}
	}
	return 0, false
}
