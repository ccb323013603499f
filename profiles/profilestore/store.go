// Package profilestore lets processes take turns to change a profile file, so that none loses
// another's change and no reader sees half of one.
package profilestore

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/autotune/autotune/profiles"
)

// DefaultPath returns the user's store: autotune/profiles.json under [os.UserConfigDir].
// It holds a profile for each CPU that the user has tuned.
func DefaultPath() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("no profile store: %w", err)
	}
	return filepath.Join(dir, "autotune", "profiles.json"), nil
}

// Update reads the profile file at path, lets change edit it, and writes it back, atomically wherever a rename can. It holds
// a lock throughout, so processes that update one file at once lose nothing of each other's.
//
// A missing folder is created. A missing file starts empty, and so does a damaged one, which is first moved
// to the returned backup. A file of a newer format, one with an unknown field or name, and one that
// plainly never was a profile are left alone, with an error.
func Update(path string, change func(*profiles.Bundle)) (backup string, err error) {
	f, err := lockFile(path)
	if err != nil {
		return "", writeError(path, err)
	}
	defer f.unlock()

	bundle, damaged, err := f.load(path)
	if err != nil {
		return "", err
	}
	change(bundle)
	data, err := bundle.Encode()
	if err != nil {
		return "", err
	}
	if damaged {
		backup, err = f.moveAside(".damaged-")
		if err != nil {
			return "", fmt.Errorf("cannot keep a copy of the damaged profile %s: %w", path, err)
		}
	}
	if err := f.replace(data); err != nil {
		return backup, writeError(path, err)
	}
	return backup, nil
}

// CheckWritable returns the error that [Update] would fail with, without changing the file.
// It creates the folder.
func CheckWritable(path string) error {
	f, err := lockFile(path)
	if err != nil {
		return writeError(path, err)
	}
	defer f.unlock()
	if _, _, err := f.load(path); err != nil {
		return err
	}
	if err := f.checkSpace(); err != nil {
		return writeError(path, err)
	}
	return nil
}

// maxBytes is more than a profile may have, so Parse refuses whatever is cut at it.
const maxBytes = 32 << 20

// load reads the file, which errors call name. A damaged one gives an empty bundle.
func (f *lockedFile) load(name string) (bundle *profiles.Bundle, damaged bool, err error) {
	data, err := f.read(maxBytes)
	if err != nil {
		return nil, false, writeError(name, err)
	}
	bundle, err = profiles.Parse(name, data)
	if err == nil {
		return bundle, false, nil
	} else if errors.Is(err, errors.ErrUnsupported) {
		return nil, false, fmt.Errorf("cannot write %w", err)
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if neverProfile(text) && !isStore(f.path) {
		return nil, false, writeError(name, errForeign)
	}
	return new(profiles.Bundle), len(bytes.TrimSpace(text)) > 0, nil
}

// writeError names the file once, in place of the system call and its argument.
func writeError(path string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return fmt.Errorf("cannot write profile %s: %w", path, err)
}

var errForeign = errors.New("the file holds something other than a profile; name another, or delete it")

// neverProfile reports whether text is what no damage makes of a profile: text that starts otherwise,
// or sound JSON with other fields and no "profiles". A crash can leave zeros.
func neverProfile(text []byte) bool {
	text = bytes.TrimLeft(text, " \t\r\n\x00")
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) == nil && fields != nil {
		delete(fields, "version")
		return len(fields) > 0 && fields["profiles"] == nil
	}
	return len(text) > 0 && text[0] != '{'
}

// isStore reports whether path is the user's store, under any name.
func isStore(path string) bool {
	store, _ := DefaultPath()
	a, _ := os.Stat(store)
	b, _ := os.Stat(path)
	return os.SameFile(a, b)
}
