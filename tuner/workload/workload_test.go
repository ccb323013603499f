package workload

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/profiles"
)

// wantItems compares items written as "count × problem, cache state: label".
func wantItems(t *testing.T, w Workload, err error, want ...string) {
	t.Helper()
	var got []string
	for _, item := range w.Items {
		got = append(got, strings.TrimSuffix(fmt.Sprintf("%d × %v, %v: %s", item.Count, item.Problem, item.Cache, item.Label), ": "))
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got error %v and\n%s\nwant\n%s", err, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func wantNotes(t *testing.T, w Workload, want ...string) {
	t.Helper()
	if !slices.EqualFunc(w.Notes, want, strings.Contains) {
		t.Errorf("got notes %q, want %q", w.Notes, want)
	}
}

func TestFromShape(t *testing.T) {
	for _, test := range []struct{ shape, typ, trans, want string }{
		{"1x2x3", "", "", "f32 1x2x3 NN, cold"},
		{" 1 × 2 X 256 ", "F64", "tn", "f64 1x2x256 TN, cold"},
		{"1x2x32", "Q4_0", "", "q4_0 1x2x32 weights, cold-weights"},
		{"1x2x3", "F16+matrix", "TN", "f16 1x2x3 TN, cold"},
		{"1x2x3", "f32+weights", "NT", "f32 1x2x3 weights, cold-weights"},
		{"1x2x3", "sfp+bf16-input", "", "sfp 1x2x3 weights, bf16 input, cold-weights"},
		{"(1, 2, 3)", "double", "N,T", "f64 1x2x3 NT, cold"},
		{"8x8x8,ldc=256", "", "", "f32 8x8x8 NN aliased, cold"},
		{"1x2x3, Batch=4, shared-a", "", "", "f32 1x2x3 NN, batch of 4, shared A, cold"},
		{"1x2x256", "q4_k", "", "q4_k 1x2x256 weights, cold-weights"},
		{"1000", "relu", "", "relu 1000, cold"},
		{"8x100", "relu-in-place", "", "relu-in-place 800, cold"},
		{"2x3x4", "relu-gradient", "", "relu-gradient 24, cold"},
	} {
		w, err := FromShape(test.shape, test.typ, test.trans)
		wantItems(t, w, err, "1 × "+test.want)
	}
	for typ, want := range map[string][3]bool{
		"f16+scale": {true, false, false}, "f16+bias": {false, true, false}, "f32+relu+scale": {true, false, true},
	} {
		w, err := FromShape("1x2x3", typ, "")
		if err != nil {
			t.Fatal(err)
		}
		if item := w.Items[0]; [3]bool{item.Scale, item.Bias, item.ReLU} != want || item.Problem.Op != profiles.Weights {
			t.Errorf("%s gave %+v", typ, item)
		}
	}
}

func TestFromShapeErrors(t *testing.T) {
	for _, test := range []struct{ shape, typ, trans, want string }{
		{"64x64", "", "", "not MxNxK"},
		{"1x2x3x4", "relu", "", "not MxNxK"},
		{"8x1x2x3", "", "", "batch=8"},
		{"1x2x3,lda=2", "", "", "column-major"},
		{"1x2x3,lda", "", "", `"lda" after a shape`},
		{"1x2x3,count=2", "", "", `"count=2" after a shape`},
		{"1x2x3,batch=2,batch=3", "", "", "batch is given twice"},
		{"1x0x3", "", "", `N is "0"`},
		{"1x2x-3", "", "", `K is "-3"`},
		{"99999999999999999999x1x1", "", "", `M is "9`},
		{"2000000000x2000000000x2000000000", "", "", "the limit is"},
		{"2000000000x2000000000x2000000000", "relu", "", "the limit is"},
		{"1x2x33", "q8_0", "", "multiple of 32"},
		{"1x2x3", "int8", "", `unknown type "int8"`},
		{"1x2x3", "relu+bias", "", "unknown operation"},
		{"1x2x3", "f64+bias", "", "not a format of stored weights"},
		{"1x2x3", "f16+gelu", "", "unknown +gelu"},
		{"1x2x3", "f16", "NN", "always NT"},
		{"1x2x3", "", "NC", "unknown transposes"},
	} {
		_, err := FromShape(test.shape, test.typ, test.trans)
		wantError(t, err, test.want)
	}
}

func TestSuites(t *testing.T) {
	w, err := Load("whisper-tiny", Options{})
	wantItems(t, w, err,
		"1 × f16 3000x384x240 weights, cold-weights: convolution 1",
		"1 × f16 1500x384x1152 weights, cold-weights: convolution 2",
		"16 × f16 1500x384x384 weights, cold-weights: attention projections",
		"24 × f32 1500x1500x64 NT, warm: attention scores",
		"24 × f32 1500x64x1500 NN, warm: attention values",
		"4 × f16 1500x1536x384 weights, cold-weights: MLP up",
		"4 × f16 1500x384x1536 weights, cold-weights: MLP down")

	w, err = Load("relu", Options{Batches: []int{3, 3}, Channels: 5})
	wantItems(t, w, err,
		"1 × relu 15, cold: batch 3, 5 channels",
		"1 × relu-in-place 15, cold: batch 3, 5 channels",
		"1 × relu-gradient 15, cold: batch 3, 5 channels")
	wantNotes(t, w)

	w, err = Load("llama", Options{Batches: []int{4}, Channels: 5})
	wantItems(t, w, err,
		"1 × q4_0 128x4096x11008 weights, cold-weights: Llama 7B feed-forward",
		"1 × f32 128x4096x11008 weights, cold-weights: Llama 7B feed-forward")
	wantNotes(t, w, "batch sizes are not used", "channels")

	for name, items := range map[string]int{General: 28, "whisper": 14, "gemma": 16} {
		if w, err := Load(name, Options{}); err != nil || len(w.Items) != items {
			t.Errorf("%s has %d items and error %v, want %d", name, len(w.Items), err, items)
		}
	}
}

// The encoders' weight matrices add up to a known part of each model: 12·layers·state², and the
// two convolutions.
func TestEncoderSuitesUseEveryWeightOnce(t *testing.T) {
	for size, want := range map[string]int64{
		"tiny": 7_612_416, "base": 19_783_680, "small": 86_888_448, "medium": 305_381_376, "large": 634_368_000,
	} {
		w, err := Load("whisper-"+size, Options{})
		var got int64
		for _, item := range w.Items {
			if p := item.Problem; p.Op == profiles.Weights {
				got += item.Count * int64(p.N*p.K)
			}
		}
		if err != nil || got != want {
			t.Errorf("%s: %d weights and error %v, want %d", size, got, err, want)
		}
	}
}

func TestLoadErrors(t *testing.T) {
	_, err := Load("wisper", Options{})
	wantError(t, err, "whisper-tiny")
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v is not fs.ErrNotExist", err)
	}
	for want, o := range map[string]Options{
		"batch size is 0": {Batches: []int{1, 0}},
		"17 batch sizes":  {Batches: slices.Repeat([]int{1}, 17)},
		"channels is -1":  {Channels: -1},
		"GiB":             {Batches: []int{1 << 30}, Channels: 1 << 30},
	} {
		_, err := Load("relu", o)
		wantError(t, err, want)
	}
}

