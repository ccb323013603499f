package report

import (
	"strings"
	"testing"
	"time"
)

func TestTableLayout(t *testing.T) {
	got := newTable("name", "unused", "time", "note").Row("行列", "", "1.5 µs", "a\x1b[2Jb").Row("square", "", "100.0 ms").String()
	want := "" +
		"name        time  note\n" +
		"行列      1.5 µs  a [2Jb\n" +
		"square  100.0 ms\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestUnits(t *testing.T) {
	for _, c := range [][2]string{
		{duration(125), "125 s"}, {duration(0.9999), "1.00 s"}, {duration(0.01234), "12.3 ms"}, {duration(99.99e-6), "100 µs"}, {duration(5e-9), "5.00 ns"},
		{giga(1234.4e9), "1234"}, {giga(0.5e9), "0.500"}, {giga(0), "0"},
		{byteSize(1000), "1000 B"}, {byteSize(32 << 10), "32 KiB"}, {byteSize(1280 << 10), "1.25 MiB"},
		{percent(0.034), "3.4%"}, {percent(0.856), "86%"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestProgressIsSilentOffATerminal(t *testing.T) {
	var out strings.Builder
	bar := NewProgress(&out, "timing")
	bar.Set(0.5, "something")
	bar.Close()
	if out.Len() > 0 {
		t.Errorf("printed %q", &out)
	}
}

func TestProgressFitsItsLineAndIsErased(t *testing.T) {
	var out strings.Builder
	bar := &Progress{w: &out, label: "timing", width: 44, start: time.Now()}
	bar.Set(0.5, "f32\n64x64x64")
	bar.Close()
	if want := "\r 50% |██████████          | [0s] timing f32 \r" + strings.Repeat(" ", 44) + "\r"; out.String() != want {
		t.Errorf("printed %q, want %q", &out, want)
	}
}
