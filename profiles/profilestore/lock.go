package profilestore

import (
	"errors"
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
	path = followLinks(path)
	_, name := filepath.Split(path)
	if info, err := os.Stat(path); name == "" || err == nil && !info.Mode().IsRegular() {
		return nil, errIrregular
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	for { // unlock removes the lock's file, so a waiter that gets a removed one tries again
		lock, err := takeLock(path + ".lock")
		if err != nil {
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

// followLinks returns the file that a path leads to, even if that does not exist yet.
func followLinks(path string) string {
	const mostLinks = 40
	for range mostLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && !filepath.IsAbs(target) {
			target = filepath.Join(folder, target)
		}
		path = target
	}
	return path
}

// takeLock opens the lock's file for writing, as NFS requires. Another user's can only be read, which serves on a local disk.
func takeLock(path string) (lock *flock.Flock, err error) {
	for _, access := range []int{os.O_RDWR, os.O_RDONLY} {
		lock = flock.New(path, flock.SetFlag(os.O_CREATE|access), flock.SetPermissions(0o644))
		if err = lock.Lock(); !errors.Is(err, fs.ErrPermission) {
			break
		}
	}
	return lock, err
}

// unlock gives the next process its turn.
func (f *lockedFile) unlock() {
	_ = os.Remove(f.lock.Path()) // Windows refuses, which leaves a harmless empty file
	_ = f.lock.Unlock()
}
