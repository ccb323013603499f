// Package gguf reads model files in ggml's GGUF format: their metadata, and each tensor as weights for package
// kernels or as floats.
//
// It takes versions 2 and 3, little-endian, and refuses a header of more than 64 MiB, 65,536 tensors, 65,536 keys
// or 4,194,304 elements of arrays.
package gguf

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// File is an open model, in one file or in several parts. Any number of goroutines may read its tensors at once.
type File struct {
	Header
	parts []*os.File
}

// Open opens a model, given its file or any one of its parts. It checks that the files hold every tensor, but
// reads only their headers.
func Open(path string) (*File, error) {
	f := new(File)
	if err := f.open(path); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *File) open(path string) (err error) {
	f.Header, err = f.openPart(path)
	if err != nil {
		return err
	}
	names, err := f.PartNames(filepath.Base(path))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if len(names) > 1 {
		headers := make([]Header, len(names))
		for i, name := range names {
			headers[i], err = f.openPart(filepath.Join(filepath.Dir(path), name))
			if err != nil {
				return err
			}
		}
		f.Header, err = Join(names, headers)
		if err != nil {
			return err
		}
	}
	seen := map[string]bool{}
	for _, t := range f.Tensors {
		if seen[t.Name] {
			return fmt.Errorf("%s: two tensors are named %.80q", path, t.Name)
		}
		seen[t.Name] = true
	}
	return nil
}

func (f *File) openPart(path string) (Header, error) {
	file, err := os.Open(path)
	if err != nil {
		return Header{}, err
	}
	f.parts = append(f.parts, file)
	info, err := file.Stat()
	if err != nil {
		return Header{}, err
	}
	h, err := ReadHeader(file)
	if err == nil {
		err = checkPlaces(h.Tensors, info.Size())
	}
	if err != nil {
		return Header{}, fmt.Errorf("%s: %w", path, err)
	}
	for i := range h.Tensors {
		h.Tensors[i].file = file
	}
	return h, nil
}

// checkPlaces checks that the tensors lie apart, in a file of a size.
func checkPlaces(tensors []Tensor, size int64) error {
	var before Tensor
	byPlace := func(a, b Tensor) int { return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.Bytes, b.Bytes)) }
	for _, t := range slices.SortedFunc(slices.Values(tensors), byPlace) {
		switch {
		case t.offset+t.Bytes > size:
			return fmt.Errorf("the file is cut short: tensor %.80q ends at byte %d of %d", t.Name, t.offset+t.Bytes, size)
		case t.offset < before.offset+before.Bytes:
			return fmt.Errorf("the file is damaged: tensors %.80q and %.80q overlap", before.Name, t.Name)
		}
		before = t
	}
	return nil
}

// Close closes the files. Weights and floats that were read stay valid.
func (f *File) Close() (err error) {
	for _, file := range f.parts {
		err = errors.Join(err, file.Close())
	}
	return err
}
