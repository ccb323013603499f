package profiles

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/autotune/autotune/profiles/internal/jsondoc"
)

// Encode returns the bundle as a profile file. Equal bundles give equal bytes, whatever order they
// were built in. It fails rather than return a file that [Parse] would refuse.
func (b *Bundle) Encode() ([]byte, error) {
	b = combine(b)
	profiles := make([]string, len(b.Profiles))
	for i, p := range b.Profiles {
		var err error
		if profiles[i], err = p.encode(); err != nil {
			return nil, fmt.Errorf("cannot write the profile: %w", err)
		}
	}
	data := []byte(b.unknown.Object(fmt.Sprintf(`"version": %d`, version), `"profiles": `+jsondoc.Array(profiles)) + "\n")
	if _, err := parse("", data); err != nil {
		return nil, fmt.Errorf("cannot write the profile: %w", err)
	}
	return data, nil
}

func (p *Profile) encode() (string, error) {
	var entries []string
	for _, e := range p.Entries {
		text, err := e.MarshalJSON()
		if err != nil {
			return "", fmt.Errorf("%s: %w", e.Label(), err)
		}
		entries = append(entries, jsondoc.FieldPerLine(text))
	}
	for _, text := range p.unknownEntries {
		entries = append(entries, jsondoc.FieldPerLine([]byte(text)))
	}
	fields := maps.Clone(p.unknown)
	for _, m := range p.Models {
		text, err := m.MarshalJSON()
		if err := cmp.Or(m.Check(), err); err != nil {
			return "", fmt.Errorf("%s: %w", m.Label(), err)
		}
		fields.Add(m.field(), string(text))
	}
	for _, note := range p.Notes {
		text, _ := json.Marshal(note) // a string always marshals
		fields.Add(noteField(note), string(text))
	}
	cpu, err := p.cpuText.Marshal(p.CPU)
	return fields.Object(`"cpu": `+jsondoc.FieldPerLine(cpu), `"plans": `+jsondoc.Array(entries)), err
}

// MarshalJSON returns the entry as a profile file spells it.
func (e Entry) MarshalJSON() ([]byte, error) {
	type fields Entry
	type kindFirst struct { // outer fields hide embedded ones, which only changes the order
		Op   Op   `json:"op"`
		Type Type `json:"type"`
		Problem
	}
	return e.text.Marshal(struct {
		Problem kindFirst `json:"problem"`
		fields
	}{kindFirst{e.Problem.Op, e.Problem.Type, e.Problem}, fields(e)})
}
