package profilestore

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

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

// rename is a variable because a test cannot mount a file.
var rename = os.Rename

// replace writes the file atomically. Where no rename can replace it, because it is mounted by itself or is being read on
// Windows, it is written in place. A whole copy then lies beside it until that has succeeded.
func (f *lockedFile) replace(data []byte) error {
	temp, err := f.writeTemp(data)
	if err != nil {
		return err
	}
	if rename(temp, f.path) == nil {
		return nil
	}
	if err := overwrite(f.path, data); err != nil {
		return err
	}
	return os.Remove(temp)
}

// writeTemp writes data beside the file, with its owner and permissions. Anyone may read a new one. The data goes
// through to the disk, so that a crash cannot leave it renamed but empty.
func (f *lockedFile) writeTemp(data []byte) (string, error) {
	mode := fs.FileMode(0o644)
	old, err := os.Stat(f.path)
	if err == nil {
		mode = old.Mode()
	}
	// Under the lock one name serves all writers, so each clears away what a killed one left.
	temp := f.path + ".autotune-tmp"
	_ = os.Remove(temp)
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return "", err
	}
	if old != nil {
		copyOwner(file, old)
	}
	_ = file.Chmod(mode) // this only undoes the umask, and some file systems have no modes
	_, err = file.Write(data)
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(temp)
		return "", err
	}
	return temp, nil
}

// overwrite truncates last, so that the file keeps the space that it has on a full disk.
func overwrite(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Truncate(int64(len(data))), file.Sync(), file.Close())
}

// checkSpace fails unless the disk takes a copy of the file that has grown by a run's plans.
func (f *lockedFile) checkSpace() error {
	size := int64(64 << 10)
	if info, err := os.Stat(f.path); err == nil {
		size += min(info.Size(), maxBytes)
	}
	temp, err := f.writeTemp(make([]byte, size))
	if err != nil {
		return err
	}
	return os.Remove(temp)
}

// moveAside adds suffix and a random number to the file's name, and returns the new one.
func (f *lockedFile) moveAside(suffix string) (string, error) {
	aside, err := os.CreateTemp(filepath.Dir(f.path), filepath.Base(f.path)+suffix+"*")
	if err != nil {
		return "", err
	}
	return aside.Name(), errors.Join(aside.Close(), os.Rename(f.path, aside.Name()))
}
