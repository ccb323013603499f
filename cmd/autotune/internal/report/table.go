package report

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Table is text in aligned columns. A column that starts every cell with a digit is aligned right,
// and one with nothing in it is left out.
type Table struct {
	header []string
	rows   [][]string
}

// newTable returns a table under the given headers, which may be none.
func newTable(header ...string) *Table { return &Table{header: header} }

// Row adds a row of cells, formatted as by fmt.Sprint, and returns the table.
func (t *Table) Row(cells ...any) *Table {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = printable(fmt.Sprint(cell))
	}
	t.rows = append(t.rows, row)
	return t
}

// printable keeps a user's text from breaking a line or steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// textWidth returns the columns that text takes on a terminal.
func textWidth(text string) (columns int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Cf): // accents and joiners
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}

type column struct {
	width int
	text  bool
}

func (t *Table) columns() []column {
	var columns []column
	for _, row := range t.rows {
		for i, cell := range row {
			if i == len(columns) {
				columns = append(columns, column{text: t.header == nil})
			}
			if cell != "" {
				columns[i].width = max(columns[i].width, textWidth(cell))
				columns[i].text = columns[i].text || cell != "-" && (cell[0] < '0' || cell[0] > '9')
			}
		}
	}
	for i := range min(len(columns), len(t.header)) {
		if columns[i].width > 0 {
			columns[i].width = max(columns[i].width, textWidth(t.header[i]))
		}
	}
	return columns
}

// String lays out the table. One without rows is empty.
func (t *Table) String() string {
	columns, rows := t.columns(), t.rows
	if t.header != nil && rows != nil {
		rows = append([][]string{t.header}, rows...)
	}
	var out strings.Builder
	for _, row := range rows {
		var cells []string
		for i, cell := range row[:min(len(row), len(columns))] {
			switch padding := strings.Repeat(" ", max(0, columns[i].width-textWidth(cell))); {
			case columns[i].width == 0:
			case columns[i].text:
				cells = append(cells, cell+padding)
			default:
				cells = append(cells, padding+cell)
			}
		}
		out.WriteString(strings.TrimRight(strings.Join(cells, "  "), " ") + "\n")
	}
	return out.String()
}

// when returns a cell's text if the condition holds, and else an empty cell.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
