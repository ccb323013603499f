package audit

import (
	"os"
	"path/filepath"
	"testing"
)

func TestReadMachinesPassesOverHiddenAndOtherFiles(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{
		"arm.JSON": `{"cpu": {"arch": "arm64"}, "threads": 4}`, "._arm.json": "\x00\x05\x16\x07", "README": "The fleet",
	} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := ReadMachines(folder); err != nil || len(got) != 1 || got[0].Name != "arm.JSON" {
		t.Errorf("got %+v, %v", got, err)
	}
}
