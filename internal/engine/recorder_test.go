package engine

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/autotune/autotune/internal/alloctest"
	"github.com/autotune/autotune/profiles"
)

const preambleBytes, recordBytes = 24, 64 + 64*16384

var recordedCalls = []profiles.Call{
	newCall(profiles.Problem{M: 64, N: 48, K: 32, Type: profiles.F64, TransA: true, Aliased: true}, 128, 48, 50, 9),
	newCall(profiles.Problem{M: 1, N: 4096, K: 256, Op: profiles.Weights, Type: profiles.Q4_1, TransB: true, BF16Input: true}, 256, 0, 4096, 5),
	newCall(profiles.Problem{M: 64, N: 48, K: 32, Type: profiles.F64, TransA: true, Aliased: true}, 128, 48, 51, 2),
	newCall(profiles.Problem{M: 1, N: math.MaxInt32, K: 1, Op: profiles.ReLUGradient}, 0, 0, 0, 1),
}

// versionOneRecord spells out recordedCalls as docs/formats.md describes the format. It must
// always load. Slot s is at byte 64·s.
func versionOneRecord() []byte {
	data := make([]byte, 64+64*16384)
	copy(data, "autotune record\n")
	for at, words := range map[int][]uint64{
		16:         {1, 7},
		64 * 1:     {0x010027, 64, 48, 32, 128, 48, 50, 4},
		64 * 2:     {0x000001, 0, 0, 32, 128, 48, 50, 0}, // its writer was killed
		64 * 3:     {0x07011b, 1, 4096, 256, 256, 0, 4096, 5},
		64 * 900:   {0x010027, 64, 48, 32, 128, 48, 50, 5}, // the call of slot 1 again
		64 * 901:   {0x010027, 64, 48, 32, 128, 48, 51, 2},
		64 * 16384: {0x000403, 1, math.MaxInt32, 1, 0, 0, 0, 1},
	} {
		for i, word := range words {
			binary.NativeEndian.PutUint64(data[at+8*i:], word)
		}
	}
	return data
}

func newCall(p profiles.Problem, strideA, strideB, strideC int, count uint64) profiles.Call {
	return profiles.Call{Problem: p, StrideA: strideA, StrideB: strideB, StrideC: strideC, Count: count}
}

