package profiles_test

import (
	_ "embed"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/internal/plans"
)

//go:embed testdata/v1.json
var v1 string

const v1WithModel = `{"profiles": [{
	"cpu": {"arch": "amd64"}, "note_0a1b2c3d": "a note",
	"model_2": {"thread_limit": 2, "costs": {"step": 1, "wake": 2, "teleport": 3}}
}], "version": 1}`

func TestFormat1DropsOnlyRemovedCosts(t *testing.T) {
	p := parse(t, v1WithModel).Profiles[0]
	if !maps.Equal(p.Models[0].Costs, map[string]float64{"step": 1, "teleport": 3}) || !slices.Equal(p.Notes, []string{"a note"}) {
		t.Errorf("got %+v", p)
	}
}

// untypedFile is a profile file as any JSON reader sees it, so that nothing can be lost unnoticed.
type untypedFile struct {
	Version  int
	Profiles []map[string]any
}

func readUntyped(t *testing.T, text string) (f untypedFile) {
	must(t, json.Unmarshal([]byte(text), &f))
	return f
}

// formerCosts are some that format 3 calls otherwise. All the rest must be known, or be reported as unknown.
var formerCosts = map[string]string{"foreseen-walk-l3": "b-stride-miss-lookahead-l3", "turned-byte-memory": "transposed-byte-memory", "run": "assembly-call"}

// takeCosts checks that a stored model's costs have come through, and removes them from both sides.
func takeCosts(t *testing.T, stored, rewritten map[string]any) {
	t.Helper()
	before, after := stored["costs"].(map[string]any), rewritten["costs"].(map[string]any)
	for name := range after {
		if !slices.ContainsFunc(plans.Terms(), func(t plans.Term) bool { return t.Name == name }) {
			t.Errorf("the cost %q is unknown", name)
		}
	}
	for _, removed := range []string{
		"foreseen-row-start-l2", "foreseen-row-start-l3", "foreseen-row-start-memory", "masked-load", "split-store", "streamed-vector", "under-4-sums", "wake",
	} {
		delete(before, removed)
	}
	values := func(costs map[string]any) (sorted []float64) {
		for _, cost := range costs {
			sorted = append(sorted, cost.(float64))
		}
		slices.Sort(sorted)
		return sorted
	}
	if !slices.Equal(values(before), values(after)) || before["step"] != after["step"] {
		t.Errorf("the costs %v are rewritten as %v", before, after)
	}
	for former, today := range formerCosts {
		if before[former] != after[today] {
			t.Errorf("%s was %v, and %s is %v", former, before[former], today, after[today])
		}
	}
	delete(stored, "costs")
	delete(rewritten, "costs")
	if reflect.DeepEqual(stored["cache_bytes"], []any{0.0, 0.0, 0.0}) {
		delete(stored, "cache_bytes")
	}
}

// asFormat2 moves the models and notes of a profile of format 1 into lists.
func asFormat2(profile map[string]any) {
	models, notes := []any{}, []any{}
	for name, value := range profile {
		switch {
		case strings.HasPrefix(name, "model_"):
			models = append(models, value)
		case strings.HasPrefix(name, "note_"):
			notes = append(notes, value)
		default:
			continue
		}
		delete(profile, name)
	}
	limit := func(model any) int { return int(model.(map[string]any)["thread_limit"].(float64)) }
	slices.SortFunc(models, func(a, b any) int { return limit(a) - limit(b) })
	slices.SortFunc(notes, func(a, b any) int { return strings.Compare(a.(string), b.(string)) })
	profile["models"], profile["notes"] = models, notes
}

// It also fails if a term leaves the cost model, or changes its name, without a migration.
func TestEarlierFormatsOpenWholeAndAreRewrittenAsFormat3(t *testing.T) {
	for _, name := range []string{"v1.json", "19e463b.json", "df058f4.json", "v2.json", "85553b7.json"} {
		data, err := os.ReadFile(filepath.Join("testdata", name))
		must(t, err)
		want := readUntyped(t, string(data))
		for i := 0; want.Version == 1 && i < len(want.Profiles); i++ {
			asFormat2(want.Profiles[i])
		}
		want.Version = 3
		rewritten := encode(t, parse(t, string(data)))
		got := readUntyped(t, rewritten)
		for i, profile := range want.Profiles {
			for j, model := range profile["models"].([]any) {
				takeCosts(t, model.(map[string]any), got.Profiles[i]["models"].([]any)[j].(map[string]any))
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s is rewritten as\n%s", name, rewritten)
		}
		if again := encode(t, parse(t, rewritten)); again != rewritten {
			t.Errorf("%s is rewritten a second time as\n%s", name, again)
		}
	}
}
