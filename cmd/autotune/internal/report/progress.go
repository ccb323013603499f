package report

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// Progress is a progress bar. Off a terminal it prints nothing. It draws only when it is set, never
// in the background, so it cannot disturb a measurement.
type Progress struct {
	w            io.Writer
	label        string
	width        int // 0 off a terminal
	start, drawn time.Time
}

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// NewProgress returns a bar on w, which should be standard error.
func NewProgress(w io.Writer, label string) *Progress {
	p := &Progress{w: w, label: label, start: time.Now()}
	if IsTerminal(w) {
		p.width = 79 // a line that wrapped could not be drawn over
		if columns, _, _ := term.GetSize(int(w.(*os.File).Fd())); columns > 0 {
			p.width = columns - 1
		}
	}
	return p
}

// Set shows the fraction that is done and what is under way, which may be empty.
func (p *Progress) Set(fraction float64, doing string) {
	const cells = 20
	if p.width == 0 || time.Since(p.drawn) < 100*time.Millisecond {
		return
	}
	done, elapsed := min(max(int(100*fraction), 0), 99), time.Since(p.start).Round(time.Second)
	line := fmt.Sprintf("%3d%% |%-*s| [%v] %s %s", done, cells, strings.Repeat("█", done*cells/100), elapsed, p.label, printable(doing))
	fmt.Fprintf(p.w, "\r%-*.*s", p.width, p.width, line)
	p.drawn = time.Now()
}

// Close erases the bar. Call it before printing results.
func (p *Progress) Close() {
	if !p.drawn.IsZero() {
		fmt.Fprintf(p.w, "\r%*s\r", p.width, "")
	}
}
