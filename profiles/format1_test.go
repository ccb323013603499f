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

// asFormat2 moves the models and notes of a profile of format 1 into lists. It keeps the costs of today's terms.
func asFormat2(profile map[string]any) {
	models, notes := []any{}, []any{}
	for name, value := range profile {
		switch {
		case strings.HasPrefix(name, "model_"):
			maps.DeleteFunc(value.(map[string]any)["costs"].(map[string]any), func(cost string, _ any) bool {
				return !slices.ContainsFunc(plans.Terms(), func(t plans.Term) bool { return t.Name == cost })
			})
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

// It also fails if a term leaves the cost model and is not added to removedCosts.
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
		if !reflect.DeepEqual(readUntyped(t, rewritten), want) {
			t.Errorf("%s is rewritten as\n%s", name, rewritten)
		}
		if again := encode(t, parse(t, rewritten)); again != rewritten {
			t.Errorf("%s is rewritten a second time as\n%s", name, again)
		}
	}
}