func TestReadRecordVersionOne(t *testing.T) {
	got, err := profiles.ReadRecord(bytes.NewReader(versionOneRecord()))
	if want := (profiles.Record{Calls: recordedCalls, Dropped: 7}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestReadRecordRefusesBadFiles(t *testing.T) {
	withWord := func(at int, word uint64) []byte {
		data := versionOneRecord()
		binary.NativeEndian.PutUint64(data[at:], word)
		return data
	}
	for name, test := range map[string]struct {
		data []byte
		want string
	}{
		"empty":           {nil, "not a record"},
		"shape list":      {[]byte("64x64x64\n"), "not a record"},
		"magic alone":     {versionOneRecord()[:16], "cut short"},
		"truncated":       {versionOneRecord()[:4096], "cut short"},
		"too long":        {append(versionOneRecord(), 0), "longer than"},
		"newer":           {withWord(16, 4), "version 4"},
		"unknown op":      {withWord(64, 0x00ff03), "damaged"},
		"unknown type":    {withWord(64, 0xff0003), "damaged"},
		"unknown flag":    {withWord(64, 0x000083), "damaged"},
		"unused bit":      {withWord(64, 1<<25|0x000003), "damaged"},
		"never claimed":   {withWord(64, 0x000002), "damaged"},
		"no rows":         {withWord(64+8, 0), "damaged"},
		"negative stride": {withWord(64+32, math.MaxUint64), "damaged"},
		"batch of one":    {withWord(64, 1<<32|0x000503), "damaged"},
		"batch of ReLU":   {withWord(64, 2<<32|0x000203), "damaged"},
		"NaN dropped":     {withWord(40, math.Float64bits(math.NaN())), "damaged"},
		"drops overflow":  {withWord(32, math.MaxUint64), "damaged"},
	} {
		if _, err := profiles.ReadRecord(bytes.NewReader(test.data)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got error %v, want one with %q", name, err, test.want)
		}
	}
}

func FuzzReadRecord(f *testing.F) {
	f.Add(versionOneRecord()[:256])
	f.Add(versionOneRecord()[:preambleBytes])
	evicted, _ := binary.Append([]byte("autotune record\n"), binary.NativeEndian,
		[]uint64{2, 0, 9, math.Float64bits(1e6), 0, 0, 12<<32 | 0x0005c3, 4, 4, 4, 4, 4, 4, 3<<52 | 5})
	f.Add(evicted)
	f.Fuzz(func(t *testing.T, data []byte) {
		record, err := profiles.ReadRecord(bytes.NewReader(data))
		if err != nil && len(data) < recordBytes { // whole files are too big to mutate well
			record, _ = profiles.ReadRecord(bytes.NewReader(slices.Concat(data, make([]byte, recordBytes-len(data)))))
		}
		if !(record.DroppedShare >= 0 && record.DroppedShare <= 1) {
			t.Fatalf("the dropped share is %v", record.DroppedShare)
		}
		for i, c := range record.Calls {
			p := c.Problem
			if min(p.M, p.N, p.K) < 1 || p.Op > profiles.BatchMatMul || p.Type > profiles.MXFP4 || (p.Op == profiles.BatchMatMul) != (p.Batch > 1) || min(c.StrideA, c.StrideB, c.StrideC) < 0 {
				t.Fatalf("accepted %+v", c)
			}
			if c.Count == 0 || i > 0 && c.Count > record.Calls[i-1].Count {
				t.Fatalf("call %d has count %d", i, c.Count)
			}
		}
	})
}

func recordPath(t testing.TB) string { return filepath.Join(t.TempDir(), "calls.record") }

func mustOpen(t testing.TB, path string) *Recorder {
	t.Helper()
	r, err := OpenRecorder(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

func mustReadRecord(t *testing.T, path string) profiles.Record {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	record, err := profiles.ReadRecord(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func addCalls(t testing.TB, r *Recorder, calls ...profiles.Call) {
	for _, c := range calls {
		for range c.Count {
			if err := r.Add(c.Problem, c.StrideA, c.StrideB, c.StrideC); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestRecorderCompletesANewFile(t *testing.T) {
	for name, start := range map[string][]byte{"empty": {}, "maker killed": versionOneRecord()[:preambleBytes]} {
		path := recordPath(t)
		if err := os.WriteFile(path, start, 0o600); err != nil {
			t.Fatal(err)
		}
		r := mustOpen(t, path)
		addCalls(t, r, recordedCalls...)
		addCalls(t, r, profiles.Call{Problem: profiles.Problem{M: 3, N: 3}, Count: 1}) // empty, so not counted
		if got := mustReadRecord(t, path); !reflect.DeepEqual(got, profiles.Record{Calls: recordedCalls}) {
			t.Errorf("%s: got %+v", name, got)
		}
		if got := recordVersion(t, path); got != 3 {
			t.Errorf("%s: the file has version %d, want 3", name, got)
		}
	}
}

func TestRecordersRaceToCreateAndFill(t *testing.T) {
	const writers, shapes = 8, 2000
	path := recordPath(t)
	var wg sync.WaitGroup
	for range writers {
		wg.Go(func() {
			r, err := OpenRecorder(path)
			if err != nil {
				t.Error(err)
				return
			}
			for n := range shapes {
				addCalls(t, r, profiles.Call{Problem: profiles.Problem{M: 1, N: 1 + n, K: 1}, Count: 2})
			}
			if err := r.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	record := mustReadRecord(t, path)
	if len(record.Calls) != shapes || record.Calls[0].Count != 2*writers || record.Calls[shapes-1].Count != 2*writers {
		t.Errorf("got %d calls, want %d with a count of %d each", len(record.Calls), shapes, 2*writers)
	}
}

func TestRecorderAddsToVersionOne(t *testing.T) {
	for name, problem := range map[string]profiles.Problem{
		"a plain call": {M: 2, N: 3, K: 4},
		"weights":      {M: 2, N: 3, K: 256, Op: profiles.Weights, Type: profiles.MXFP4, TransB: true},
		"a batch":      {M: 2, N: 3, K: 4, Op: profiles.BatchMatMul, Batch: math.MaxInt32, SharedA: true},
		"a shared B":   {M: 2, N: 3, K: 4, Op: profiles.BatchMatMul, Batch: 2, SharedB: true},
	} {
		path := recordPath(t)
		if err := os.WriteFile(path, versionOneRecord(), 0o600); err != nil {
			t.Fatal(err)
		}
		added := newCall(problem, 4, 3, 3, 100)
		addCalls(t, mustOpen(t, path), added, recordedCalls[0])
		want := profiles.Record{Calls: append([]profiles.Call{added}, recordedCalls...), Dropped: 7}
		want.Calls[1].Count *= 2
		if got := mustReadRecord(t, path); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func gunzip(t *testing.T, path string) []byte {
	packed, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestReleasedRecordsOpenWholeAndGrow(t *testing.T) {
	calls := []profiles.Call{
		newCall(profiles.Problem{M: 64, N: 48, K: 32}, 32, 48, 48, 5),
		newCall(profiles.Problem{M: 1, N: 64, K: 256, Op: profiles.Weights, Type: profiles.Q4_0, TransB: true}, 256, 256, 64, 4),
		newCall(profiles.Problem{M: 8, N: 6, K: 4, Op: profiles.BatchMatMul, Batch: 12, SharedB: true}, 4, 6, 6, 2),
		newCall(profiles.Problem{M: 1, N: 64, K: 256, Op: profiles.Weights, Type: profiles.MXFP4, TransB: true}, 256, 256, 64, 1),
	}
	for name, held := range map[string][]profiles.Call{"19e463b-v1": calls[:2], "df058f4-v1": calls[:2], "df058f4-v2": calls} {
		path := recordPath(t)
		if err := os.WriteFile(path, gunzip(t, filepath.Join("testdata", name+".record.gz")), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := mustReadRecord(t, path); !reflect.DeepEqual(got, profiles.Record{Calls: held}) {
			t.Errorf("%s: got %+v", name, got)
		}

		addCalls(t, mustOpen(t, path), calls...)
		want := slices.Clone(calls)
		for i := range held {
			want[i].Count *= 2
		}
		if got, version := mustReadRecord(t, path), recordVersion(t, path); !reflect.DeepEqual(got, profiles.Record{Calls: want}) || version != 3 {
			t.Errorf("%s: after more calls it has version %d, and holds %+v", name, version, got)
		}
	}
}

func recordVersion(t *testing.T, path string) uint64 {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return binary.NativeEndian.Uint64(data[16:])
}

func TestRecorderTakesBatchesOfNoneAndOne(t *testing.T) {
	path := recordPath(t)
	r := mustOpen(t, path)
	for count := range 2 {
		addCalls(t, r, newCall(profiles.Problem{M: 2, N: 3, K: 4, Op: profiles.BatchMatMul, Batch: count, SharedB: true}, 4, 3, 3, 1))
	}
	if got := mustReadRecord(t, path).Calls; !slices.Equal(got, []profiles.Call{newCall(profiles.Problem{M: 2, N: 3, K: 4}, 4, 3, 3, 1)}) {
		t.Errorf("got %+v, want one plain call", got)
	}
}

func TestRecorderLeavesOtherFilesAlone(t *testing.T) {
	newer := versionOneRecord()
	newer[16] = 4
	for name, content := range map[string][]byte{
		"text": []byte("m,n,k\n"), "zeros": make([]byte, recordBytes), "truncated": versionOneRecord()[:4096], "newer": newer,
	} {
		path := recordPath(t)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := OpenRecorder(path); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got error %v, want one that names the file", name, err)
		}
		if after, err := os.ReadFile(path); err != nil || !bytes.Equal(after, content) {
			t.Errorf("%s: the file changed (%v)", name, err)
		}
	}
}

func TestRecorderSurvivesLosingItsFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let a mapped file shrink")
	}
	for name, content := range map[string][]byte{
		"emptied": {}, "cut": versionOneRecord()[:64], "overwritten": make([]byte, recordBytes),
	} {
		path := recordPath(t)
		r := mustOpen(t, path)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := r.Add(profiles.Problem{M: 64, N: 64, K: 64}, 64, 64, 64); err == nil {
			t.Errorf("%s: no error", name)
		}
		if after, err := os.ReadFile(path); err != nil || !bytes.Equal(after, content) {
			t.Errorf("%s: the file changed (%v)", name, err)
		}
	}
}

func TestRecorderDoesNotAllocate(t *testing.T) {
	path := recordPath(t)
	r := mustOpen(t, path)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	zeros := make([]byte, recordBytes-preambleBytes)
	// Each run empties the record first, so that it takes free slots, counts again and evicts.
	alloctest.WantNone(t, "adding calls", func() {
		if _, err := file.WriteAt(zeros, preambleBytes); err != nil {
			t.Fatal(err)
		}
		for i := range 20_000 {
			addCalls(t, r, attention(i), attention(i))
		}
	})
	if mustReadRecord(t, path).Dropped == 0 {
		t.Error("no call was evicted")
	}
}

// BenchmarkRecorderEvict adds a new call every time, which is the most that Add can cost.
func BenchmarkRecorderEvict(b *testing.B) {
	r, next := mustOpen(b, recordPath(b)), 0
	for b.Loop() {
		next++
		addCalls(b, r, attention(next))
	}
}

func BenchmarkRecorderAdd(b *testing.B) {
	r := mustOpen(b, recordPath(b))
	for b.Loop() {
		if err := r.Add(profiles.Problem{M: 64, N: 64, K: 64}, 64, 64, 64); err != nil {
			b.Fatal(err)
		}
	}
}
