package jsondoc

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Fields holds members of an object as text, by name.
type Fields map[string]string

// Add stores a field. Of two values it keeps the greater, so that their order does not matter.
func (f *Fields) Add(name, text string) {
	if *f == nil {
		*f = Fields{}
	}
	(*f)[name] = max(text, (*f)[name])
}

// Object lays out the given lines and then the fields, sorted by name.
func (f Fields) Object(lines ...string) string {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		lines = append(lines, field(name, f[name]))
	}
	return block("{", lines, "}")
}

// Array lays out items one below another.
func Array(items []string) string { return block("[", items, "]") }

// FieldPerLine lays a valid object of one line out so that a diff shows which field changed.
func FieldPerLine(object []byte) string {
	var lines []string
	w := Walk(object)
	_ = w.Object(func(name string) error { // it is valid
		var text json.RawMessage
		err := w.Decode(&text)
		lines = append(lines, field(name, string(text)))
		return err
	})
	return block("{", lines, "}")
}

func field(name, value string) string {
	quoted, _ := json.Marshal(name) // a string always marshals
	return fmt.Sprintf("%s: %s", quoted, value)
}

// block indents items between brackets.
func block(open string, items []string, end string) string {
	if len(items) == 0 {
		return open + end
	}
	return open + strings.ReplaceAll("\n"+strings.Join(items, ",\n"), "\n", "\n  ") + "\n" + end
}
