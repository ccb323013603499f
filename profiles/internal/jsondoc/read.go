// Package jsondoc reads and writes JSON that several releases share. It reads one bounded value at a
// time, keeps the text of what a release does not know, and lays the result out for line-by-line diffs.
package jsondoc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Walker steps through a document, so that its caller can stop at a bound before allocating past it.
type Walker struct{ *json.Decoder }

// Walk returns a Walker at the start of data.
func Walk(data []byte) Walker { return Walker{json.NewDecoder(bytes.NewReader(data))} }

// Object calls member with the walker at the value of each field of the next object.
func (w Walker) Object(member func(name string) error) error {
	return w.each('{', func() error {
		name, err := w.Token()
		if err != nil {
			return err
		}
		return member(fmt.Sprint(name))
	})
}

// Array calls item with the walker at each item of the next array.
func (w Walker) Array(item func() error) error { return w.each('[', item) }

func (w Walker) each(open json.Delim, next func() error) error {
	if token, err := w.Token(); err != nil || token != open {
		return fmt.Errorf("want a value that starts with %q", open)
	}
	for w.More() {
		if err := next(); err != nil {
			return err
		}
	}
	_, err := w.Token()
	return err
}

// Original is the text of a value that has unknown fields. It is zero for any other value.
type Original struct {
	// Unknown names the first such field.
	Unknown          string
	text, understood string
}

// NameError says that a value holds a name, such as a later release's type, that cannot be read.
type NameError struct{ error }

// Decode reads one line of valid JSON into v. Its errors are short, and in the file's terms.
func Decode(text []byte, v any) (Original, error) {
	strict := Walk(text)
	strict.DisallowUnknownFields()
	unknown := strict.Decode(v)
	if unknown == nil {
		return Original{}, nil
	}
	short := func(err error) string { return fmt.Sprintf("%.200s", strings.TrimPrefix(err.Error(), "json: ")) }
	err := json.Unmarshal(text, v)
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Original{}, fmt.Errorf("%s cannot be the %.40s given", cmp.Or(e.Field, "the value"), e.Value)
	} else if err != nil {
		return Original{}, NameError{errors.New(short(err))}
	}
	understood, err := json.Marshal(v)
	return Original{short(unknown), string(text), string(understood)}, err
}

// Marshal returns the original text for as long as v is what was read from it, and otherwise v's own.
func (o Original) Marshal(v any) ([]byte, error) {
	text, err := json.Marshal(v)
	if string(text) == o.understood {
		return []byte(o.text), err
	}
	return text, err
}
