package profilestore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/autotune/autotune/profiles"
)

const stored = `{"version":2,"profiles":[{"cpu":{"arch":"amd64"},"plans":[
	{"problem":{"op":"matmul","type":"f32","m":48,"n":48,"k":48},"thread_limit":1}
]}]}`

var cpu = profiles.CPU{Arch: "amd64"}

func square(n, limit int) profiles.Entry {
	return profiles.Entry{Problem: profiles.Problem{M: n, N: n, K: n}, ThreadLimit: limit}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func content(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "p.json")
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func put(path string, e profiles.Entry) (backup string, err error) {
	return Update(path, func(b *profiles.Bundle) { b.For(cpu).Put(e) })
}

func entriesIn(t *testing.T, path string) []profiles.Entry {
	t.Helper()
	b, err := profiles.Load(path)
	must(t, err)
	return b.For(cpu).Entries
}

func TestUpdatesAtOnceLoseNothing(t *testing.T) {
	const writers, each = 6, 4
	path := fileWith(t, stored)
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for i := range each {
				if _, err := put(path, square(100+i, 1+w)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	if got := len(entriesIn(t, path)); got != 1+writers*each {
		t.Errorf("%d entries are left of %d", got, 1+writers*each)
	}
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 && runtime.GOOS != "windows" {
		t.Errorf("the folder holds %v", files)
	}
}

func TestUpdateCreatesTheStore(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, home)
	}
	path, err := DefaultPath()
	must(t, err)
	must(t, CheckWritable(path))
	if _, err := profiles.Load(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after CheckWritable, Load gives %v", err)
	}
	_, err = put(path, square(8, 1))
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	if !strings.HasPrefix(path, home) || info.Mode()&0o044 != 0o044 || len(entriesIn(t, path)) != 1 {
		t.Errorf("%s has mode %v and holds\n%s", path, info.Mode(), content(t, path))
	}
}

func TestUpdateKeepsEveryDamagedFile(t *testing.T) {
	path := fileWith(t, "")
	backups := map[string]string{}
	for _, damaged := range []string{stored[:100], "\x00\x00\x00", strings.Replace(stored, `"m":48`, `"m":-48`, 1)} {
		must(t, os.WriteFile(path, []byte(damaged), 0o644))
		backup, err := put(path, square(8, 1))
		must(t, err)
		backups[backup] = damaged
	}
	for backup, want := range backups {
		if content(t, backup) != want {
			t.Errorf("%s is not the damaged file", backup)
		}
	}
	if got := entriesIn(t, filepath.Dir(path)); len(backups) != 3 || len(got) != 1 {
		t.Errorf("%d backups, and entries %v", len(backups), got)
	}
}

func TestUnwritableTargets(t *testing.T) {
	newer := fileWith(t, `{"version":4}`)
	targets := []string{"", newer, filepath.Dir(newer), filepath.Join(newer, "p.json"), fileWith(t, "my notes"), fileWith(t, "m,n,k\n1,2,3"),
		fileWith(t, `{"name":"package","version":"1.0.0"}`), fileWith(t, `{"cpu":{"arch":"amd64"},"threads":2}`), newer + ".d" + string(filepath.Separator)}
	if os.Geteuid() != 0 {
		readOnly := fileWith(t, stored)
		must(t, os.Chmod(readOnly, 0o444))
		targets = append(targets, readOnly)
	}
	for _, path := range targets {
		early := CheckWritable(path)
		_, late := put(path, square(8, 1))
		if early == nil || late == nil || early.Error() != late.Error() {
			t.Errorf("%q: CheckWritable gives %v, and Update %v", path, early, late)
		}
	}
	if got := content(t, newer); got != `{"version":4}` {
		t.Errorf("a newer file became %s", got)
	}
	if _, err := os.Stat(newer + ".d"); err == nil {
		t.Error("a refused target left a folder")
	}
}

func TestUpdateLeavesUnknownFieldsAndNamesAlone(t *testing.T) {
	for _, text := range []string{strings.Replace(stored, `"k":48`, `"k":48,"unroll":2`, 1), strings.Replace(stored, `"f32"`, `"fp4"`, 1)} {
		path := fileWith(t, text)
		if backup, err := put(path, square(8, 1)); !errors.Is(err, errors.ErrUnsupported) || backup != "" || content(t, path) != text {
			t.Errorf("got error %v and backup %q, and the file holds\n%s", err, backup, content(t, path))
		}
	}
}

func TestUpdateRepairsAStoreBehindALink(t *testing.T) {
	home := filepath.Join(t.TempDir(), "home")
	if err := os.Symlink(t.TempDir(), home); err != nil {
		t.Skip(err)
	}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, home)
	}
	store, err := DefaultPath()
	must(t, err)
	must(t, CheckWritable(store))
	must(t, os.WriteFile(store, []byte("junk"), 0o644))
	backup, err := put(store, square(8, 1))
	must(t, err)
	if got := entriesIn(t, store); len(got) != 1 || content(t, backup) != "junk" {
		t.Errorf("entries %v, and backup %q", got, content(t, backup))
	}
}

func TestUpdateWritesThroughALink(t *testing.T) {
	path, link := fileWith(t, stored), filepath.Join(t.TempDir(), "link.json")
	if err := os.Symlink(path, link); err != nil {
		t.Skip(err)
	}
	_, err := put(link, square(8, 1))
	must(t, err)
	if got := len(entriesIn(t, path)); got != 2 {
		t.Errorf("the linked file has %d entries, want 2", got)
	}
}

func TestUpdateCreatesTheFolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results", "new", "p.json")
	_, err := put(path, square(8, 1))
	must(t, err)
	if got := len(entriesIn(t, path)); got != 1 {
		t.Errorf("the file has %d entries, want 1", got)
	}
}

func TestUpdateClearsAwayAKilledSave(t *testing.T) {
	path := fileWith(t, stored)
	must(t, os.WriteFile(path+".lock", nil, 0o644))
	must(t, os.WriteFile(path+".autotune-tmp", []byte(stored+stored), 0o444))
	_, err := put(path, square(8, 1))
	must(t, err)
	if got := len(entriesIn(t, path)); got != 2 {
		t.Errorf("the file has %d entries, want 2", got)
	}
	left, _ := filepath.Glob(path + "?*")
	if runtime.GOOS == "windows" { // it keeps the lock's file
		left = slices.DeleteFunc(left, func(name string) bool { return name == path+".lock" })
	}
	if len(left) > 0 {
		t.Errorf("%q are left", left)
	}
}

func TestUpdateKeepsPermissions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	for _, mode := range []fs.FileMode{0o600, 0o666} {
		path := fileWith(t, stored)
		must(t, os.Chmod(path, mode))
		_, err := put(path, square(8, 1))
		must(t, err)
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode() != mode {
			t.Errorf("mode %v became %v", mode, info.Mode())
		}
	}
}

func TestAFileThatNoRenameReplacesIsWrittenInPlace(t *testing.T) {
	rename = func(string, string) error { return errors.New("device or resource busy") }
	defer func() { rename = os.Rename }()
	path := fileWith(t, stored+strings.Repeat(" ", 9999))
	_, err := put(path, square(64, 1))
	must(t, err)
	bundle, err := profiles.Load(path)
	must(t, err)
	if _, err := os.Stat(path + ".autotune-tmp"); len(bundle.For(cpu).Entries) != 2 || err == nil {
		t.Errorf("got %v, and for the temporary file %v", bundle.For(cpu).Entries, err)
	}
}
