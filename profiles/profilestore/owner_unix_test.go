//go:build unix

package profilestore

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestRootLeavesAFileWithItsOwner(t *testing.T) {
	path := fileWith(t, stored)
	if os.Chown(path, 1234, 5678) != nil {
		t.Skip("it needs root")
	}
	_, err := put(path, square(64, 1))
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	if stat := info.Sys().(*syscall.Stat_t); stat.Uid != 1234 || stat.Gid != 5678 {
		t.Errorf("the owner became %d:%d", stat.Uid, stat.Gid)
	}
}

func TestALinkToAMissingFileIsFollowed(t *testing.T) {
	folder := t.TempDir()
	link := filepath.Join(folder, "link.json")
	must(t, os.Symlink("data/p.json", link))
	_, err := put(link, square(64, 1))
	must(t, err)
	if _, err := os.Readlink(link); err != nil || !strings.Contains(content(t, filepath.Join(folder, "data/p.json")), "64") {
		t.Errorf("the link is gone, or its target lacks the entry: %v", err)
	}
}
