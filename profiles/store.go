package profiles

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/autotune/autotune/profiles/internal/lockedfile"
)

// StorePath returns the user's store: autotune/profiles.json under [os.UserConfigDir].
// It holds a profile for each CPU that the user has tuned.
func StorePath() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("no profile store: %w", err)
	}
	return filepath.Join(dir, "autotune", "profiles.json"), nil
}

// Update reads the profile file at path, lets change edit it, and writes it back atomically. It holds
// a lock throughout, so processes that update one file at once lose nothing of each other's.
//
// A missing folder is created. A missing file starts empty, and so does a damaged one, which is first moved
// to the returned backup. A file of a newer format, one with an unknown field or name, and one that
// plainly never was a profile are left alone, with an error.
func Update(path string, change func(*Bundle)) (backup string, err error) {
	t, err := openTarget(path)
	if err != nil {
		return "", err
	}
	defer t.Unlock()

	change(t.bundle)
	data, err := t.bundle.Encode()
	if err != nil {
		return "", err
	}
	if t.damaged {
		if backup, err = t.MoveAside(".damaged-"); err != nil {
			return "", fmt.Errorf("cannot keep a copy of the damaged profile %s: %w", path, err)
		}
	}
	if err := t.Replace(data); err != nil {
		return backup, fmt.Errorf("cannot write %w", fileError(path, err))
	}
	return backup, nil
}

// CheckWritable returns the error that [Update] would fail with, without changing the file.
// It creates the folder.
func CheckWritable(path string) error {
	t, err := openTarget(path)
	if err == nil {
		t.Unlock()
	}
	return err
}

// target is a profile file that is locked and has been read.
type target struct {
	*lockedfile.File
	bundle  *Bundle
	damaged bool
}

func openTarget(path string) (t target, err error) {
	if t.File, err = lockedfile.Lock(path); err == nil {
		if err = t.read(); err == nil {
			return t, nil
		}
		t.Unlock()
	}
	return t, fmt.Errorf("cannot write %w", fileError(path, err))
}

func (t *target) read() error {
	data, err := t.Read(maxFileBytes + 1)
	if err != nil {
		return err
	}
	switch b, err := parse(t.Path, data); {
	case err == nil:
		t.bundle = combine(b)
	case errors.Is(err, errors.ErrUnsupported):
		return err
	case neverProfile(data) && !isStore(t.Path):
		return errForeign
	default:
		t.bundle, t.damaged = new(Bundle), !errors.Is(err, errEmpty)
	}
	return nil
}

var errForeign = errors.New("the file holds something other than a profile; name another, or delete it")

// neverProfile reports whether data is what no damage makes of a profile: text that starts otherwise,
// or sound JSON with other fields and no "profiles". A crash can leave zeros.
func neverProfile(data []byte) bool {
	text := bytes.TrimLeft(toUTF8(data), " \t\r\n\x00")
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) == nil && fields != nil {
		delete(fields, "version")
		return len(fields) > 0 && fields["profiles"] == nil
	}
	return len(text) > 0 && text[0] != '{'
}

// isStore reports whether path is the user's store, under any name.
func isStore(path string) bool {
	store, _ := StorePath()
	a, _ := os.Stat(store)
	b, _ := os.Stat(path)
	return os.SameFile(a, b)
}
