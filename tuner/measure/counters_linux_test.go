package measure

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Software events take the same path as hardware ones, and virtual machines have them too.
func TestCountersWithSoftwareEvents(t *testing.T) {
	faults := counter{unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_PAGE_FAULTS, 1}
	if _, err := faults.count(func() {}); err != nil {
		t.Skip(err)
	}
	const pages = 200
	touchFreshPages := func() {
		memory, err := unix.Mmap(-1, 0, pages*os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			t.Fatal(err)
		}
		_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) // fails only where there are no huge pages
		for i := 0; i < len(memory); i += os.Getpagesize() {
			memory[i] = 1
		}
		if err := unix.Munmap(memory); err != nil {
			t.Fatal(err)
		}
	}
	absent := []counter{{unix.PERF_TYPE_SOFTWARE, 1 << 20, 1}}
	counts, notes := countAll([]event{
		{"faults", []counter{faults}},
		{"absent", absent},
		{"weighted", []counter{faults, {faults.kind, faults.config, 4}}},
		{"missing", absent},
		{"unknown", nil},
	}, &Subject{Run: touchFreshPages, call: 300 * time.Microsecond})
	for name, want := range map[string]float64{"faults": pages, "weighted": 5 * pages} {
		if got := counts[name]; got < want || got > 1.5*want {
			t.Errorf("%s: %v a call, want about %v", name, got, want)
		}
	}
	if len(counts) != 2 || len(notes) != 2 || !strings.Contains(notes[0], "absent, missing: the machine offers no such counter") {
		t.Errorf("counts %v, notes %q", counts, notes)
	}
}

func TestForbiddenCountersSayWhatToChange(t *testing.T) {
	if err := explainRefusal(unix.EACCES); !strings.Contains(err.Error(), "perf_event_paranoid") {
		t.Error(err)
	}
}
