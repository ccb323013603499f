package workload

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/autotune/autotune/profiles"
)

// wantSound checks that a load which succeeded gave items that can be run, and text that can be printed.
func wantSound(t *testing.T, w Workload, err error) {
	t.Helper()
	if err != nil {
		return
	}
	if len(w.Items) == 0 {
		t.Error("no items")
	}
	for _, item := range w.Items {
		p := item.Problem
		sound := item.check() == nil && item.Count > 0 && (p.Op == profiles.BatchMatMul) == (p.Batch > 1) && item.Label == printable(item.Label)
		for i, stride := range [3]int{item.StrideA, item.StrideB, item.StrideC} {
			_, cols := p.Stored(i)
			sound = sound && (stride == 0 || stride >= cols)
		}
		if !sound {
			t.Errorf("got %#v", item)
		}
	}
	if notes := strings.Join(w.Notes, " "); strings.ContainsAny(notes, "\n\x1b") || strings.Contains(notes, "NaN% of the operations") {
		t.Errorf("got notes %q", notes)
	}
}

func FuzzList(f *testing.F) {
	for _, seed := range []string{
		cleanList, "1x2x3,batch=2 # a\n4,5,6\n", "shape type\n8 relu", "a\n```\ns = [ # (k, m, n, dtype)\n(1, 2, 3, 'd'), // b\n]\n```",
		"B;m;n;k;ta;tb;lda;ldb;ldc;layout;shared_b;x\n2;3;4;5;T;0;6;7;8;col;yes;y",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file string) {
		w, err := readString(file)
		wantSound(t, w, err)
	})
}

func FuzzNames(f *testing.F) {
	f.Add("2x3x4,lda=8,batch=2,shared_a", "f64", "NT")
	f.Add("(1, 2, 32)", "q4_0+bias", "")
	f.Add("drawn-weights:1:2:1e5-4e9:f16,q4_k", "", "")
	f.Fuzz(func(t *testing.T, name, typ, trans string) {
		w, err := FromShape(name, typ, trans)
		wantSound(t, w, err)
		if o, err := parseDraw(name); err == nil && o.Count < 100 {
			w, err = Draw(o)
			wantSound(t, w, err)
		}
	})
}

// FuzzModel reads a file of a model, with another one changed beside it.
func FuzzModel(f *testing.F) {
	tiny, err := os.ReadFile(tinyGGUF)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(tiny), "")
	f.Add(whisperHeader(1002), "")
	f.Add(splitGGUF()[secondPart], splitGGUF()[thirdPart])
	f.Fuzz(func(t *testing.T, file, third string) {
		folder := fstest.MapFS{firstPart: {Data: []byte(splitGGUF()[firstPart])}, secondPart: {Data: []byte(file)}, thirdPart: {Data: []byte(third)}}
		w, err := read(strings.NewReader(file), place{folder, secondPart}, Options{})
		wantSound(t, w, err)
	})
}

// FuzzSafetensors takes the JSON of a header, so that a change to it need not change its length too.
func FuzzSafetensors(f *testing.F) {
	f.Add(shards()[firstShard][8:], shards()[indexName], "")
	f.Add(safetensorsFile("wte F16 9,8", "h.0.c_attn I32 8,24", "experts.0.w2 F16 8,4", "experts.up_blocks U8 2,8,1,16")[8:], "", `{"top_k_experts":2}`)
	f.Add(safetensorsFile("0.in F16 2,8,4")[8:], "", `{"a": {"num_experts": 2, "moe_topk": [1, NaN]}, "hidden_size": 8}`)
	f.Fuzz(func(t *testing.T, header, index, config string) {
		folder := fstest.MapFS{
			firstShard: {Data: []byte(littleEndian(header))}, secondShard: {Data: []byte(shards()[secondShard])},
			"config.json": {Data: []byte(config)},
		}
		for _, file := range []string{littleEndian(header), index} {
			w, err := read(strings.NewReader(file), place{folder, "model"}, Options{})
			wantSound(t, w, err)
		}
	})
}
