package profiles

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var errTooLarge = fmt.Errorf("larger than the limit of %d MiB", maxFileBytes>>20)

// An unsupportedError refuses a file that need not be damaged.
type unsupportedError string

func (e unsupportedError) Error() string      { return string(e) }
func (unsupportedError) Is(target error) bool { return target == errors.ErrUnsupported }

// Parse reads the content of a profile file. source names it in errors and in [Entry.Source].
//
// It reads a file whole or not at all. Bad syntax or a number out of bounds is an error. So is a later
// version of the format, or an unknown field or name, and that error matches [errors.ErrUnsupported].
func Parse(source string, data []byte) (*Bundle, error) {
	b, err := parse(source, data)
	if err != nil {
		return nil, fmt.Errorf("profile %s: %w", source, err)
	}
	return combine(b), nil
}

func parse(source string, data []byte) (*Bundle, error) {
	if len(data) > maxFileBytes {
		return nil, errTooLarge
	}
	data = toUTF8(data)
	found, err := readVersion(data)
	if err != nil {
		return nil, err
	}
	p := parser{decoder: newDecoder(data), source: source, version: found}
	b, err := p.bundle()
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", lineAt(data, p.InputOffset()), err)
	}
	return b, nil
}

// toUTF8 undoes what Windows editors and shells do to a file: a byte order mark, or UTF-16.
func toUTF8(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // what is no text becomes U+FFFD
	return text
}

// readVersion checks that data is JSON of a known version. It is a pass of its own, because the version
// may come last, and a later format may have any shape.
func readVersion(data []byte) (int, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return 0, errors.New("the file is empty")
	}
	var head struct{ Version float64 }
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &head)); ok {
		return 0, fmt.Errorf("line %d: truncated or not JSON: %w", lineAt(data, syntax.Offset), syntax)
	}
	switch {
	case head.Version < 1:
		return 0, errors.New(`not a profile: it has no "version" number of 1 or more`)
	case head.Version > version:
		return 0, unsupportedError(fmt.Sprintf(
			"written by a newer release of autotune: the format is version %v, and this release reads up to version %d", head.Version, version))
	}
	return int(head.Version), nil
}

func lineAt(data []byte, offset int64) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }

// parser reads a file within the bounds of the format.
type parser struct {
	decoder
	source  string
	version int
	items   int
}

func (p *parser) bundle() (*Bundle, error) {
	b, listed := new(Bundle), false
	err := p.object(func(name string) error {
		switch name {
		case "version":
			return p.Decode(new(float64))
		case "profiles":
			listed = true
			return p.array(func() error { return p.profile(b) })
		}
		return unknownField(name)
	})
	if err == nil && !listed {
		err = errors.New(`not a profile: it has no "profiles" list`)
	}
	return b, err
}

func (p *parser) profile(b *Bundle) error {
	if len(b.Profiles) == maxProfiles {
		return fmt.Errorf("more than the limit of %d profiles", maxProfiles)
	}
	profile := new(Profile)
	b.Profiles = append(b.Profiles, profile)
	err := p.object(func(name string) error {
		switch {
		case name == "cpu":
			return p.cpu(profile)
		case name == "plans":
			return p.array(func() error { return p.entry(profile) })
		case name == "models":
			return p.array(func() error { return p.model(profile) })
		case name == "notes":
			return p.array(func() error { return p.note(profile) })
		case p.version == 1:
			return p.format1Field(profile, name)
		}
		return unknownField(name)
	})
	if err == nil && profile.CPU.Arch == "" {
		err = errors.New(`a profile has no "cpu"`)
	}
	return err
}

func unknownField(name string) error {
	return unsupportedError(fmt.Sprintf("unknown field %.128q", name))
}

func (p *parser) cpu(profile *Profile) error {
	err := p.value(&profile.CPU)
	if err := cmp.Or(err, checkCPU(profile.CPU)); err != nil {
		return fmt.Errorf("cpu: %w", err)
	}
	return nil
}

func (p *parser) entry(profile *Profile) error {
	const missing = math.MaxUint8 // since zero is a matmul of float32
	e := Entry{Problem: Problem{Op: missing, Type: missing}, Source: p.source}
	if err := p.value(&e); err != nil {
		return err
	}
	if e.Problem.Op == missing || e.Problem.Type == missing {
		return errors.New(`an entry's problem needs both "op" and "type"`)
	}
	if err := e.Check(); err != nil {
		return fmt.Errorf("%s: %w", e.Label(), err)
	}
	profile.Entries = append(profile.Entries, e)
	return nil
}

func (p *parser) model(profile *Profile) error {
	m := Model{Source: p.source}
	if err := p.value(&m); err != nil {
		return fmt.Errorf("cost model: %w", err)
	}
	if p.version < 3 {
		m.Costs = renameCosts(m.Costs)
	}
	if err := m.Check(); err != nil {
		return fmt.Errorf("%s: %w", m.Label(), err)
	}
	profile.Models = append(profile.Models, m)
	return nil
}

func (p *parser) note(profile *Profile) error {
	var note string
	if err := p.value(&note); err != nil {
		return fmt.Errorf("note: %w", err)
	}
	profile.Notes = append(profile.Notes, note)
	return nil
}

// value reads the next value into v. White space does not count towards its size, so that a file which
// a formatter has indented is within the bounds if the original was.
func (p *parser) value(v any) error {
	var text json.RawMessage
	if err := p.Decode(&text); err != nil {
		return err
	}
	var line bytes.Buffer
	_ = json.Compact(&line, text) // it is valid
	p.items++
	switch {
	case p.items > maxItems:
		return fmt.Errorf("more than the limit of %d entries, models and notes", maxItems)
	case line.Len() > maxValueBytes:
		return fmt.Errorf("a value is larger than the limit of %d KiB", maxValueBytes>>10)
	}
	return unmarshalStrict(line.Bytes(), v)
}
