package profiles

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// A decoder steps through JSON a value at a time, so that its caller can stop at a bound before
// allocating past it.
type decoder struct{ *json.Decoder }

func newDecoder(data []byte) decoder { return decoder{json.NewDecoder(bytes.NewReader(data))} }

// object calls field with the decoder at the value of each field of the next object.
func (d decoder) object(field func(name string) error) error {
	return d.each('{', func() error {
		name, err := d.Token()
		if err != nil {
			return err
		}
		return field(fmt.Sprint(name))
	})
}

// array calls item with the decoder at each item of the next array.
func (d decoder) array(item func() error) error { return d.each('[', item) }

func (d decoder) each(open json.Delim, next func() error) error {
	if token, err := d.Token(); err != nil || token != open {
		return fmt.Errorf("want a value that starts with %q", open)
	}
	for d.More() {
		if err := next(); err != nil {
			return err
		}
	}
	_, err := d.Token()
	return err
}

// unmarshalStrict is [json.Unmarshal], but refuses unknown fields. Its errors are short, and in the file's terms.
func unmarshalStrict(text []byte, v any) error {
	d := newDecoder(text)
	d.DisallowUnknownFields()
	err := d.Decode(v)
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be the %.40s given", cmp.Or(e.Field, "the value"), e.Value)
	}
	message := fmt.Sprintf("%.200s", strings.TrimPrefix(err.Error(), "json: "))
	if strings.HasPrefix(message, "unknown ") { // a field, for which json has no error type, or a name
		return unsupportedError(message)
	}
	return errors.New(message)
}
