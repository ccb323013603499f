// Package report renders the results of autotune's subcommands.
package report

import (
	"encoding/json"
	"io"
	"strings"
)

// A document is tables and paragraphs with a blank line between them.
type document struct{ blocks []string }

func (d *document) table(t *Table) {
	if text := t.String(); text != "" {
		d.blocks = append(d.blocks, text)
	}
}

// paragraph adds lines, if there are any.
func (d *document) paragraph(lines ...string) {
	t := newTable()
	for _, line := range lines {
		t.Row(line)
	}
	d.table(t)
}

func (d *document) write(w io.Writer) error {
	_, err := io.WriteString(w, strings.Join(d.blocks, "\n"))
	return err
}

// JSON prints a value as indented JSON.
func JSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
