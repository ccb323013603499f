package profiles

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/autotune/autotune/profiles/internal/jsondoc"
)

var (
	errEmpty    = errors.New("the file is empty")
	errTooLarge = fmt.Errorf("larger than the limit of %d MiB", maxFileBytes>>20)
	errNewer    = errors.New("written by a newer release of autotune")
)

// Parse reads the content of a profile file. source names it in errors and in [Entry.Source].
//
// Bad syntax, a number out of bounds or a newer major format is an error. Fields, types and other
// names that this release does not know are listed in PassedOver and kept for [Bundle.Encode].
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
	p := parser{source: source, data: data, Walker: jsondoc.Walk(data)}
	b, err := p.bundle()
	if err != nil {
		return nil, cmp.Or(diagnose(data), err)
	}
	return b, nil
}

// toUTF8 undoes what Windows editors and shells do to a file: a byte order mark, or UTF-16.
func toUTF8(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // what is no text becomes U+FFFD
	return text
}

// diagnose looks for a deeper cause than the place where the parser stopped: a newer format may have
// any shape. It costs two more passes, which good files are spared.
func diagnose(data []byte) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return errEmpty
	}
	var head struct{ Version float64 }
	err := json.Unmarshal(data, &head)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: truncated or not JSON: %w", lineAt(data, syntax.Offset), err)
	}
	return checkVersion(head.Version)
}

func checkVersion(found float64) error {
	switch {
	case found < 1:
		return errors.New(`not a profile: it has no "version" number of 1 or more`)
	case found >= version+1:
		return fmt.Errorf("%w: the format is version %v, and this release reads version %d", errNewer, found, version)
	}
	return nil
}

func lineAt(data []byte, offset int64) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }

// parser reads a file within the bounds of the format.
type parser struct {
	jsondoc.Walker
	source string
	data   []byte
	items  int
}

func (p *parser) bundle() (*Bundle, error) {
	b := new(Bundle)
	listed, found := false, 0.0
	err := p.Object(func(name string) error {
		switch name {
		case "version":
			return p.Decode(&found)
		case "profiles":
			listed = true
			return p.Array(func() error {
				if len(b.Profiles) == maxProfiles {
					return fmt.Errorf("more than the limit of %d profiles", maxProfiles)
				}
				profile, err := p.profile()
				b.Profiles = append(b.Profiles, profile)
				return err
			})
		}
		return p.keep(name, &b.unknown, &b.PassedOver)
	})
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", lineAt(p.data, p.InputOffset()), err)
	}
	if _, err := p.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is text after the end")
	}
	if !listed {
		return nil, errors.New(`not a profile: it has no "profiles" list`)
	}
	return b, checkVersion(found)
}

func (p *parser) profile() (*Profile, error) {
	profile := new(Profile)
	err := p.Object(func(name string) error {
		switch {
		case name == "cpu":
			return p.cpu(profile)
		case name == "plans":
			return p.Array(func() error { return p.entry(profile) })
		case numbered(name, "model_", 10):
			return p.model(profile, name)
		case numbered(name, "note_", 16):
			return p.note(profile, name)
		}
		return p.keep(name, &profile.unknown, &profile.PassedOver)
	})
	if err == nil && profile.CPU.Arch == "" {
		err = errors.New(`a profile has no "cpu"`)
	}
	return profile, err
}

// numbered reports whether name is prefix and then a number in the given base.
func numbered(name, prefix string, base int) bool {
	digits, found := strings.CutPrefix(name, prefix)
	_, err := strconv.ParseUint(digits, base, 32)
	return found && err == nil
}

func (p *parser) cpu(profile *Profile) error {
	text, err := p.value()
	if err != nil {
		return err
	}
	profile.CPU = CPU{}
	profile.cpuText, err = jsondoc.Decode(text, &profile.CPU)
	if err := cmp.Or(err, checkCPU(profile.CPU)); err != nil {
		return fmt.Errorf("cpu: %w", err)
	}
	p.passOver(profile, "cpu", profile.cpuText.Unknown)
	return nil
}

func (p *parser) entry(profile *Profile) error {
	text, err := p.value()
	if err != nil {
		return err
	}
	e := Entry{Source: p.source}
	if e.text, err = jsondoc.Decode(text, &e); errors.As(err, new(jsondoc.NameError)) {
		profile.unknownEntries = append(profile.unknownEntries, string(text))
		p.passOver(profile, "an entry", err.Error())
		return nil
	} else if err != nil {
		return err
	}
	if err := e.Check(); err != nil {
		return fmt.Errorf("%s: %w", e.Label(), err)
	}
	if e.text.Unknown != "" {
		p.passOver(profile, e.Label(), e.text.Unknown)
	}
	profile.Entries = append(profile.Entries, e)
	return nil
}

func (p *parser) model(profile *Profile, name string) error {
	text, err := p.value()
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	m := Model{Source: p.source}
	if m.text, err = jsondoc.Decode(text, &m); errors.As(err, new(jsondoc.NameError)) {
		profile.unknown.Add(name, string(text))
		p.passOver(profile, name, err.Error())
		return nil
	}
	if err == nil && m.field() != name {
		err = fmt.Errorf("thread_limit is %d, which is not the number in the field's name", m.ThreadLimit)
	}
	if err := cmp.Or(err, m.Check()); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	p.passOver(profile, name, m.text.Unknown)
	profile.Models = append(profile.Models, m)
	return nil
}

func (p *parser) note(profile *Profile, name string) error {
	text, err := p.value()
	var note string
	if err == nil {
		_, err = jsondoc.Decode(text, &note)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	profile.Notes = append(profile.Notes, note)
	return nil
}

// passOver lists the reason, if there is one.
func (p *parser) passOver(profile *Profile, what, reason string) {
	if reason != "" {
		profile.PassedOver = append(profile.PassedOver, fmt.Sprintf("%s: %s: %s", p.source, what, reason))
	}
}

// keep stores the value of an unknown field and says so.
func (p *parser) keep(name string, unknown *jsondoc.Fields, passedOver *[]string) error {
	text, err := p.value()
	if err := cmp.Or(err, checkName("a field's name", name)); err != nil {
		return err
	}
	unknown.Add(name, string(text))
	*passedOver = append(*passedOver, fmt.Sprintf("%s: unknown field %q", p.source, name))
	return nil
}

// value returns the next value unparsed. It drops white space first, so that a file which
// a formatter has indented is within the bounds if the original was.
func (p *parser) value() ([]byte, error) {
	var text json.RawMessage
	if err := p.Decode(&text); err != nil {
		return nil, err
	}
	var line bytes.Buffer
	_ = json.Compact(&line, text) // it is valid
	switch p.items++; {
	case p.items > maxItems:
		return nil, fmt.Errorf("more than the limit of %d entries and fields", maxItems)
	case line.Len() > maxValueBytes:
		return nil, fmt.Errorf("a value is larger than the limit of %d KiB", maxValueBytes>>10)
	}
	return line.Bytes(), nil
}
