package profiles_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autotune/autotune/profiles"
)

// model returns a small model with one cost of its own, measured on the given day.
func model(limit int, step float64, day int) profiles.Model {
	return profiles.Model{
		ThreadLimit: limit, Costs: map[string]float64{"step": step, "worker": 500}, CacheBytes: [3]int{32 << 10, 0, 8 << 20}, Margin: 0.02,
		Measured: profiles.Measurement{
			Gain: 1.05, Low: 1.03, High: 1.07, Pairs: 100, Date: time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC), Baseline: "abc", Release: "v0.2.0",
		},
	}
}

func withModels(models ...profiles.Model) *profiles.Bundle {
	b := bundleOf(zen3())
	for _, m := range models {
		b.For(zen3()).PutModel(m)
	}
	return b
}

func withNotes(notes ...string) *profiles.Bundle {
	b := bundleOf(zen3())
	b.For(zen3()).Notes = notes
	return b
}

func batch(count int, sharedA, sharedB bool) profiles.Entry {
	e := square(8, 1, 256, 1)
	e.Problem.Op, e.Problem.Batch, e.Problem.SharedA, e.Problem.SharedB = profiles.BatchMatMul, count, sharedA, sharedB
	e.Measured.Baseline, e.Measured.Release, e.Measured.UnderLoad = "f32-avx2-6x16 threads=1", "v0.2.0", true
	return e
}

// everything holds models, notes and batches.
func everything() *profiles.Bundle {
	b, _ := profiles.Merge(withModels(model(2, 1.5, 1), model(16, 2.5, 1)), withNotes("one <thing>", "two things"),
		bundleOf(zen3(), batch(2, false, false), batch(3, false, false), batch(3, true, false), batch(3, false, true), square(8, 1, 256, 1)))
	return b
}

func TestModelsNotesAndBatchesReadBack(t *testing.T) {
	want := everything()
	got, err := profiles.Parse("", []byte(encode(t, want)))
	must(t, err)
	if p := got.Profiles[0]; !reflect.DeepEqual(got, want) || len(p.Entries) != 5 || len(p.Models) != 2 || len(p.Notes) != 2 {
		t.Errorf("got  %+v\nwant %+v", p, want.Profiles[0])
	}
}

func TestModelFor(t *testing.T) {
	p := withModels(model(8, 1, 1), model(2, 1, 1), model(8, 2, 1)).Profiles[0]
	for limit, want := range map[int]int{1: 2, 2: 2, 3: 8, 8: 8, 9: 0} {
		if m, found := p.ModelFor(limit); m.ThreadLimit != want || found != (want > 0) || want == 8 && m.Costs["step"] != 2 {
			t.Errorf("limit %d: got %+v, %v, want the last model put for %d", limit, m, found, want)
		}
	}
}

func TestPutModelRoundsACopy(t *testing.T) {
	m := model(1, math.Pi, 1)
	if got := withModels(m).Profiles[0].Models[0].Costs["step"]; got != 3.1416 || m.Costs["step"] != math.Pi {
		t.Errorf("stored %v, and left the caller %v", got, m.Costs["step"])
	}
}

func TestAModelOf160CostsSurvivesIndenting(t *testing.T) {
	m := model(2, 1, 1)
	for i := range 160 {
		m.Costs[fmt.Sprintf("%032d", i)] = math.Pi / 1e6
	}
	text := encode(t, withModels(m))
	var indented bytes.Buffer
	must(t, json.Indent(&indented, []byte(text), "", "        "))
	if encode(t, parse(t, indented.String())) != text {
		t.Error("indenting the file changed it")
	}
}

