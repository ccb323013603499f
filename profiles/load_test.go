package profiles_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/autotune/autotune/profiles"
)

func TestLoadConfigMap(t *testing.T) {
	// The kubelet's layout: the files lie in a dated folder, and are reached through two links.
	mount := t.TempDir()
	dated := filepath.Join(mount, "..2026_01_02_03_04_05.1")
	must(t, os.Mkdir(dated, 0o755))
	if err := os.Symlink(filepath.Base(dated), filepath.Join(mount, "..data")); err != nil {
		t.Skip(err)
	}
	for name, text := range map[string]string{"a.json": v2, "b.json": encode(t, bundleOf(zen3(), square(8, 1, 256, 1)))} {
		must(t, os.WriteFile(filepath.Join(dated, name), []byte(text), 0o444))
		must(t, os.Symlink(filepath.Join("..data", name), filepath.Join(mount, name)))
	}
	must(t, os.Chmod(mount, 0o555))
	t.Cleanup(func() { must(t, os.Chmod(mount, 0o755)) })

	b, err := profiles.Load(mount)
	must(t, err)
	p := b.For(zen3())
	if len(p.Entries) != 4 || len(p.PassedOver) != 0 || filepath.Base(p.Entries[0].Source) != "b.json" {
		t.Errorf("got %+v", p)
	}
}

func TestLoadFolder(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	fsys := fstest.MapFS{
		"p/old.json":      file(encode(t, bundleOf(zen3(), square(8, 1, 256, 1)))),
		"p/NEW.JSON":      file(encode(t, bundleOf(zen3(), square(8, 1, 512, 2)))),
		"p/cut.json":      file(v2[:100]),
		"p/._old.json":    file("macOS metadata"),
		"p/README.md":     file("notes"),
		"p/deeper/x.json": file(v2),
	}
	b, err := profiles.LoadFS(fsys, "p")
	if err == nil || !strings.HasPrefix(err.Error(), "profile p/cut.json") || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, want the one damaged file", err)
	}
	p := b.For(zen3())
	if len(p.Entries) != 1 || p.Entries[0].Plan.KC != 512 || !strings.Contains(fmt.Sprint(p.PassedOver), "p/old.json") {
		t.Errorf("got %+v", p)
	}
}

func TestLoadRefuses(t *testing.T) {
	fsys := fstest.MapFS{
		"empty/notes.txt": {},
		"pipe":            {Mode: os.ModeNamedPipe},
		"huge.json":       {Data: make([]byte, 16<<20+1)},
		"heavy/a.json":    {Data: make([]byte, 9<<20)},
		"heavy/b.json":    {Data: make([]byte, 9<<20)},
	}
	for i := range 1001 {
		fsys[fmt.Sprintf("crowded/%d.json", i)] = &fstest.MapFile{}
	}
	for name, want := range map[string]string{
		"missing": "does not exist", "empty": "holds 0 files", "pipe": "not a regular file",
		"huge.json": "16 MiB", "heavy": "together", "crowded": "holds 1001 files",
	} {
		if b, err := profiles.LoadFS(fsys, name); b != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}
