package gguf

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/kernels/gguf/gguftest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func values(name string, format kernels.Format, sizes ...uint64) gguftest.Values {
	return gguftest.Values{Name: name, Format: format, Sizes: sizes, Spread: 1}
}

func write(t testing.TB, path string, m gguftest.Model) string {
	t.Helper()
	if err := m.Write(path); err != nil {
		t.Fatal(err)
	}
	return path
}

func open(t *testing.T, m gguftest.Model) *File {
	t.Helper()
	f := must(Open(write(t, filepath.Join(t.TempDir(), "m.gguf"), m)))
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

// checkValues holds a tensor's floats and weights to the bytes that were written.
func checkValues(t *testing.T, tensor Tensor, format kernels.Format, raw []byte) {
	t.Helper()
	want, w := must(kernels.Decode(format, raw)), must(tensor.Weights())
	n, k := w.Dims()
	rows := make([]float32, n*k)
	for i := range n {
		w.Row(rows[i*k:][:k], i)
	}
	if k != tensor.Sizes[0] || !slices.Equal(rows, want) || !slices.Equal(must(tensor.Floats()), want) {
		t.Errorf("%s of sizes %v has other values than were written", tensor.Name, tensor.Sizes)
	}
}

func TestTensorsHaveTheValuesThatWereWritten(t *testing.T) {
	m := gguftest.Model{Tensors: []gguftest.Values{
		values("vector", kernels.F32, 7), values("empty", kernels.F16, 8, 0), values("odd", kernels.Q8_0, 96, 17),
		values("large", kernels.Q6_K, 2048, 601), values("long rows", kernels.F16, 9001, 35), values("experts", kernels.Q4_K, 256, 19, 3),
	}}
	f := open(t, m)
	for i, v := range m.Tensors[:5] {
		checkValues(t, must(f.Tensor(v.Name)), v.Format, m.Data(i))
	}
	stack, raw := must(f.Tensor("experts")), m.Data(5)
	for i, part := range slices.Collect(slices.Chunk(raw, len(raw)/3)) {
		checkValues(t, must(stack.Expert(i)), kernels.Q4_K, part)
	}

	_, err := stack.Weights()
	wantError(t, err, "take one with Expert")
	_, err = stack.Expert(3)
	wantError(t, err, "has no expert 3")
	_, err = f.Tensor("other")
	wantError(t, err, `no tensor "other"`)
	_, err = Tensor{Name: "w", Type: 16}.Weights()
	wantError(t, err, "IQ2_XXS, for which there are no kernels")
	_, err = must(ReadHeader(strings.NewReader(sample))).Tensors[0].Floats()
	wantError(t, err, "use Open")
}

func TestLoadingAllocatesLittleMoreThanTheFile(t *testing.T) {
	f := open(t, gguftest.Llama{Layers: 6, Width: 1024, Hidden: 2048, Heads: 8, SharedHeads: 2, Vocabulary: 16000}.Model(kernels.Q4_K, kernels.Q6_K))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // each thread has buffers
	var before, after runtime.MemStats
	var size int64
	runtime.ReadMemStats(&before)
	for _, tensor := range f.Tensors {
		if size += tensor.Bytes; len(tensor.Sizes) == 1 {
			must(tensor.Floats())
		} else {
			must(tensor.Weights())
		}
	}
	runtime.ReadMemStats(&after)
	if ratio := float64(after.TotalAlloc-before.TotalAlloc) / float64(size); ratio > 1.15 {
		t.Errorf("loading %d bytes allocates %.2f times as many", size, ratio)
	}
}

func TestSplitFilesOpenFromAnyPart(t *testing.T) {
	var paths []string
	folder, parts := t.TempDir(), []gguftest.Model{
		{Metadata: map[string]any{"general.name": "m"}},
		{Metadata: map[string]any{}, Tensors: []gguftest.Values{values("a", kernels.F16, 8, 3)}},
		{Metadata: map[string]any{}, Tensors: []gguftest.Values{values("b", kernels.Q8_0, 32, 5)}},
	}
	for i, m := range parts {
		m.Metadata["split.no"], m.Metadata["split.count"], m.Metadata["split.tensors.count"] = uint16(i), uint16(3), int32(2)
		paths = append(paths, write(t, filepath.Join(folder, fmt.Sprintf("m-%05d-of-00003.gguf", i+1)), m))
	}
	for _, path := range paths {
		f := must(Open(path))
		checkValues(t, must(f.Tensor("a")), kernels.F16, parts[1].Data(0))
		checkValues(t, must(f.Tensor("b")), kernels.Q8_0, parts[2].Data(0))
		if err := f.Close(); err != nil || f.Metadata["general.name"] != "m" {
			t.Errorf("got error %v and metadata %v", err, f.Metadata)
		}
	}
	write(t, paths[2], parts[1])
	_, err := Open(paths[0])
	wantError(t, err, "m-00003-of-00003.gguf: its header says that it is part 2 of 3")
	if err := os.Remove(paths[1]); err != nil {
		t.Fatal(err)
	}
	_, err = Open(paths[0])
	wantError(t, err, paths[1])
}

var small = gguftest.Model{
	Metadata: map[string]any{"general.name": "m", "count": uint32(1)},
	Tensors:  []gguftest.Values{values("a", kernels.Q8_0, 32, 2, 2), values("b", kernels.F32, 8)},
}

func openBytes(path string, data []byte) (*File, error) {
	if err := os.WriteFile(path, data, 0o600); err != nil {
		panic(err)
	}
	return Open(path)
}

func TestDamagedFiles(t *testing.T) {
	path := write(t, filepath.Join(t.TempDir(), "m.gguf"), small)
	whole := must(os.ReadFile(path))
	f := must(Open(path))
	defer f.Close()
	for n := range whole {
		_, err := openBytes(path, whole[:n])
		wantError(t, err, "the file is cut short")
	}
	_, err := f.Tensors[1].Weights()
	wantError(t, err, `tensor "b": the file is cut short`)

	data := strings.Repeat("x", 100)
	for want, file := range map[string]string{
		`tensors "a" and "b" overlap`: gguftest.File(2, 0, gguftest.Tensor("a", 0, 2), gguftest.Tensor("b", 0, 4)) + data,
		`two tensors are named "a"`:   gguftest.File(2, 0, gguftest.Tensor("a", 0, 0), gguftest.Tensor("a", 0, 4)) + data,
	} {
		_, err := openBytes(path, []byte(file))
		wantError(t, err, want)
	}
}

// FuzzOpen wants each file to be refused, or else every tensor in it to be read or refused.
func FuzzOpen(f *testing.F) {
	path := write(f, filepath.Join(f.TempDir(), "m.gguf"), small)
	f.Add(must(os.ReadFile(path)))
	f.Add([]byte(strings.Replace(sample, gguftest.LittleEndian(longText), gguftest.LittleEndian("short"), 1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := openBytes(path, data)
		if err != nil {
			return
		}
		defer file.Close()
		for _, tensor := range file.Tensors {
			if expert, err := tensor.Expert(1); err == nil {
				tensor = expert
			}
			floats, err := tensor.Floats()
			if _, known := tensor.Type.Format(); known != (err == nil) || len(floats) > 4*len(data) {
				t.Errorf("%+v gives %d values and error %v", tensor, len(floats), err)
			}
			if w, err := tensor.Weights(); err == nil {
				if n, k := w.Dims(); n*k != len(floats) {
					t.Errorf("%+v gives %d×%d weights and %d floats", tensor, n, k, len(floats))
				}
			}
		}
	})
}
