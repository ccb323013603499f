package report

import (
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/cliff"
)

const markup = `<script>&`

// madeUpSweep has cols×rows points of 60 GFLOPS, but for a dip to 30 in the middle of the first row
// and, if there is room, a last point that was not measured.
func madeUpSweep(cols, rows int) *Sweep {
	axis := func(name string, n int) cliff.Axis {
		a := cliff.Axis{Name: name}
		for i := range n {
			a.Values = append(a.Values, strconv.Itoa(i+1))
		}
		return a
	}
	r := &cliff.Result{Axes: []cliff.Axis{axis("n", cols)}, Roof: cliff.Roof{Threads: 1, GFLOPS: 90, GBPerSecond: 20}}
	if rows > 1 {
		r.Axes = append(r.Axes, axis("m", rows))
	}
	for i := range cols * rows {
		at := []string{strconv.Itoa(i%cols + 1), strconv.Itoa(i/cols + 1)}[:len(r.Axes)]
		r.Points = append(r.Points, cliff.Point{At: at, GFLOPS: 60, Low: 59, High: 61, Runs: 9, Intensity: 8})
	}
	if last := len(r.Points) - 1; last > 2 {
		r.Points[last] = cliff.Point{At: r.Points[last].At, Intensity: 8}
	}
	dip := &r.Points[cols/2]
	dip.GFLOPS, dip.Low, dip.High = 30, 29, 31
	r.Cliffs = []cliff.Cliff{{
		Kind: cliff.Dip, Slow: cols / 2, Loss: 0.5, Low: 0.4, High: 0.6, Cause: cliff.Aliasing, Vary: []string{"n=1,2"},
		Experiments: []cliff.Experiment{{Cause: cliff.Aliasing, Change: "pad", Recovered: 0.9, Speedup: 1.9}},
	}}
	config := cliff.Options{Problem: profiles.Problem{M: 4, N: 4, K: 4}, Pin: markup}
	return NewSweep(r, config, func(vary []string) string { return "again " + vary[0] })
}

func renderSweep(t *testing.T, format func(io.Writer, *Sweep) error, s *Sweep) string {
	t.Helper()
	var out strings.Builder
	if err := format(&out, s); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestSweepCurveKeepsADipInASharedColumn(t *testing.T) {
	lines := strings.Split(renderSweep(t, SweepText, madeUpSweep(300, 1)), "\n")
	top, bottom, marks := []rune(lines[2]), []rune(lines[13]), []rune(lines[14])
	if at := len(marks) - 1; marks[at] != '▲' || top[at] != ' ' || top[at-1] != '█' || bottom[at] != '█' || len(top) > 80 {
		t.Errorf("want a marked gap in a curve of at most 80 columns:\n%s", strings.Join(lines, "\n"))
	}
}

func TestSweepFormats(t *testing.T) {
	for _, size := range [][2]int{{1, 1}, {2, 1}, {17, 1}, {300, 1}, {1, 5}, {9, 2}, {9, 9}} {
		s := madeUpSweep(size[0], size[1])
		text, page := renderSweep(t, SweepText, s), renderSweep(t, SweepHTML, s)
		for _, want := range []string{"is 50% slower", "cache-set aliasing", "90%", "1.90×", "again n=1,2"} {
			if !strings.Contains(text, want) || !strings.Contains(page, want) {
				t.Errorf("%v: the text or the page lacks %q", size, want)
			}
		}
		if charts := strings.Count(page, "<svg"); charts != 1+len(s.Axes) || strings.Contains(page, markup) || strings.Contains(page, "NaN") {
			t.Errorf("%v: the page has %d charts, or the user's text as markup, or NaN", size, charts)
		}

		var svg struct {
			Text []string `xml:"g>text"`
		}
		if err := xml.Unmarshal([]byte(renderSweep(t, SweepSVG, s)), &svg); err != nil || svg.Text[0] != s.Subject {
			t.Errorf("%v: the SVG says %q, error %v", size, svg.Text, err)
		}

		rows, err := csv.NewReader(strings.NewReader(renderSweep(t, SweepCSV, s))).ReadAll()
		if err != nil || len(rows) != 1+len(s.Points) ||
			!strings.HasSuffix(strings.Join(rows[1+size[0]/2], ","), ",9,30,29,31,dip,0.5,cache-set aliasing,false") {
			t.Errorf("%v: the CSV has %q, error %v", size, rows, err)
		}

		var decoded struct {
			Cliffs []struct{ Cause, Reproduce string }
		}
		if err := json.Unmarshal([]byte(renderSweep(t, SweepJSON, s)), &decoded); err != nil || decoded.Cliffs[0].Reproduce != "again n=1,2" {
			t.Errorf("%v: the JSON has %+v, error %v", size, decoded, err)
		}
	}
}

func TestSweepSaysWhatIsInDoubt(t *testing.T) {
	for again, want := range map[float64]string{0.52: "and at 52% when measured again", 0.98: "unconfirmed, since fresh runs gave 98%", 0: "unconfirmed, for lack of time"} {
		s := madeUpSweep(17, 1)
		s.Worst, s.Busy = &cliff.Worst{Point: 8, Share: 0.5, Again: again}, true
		for _, text := range []string{renderSweep(t, SweepText, s), renderSweep(t, SweepHTML, s)} {
			if !strings.Contains(text, "n=9, runs at 50%") || !strings.Contains(text, want) || !strings.Contains(text, busyWarning) {
				t.Errorf("the share, %q or the busy warning is missing from %q and %q", want, s.Verdict(), s.Cautions())
			}
		}
	}
}

func TestSweepPageCountsTheCurvesLeftOut(t *testing.T) {
	few, many := renderSweep(t, SweepHTML, madeUpSweep(5, 6)), renderSweep(t, SweepHTML, madeUpSweep(5, 8))
	if strings.Contains(few, "curves are drawn") || !strings.Contains(many, "6 of the 8 curves are drawn") {
		t.Error("only the page with eight curves should say that it draws six")
	}
}

func TestSweepGivesNoIntervalForTooFewRuns(t *testing.T) {
	s := madeUpSweep(2, 1)
	s.Points[0].Runs, s.Points[1].Runs = 5, 6
	for _, out := range []string{renderSweep(t, SweepText, s), renderSweep(t, SweepHTML, s)} {
		if strings.Contains(out, "59.0 to 61.0") || !strings.Contains(out, "29.0 to 31.0") {
			t.Errorf("want an interval for 6 runs and none for 5:\n%s", out)
		}
	}
}