func TestBadModels(t *testing.T) {
	for want, spoil := range map[string]func(m *profiles.Model){
		"the cost step is NaN":      func(m *profiles.Model) { m.Costs["step"] = math.NaN() },
		"the cost step is -1":       func(m *profiles.Model) { m.Costs["step"] = -1 },
		"the cost step is +Inf":     func(m *profiles.Model) { m.Costs["step"] = math.Inf(1) },
		"the cost worker is 2e+06":  func(m *profiles.Model) { m.Costs["worker"] = 2e6 },
		"control characters":        func(m *profiles.Model) { m.Costs["\x1b[2J"] = -1 },
		"margin is 1.5":             func(m *profiles.Model) { m.Margin = 1.5 },
		"margin is NaN":             func(m *profiles.Model) { m.Margin = math.NaN() },
		"level 1 is 1073741824":     func(m *profiles.Model) { m.CacheBytes[0] = 1 << 30 },
		"level 2 is 7":              func(m *profiles.Model) { m.CacheBytes[1] = 7 },
		"level 3 is -1":             func(m *profiles.Model) { m.CacheBytes[2] = -1 },
		"thread_limit is 0":         func(m *profiles.Model) { m.ThreadLimit = 0 },
		"gain is -2":                func(m *profiles.Model) { m.Measured.Gain = -2 },
		"release is over 128 bytes": func(m *profiles.Model) { m.Measured.Release = strings.Repeat("v", 200) },
		"costs it is larger than the": func(m *profiles.Model) {
			for i := range 300 {
				m.Costs[fmt.Sprintf("%032d", i)] = 1
			}
		},
	} {
		m := model(2, 1, 1)
		spoil(&m)
		_, written := withModels(m).Encode()
		for _, err := range []error{m.Check(), written} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
	}
}

func TestBadModelsAndBatchesInFiles(t *testing.T) {
	good := encode(t, everything())
	for _, c := range []struct{ old, bad, want string }{
		{`"step": 1.5`, `"step": -1.5`, "cost model, thread limit 2: the cost step is -1.5"},
		{`"step": 1.5`, `"step": 1e999`, "cost model: costs"},
		{`"step": 1.5`, `"step": "NaN"`, "cost model: costs"},
		{`"step": 1.5`, `"step": NaN`, "not JSON"},
		{`"margin": 0.02`, `"margin": 2`, "margin is 2"},
		{`[32768,0,`, `[32768,1000000000,`, "level 2 is 1000000000"},
		{`"thread_limit": 16`, `"thread_limit": 0`, "thread_limit is 0"},
		{`"two things"`, `2`, "cannot be the number"},
		{`"batch":2`, `"batch":1`, "batch is 1"},
		{`"op":"matmul"`, `"op":"matmul","shared_b":true`, "for the operation batch-matmul, not matmul"},
		{`threads=1"`, `\u001b"`, "baseline is over 512 bytes long or holds control"},
	} {
		if _, err := profiles.Parse("p.json", []byte(strings.Replace(good, c.old, c.bad, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: got %v, want an error with %q", c.bad, err, c.want)
		}
	}
}

func TestMergeKeepsTheLaterModel(t *testing.T) {
	old, current := withModels(model(1, 1, 1), model(2, 1, 1), model(4, 1, 1)), withModels(model(1, 1, 2), model(2, 3, 2))
	want := encode(t, withModels(model(1, 1, 2), model(2, 3, 2), model(4, 1, 1)))
	for _, order := range [][]*profiles.Bundle{{old, current}, {current, old}} {
		merged, conflicts := profiles.Merge(order...)
		if got := encode(t, merged); got != want {
			t.Errorf("got\n%s", got)
		}
		if len(conflicts) != 1 || conflicts[0].DroppedModel.Costs["step"] != 1 || conflicts[0].KeptModel.Costs["step"] != 3 {
			t.Errorf("the conflicts are %v, want only that of limit 2", conflicts)
		}
	}
}

func TestNotesAreTidiedAndBounded(t *testing.T) {
	notesOf := func(bundles ...*profiles.Bundle) []string {
		merged, _ := profiles.Merge(bundles...)
		return parse(t, encode(t, merged)).Profiles[0].Notes
	}
	got := notesOf(withNotes("b\n\x1bc \xff", "", strings.Repeat("<", 9000)), withNotes("a", " a"))
	if want := []string{strings.Repeat("<", 499) + "…", "a", "b c \ufffd"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	var many []string
	for i := range 200 {
		many = append(many, fmt.Sprint("note ", 300-i))
	}
	got = notesOf(withNotes(many...))
	if len(got) != 64 || !strings.Contains(got[0], "more notes") {
		t.Errorf("got %q, want 64 notes, of which one says that there were more", got)
	}
	if inParts := notesOf(withNotes(notesOf(withNotes(many[:100]...))...), withNotes(many[100:]...)); !slices.Equal(inParts, got) {
		t.Errorf("merged in parts, the notes are %q", inParts)
	}
}
