package profiles

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// Load reads a profile file, or merges those of a folder; see [LoadFS].
func Load(name string) (*Bundle, error) { return LoadFS(hostFS{}, name) }

// LoadFS reads a profile file from fsys, such as an [embed.FS]. Given a folder, it merges the files
// directly in it that end in ".json". It follows symbolic links and skips names that start with a
// dot, so a Kubernetes ConfigMap is read once. It never writes.
//
// If only some of a folder's files are bad, it returns the others' bundle as well as the error.
func LoadFS(fsys fs.FS, name string) (*Bundle, error) {
	if info, err := fs.Stat(fsys, name); err == nil && info.IsDir() {
		return loadFolder(fsys, name)
	}
	data, err := readFile(fsys, name)
	if err != nil {
		return nil, err
	}
	return Parse(name, data)
}

func loadFolder(fsys fs.FS, folder string) (*Bundle, error) {
	files, err := fs.ReadDir(fsys, folder)
	if err != nil {
		return nil, fileError(folder, err)
	}
	files = slices.DeleteFunc(files, func(f fs.DirEntry) bool {
		return f.IsDir() || strings.HasPrefix(f.Name(), ".") || !strings.EqualFold(path.Ext(f.Name()), ".json")
	})
	if len(files) == 0 || len(files) > maxFiles {
		return nil, fmt.Errorf("profile %s: the folder holds %d files named *.json, want 1 to %d", folder, len(files), maxFiles)
	}

	var bundles []*Bundle
	var errs []error
	total, items := 0, 0
	for _, f := range files {
		name := path.Join(folder, f.Name())
		data, err := readFile(fsys, name)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		b, err := Parse(name, data)
		if err != nil {
			errs = append(errs, err)
		} else {
			bundles = append(bundles, b)
			items += b.items()
		}
		total += len(data)
		if total > maxFileBytes || items > maxItems {
			return nil, fmt.Errorf("profile %s: the folder's files together are past the limit of %d MiB or %d entries, models and notes",
				folder, maxFileBytes>>20, maxItems)
		}
	}
	if len(bundles) == 0 {
		return nil, errors.Join(errs...)
	}
	return combine(bundles...), errors.Join(errs...)
}

// items counts what a bundle holds in memory.
func (b *Bundle) items() (n int) {
	for _, p := range b.Profiles {
		n += 1 + len(p.Entries) + len(p.Models) + len(p.Notes)
	}
	return n
}

func readFile(fsys fs.FS, name string) (data []byte, err error) {
	defer func() { err = fileError(name, err) }()
	info, err := fs.Stat(fsys, name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("not a regular file") // a pipe or a device could block for ever
	case info.Size() > maxFileBytes:
		return nil, errTooLarge
	}
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFileBytes+1)) // enough to tell that it has grown too large
}

// fileError names the file once, in place of the system call and its argument.
func fileError(name string, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return fmt.Errorf("profile %s: %w", name, err)
}

// hostFS, unlike [os.DirFS], takes any name that the operating system does.
type hostFS struct{}

func (hostFS) Open(name string) (fs.File, error)     { return os.Open(name) }
func (hostFS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }
