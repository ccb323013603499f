package profiles

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Encode returns the bundle as a profile file. Equal bundles give equal bytes, whatever order they
// were built in. It fails rather than return a file that [Parse] would refuse.
func (b *Bundle) Encode() ([]byte, error) {
	data, err := encode(combine(b))
	if err == nil {
		_, err = parse("", data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write the profile: %w", err)
	}
	return data, nil
}

func encode(b *Bundle) ([]byte, error) {
	type profile struct {
		CPU    CPU      `json:"cpu"`
		Plans  []Entry  `json:"plans"`
		Models []Model  `json:"models"`
		Notes  []string `json:"notes"`
	}
	var profiles []profile
	for _, p := range b.Profiles {
		for _, m := range p.Models {
			if err := m.Check(); err != nil { // unlike json, it says which cost is NaN
				return nil, fmt.Errorf("%s: %w", m.Label(), err)
			}
		}
		profiles = append(profiles, profile{p.CPU, notNull(p.Entries), notNull(p.Models), notNull(p.Notes)})
	}
	text, err := json.Marshal(struct {
		Version  int       `json:"version"`
		Profiles []profile `json:"profiles"`
	}{version, notNull(profiles)})
	if err != nil {
		return nil, err
	}
	return []byte(indent(text) + "\n"), nil
}

// notNull makes json write a nil list as [].
func notNull[T any](list []T) []T { return append([]T{}, list...) }

// multiline names the fields whose values get a line for each of their parts. Any other field takes one line.
var multiline = []string{"profiles", "cpu", "plans", "models", "costs", "notes"}

// indent lays out what [json.Marshal] returned, so that a diff shows which field changed.
func indent(text []byte) string {
	var lines []string
	d := newDecoder(text)
	next := func() (value json.RawMessage) {
		_ = d.Decode(&value) // text is valid, so nothing here fails
		return value
	}
	switch text[0] {
	case '[':
		_ = d.array(func() error {
			lines = append(lines, indent(next()))
			return nil
		})
	case '{':
		_ = d.object(func(name string) error {
			value := next()
			if slices.Contains(multiline, name) {
				value = []byte(indent(value))
			}
			quoted, _ := json.Marshal(name)
			lines = append(lines, fmt.Sprintf("%s: %s", quoted, value))
			return nil
		})
	}
	if lines == nil {
		return string(text)
	}
	body := strings.ReplaceAll(strings.Join(lines, ",\n"), "\n", "\n  ")
	return fmt.Sprintf("%c\n  %s\n%c", text[0], body, text[len(text)-1])
}

// MarshalJSON returns the entry as a profile file spells it.
func (e Entry) MarshalJSON() ([]byte, error) {
	type fields Entry
	type kindFirst struct { // outer fields hide embedded ones, which only changes the order
		Op   Op   `json:"op"`
		Type Type `json:"type"`
		Problem
	}
	return json.Marshal(struct {
		Problem kindFirst `json:"problem"`
		fields
	}{kindFirst{e.Problem.Op, e.Problem.Type, e.Problem}, fields(e)})
}
