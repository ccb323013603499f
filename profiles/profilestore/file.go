package profilestore

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// errIrregular refuses folders, and pipes and devices, which could block for ever.
var errIrregular = errors.New("not a regular file")

// lockedFile is a file, perhaps a missing one, whose lock is held.
type lockedFile struct {
	// path has its symbolic links resolved, so that they survive a replacement.
	path string
	lock *flock.Flock
}

// lockFile creates the file's folder and waits for its lock, which the system releases if the process
// dies. Creating the lock proves that the folder is writable.
func lockFile(path string) (*lockedFile, error) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	_, name := filepath.Split(path)
	if info, err := os.Stat(path); name == "" || err == nil && !info.Mode().IsRegular() {
		return nil, errIrregular
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	for { // unlock removes the lock's file, so a waiter that gets a removed one tries again
		lock := flock.New(path+".lock", flock.SetPermissions(0o644))
		if err := lock.Lock(); err != nil {
			return nil, err
		}
		held, err := lock.Stat()
		if current, _ := os.Stat(lock.Path()); err == nil && os.SameFile(held, current) {
			return &lockedFile{path, lock}, nil
		}
		if err := errors.Join(err, lock.Unlock()); err != nil {
			return nil, err
		}
	}
}

// unlock gives the next process its turn.
func (f *lockedFile) unlock() {
	_ = os.Remove(f.lock.Path()) // Windows refuses, which leaves a harmless empty file
	_ = f.lock.Unlock()
}

// read returns at most limit bytes. A missing file is empty.
func (f *lockedFile) read(limit int64) ([]byte, error) {
	// A rename would replace even a read-only file, so ask for the right to write it.
	file, err := os.OpenFile(f.path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// replace writes the file atomically. It keeps its permissions, and anyone may read a new one.
func (f *lockedFile) replace(data []byte) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(f.path); err == nil {
		mode = info.Mode()
	}
	// Under the lock one name serves all writers, so each clears away what a killed one left.
	temp := f.path + ".autotune-tmp"
	_ = os.Remove(temp)
	err := create(temp, data, mode)
	if err == nil {
		err = os.Rename(temp, f.path)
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

// moveAside adds suffix and a random number to the file's name, and returns the new one.
func (f *lockedFile) moveAside(suffix string) (string, error) {
	aside, err := os.CreateTemp(filepath.Dir(f.path), filepath.Base(f.path)+suffix+"*")
	if err != nil {
		return "", err
	}
	return aside.Name(), errors.Join(aside.Close(), os.Rename(f.path, aside.Name()))
}