func TestRecord(t *testing.T) {
	path := filepath.Join(t.TempDir(), "calls")
	r, err := engine.OpenRecorder(path)
	if err != nil {
		t.Fatal(err)
	}
	_, err = Load(path, Options{})
	wantError(t, err, "no calls were recorded")

	aliased := profiles.Problem{M: 4, N: 5, K: 6, Aliased: true}
	if err := errors.Join(
		r.Add(aliased, 256, 5, 5),
		r.Add(aliased, 512, 7, 8),
		r.Add(aliased, 512, 7, 8),
		r.Add(profiles.Problem{Op: profiles.Weights, Type: profiles.F16, M: 1, N: 2, K: 3, TransB: true}, 3, 3, 2),
		r.Add(profiles.Problem{Op: profiles.BatchMatMul, M: 4, N: 5, K: 6, Batch: 7, SharedB: true}, 6, 5, 5),
		r.Add(profiles.Problem{M: 1 << 20, N: 1 << 20, K: 1}, 1, 1<<20, 1<<20),
		r.Close(),
	); err != nil {
		t.Fatal(err)
	}
	w, err := Load(path, Options{})
	wantItems(t, w, err, "2 × f32 4x5x6 NN aliased, cold", "1 × f32 4x5x6 NN aliased, cold",
		"1 × f16 1x2x3 weights, cold-weights", "1 × f32 4x5x6 NN, batch of 7, shared B, cold")
	wantNotes(t, w, "1048576x1048576x1")
	if a, b := w.Items[0].Shape().Strides, w.Items[1].Shape().Strides; a != (profiles.Strides{512, 7, 8}) || b != (profiles.Strides{256, 0, 0}) {
		t.Errorf("got the strides %v and %v", a, b)
	}
}

// recordOf returns a record file of that many different calls.
func recordOf(t *testing.T, calls int) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "calls")
	r, err := engine.OpenRecorder(path)
	for i := 0; i < calls && err == nil; i++ {
		err = r.Add(profiles.Problem{M: 1 + i%200, N: 1 + i/200, K: 1}, 1, 500, 500)
	}
	if err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err := errors.Join(err, r.Close()); err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestLongRecords(t *testing.T) {
	wantLinear(t, 4000, 8000, func(calls int) string { return recordOf(t, calls) })
	w, err := readString(recordOf(t, 30_000))
	if err != nil {
		t.Fatal(err)
	}
	wantNotes(t, w, "% of the cost of all, because the record file was full")
}
