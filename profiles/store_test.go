package profiles_test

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
	return profiles.Update(path, func(b *profiles.Bundle) { b.For(zen3()).Put(e) })
}

func entriesIn(t *testing.T, path string) []profiles.Entry {
	t.Helper()
	b, err := profiles.Load(path)
	must(t, err)
	return b.For(zen3()).Entries
}

func TestUpdatesAtOnceLoseNothing(t *testing.T) {
	const writers, each = 6, 4
	path := fileWith(t, v2)
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for i := range each {
				if _, err := put(path, square(100+i, 1+w, 256, 1)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	if got := len(entriesIn(t, path)); got != 3+writers*each {
		t.Errorf("%d entries are left of %d", got, 3+writers*each)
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
	path, err := profiles.StorePath()
	must(t, err)
	must(t, profiles.CheckWritable(path))
	if _, err := profiles.Load(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after CheckWritable, Load gives %v", err)
	}
	_, err = put(path, square(8, 1, 256, 1))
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
	for _, damaged := range []string{v2[:500], "\x00\x00\x00", edited(t, `"m":48`, `"m":-48`)} {
		must(t, os.WriteFile(path, []byte(damaged), 0o644))
		backup, err := put(path, square(8, 1, 256, 1))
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
	newer := fileWith(t, `{"version":3}`)
	targets := []string{"", newer, filepath.Dir(newer), filepath.Join(newer, "p.json"), fileWith(t, "my notes"), fileWith(t, "m,n,k\n1,2,3"),
		fileWith(t, `{"name":"package","version":"1.0.0"}`), fileWith(t, `{"cpu":{"arch":"amd64"},"threads":2}`), newer + ".d" + string(filepath.Separator)}
	if os.Geteuid() != 0 {
		readOnly := fileWith(t, v2)
		must(t, os.Chmod(readOnly, 0o444))
		targets = append(targets, readOnly)
	}
	for _, path := range targets {
		early := profiles.CheckWritable(path)
		_, late := put(path, square(8, 1, 256, 1))
		if early == nil || late == nil || early.Error() != late.Error() {
			t.Errorf("%q: CheckWritable gives %v, and Update %v", path, early, late)
		}
	}
	if got := content(t, newer); got != `{"version":3}` {
		t.Errorf("a newer file became %s", got)
	}
	if _, err := os.Stat(newer + ".d"); err == nil {
		t.Error("a refused target left a folder")
	}
}

func TestUpdateLeavesUnknownFieldsAndNamesAlone(t *testing.T) {
	for _, text := range []string{edited(t, `"mc":48`, `"mc":48,"unroll":2`), edited(t, `"q4_0"`, `"fp4"`)} {
		path := fileWith(t, text)
		if backup, err := put(path, square(8, 1, 256, 1)); !errors.Is(err, errors.ErrUnsupported) || backup != "" || content(t, path) != text {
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
	store, err := profiles.StorePath()
	must(t, err)
	must(t, profiles.CheckWritable(store))
	must(t, os.WriteFile(store, []byte("junk"), 0o644))
	backup, err := put(store, square(8, 1, 256, 1))
	must(t, err)
	if got := entriesIn(t, store); len(got) != 1 || content(t, backup) != "junk" {
		t.Errorf("entries %v, and backup %q", got, content(t, backup))
	}
}

func TestUpdateWritesThroughALink(t *testing.T) {
	path, link := fileWith(t, v2), filepath.Join(t.TempDir(), "link.json")
	if err := os.Symlink(path, link); err != nil {
		t.Skip(err)
	}
	_, err := put(link, square(8, 1, 256, 1))
	must(t, err)
	if got := len(entriesIn(t, path)); got != 4 {
		t.Errorf("the linked file has %d entries, want 4", got)
	}
}

func TestUpdateCreatesTheFolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results", "new", "p.json")
	_, err := put(path, square(8, 1, 256, 1))
	must(t, err)
	if got := len(entriesIn(t, path)); got != 1 {
		t.Errorf("the file has %d entries, want 1", got)
	}
}

func TestUpdateClearsAwayAKilledSave(t *testing.T) {
	path := fileWith(t, v2)
	must(t, os.WriteFile(path+".lock", nil, 0o644))
	must(t, os.WriteFile(path+".autotune-tmp", []byte(v2+v2), 0o444))
	_, err := put(path, square(8, 1, 256, 1))
	must(t, err)
	if got := len(entriesIn(t, path)); got != 4 {
		t.Errorf("the file has %d entries, want 4", got)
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
		path := fileWith(t, v2)
		must(t, os.Chmod(path, mode))
		_, err := put(path, square(8, 1, 256, 1))
		must(t, err)
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode() != mode {
			t.Errorf("mode %v became %v", mode, info.Mode())
		}
	}
}
