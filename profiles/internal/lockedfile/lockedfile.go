// Package lockedfile lets processes take turns to read and replace a file, so that none loses
// another's change and no reader sees half of one.
package lockedfile

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrIrregular refuses folders, and pipes and devices, which could block for ever.
var ErrIrregular = errors.New("not a regular file")

// File is a file, perhaps a missing one, whose lock is held.
type File struct {
	// Path has its symbolic links resolved, so that they survive a replacement.
	Path string
	lock *flock.Flock
}

// Lock creates the file's folder and waits for its lock, which the system releases if the process
// dies. Creating the lock proves that the folder is writable.
func Lock(path string) (*File, error) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	_, name := filepath.Split(path)
	if info, err := os.Stat(path); name == "" || err == nil && !info.Mode().IsRegular() {
		return nil, ErrIrregular
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	for { // Unlock removes the lock's file, so a waiter that gets a removed one tries again
		lock := flock.New(path+".lock", flock.SetPermissions(0o644))
		if err := lock.Lock(); err != nil {
			return nil, err
		}
		held, err := lock.Stat()
		if current, _ := os.Stat(lock.Path()); err == nil && os.SameFile(held, current) {
			return &File{path, lock}, nil
		}
		if err := errors.Join(err, lock.Unlock()); err != nil {
			return nil, err
		}
	}
}

// Unlock gives the next process its turn.
func (f *File) Unlock() {
	_ = os.Remove(f.lock.Path()) // Windows refuses, which leaves a harmless empty file
	_ = f.lock.Unlock()
}

// Read returns at most limit bytes. A missing file is empty.
func (f *File) Read(limit int64) ([]byte, error) {
	// A rename would replace even a read-only file, so ask for the right to write it.
	file, err := os.OpenFile(f.Path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// Replace writes the file atomically. It keeps its permissions, and anyone may read a new one.
func (f *File) Replace(data []byte) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(f.Path); err == nil {
		mode = info.Mode()
	}
	// Under the lock one name serves all writers, so each clears away what a killed one left.
	temp := f.Path + ".autotune-tmp"
	_ = os.Remove(temp)
	err := create(temp, data, mode)
	if err == nil {
		err = os.Rename(temp, f.Path)
	}
	if err != nil {
		_ = os.Remove(temp)
	}
	return err
}

// create writes a new file through to the disk, so that a crash cannot leave it renamed but empty.
func create(path string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_ = file.Chmod(mode) // this only undoes the umask, and some file systems have no modes
	_, err = file.Write(data)
	return cmp.Or(err, file.Sync(), file.Close())
}

// MoveAside adds suffix and a random number to the file's name, and returns the new one.
func (f *File) MoveAside(suffix string) (string, error) {
	aside, err := os.CreateTemp(filepath.Dir(f.Path), filepath.Base(f.Path)+suffix+"*")
	if err != nil {
		return "", err
	}
	return aside.Name(), errors.Join(aside.Close(), os.Rename(f.Path, aside.Name()))
}
